// Building elements. Strings only ever become text nodes, so nothing here can parse markup.

let lastId = 0;

export const newId = () => `id-${++lastId}`;

const present = (children) =>
  children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");

/** `h("p.hint", { title: "…", onclick() {} }, "text", child)`; the attributes are optional. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value === true) element.setAttribute(name, "");
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

export const button = (text, onclick, look = "") =>
  h(`button${look}`, { type: "button", onclick }, text);

export const link = (text, href, look = "") => h(`a.button.small${look}`, { href }, text);

export const textInput = (attributes = {}) =>
  h("input", { type: "text", autocomplete: "off", spellcheck: "false", ...attributes });

export const options = (pairs) => pairs.map(([value, text]) => h("option", { value }, text));

const cell = (tag, heading, content, scope) => h(tag, { scope, "data-heading": heading }, content);

export const tableHead = (headings) =>
  h(
    "thead",
    h(
      "tr",
      headings.map((text) => cell("th", text, text, "col")),
    ),
  );

export const checkbox = (text, input) => h("label.check", input, text);

export function labelled(text, control, hint) {
  control.id ||= newId();
  const described = hint && h("p.hint", { id: newId() }, hint);
  if (described) control.setAttribute("aria-describedby", described.id);
  return h("div.field", h("label", { for: control.id }, text), control, described);
}

/** A row of radio buttons that looks like tabs. */
export function switcher(legend, pairs, initial, onchange) {
  const name = newId();
  function choice([value, text]) {
    const attributes = { type: "radio", name, value, checked: value === initial };
    return h(
      "label",
      h("input", { ...attributes, "data-place": `${legend}: ${value}` }),
      h("span", text),
    );
  }
  return h(
    "div.switcher",
    { role: "radiogroup", "aria-label": legend, onchange: ({ target }) => onchange(target.value) },
    pairs.map(choice),
  );
}

/** What is too wide scrolls, by keyboard too. */
export const scrolling = (caption, content) =>
  h("div.scroll", { tabindex: 0, role: "group", "aria-label": caption }, content);

/** The first cell of each row is its heading. The others know their column's, for the style sheet. */
export function table(caption, headings, rows, look = "") {
  const datum = (content, at) => cell("td", headings[at + 1], content);
  const row = ([first, ...rest]) => h("tr", h("th", { scope: "row" }, first), rest.map(datum));
  return scrolling(caption, h(`table${look}`, tableHead(headings), h("tbody", rows.map(row))));
}

/** A closed section whose content is only made once it is opened. */
export function disclosure(summary, content) {
  const details = h("details", h("summary", summary));
  details.addEventListener("toggle", () => details.append(content()), { once: true });
  return details;
}

export const card = (title, ...content) => h("section.card", h("h2", title), content);

export const notice = (tone, ...content) =>
  h(`div.notice.${tone}`, { role: tone === "bad" ? "alert" : "status" }, content);

export const bullets = (texts) =>
  h(
    "ul.bullets.hint",
    texts.map((text) => h("li", text)),
  );

/** Bad input. The control in which to put it right has that `field` as its `data-place`. */
export class InputError extends Error {
  constructor(message, field) {
    super(message);
    this.field = field;
  }
}

/** The control at a place such as `options.true_range.0`, or at the nearest one around it. */
export function controlAt(place) {
  const control = place && document.querySelector(`[data-place="${CSS.escape(place)}"]`);
  return control ?? (place?.includes(".") ? controlAt(place.replace(/\.[^.]*$/, "")) : null);
}

export function showError(place, error) {
  if (error.name === "AbortError") return;
  const message = Object.assign(notice("bad", error.message), { id: newId() });
  fill(place, message);
  const control = controlAt(error.field);
  if (!control) return;
  for (let outer = control; (outer = outer.parentElement?.closest("details"));) outer.open = true;
  if (control.matches("input, select, textarea")) {
    control.setAttribute("aria-invalid", "true");
    control.setAttribute("aria-errormessage", message.id);
  }
  control.focus();
}

export function clearError(place) {
  for (const { id } of place.children) {
    document.querySelector(`[aria-errormessage="${id}"]`)?.removeAttribute("aria-invalid");
  }
  fill(place);
}

/** A handler that ignores clicks while it works, and shows in `place` why it failed. */
export function action(place, work) {
  let busy = false;
  return async (event) => {
    event.preventDefault();
    if (busy) return;
    const source = event.submitter ?? event.currentTarget;
    busy = source.ariaBusy = true;
    clearError(place);
    try {
      await work();
    } catch (error) {
      showError(place, error);
    } finally {
      busy = source.ariaBusy = false;
    }
  };
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** A dialog that is gone once it is closed. `content` is given the function that closes it. */
export function openDialog(title, content, onclose = () => {}) {
  const dialog = h("dialog.card", { "aria-label": title }, h("h2", title));
  dialog.append(...content((answer) => dialog.close(answer)));
  dialog.addEventListener("close", () => {
    dialog.remove();
    onclose(dialog.returnValue);
  });
  document.body.append(dialog);
  dialog.showModal();
}

/** Whether the user goes on with what cannot be undone. */
export function confirmed(question, yes, no) {
  const buttons = (close) => [
    h(
      "div.row",
      button(no, () => close()),
      button(yes, () => close("yes"), ".danger"),
    ),
  ];
  return new Promise((resolve) =>
    openDialog(question, buttons, (answer) => resolve(answer === "yes")),
  );
}
