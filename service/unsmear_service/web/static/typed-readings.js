// A row for each of the detector's channels, to type readings into.

import { InputError, checkbox, fill, h, labelled, options, table, textInput } from "./dom.js";
import { typed } from "./fields.js";
import { parseNumber } from "./numbers.js";

const QUANTITIES = [
  ["counts", "Counts"],
  ["net_counts", "Net counts"],
  ["rates", "Rates (1/s)"],
];
const TITLES = {
  ...Object.fromEntries(QUANTITIES),
  uncertainties: "Uncertainty",
  live_time: "Live time (s)",
  background: "Background",
  background_time: "Its time (s)",
};

/** `ontable` gets whatever is pasted that is more than one cell. */
export function typedReadings(ontable) {
  let channels = [];
  // Inputs outlive a change of detector or of columns, so that nothing typed is lost.
  const inputs = new Map();
  const quantity = h("select", { onchange: draw }, options(QUANTITIES));
  const seconds = textInput({ inputmode: "decimal" });
  const hasBackground = h("input", { type: "checkbox", onchange: draw });
  const secondsField = labelled("Live time of all (s)", seconds);
  const backgroundField = checkbox("With a background run", hasBackground);
  const grid = h("div", { onpaste, onkeydown });
  const element = h(
    "div.stack",
    { oninput: showInheritedTimes },
    h("div.pair", labelled("The readings are", quantity), secondsField),
    grid,
    backgroundField,
  );

  function columns() {
    if (quantity.value === "rates") return ["rates", "uncertainties"];
    if (quantity.value === "net_counts") return ["net_counts", "uncertainties", "live_time"];
    return [
      "counts",
      "live_time",
      ...(hasBackground.checked ? ["background", "background_time"] : []),
    ];
  }

  const nameOf = (column, channel) => `${TITLES[column]}, ${channel}`;

  function input(column, channel) {
    const name = nameOf(column, channel);
    // A phone's decimal keys have no minus sign, which corrected readings may need.
    const inputmode = ["net_counts", "rates"].includes(column) ? null : "decimal";
    if (!inputs.has(name)) inputs.set(name, textInput({ inputmode, "aria-label": name }));
    return inputs.get(name);
  }

  function draw() {
    secondsField.hidden = quantity.value === "rates";
    backgroundField.hidden = quantity.value !== "counts";
    const rows = channels.map((name) => [name, ...columns().map((column) => input(column, name))]);
    fill(
      grid,
      table("Readings", ["Channel", ...columns().map((column) => TITLES[column])], rows, ".entry"),
      h("p.hint", "Leave a row empty to leave its channel out."),
    );
    showInheritedTimes();
  }

  function showInheritedTimes() {
    for (const channel of channels) {
      const own = input("live_time", channel);
      own.placeholder = seconds.value.trim();
      input("background_time", channel).placeholder = own.value.trim() || own.placeholder;
    }
  }

  function onpaste(event) {
    const text = event.clipboardData.getData("text");
    if (!/[\t\n]/.test(text.trim())) return;
    event.preventDefault();
    ontable(text);
  }

  /** Enter moves down, as in a spreadsheet, rather than running half a measurement. */
  function onkeydown(event) {
    if (event.key !== "Enter" || !event.target.matches("input")) return;
    event.preventDefault();
    const cell = event.target.parentElement;
    cell.parentElement.nextElementSibling?.cells[cell.cellIndex].firstChild.focus();
  }

  /** A map by channel, or undefined if the column is empty. It may not be half filled. */
  function read(column, wanted) {
    const cells = wanted.map((channel) => [channel, input(column, channel)]);
    const textOf = (cell) => cell.value.trim() || cell.placeholder;
    if (!cells.some(([, cell]) => textOf(cell))) return undefined;
    const whole = column === "counts" || column === "background";
    const parse = (cell) => {
      if (!textOf(cell)) throw new Error("is missing");
      return parseNumber(textOf(cell), whole);
    };
    return Object.fromEntries(
      cells.map(([name, cell]) => [name, typed(nameOf(column, name), cell, () => parse(cell))]),
    );
  }

  function value() {
    const filled = (column, among) => among.filter((name) => input(column, name).value.trim());
    const used = filled(quantity.value, channels);
    if (!used.length) {
      throw new InputError("Type at least one reading.", input(quantity.value, channels[0]));
    }
    const own = columns().filter((column) => !column.startsWith("background"));
    const measurement = Object.fromEntries(own.map((column) => [column, read(column, used)]));
    const blank = columns().includes("background") ? filled("background", used) : [];
    if (!blank.length) return measurement;
    const background = {
      counts: read("background", blank),
      live_time: read("background_time", blank),
    };
    return { ...measurement, background };
  }

  function setChannels(names) {
    channels = names;
    draw();
  }

  return { element, value, setChannels };
}
