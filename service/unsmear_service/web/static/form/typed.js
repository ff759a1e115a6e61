// Readings that are typed into a grid, and the measurement that they make.

import { InputError } from "../dom.js";
import { asTyped, decimalMarksIn, parseNumber } from "../numbers.js";
import { measurementFields } from "../schema.js";
import { FEW_CHANNELS, quantityOf } from "../summaries.js";
import { entriesFor, fieldsOf, isBlank, settingsOf, valuesOf } from "./fields.js";

export const TITLES = {
  counts: "Counts",
  net_counts: "Net counts",
  rates: "Rate (1/s)",
  uncertainties: "Uncertainty",
  live_time: "Live time (s)",
  background: "Background counts",
  background_time: "Background time (s)",
};
const PROVENANCE = ["files", "notes", "choices"];
// A measurement that has one of these cannot be typed.
const UNTYPED = [
  "events",
  "n_events",
  "weights",
  "n_lost",
  "channel_edges",
  "channel_unit",
  "covariance_shape",
  "scale_uncertainty",
];

/** `cells` holds each column's texts by channel, and `all` the times that hold for empty cells. */
export const noReadings = () => ({
  quantity: "counts",
  hasBackground: false,
  cells: Object.fromEntries(Object.keys(TITLES).map((column) => [column, Object.create(null)])),
  all: {},
  entries: {},
});

export const cellPlace = (column, channel) => `typed.${column}.${channel}`;

/** The fields of a measurement that have no column. */
export function furtherFields() {
  const elsewhere = [...Object.keys(TITLES), ...PROVENANCE, ...UNTYPED, "labels"];
  const fields = fieldsOf("measurement", measurementFields());
  return fields.filter(({ name }) => !elsewhere.includes(name));
}

/** The columns of the run with the source and, if there is one, of the run without it. */
export function runsOf({ quantity, hasBackground }) {
  if (quantity === "rates") return [["rates", "uncertainties"]];
  if (quantity === "net_counts") return [["net_counts", "uncertainties", "live_time"]];
  return [["counts", "live_time"], ...(hasBackground ? [["background", "background_time"]] : [])];
}

/** The detector's channels, and those that were typed for another: none is dropped unseen. */
export function rowsOf(typed, channels) {
  const cells = typed.cells[typed.quantity];
  return [...new Set([...channels, ...Object.keys(cells).filter((name) => !isBlank(cells[name]))])];
}

/** The text that holds for a cell, and the place where it was typed. */
export function inEffect({ cells, all }, column, channel) {
  const columns = column === "background_time" ? [column, "live_time"] : [column];
  const candidates = columns.flatMap((each) => [
    [cells[each][channel], cellPlace(each, channel)],
    [all[each], `typed.${each}`],
  ]);
  return candidates.find(([text]) => !isBlank(text)) ?? ["", cellPlace(column, channel)];
}

/** A map by channel, one time for all, or undefined for an empty column. It may not be half filled. */
function columnOf(typed, column, channels) {
  const cells = channels.map((channel) => [channel, ...inEffect(typed, column, channel)]);
  if (cells.every(([, text]) => !text)) return undefined;
  // Counts are whole and times are round, so among those no other cell settles a "1.800".
  const isFractional = ["net_counts", "rates", "uncertainties"].includes(column);
  const marks = isFractional ? decimalMarksIn(cells.map(([, text]) => text)) : [];
  function parse([channel, text, place]) {
    const name = TITLES[column] + (place.endsWith(`.${channel}`) ? `, ${channel}` : "");
    if (!text) throw new InputError(`${name} is missing.`, place);
    try {
      return [channel, parseNumber(text, marks)];
    } catch (error) {
      throw new InputError(`${name}: ${error.message}.`, place);
    }
  }
  const values = cells.map(parse);
  const isShared = column.endsWith("time") && values.every(([, value]) => value === values[0][1]);
  return isShared ? values[0][1] : Object.fromEntries(values);
}

/** The measurement, and the settings in it that have no column. */
export function typedMeasurement(typed, channels) {
  const filled = (column, among) => among.filter((name) => !isBlank(typed.cells[column][name]));
  const rows = rowsOf(typed, channels);
  const used = filled(typed.quantity, rows);
  if (!used.length) {
    throw new InputError("Type at least one reading.", cellPlace(typed.quantity, rows[0]));
  }
  const [columns, background] = runsOf(typed);
  const measurement = Object.fromEntries(columns.map((c) => [c, columnOf(typed, c, used)]));
  const blank = background ? filled("background", used) : [];
  if (background && !blank.length) {
    throw new InputError("Type the background’s counts.", cellPlace("background", used[0]));
  }
  if (background) {
    const [counts, seconds] = background.map((column) => columnOf(typed, column, blank));
    measurement.background = { counts, live_time: seconds };
  }
  const settings = settingsOf(furtherFields(), typed.entries);
  for (const [name, value] of Object.entries(valuesOf(settings))) {
    const isColumn =
      Array.isArray(value) && value.length === used.length && value.every(Number.isFinite);
    measurement[name] = isColumn ? Object.fromEntries(used.map((n, at) => [n, value[at]])) : value;
  }
  return { measurement, settings };
}

/** The grid that gives a stored measurement, or null if none can hold all of it. */
export function readingsOf(stored, channels) {
  const quantity = quantityOf(stored);
  const { counts, live_time: seconds, name, ...unfit } = stored.background ?? {};
  const isSaid = ([key, value]) =>
    value != null && ![...PROVENANCE, "dead_time_fraction"].includes(key);
  const hasUnfitBackground =
    Object.entries(unfit).some(isSaid) || (counts && quantity !== "counts");
  if (!quantity || hasUnfitBackground || UNTYPED.some((key) => stored[key] != null)) return null;
  const keys = Array.isArray(stored[quantity]) ? channels : Object.keys(stored[quantity]);
  const fits = keys.length === Object.keys(stored[quantity]).length;
  if (!fits || !keys.length || keys.length > FEW_CHANNELS) return null;
  const typed = { ...noReadings(), quantity, hasBackground: counts != null };
  const columns = { ...stored, background: counts, background_time: seconds };
  for (const column of runsOf(typed)
    .flat()
    .filter((each) => columns[each] != null)) {
    const given = columns[column];
    const at = (key, place) =>
      typeof given === "number" ? given : given[Array.isArray(given) ? place : key];
    const pairs = keys.map((key, place) => [key, at(key, place)]);
    const isUnmatched =
      typeof given === "object" &&
      pairs.filter(([, v]) => v != null).length !== Object.keys(given).length;
    if (isUnmatched) return null;
    const isShared = column.endsWith("time") && pairs.every(([, value]) => value === pairs[0][1]);
    if (isShared) typed.all[column] = asTyped(pairs[0][1]);
    else
      for (const [key, value] of pairs)
        typed.cells[column][key] = value == null ? "" : asTyped(value);
  }
  typed.entries = entriesFor(furtherFields(), stored);
  return typed;
}
