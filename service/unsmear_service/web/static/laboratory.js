// The laboratory's name and address, which head the project's reports.

import { call } from "./api.js";
import { action, clearError, fill, h, labelled, notice, textInput } from "./dom.js";

export async function laboratoryView({ show, signal, me }) {
  const path = `v1/projects/${encodeURIComponent(me.project)}`;
  const project = await call(path, { signal });
  const mayChange = me.role === "admin";
  const controls = {
    laboratory_name: textInput(),
    laboratory_address: h("textarea.prose", { rows: 4 }),
  };
  for (const [name, control] of Object.entries(controls)) {
    Object.assign(control, { value: project[name] ?? "", readOnly: !mayChange });
    control.dataset.place = name;
  }
  const messages = h("div");

  async function save() {
    const texts = Object.entries(controls).map(([name, { value }]) => [name, value.trim() || null]);
    await call(path, { method: "PATCH", json: Object.fromEntries(texts) });
    fill(messages, notice("good", "Saved. Every report that is downloaded from now on has these."));
  }

  show(
    "Laboratory",
    h("h1", "Laboratory"),
    h(
      "form.card.narrow",
      { onsubmit: action(messages, save), oninput: () => clearError(messages) },
      h("p.muted", `These head the reports of the project “${me.project}”.`),
      labelled("Name", controls.laboratory_name),
      labelled("Address", controls.laboratory_address),
      messages,
      mayChange
        ? h("div.row", h("button.primary", "Save"))
        : h("p.hint", "Only a key with the role admin can change them."),
    ),
  );
}
