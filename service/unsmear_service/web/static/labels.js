// A job's labels: entering them, and showing them.

import { InputError, button, h, textInput } from "./dom.js";

export function labelEditor() {
  const rows = [];
  const list = h("div.stack");

  function add(name) {
    const place = rows.length + 1;
    const key = textInput({
      value: name,
      placeholder: "name",
      "aria-label": `Label ${place} name`,
    });
    const text = textInput({ placeholder: "text", "aria-label": `Label ${place} text` });
    rows.push([key, text]);
    list.append(h("div.pair", key, text));
    return key;
  }

  function value() {
    const labels = new Map();
    for (const [key, text] of rows.filter(([, text]) => text.value.trim())) {
      const name = key.value.trim();
      if (!name || labels.has(name))
        throw new InputError("Give each label a name of its own.", key);
      labels.set(name, text.value.trim());
    }
    return Object.fromEntries(labels);
  }

  add("sample");
  const element = h(
    "div.stack",
    list,
    h(
      "div.row",
      button("Add a label", () => add("").focus(), ".small"),
      h("p.hint", "To find the job by, and to print on its report."),
    ),
  );
  return { element, value };
}

/** Each leads to the jobs that have the same label. */
export function labelChips(labels) {
  return Object.entries(labels).map(([name, text]) => {
    const href = `#/jobs?${new URLSearchParams({ label: `${name}:${text}` })}`;
    return h("a.chip", { href }, h("span.muted", name), " ", text);
  });
}
