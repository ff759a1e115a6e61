// The inputs that the project has stored.

import { PLURALS, call, send, uploadPath } from "./api.js";
import { action, button, confirmed, disclosure, h, link, switcher } from "./dom.js";
import { moment } from "./numbers.js";
import { summaryOf, uploadName } from "./summaries.js";
import { names, titled } from "./wording.js";

const PAGE_SIZE = 25;

export async function storedView({ show, signal, mayWrite }, plural) {
  const kinds = Object.keys(names.plurals);
  const kind = kinds.find((each) => PLURALS[each] === plural) ?? kinds[0];
  const [list, messages] = [h("ul.stored", { tabindex: -1 }), h("div")];
  const more = button("Show older ones", action(messages, load));
  let cursor = "";

  async function load() {
    const query = new URLSearchParams({ cursor, limit: PAGE_SIZE });
    const { items, next_cursor: next } = await call(`v1/${PLURALS[kind]}?${query}`, { signal });
    list.append(...items.map((stored) => entry({ ...stored, kind }, mayWrite)));
    [cursor, more.hidden] = [next, !next];
  }

  await load();
  const titles = kinds.map((each) => [PLURALS[each], titled(PLURALS[each])]);
  const wasSwitched = document.activeElement.closest(".switcher");
  const tabs = switcher(
    "Kind",
    titles,
    PLURALS[kind],
    (name) => (location.hash = `#/stored/${name}`),
  );
  show(
    "Stored inputs",
    h("div.title", h("h1", "Stored inputs"), tabs),
    h("section.card", list, h("p.empty", `There are no stored ${PLURALS[kind]}.`), messages, more),
  );
  if (wasSwitched) tabs.querySelector(":checked").focus();
}

function entry(stored, mayWrite) {
  const { id, kind, built_in: isBuiltIn } = stored;
  const messages = h("div");
  async function remove() {
    const question = `Delete ${uploadName(stored)}? Jobs that used it keep their copy.`;
    if (!(await confirmed(question, "Delete for good", "Keep it"))) return;
    await send(uploadPath(kind, id), { method: "DELETE" });
    element.parentElement.focus({ preventScroll: true });
    element.remove();
  }
  const named = (control) =>
    Object.assign(control, { ariaLabel: `${control.textContent} ${uploadName(stored)}` });
  const origin = isBuiltIn
    ? ["Built in"]
    : [moment(stored.created_at), id, stored.shared && "shared"];
  const element = h(
    "li",
    h(
      "div.title",
      h(
        "div",
        h("h2", isBuiltIn ? id : (stored.name ?? `Unnamed ${kind}`)),
        h("p.hint", origin.filter(Boolean).join(" · ")),
      ),
      mayWrite &&
        h(
          "div.row",
          named(link("Use", `#/?${kind}=${id}`)),
          !isBuiltIn && named(button("Delete", action(messages, remove), ".small")),
        ),
    ),
    disclosure(stored.description, () => summaryOf(kind, stored)),
    messages,
  );
  return element;
}
