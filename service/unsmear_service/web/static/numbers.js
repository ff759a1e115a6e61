// Numbers as people type them, and as the page shows them.

const PLAIN = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const ONE_GROUP = /^[+-]?[1-9]\d{0,2}([.,])\d{3}$/;
const GROUPED =
  /^([+-]?[1-9]\d{0,2}(?<mark>[\s'’.,])\d{3}(?:\k<mark>\d{3})*)(?!\k<mark>)([.,]\d+)?$/;
const FRACTION = /^[+-]?\d*([.,])\d+(e[+-]?\d+)?$/i;

/** The marks that some of these numbers leave in no doubt as decimal marks. */
export function decimalMarksIn(texts) {
  const telling = texts.map((text) => text.trim()).filter((text) => !ONE_GROUP.test(text));
  const marks = new Set(telling.map((text) => FRACTION.exec(text)?.[1]).filter(Boolean));
  return marks.size === 1 ? [...marks] : [];
}

/** Either decimal mark is taken. "1.800" is refused, unless its mark is one of `decimalMarks`. */
export function parseNumber(typed, decimalMarks = []) {
  let text = typed.trim().replace("−", "-");
  const loneMark = ONE_GROUP.exec(text)?.[1];
  if (loneMark && !decimalMarks.includes(loneMark)) {
    const [large, small] = ["", "."].map((mark) => asTyped(Number(text.replace(loneMark, mark))));
    throw new Error(`“${text}” could mean ${large} or ${small}; type one of those`);
  }
  const grouped = !loneMark && GROUPED.exec(text);
  if (grouped) text = grouped[1].replaceAll(grouped.groups.mark, "") + (grouped[3] ?? "");
  text = text.replace(",", ".");
  if (!PLAIN.test(text) || !Number.isFinite(Number(text))) {
    throw new Error(`“${typed.trim()}” is not a number`);
  }
  return Number(text);
}

/** Spaces or semicolons separate; so do commas that cannot be decimal marks. */
export function parseNumbers(typed, decimalMarks) {
  const text = typed.trim();
  if (/^[\w.]*[[(]/.test(text)) return parsePrinted(text);
  const byCommas = !/[\s;]/.test(text) && /,.*,|\..*,.*\.|^0?\.|,0?\./.test(text);
  const words = text.split(byCommas ? "," : /,?[\s;]+/).filter(Boolean);
  const marks = decimalMarks ?? decimalMarksIn(words);
  return words.map((word) => parseItem(word, marks));
}

const parseItem = (word, marks) => (/^(null|none)$/i.test(word) ? null : parseNumber(word, marks));

/** A list, or a list of lists, as JSON, Python or NumPy prints it. */
function parsePrinted(text) {
  if (text.includes("...")) {
    throw new Error("the list is shortened with “...”; print it in full, with .tolist()");
  }
  const bare = text
    .replace(/,\s*(dtype=[\w.]+|shape=\(.*?\))/g, "")
    .replace(/(?:np\.|numpy\.)?(?:float|int)\d+\(([^()]*)\)/g, "$1")
    .replace(/(?:np\.|numpy\.)?array\(([^()]*)\)/g, "$1");
  const open = [[]];
  for (const word of bare.match(/[[\]()]|[^[\]()\s,;]+/g)) {
    if ("[(".includes(word)) open.push([]);
    else if (!"])".includes(word)) {
      open.at(-1).push(parseItem(word, ["."]));
    } else if (open.length > 1) open.at(-2).push(open.pop());
  }
  if (open.length > 1 || open[0].length !== 1) throw new Error("its brackets do not match");
  return open[0][0];
}

/** The text that `parseNumber` takes for this number without a question. */
export const asTyped = (value) => (ONE_GROUP.test(value) ? `${value}0` : String(value));

/** A count or a setting, which needs no trailing zeros. */
export function exact(value) {
  if (!Number.isSafeInteger(value)) return String(Number(value.toPrecision(7)));
  return Math.abs(value) < 1e4
    ? String(value)
    : value.toLocaleString("en").replaceAll(",", "\u202f");
}

export const brief = (value, digits = 3) => Number(value.toPrecision(digits));

export const percent = (share, decimals = 0) => `${(100 * share).toFixed(decimals)}%`;

export const moment = (iso) =>
  new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const sum = (values) => values.reduce((total, value) => total + value, 0);

export const largest = (values) => values.reduce((a, b) => (b > a ? b : a), -Infinity);

export const smallest = (values) => values.reduce((a, b) => (b < a ? b : a), Infinity);
