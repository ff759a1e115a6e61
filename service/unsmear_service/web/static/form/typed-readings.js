// The grid to type readings into, with a row for each of the detector's channels.

import { checkbox, h, labelled, options, table, textInput } from "../dom.js";
import { FEW_CHANNELS } from "../summaries.js";
import { folded } from "./controls.js";
import { isBlank } from "./fields.js";
import { bound, changed, changing, following, live } from "./live.js";
import { TITLES, cellPlace, furtherFields, inEffect, rowsOf, runsOf } from "./typed.js";

const QUANTITIES = [
  ["counts", "Counts"],
  ["net_counts", "Net counts"],
  ["rates", "Count rates"],
];
const FOR_ALL = {
  live_time: "Live time of all (s)",
  background_time: "Background time of all (s)",
};
const NUMERIC = /^[\s\d.,'’e+−-]*$/i;

/** `ontable` gets whatever is pasted that does not fit into the grid. */
export function typedReadings(typed, channels, ontable) {
  const rows = rowsOf(typed, channels);
  if (!rows.length) {
    return h(
      "p.hint",
      `To type readings, first choose a detector with at most ${FEW_CHANNELS} channels.`,
    );
  }
  const quantity = bound(h("select", options(QUANTITIES)), typed, "quantity", "typed.quantity");
  const hasBackground = h("input", {
    type: "checkbox",
    checked: typed.hasBackground,
    oninput: changing(() => (typed.hasBackground = hasBackground.checked)),
  });
  const backgroundChoice = checkbox("With a background run", hasBackground);
  const forAll = (columns) =>
    columns
      .filter((column) => column in FOR_ALL)
      .map((column) =>
        labelled(
          FOR_ALL[column],
          bound(textInput({ inputmode: "decimal" }), typed.all, column, `typed.${column}`),
        ),
      );
  const run = (at, ...before) =>
    live(
      () => [typed.quantity, runsOf(typed).length > at],
      (_, exists) =>
        exists && [
          h("div.pair", before, forAll(runsOf(typed)[at])),
          grid(typed, runsOf(typed)[at], rows, at ? "Background" : "Readings", ontable),
        ],
    );
  return [
    run(0, labelled("The readings are", quantity)),
    h("p.hint", "Leave a row empty to leave its channel out. A column can be pasted."),
    following(backgroundChoice, () => (backgroundChoice.hidden = typed.quantity !== "counts")),
    run(1),
    folded("Corrections and details", furtherFields(), typed.entries),
  ];
}

function grid(typed, columns, rows, caption, ontable) {
  function cell(column, channel) {
    // A phone's decimal keys have no minus sign, which corrected readings may need.
    const inputmode = ["net_counts", "rates"].includes(column) ? null : "decimal";
    const input = textInput({ inputmode, "aria-label": `${TITLES[column]}, ${channel}` });
    return bound(input, typed.cells[column], channel, cellPlace(column, channel));
  }
  const inputs = rows.map((channel) => columns.map((column) => cell(column, channel)));
  const placeOf = ({ parentElement: td }) => [td.parentElement.sectionRowIndex, td.cellIndex - 1];

  /** A block of numbers fills the grid from the cell on, as in a spreadsheet. */
  function onpaste(event) {
    const text = event.clipboardData.getData("text");
    // Empty cells at the end count too: they clear what was typed there before.
    const block = text
      .replace(/\r?\n$/, "")
      .split(/\r?\n/)
      .map((line) => line.split("\t"));
    if (!event.target.matches("input") || block.flat().length === 1) return;
    event.preventDefault();
    const [top, left] = placeOf(event.target);
    while (top + block.length > rows.length && isBlank(block.at(-1))) block.pop();
    const fits = (cells, row) =>
      inputs[top + row]?.[left + cells.length - 1] && cells.every((c) => NUMERIC.test(c));
    if (!block.every(fits)) return ontable(text);
    for (const [row, cells] of block.entries()) {
      cells.forEach((text, at) => (typed.cells[columns[left + at]][rows[top + row]] = text.trim()));
    }
    changed();
  }

  /** Enter and the arrows move as in a spreadsheet, rather than running half a measurement. */
  function onkeydown(event) {
    const step = { Enter: 1, ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!step || !event.target.matches("input")) return;
    event.preventDefault();
    const [row, column] = placeOf(event.target);
    inputs[row + step]?.[column].focus();
  }

  const headings = ["Channel", ...columns.map((column) => TITLES[column])];
  const lines = rows.map((channel, row) => [channel, ...inputs[row]]);
  const element = h("div", { onpaste, onkeydown }, table(caption, headings, lines, ".entry"));
  return following(element, () => {
    for (const [row, channel] of rows.entries()) {
      columns.forEach(
        (column, at) => (inputs[row][at].placeholder = inEffect(typed, column, channel)[0]),
      );
    }
  });
}
