// A form control for a property of the schema. `value()` is undefined while it is at its default.

import { InputError, h, labelled, options, textInput } from "./dom.js";
import { parseNumber, parseNumbers } from "./numbers.js";
import { alternatives } from "./schema.js";
import { spaced } from "./wording.js";

// An upload's fields are all text to the schema; these hold numbers.
const NUMBERS_AS_TEXT = /_time$|uncertaint|edges$|^energies$|^monitor$/;

export function schemaField(name, schema) {
  const types = alternatives(schema);
  const { control, inputs = [control], read, note = "" } = controlFor(name, schema, types);
  const description = `${schema.description ?? ""} ${note}`.replace(
    /\bNull\b/,
    schema.default == null ? "Empty" : "“none”",
  );
  const hint = description.split("`").map((text, index) => (index % 2 ? h("code", text) : text));
  const texts = () => inputs.map((input) => input.value.trim());
  const isSet = () => texts().some(Boolean);
  return {
    element: labelled(h("code", name), control, hint),
    input: inputs[0],
    choices: types.flatMap((type) => type.enum ?? []),
    isSet,
    value: () => (isSet() ? typed(name, inputs[0], () => read(...texts())) : undefined),
  };
}

/** What `parse` returns, or its error with the name and the control at fault. */
export function typed(name, control, parse) {
  try {
    return parse();
  } catch (error) {
    throw new InputError(`${name}: ${error.message}`, control);
  }
}

export function valuesOf(fields) {
  const pairs = [...fields].map(([name, field]) => [name, field.value()]);
  return Object.fromEntries(pairs.filter(([, value]) => value !== undefined));
}

function controlFor(name, schema, types) {
  const has = (wanted) => types.some(({ type }) => type === wanted);
  if (has("boolean")) return choice(schema, [true, false]);
  if (types[0].enum) return choice(schema, types[0].enum);
  if (types[0].prefixItems?.length === 2) return range(name);
  const control = textInput({ placeholder: schema.default });
  if (has("array")) return { control, read: (text) => list(text, has("number")) };
  if (has("object")) return { control, read: JSON.parse, note: "As JSON." };
  if (has("number") || has("integer")) {
    const words = new Map(types.filter((type) => type.const).map((t) => [t.const, t.const]));
    if (has("null")) words.set("none", null);
    return { control, read: (text) => scalar(text, words, has("integer")) };
  }
  return { control, read: (text) => (NUMBERS_AS_TEXT.test(name) ? numbersAsText(text) : text) };
}

function choice(schema, values) {
  const shown = (value) => (typeof value === "boolean" ? (value ? "yes" : "no") : spaced(value));
  const others = values.filter((value) => value !== schema.default);
  const first = schema.default == null ? "" : `${shown(schema.default)} (default)`;
  return {
    control: h("select", options([["", first], ...others.map((value) => [value, shown(value)])])),
    read: (text) => others.find((value) => String(value) === text),
  };
}

function range(name) {
  const inputs = ["from", "to"].map((end) =>
    textInput({ placeholder: end, "aria-label": `${name} ${end}` }),
  );
  function read(...texts) {
    const [lows, highs] = texts.map(parseNumbers);
    const axes = (lows.length > highs.length ? lows : highs).map((_, axis) => [
      lows[axis] ?? null,
      highs[axis] ?? null,
    ]);
    return axes.length > 1 ? axes : axes[0];
  }
  return { control: h("div.pair", { role: "group" }, inputs), inputs, read };
}

function scalar(text, words, whole) {
  if (words.has(text.toLowerCase())) return words.get(text.toLowerCase());
  const value = parseNumber(text, whole);
  if (whole && value > Number.MAX_SAFE_INTEGER)
    throw new Error("has more digits than a page keeps");
  return value;
}

function list(text, mayBeOne) {
  if (/^[[{]/.test(text)) return JSON.parse(text);
  const values = parseNumbers(text);
  return mayBeOne && values.length === 1 ? values[0] : values;
}

/** Maps and JSON are the server's to read. */
const numbersAsText = (text) => (/[=[{]/.test(text) ? text : parseNumbers(text).join(", "));
