// The form that narrows the list of jobs.

import { h, labelled, options, textInput } from "../dom.js";
import { choices } from "../schema.js";
import { VERDICTS, methodName, names, titled } from "../wording.js";

/** `apply` is given the filters that are set, as pairs of a name and a value. */
export function filterForm(query, apply) {
  function select(values, text) {
    const pairs = values.filter(Boolean).map((value) => [value, text(value)]);
    return h(
      "select",
      { onchange: () => element.requestSubmit() },
      options([["", "Any"], ...pairs]),
    );
  }
  const controls = Object.entries({
    search: textInput({ type: "search", placeholder: "Sample or label" }),
    status: select(choices("/v1/jobs", "status"), titled),
    verdict: select(choices("/v1/jobs", "verdict"), (verdict) => VERDICTS[verdict].name),
    method: select(Object.keys(names.methods), methodName),
  });
  for (const [name, control] of controls) control.value = query.get(name) ?? "";
  const values = () =>
    controls.map(([name, { value }]) => [name, value.trim()]).filter(([, value]) => value);
  function onsubmit(event) {
    event.preventDefault();
    apply(values());
  }
  const fields = controls.map(([name, control]) => labelled(titled(name), control));
  const element = h("form.filters", { role: "search", onsubmit }, fields, h("button", "Find"));
  return { element, values };
}
