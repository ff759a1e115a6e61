// The control of each type of field.

import { button, checkbox, fill, h, labelled, newId, options, textInput } from "../dom.js";
import { names, titled } from "../wording.js";
import { isBlank } from "./fields.js";
import { bound, changed, changing, following, live } from "./live.js";

export const withCode = (hint) =>
  hint && hint.split("`").map((text, index) => (index % 2 ? h("code", text) : text));

function menu(field, entries, pairs) {
  const select = bound(h("select", options(pairs)), entries, field.name, field.place);
  return labelled(field.label, select, withCode(field.hint));
}

function flag(field, entries) {
  const usual = field.schema.default;
  if (usual == null)
    return menu(field, entries, [
      ["", "Automatic"],
      ["true", "Yes"],
      ["false", "No"],
    ]);
  const box = h("input", {
    type: "checkbox",
    "data-place": field.place,
    oninput: changing(() => (entries[field.name] = box.checked === usual ? "" : `${box.checked}`)),
  });
  following(box, () => (box.checked = field.value(entries[field.name]) ?? usual));
  return h(
    "div.field",
    checkbox(field.label, box),
    field.hint && h("p.hint", withCode(field.hint)),
  );
}

function choice(field, entries) {
  const usual = field.schema.default;
  const others = field.menu.filter(([value]) => value !== usual);
  const first = usual == null ? "Automatic" : field.describe(usual);
  return menu(field, entries, [["", first], ...others]);
}

function text(field, entries) {
  const { default: usual } = field.schema;
  const input = textInput({ placeholder: usual != null && field.entry(usual) });
  return labelled(
    field.label,
    bound(input, entries, field.name, field.place),
    withCode(field.hint),
  );
}

export function group(title, hint, ...content) {
  const id = newId();
  return h(
    "div.field",
    { role: "group", "aria-labelledby": id },
    h("span.label", { id }, title),
    content,
    hint && h("p.hint", withCode(hint)),
  );
}

function range(field, entries) {
  const ends = (entries[field.name] ??= ["", ""]);
  const inputs = ["from", "to"].map((end, at) => {
    const input = textInput({ placeholder: end, "aria-label": `${field.label} ${end}` });
    return bound(input, ends, at, at ? `${field.place}.to` : field.place);
  });
  return group(field.label, field.hint, h("div.pair", inputs));
}

/** Rows of text boxes, to which more can be added. `noun` names a row, and `parts` its boxes. */
export function rowEditor(rows, noun, parts, place) {
  const placeOf = (row, at) => (row || at ? `${place}.${row}.${at}` : place);
  const line = (cells, row) =>
    h(
      "div.cells",
      parts.map((part, at) => {
        const input = textInput({ "aria-label": `${noun} ${row + 1} ${part}` });
        return bound(input, cells, at, placeOf(row, at));
      }),
    );
  const headings = h(
    "div.cells.hint",
    { "aria-hidden": "true" },
    parts.map((part) => h("span", titled(part))),
  );
  const lines = live(
    () => [rows.length],
    (count) => count > 0 && [headings, rows.map(line)],
  );
  lines.classList.add("tight");
  function add() {
    rows.push(parts.map(() => ""));
    changed();
    lines.lastChild.firstChild.focus();
  }
  return [lines, h("div.row", button(`Add a ${noun.toLowerCase()}`, add, ".small"))];
}

function ranges(field, entries) {
  const rows = (entries[field.name] ??= []);
  const editor = rowEditor(rows, "Group", ["name", "from", "to"], field.place);
  const usual = names.usual_groups[field.unit];
  const takeUsual = changing(() => {
    rows.length = 0;
    changed();
    rows.push(...field.entry(usual));
  });
  if (usual) editor[1].append(button("Thermal, epithermal, fast", takeUsual, ".small"));
  const element = group(field.label, field.hint, editor);
  element.classList.add("wide");
  return element;
}

export const control = (field, entries) =>
  (({ flag, choice, range, ranges })[field.type] ?? text)(field, entries);

export const controls = (fields, entries) =>
  fields.length > 0 &&
  h(
    "div.fields",
    fields.map((field) => control(field, entries)),
  );

// For each set of entries, its folds by their titles, so that one stays open when it is made anew.
const folds = new WeakMap();

/** At first closed, unless one of them is set. Its title counts those that are. */
export function folded(title, fields, entries, ...more) {
  const count = () => fields.filter((field) => !isBlank(entries[field.name])).length;
  const summary = h("summary");
  following(summary, () => fill(summary, title, count() > 0 && ` (${count()} set)`));
  const content = h("div.stack", controls(fields, entries), more);
  const open = count() > 0 || folds.get(entries)?.[title]?.open;
  const fold = h("details", { open }, summary, content);
  folds.set(entries, { ...folds.get(entries), [title]: fold });
  return fields.length > 0 && fold;
}
