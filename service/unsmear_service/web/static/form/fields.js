// A property of the schema as a field: from what is typed (its entry) to what is sent, and back.

import { InputError } from "../dom.js";
import { asTyped, brief, exact, parseNumber, parseNumbers } from "../numbers.js";
import { alternatives } from "../schema.js";
import { titled } from "../wording.js";
import { WORDS } from "./words.js";

// An upload's fields are nearly all text to the schema; these hold numbers.
const NUMBERS_AS_TEXT = /(_time|edges|factor|monitor)$|uncertaint|^(energies|corrections)$/;
const GROUPED_OR_LISTED = /^[1-9]\d{0,2}((\s\d{3})+([.,]\d+)?|(,\d{3}){2,})$/;
const MOST_DESCRIBED = 8;

export const isBlank = (entry) =>
  Array.isArray(entry) ? entry.every(isBlank) : !(entry ?? "").trim();

/** `value` with `change` applied to each number in it. */
function eachNumber(value, change) {
  if (typeof value === "number") return change(value);
  if (Array.isArray(value)) return value.map((item) => eachNumber(item, change));
  if (value?.constructor !== Object) return value;
  return Object.fromEntries(Object.entries(value).map(([k, v]) => [k, eachNumber(v, change)]));
}

export class Field {
  /** Errors point to `${place}.${name}`. `units` names those of the true and the measured axis. */
  constructor(place, name, schema, units = {}, method = "") {
    const words = WORDS[`${method}: ${name}`] ?? WORDS[name];
    Object.assign(this, { title: titled(name), choices: {} }, words, { name, schema });
    this.place = `${place}.${name}`;
    this.unit ??= units[this.axis];
    this.types = alternatives(schema);
    this.type = this.#type();
    this.hint ??= (schema.description ?? "")
      .replace(/^With a simulation: (.)/, (_, first) => first.toUpperCase())
      .replace(/\bNull\b/, schema.default == null ? "Empty" : "“none”");
  }

  get label() {
    return this.unit ? `${this.title} (${this.unit})` : this.title;
  }

  /** Each value that it may take, with its title. */
  get menu() {
    const values = this.types.flatMap((type) => type.enum ?? type.const ?? []);
    const plain = (value) => (/^[a-z_]{2,}$/.test(value) ? titled(value) : value);
    return values.map((value) => [value, this.choices[value] ?? plain(value)]);
  }

  #allows = (wanted) => this.types.some(({ type }) => type === wanted);

