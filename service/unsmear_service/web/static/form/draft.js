// The job that is being put together. The form only shows and changes this, and both the summary
// and the request are made from it, by `plan`.

import { call, uploadPath } from "../api.js";
import { methods } from "../schema.js";
import { FEW_CHANNELS, uploadName } from "../summaries.js";
import { names } from "../wording.js";
import { entriesFor, fieldsOf, isBlank } from "./fields.js";
import { Reading } from "./reading.js";
import { noReadings, readingsOf } from "./typed.js";
import { WORDS } from "./words.js";

/**
 * An input, which can be given in several ways. Only the one that is open counts: a `stored`
 * object, one of the `readings`, or `typed` numbers.
 */
function source(place, way, kinds) {
  const readings = Object.entries(kinds).map(([name, kind]) => [name, new Reading(kind, place)]);
  return { place, way, stored: null, readings: Object.fromEntries(readings) };
}

const filesOrText = (kind) => ({ files: kind, paste: kind });

export const emptyDraft = () => ({
  isSurvey: false,
  method: methods()[0].name,
  detector: source("detector", "stored", { response: "detector", events: "simulation" }),
  measurement: {
    ...source("measurement", "files", filesOrText("measurement")),
    typed: noReadings(),
  },
  survey: source("survey", "files", filesOrText("survey")),
  start: source("options.initial_spectrum", "none", filesOrText("spectrum")),
  curves: source("options.weighting_curves", "none", { files: "curves" }),
  /** The stored pairs of a job with several detectors, in place of the first two. */
  pairs: null,
  /** What is typed for each option. */
  options: {},
  /** For each option that depends on the detector: its `text`, and the `basis` it was given for. */
  givenFor: {},
  /** What belongs to a calibration or to an unfolding, while the other is open. */
  setAside: {},
  labels: [["sample", ""]],
  /** The name of the job that it is a copy of. */
  origin: null,
});

const isOfDetector = (option) => WORDS[option]?.step === "detector";

/** The methods that take their `initial_spectrum` as it stands, and what it is to them. */
export const GIVEN_SPECTRA = { calibration: "Spectrum of the field", fold: "Spectrum to compare" };

export const startTitle = ({ method }) => GIVEN_SPECTRA[method] ?? "Start spectrum";

/** The time at which a file was uploaded just now could be taken for the measurement's. */
export function nameOf(source) {
  const found = itemOf(source);
  return found && uploadName(source.way === "stored" ? found : { ...found, created_at: null });
}

/** A calibration holds for one detector, and a range of energies in one unit. */
const basisOf = (draft, { step, axis, unit }) =>
  step === "detector" ? nameOf(draft.detector) : axis && unit;

/** To be called after each change. */
export function noteBases(draft) {
  for (const field of optionFields(draft)) {
    const text = JSON.stringify(draft.options[field.name]);
    const { text: before, basis } = draft.givenFor[field.name] ?? {};
    if (text !== before || !basis)
      draft.givenFor[field.name] = { text, basis: basisOf(draft, field) };
  }
}

/** The other detector or unit that an option was given for, if any. */
export function formerBasis(draft, field) {
  const { basis } = draft.givenFor[field.name] ?? {};
  const now = basisOf(draft, field);
  return now && basis !== now && basis;
}

/** The next job is likely to use the same instrument, but nothing else of this one. */
export function nextDraft({ method, detector, options, givenFor }) {
  if (method === "calibration") return emptyDraft();
  const kept = Object.entries(options).filter(([name]) => isOfDetector(name));
  return { ...emptyDraft(), detector, options: Object.fromEntries(kept), givenFor };
}

/** An object as the server understood it, with its `kind` and the `reference` to send for it. */
export const item = (kind, stored) => ({ reference: stored.id, ...stored, kind });

/** These have names, but are no uploads. */
export const referenceFields = () =>
  names.reference_fields.map((id) => item("spectrum", { id, built_in: true }));

export async function fetchItem(kind, id) {
  const field = kind === "spectrum" && referenceFields().find((each) => each.id === id);
  return field || item(kind, await call(uploadPath(kind, id)));
}

/** A calibration's options have other meanings, so it shares none with an unfolding. */
export function setTask(draft, task) {
  if ((task === "calibration") !== (draft.method === "calibration")) {
    const own = ({ method, options, givenFor, start }) => ({ method, options, givenFor, start });
    Object.assign(draft, own({ ...emptyDraft(), ...draft.setAside }), { setAside: own(draft) });
    if (task === "calibration") draft.method = task;
  }
  if (task === "calibration" && draft.start.way === "none") draft.start.way = "stored";
  draft.isSurvey = task === "survey";
  const batched = methods("batches").map(({ name }) => name);
  if (draft.isSurvey && !batched.includes(draft.method)) draft.method = batched[0];
}

