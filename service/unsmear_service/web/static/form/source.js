// The view of an input that can be given in several ways.

import { PLURALS, call } from "../api.js";
import { fill, h, labelled, options, showError, switcher } from "../dom.js";
import { summaryOf, uploadName } from "../summaries.js";
import { titled } from "../wording.js";
import { item, referenceFields } from "./draft.js";
import { changing, live } from "./live.js";
import { readingView } from "./upload.js";

// An instrument may have stored thousands. The page of stored inputs leads to the older ones.
const MOST_OFFERED = { measurement: 50 };

/** `ways` maps each way to its title and to the function that makes its content. */
export function sourceView(source, legend, ways) {
  const titles = Object.entries(ways).map(([way, [title]]) => [way, title]);
  const open = changing((way) => (source.way = way));
  return live(
    () => [source.way],
    (way) => [switcher(legend, titles, way, open), ways[way][1]()],
  );
}

async function storedOf(kind) {
  const items = kind === "spectrum" ? referenceFields() : [];
  for (let cursor = ""; cursor !== null && !(items.length >= MOST_OFFERED[kind]);) {
    const query = new URLSearchParams({ cursor, limit: MOST_OFFERED[kind] ?? 100 });
    const page = await call(`v1/${PLURALS[kind]}?${query}`);
    items.push(...page.items.map((stored) => item(kind, stored)));
    cursor = page.next_cursor;
  }
  return items;
}

/** What a source has, as the server understood it. */
export const storedSummary = (source) =>
  live(
    () => [source.stored],
    (stored) => stored && summaryOf(stored.kind, stored),
  );

/** A menu of what is built in or stored. What was chosen elsewhere is in it too. */
export function storedPicker(source, label, kinds) {
  const select = h("select", { "data-place": source.place });
  const messages = h("div");
  let items = [];
  const keyOf = ({ reference }) => (typeof reference === "string" ? reference : "copy");
  function offer(listed) {
    const { stored } = source;
    const isListed = !stored || listed.some((each) => keyOf(each) === keyOf(stored));
    items = isListed ? listed : [{ ...stored, isApart: true }, ...listed];
    const groupOf = (each) =>
      each.built_in ? "Built in" : each.isApart ? "Chosen" : titled(`stored ${PLURALS[each.kind]}`);
    const choice = (each) => [
      keyOf(each),
      [uploadName(each), each.built_in ? each.channels?.join(" ") : each.description]
        .filter(Boolean)
        .join(": "),
    ];
    const groups = [...new Set(items.map(groupOf))].map((group) =>
      h(
        "optgroup",
        { label: group },
        options(items.filter((each) => groupOf(each) === group).map(choice)),
      ),
    );
    fill(select, options([["", "Choose…"]]), groups);
    select.value = stored ? keyOf(stored) : "";
  }
  select.addEventListener(
    "input",
    changing(() => (source.stored = items.find((each) => keyOf(each) === select.value) ?? null)),
  );
  offer([]);
  Promise.all(kinds.map(storedOf)).then(
    (lists) => offer(lists.flat()),
    (error) => showError(messages, error),
  );
  return [labelled(label, select), messages, storedSummary(source)];
}

const asFiles = (text) => {
  const path = "pasted table.txt";
  return text.trim() ? [{ file: new File([text], path), path, text }] : [];
};

/** A new table, which the answers about an earlier one do not apply to. */
export function pasteInto(reading, text) {
  reading.replace(asFiles(text));
  reading.read();
}

export function pasteView(reading, example) {
  let isReplaced = false;
  const area = h("textarea", {
    rows: 7,
    wrap: "off",
    spellcheck: "false",
    placeholder: example,
    "data-place": reading.place,
    onbeforeinput: () =>
      (isReplaced = area.selectionEnd - area.selectionStart >= area.value.trim().length),
    oninput: () =>
      reading[isReplaced || !area.value.trim() ? "replace" : "amend"](asFiles(area.value)),
  });
  area.value = reading.files[0]?.text ?? "";
  return [
    labelled("Table", area, "Cells copied from a spreadsheet, or the text of a CSV file."),
    readingView(reading, () => []),
  ];
}