  get #isList() {
    return !this.#allows("number") && !this.#allows("string");
  }

  #type() {
    const isPair = (type) => type.prefixItems?.length === 2;
    const items = this.types.flatMap((type) => Object.values(type.patternProperties ?? {}));
    const isNumeric = ["number", "integer", "array"].some(this.#allows);
    if (this.#allows("boolean")) return "flag";
    if (this.types[0].enum) return "choice";
    if (isPair(this.types[0]) || this.name === "roi") return "range";
    if (items.length && alternatives(items[0]).every(isPair)) return "ranges";
    if (this.types.some((type) => type.items?.$ref)) return "json";
    if (isNumeric || NUMBERS_AS_TEXT.test(this.name)) return "numbers";
    return this.#allows("object") ? "json" : "text";
  }

  /** What to send, or undefined for the default. */
  value(entry) {
    if (isBlank(entry)) return undefined;
    try {
      return this.scale ? this.#scaled(entry.trim()) : this.#parse(entry);
    } catch (error) {
      throw new InputError(`${this.title}: ${error.message}.`, this.place);
    }
  }

  #scaled(typed) {
    const bare = typed.replace(this.sign, "");
    const value = this.#parse(bare);
    if (bare === typed && this.#isUnusual(value)) {
      throw new Error(
        `“${typed}” is unusually small in ${this.unit}; if it is meant, type “${typed} ${this.unit}”`,
      );
    }
    return eachNumber(value, (x) => brief(this.scale[0](x), 12));
  }

  #isUnusual(value) {
    let most = 0;
    eachNumber(value, (x) => (most = Math.max(most, x)));
    return most > 0 && most < this.usualFrom;
  }

  #parse(entry) {
    if (this.type === "range") return this.#range(entry);
    if (this.type === "ranges") return this.#ranges(entry);
    const text = entry.trim();
    if (this.type === "flag") return text === "true";
    if (this.type === "json" || text.startsWith("{")) return parseJson(text);
    return this.type === "numbers" ? this.#numbers(text) : text;
  }

  #numbers(text) {
    const marks = this.small ? [".", ","] : undefined;
    const single = (part) => (part.trim() === this.word ? this.word : parseNumber(part, marks));
    if (text === this.word) return text;
    if (this.#allows("null") && text.toLowerCase() === "none") return null;
    // JavaScript would round a long seed.
    if (this.#allows("integer") && /^\d{16,}$/.test(text)) return text;
    if (text.includes("=")) {
      const pairs = text.split(/;|,\s+(?=[^,;=]+=)/).map((pair) => pair.split("="));
      return namedOnce(pairs.map(([name, number = ""]) => [name, single(number)]));
    }
    if (!this.#allows("array") && !this.#allows("string")) return parseNumber(text, marks);
    if (GROUPED_OR_LISTED.test(text) && !this.#isList) {
      throw new Error(
        `“${text}” could be one number or a list; leave no gaps, or part it with “;”`,
      );
    }
    const values = parseNumbers(text, marks);
    return !this.#isList && values.length === 1 ? values[0] : values;
  }

  #range(ends) {
    const several = this.types.length > 1 && this.types.some((type) => type.items);
    const parse = (text) =>
      several ? parseNumbers(text) : isBlank(text) ? [] : [parseNumber(text)];
    const [lows, highs] = [0, 1].map((end) => parse(ends[end] ?? ""));
    if (this.closed && lows.length !== highs.length) throw new Error("give both ends");
    const axes = (lows.length > highs.length ? lows : highs).map((_, axis) => [
      lows[axis] ?? null,
      highs[axis] ?? null,
    ]);
    return axes.length > 1 ? axes : axes[0];
  }

  #ranges(rows) {
    const named = rows.filter((row) => !isBlank(row));
    return namedOnce(named.map(([name, ...ends]) => [name, this.#range(ends) ?? [null, null]]));
  }

  #inOwnUnit = (value) =>
    this.scale ? eachNumber(value, (x) => brief(this.scale[1](x), 12)) : value;

  /** The entry that gives this value. */
  entry(sent) {
    const value = this.#inOwnUnit(sent);
    const text = (x) => (typeof x === "number" ? (this.small ? String(x) : asTyped(x)) : (x ?? ""));
    if (value === null) return "none";
    if (this.type === "ranges") {
      return Object.entries(value).map(([name, ends]) => [name, ...ends.map(text)]);
    }
    if (this.type === "range") {
      const ends = (end) => value.map((axis) => axis[end]);
      return Array.isArray(value[0])
        ? [0, 1].map((end) => JSON.stringify(ends(end)))
        : value.map(text);
    }
    const typed = typeof value === "object" ? JSON.stringify(value) : String(text(value));
    return this.#isUnusual(value) ? `${typed} ${this.unit}` : typed;
  }

  /** A value that is about to be sent, in words. */
  describe(sent) {
    const value = this.#inOwnUnit(sent);
    const unit = this.unit ? ` ${this.unit}` : "";
    const list = (texts) =>
      texts.length > MOST_DESCRIBED
        ? `${texts.slice(0, 3).join("; ")} … ${texts.at(-1)} (${texts.length} in all)`
        : texts.join("; ");
    function range([low, high]) {
      if (low === null || high === null) {
        return low === high
          ? "all"
          : `${low === null ? "up to" : "from"} ${exact(low ?? high)}${unit}`;
      }
      return `${exact(low)} to ${exact(high)}${unit}`;
    }
    function words(x) {
      if (typeof x === "number") return exact(x) + unit;
      if (Array.isArray(x))
        return list(x.map((y) => (Array.isArray(y) ? `[${words(y)}]` : words(y))));
      if (x?.constructor !== Object) return String(x ?? "none");
      return list(
        Object.entries(x).map(([k, v]) => (typeof v === "object" ? k : `${k} = ${words(v)}`)),
      );
    }
    if (this.type === "flag") return value ? "yes" : "no";
    if (this.type === "choice") return new Map(this.menu).get(value);
    if (this.type === "range")
      return Array.isArray(value[0]) ? list(value.map(range)) : range(value);
    if (this.type === "ranges")
      return list(Object.entries(value).map(([k, v]) => `${k} ${range(v)}`));
    return words(value);
  }
}

function parseJson(text) {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error("must be JSON, as the API reference describes it");
  }
}

function namedOnce(pairs) {
  const map = new Map(pairs.map(([name, value]) => [name.trim(), value]));
  if (map.has("") || map.size < pairs.length) throw new Error("give each a name of its own");
  return Object.fromEntries(map);
}

const ORDER = new Map(Object.keys(WORDS).map((name, at) => [name, at]));
const rankOf = ({ name }) => ORDER.get(name) ?? ORDER.size;

export const fieldsOf = (place, schemas, ...context) =>
  Object.entries(schemas)
    .map(([name, schema]) => new Field(place, name, schema, ...context))
    .sort((a, b) => rankOf(a) - rankOf(b));

/** Each field that is not at its default, with its value. */
export const settingsOf = (fields, entries) =>
  fields
    .map((field) => [field, field.value(entries[field.name])])
    .filter(([, v]) => v !== undefined);

export const valuesOf = (settings) =>
  Object.fromEntries(settings.map(([field, value]) => [field.name, value]));

export const described = (settings) =>
  settings.map(([field, value]) => `${field.title}: ${field.describe(value)}`);

/** The entries that give those of the `values` that are not at their defaults. */
export function entriesFor(fields, values) {
  const isSet = ({ name, schema }) =>
    name in values && JSON.stringify(values[name]) !== JSON.stringify(schema.default ?? null);
  return Object.fromEntries(fields.filter(isSet).map((f) => [f.name, f.entry(values[f.name])]));
}