export const taskOf = ({ isSurvey, method }) =>
  isSurvey ? "survey" : method === "calibration" ? method : "unfolding";

function choose(source, chosen) {
  Object.assign(source, { way: "stored", stored: chosen });
}

/** Take an item that was picked on another page. */
export function use(draft, chosen) {
  if (chosen.kind === "spectrum") return choose(draft.start, chosen);
  if (chosen.kind === "measurement") {
    draft.isSurvey = false;
    return choose(draft.measurement, chosen);
  }
  // The calibration of the detector before would be applied to this one.
  for (const { name, step } of optionFields(draft))
    if (step === "detector") delete draft.options[name];
  choose(draft.detector, chosen);
}

/** The item that a source stands for, as far as that is known. */
export function itemOf({ way, stored, readings }) {
  if (way === "stored") return stored;
  const reading = readings[way];
  return reading?.outcome.stored && reading.files.length
    ? item(reading.kind, reading.outcome.stored)
    : null;
}

export const methodOf = (draft) => methods().find(({ name }) => name === draft.method);

/** The sources that the job is made of. */
export function sourcesOf(draft) {
  const method = methodOf(draft);
  const measured = draft.isSurvey ? draft.survey : draft.measurement;
  return [
    !draft.pairs && draft.detector,
    !draft.pairs && method.takes("measurement") && measured,
    "initial_spectrum" in method.options && draft.start,
    "weighting_curves" in method.options && draft.curves,
  ].filter(Boolean);
}

export const readingsInUse = (draft) =>
  sourcesOf(draft).flatMap(({ way, readings }) => readings[way] ?? []);

/** The names that readings can be typed under. */
export function channelsOf(draft) {
  const { n_channels: count, channels } = itemOf(draft.detector) ?? {};
  if (!(count <= FEW_CHANNELS)) return [];
  return channels ?? Array.from({ length: count }, (_, index) => `${index}`);
}

const measuredItem = (draft) => itemOf(draft.isSurvey ? draft.survey : draft.measurement);

/** The fields of the options that the method has for this kind of detector. */
export function optionFields(draft) {
  const detector = draft.pairs ? draft.pairs[0].detector : itemOf(draft.detector);
  const measured = measuredItem(draft);
  const unit = (measured?.channel_edges && measured.channel_unit) ?? detector?.channel_unit;
  const { initial_spectrum, weighting_curves, ...schemas } = methodOf(draft).options;
  const isSimulated =
    draft.pairs || detector?.kind === "simulation" || draft.detector.way === "events";
  const fields = fieldsOf(
    "options",
    schemas,
    { true: detector?.energy_unit, measured: unit },
    draft.method,
  );
  return fields.filter(
    ({ schema }) => isSimulated || !schema.description?.startsWith("With a simulation"),
  );
}

/** A copy of the job or batch at `path`. */
export async function draftFrom(path) {
  const { request, inputs, name } = await call(`${path}/draft`);
  const find = (kind, key) => (key in inputs ? item(kind, inputs[key]) : fetchItem(kind, key));
  async function pair(given) {
    const kind = given.simulation ? "simulation" : "detector";
    const measurement = given.measurement && (await find("measurement", given.measurement));
    return { detector: await find(kind, given[kind]), measurement };
  }
  const draft = { ...emptyDraft(), method: request.method, origin: name };
  if (request.inputs) draft.pairs = await Promise.all(request.inputs.map(pair));
  else {
    const { detector, measurement } = await pair(request);
    choose(draft.detector, detector);
    if (measurement) choose(draft.measurement, measurement);
    const typed = measurement && !measurement.files && readingsOf(measurement, channelsOf(draft));
    if (typed) Object.assign(draft.measurement, { way: "type", typed });
  }
  if (request.survey) {
    draft.isSurvey = true;
    choose(draft.survey, item("survey", request.survey));
  }
  const { initial_spectrum: start, weighting_curves: curves } = request.options;
  if (Array.isArray(start))
    choose(draft.start, item("spectrum", { reference: start, values: start, per: "bin" }));
  else if (start) choose(draft.start, await find("spectrum", start));
  if (curves) choose(draft.curves, item("curves", { weighting_curves: curves }));
  draft.options = entriesFor(optionFields(draft), request.options);
  if (Object.keys(request.labels ?? {}).length) draft.labels = Object.entries(request.labels);
  return draft;
}
