// From a draft to the request, and to the words that say what is in it. Each part makes both from
// the same values, so nothing is sent that is not shown.

import { InputError } from "../dom.js";
import { factsOf, isUntimed, uploadName } from "../summaries.js";
import { methodName } from "../wording.js";
import {
  GIVEN_SPECTRA,
  channelsOf,
  formerBasis,
  itemOf,
  nameOf,
  optionFields,
  sourcesOf,
  startTitle,
} from "./draft.js";
import { Field, described, isBlank, settingsOf, valuesOf } from "./fields.js";
import { labelsOf } from "./labels.js";
import { typedMeasurement } from "./typed.js";
import { problemText } from "./upload.js";

const UNTIMED = "No live time: doses are for the whole exposure, and not per hour.";

/** What is still to be given, which is no fault until the job is sent. */
class Missing extends InputError {}

/**
 * Each of the `parts` has a `title` and either `lines`, with perhaps `warnings`, or an `error`.
 * The `request` holds only if none has an error.
 */
export function plan(draft) {
  const used = sourcesOf(draft);
  const makers = [
    draft.pairs && ["Detectors and measurements", pairs],
    used.includes(draft.detector) && ["Detector", detector],
    used.includes(draft.measurement) && ["Measurement", measurement],
    used.includes(draft.survey) && ["Survey", survey],
    used.includes(draft.start) && [startTitle(draft), startSpectrum],
    ["Method and options", options],
    used.includes(draft.curves) && draft.curves.way !== "none" && ["Weighting curves", curves],
    ["Labels", labels],
  ];
  const request = { method: draft.method, options: {} };
  const parts = makers.filter(Boolean).map(([title, make]) => {
    try {
      return { title, ...make(draft, request) };
    } catch (error) {
      if (!(error instanceof InputError)) throw error;
      return { title, error, isMissing: error instanceof Missing };
    }
  });
  return { resource: draft.isSurvey ? "batches" : "jobs", request, parts };
}

/** A source's item, and the lines that tell it from any other. */
function chosen(source, absent) {
  const reading = source.readings[source.way];
  const item = itemOf(source);
  if (reading?.files.length) {
    const { problem } = reading.outcome;
    if (!reading.isCurrent) throw new Missing("Reading…", source.place);
    if (problem) {
      const place = problem instanceof InputError ? problem.field : `${source.place}.problem`;
      throw new (problem.question ? Missing : InputError)(problemText(reading), place);
    }
  }
  if (!item) throw new Missing(absent, source.place);
  return {
    item,
    lines: [nameOf(source), factsOf(item.kind, item), ...(reading?.describe() ?? [])],
  };
}

/** Puts the detector's own options, or all the others, into the request, and describes them. */
function takeOptions(draft, request, ofDetector) {
  const fields = optionFields(draft).filter(({ step }) => (step === "detector") === ofDetector);
  const settings = settingsOf(fields, draft.options);
  Object.assign(request.options, valuesOf(settings));
  const doubt = ([field]) => {
    const former = formerBasis(draft, field);
    return former ? `“${field.title}” was given for ${former}. Does it still hold?` : [];
  };
  return { settings: described(settings), warnings: settings.flatMap(doubt) };
}

function detector(draft, request) {
  const { item, lines } = chosen(draft.detector, "Choose or upload a detector.");
  request[item.kind] = item.reference;
  const { settings, warnings } = takeOptions(draft, request, true);
  const doubts = (item.notes ?? []).filter(({ code }) => code === "calibration_doubtful");
  const isCalibratedTwice = item.calibration && "calibration_factor" in request.options;
  return {
    lines: [...lines, ...settings],
    warnings: [
      ...doubts.map(({ message }) => `Its calibration is doubtful. ${message}`),
      isCalibratedTwice && "It is calibrated already, and your factor applies on top of that.",
      ...warnings,
    ],
  };
}

function measurement(draft, request) {
  if (draft.measurement.way !== "type") {
    const { item, lines } = chosen(draft.measurement, "Give a measurement.");
    request.measurement = item.reference;
    return { lines, warnings: [isUntimed(item) && UNTIMED] };
  }
  const { typed } = draft.measurement;
  if (Object.values(typed.cells[typed.quantity]).every(isBlank)) {
    throw new Missing(
      "Type at least one reading.",
      `typed.${typed.quantity}.${channelsOf(draft)[0]}`,
    );
  }
  const { measurement: given, settings } = typedMeasurement(typed, channelsOf(draft));
  request.measurement = given;
  const lines = ["Typed readings", factsOf("measurement", given), ...described(settings)];
  return { lines, warnings: [isUntimed(given) && UNTIMED] };
}

function survey(draft, request) {
  const { item, lines } = chosen(draft.survey, "Give the survey’s table or folder.");
  request.survey = { name: item.name, positions: item.positions };
  const read = item.positions.filter((position) => !position.error);
  const unread = item.positions.length - read.length;
  const warnings = [
    unread > 0 && `${unread} of the positions cannot be read, and will be listed as such.`,
    read.some(isUntimed) && UNTIMED,
  ];
  return { lines, warnings };
}

function pairs(draft, request) {
  request.inputs = draft.pairs.map(({ detector, measurement }) => ({
    [detector.kind]: detector.reference,
    measurement: measurement.reference,
  }));
  const line = (pair) => Object.values(pair).map(uploadName).join(" with ");
  return { lines: [...draft.pairs.map(line), ...takeOptions(draft, request, true).settings] };
}

function startSpectrum(draft, request) {
  if (draft.start.way === "none" && !(draft.method in GIVEN_SPECTRA)) return { lines: ["None"] };
  const { item, lines } = chosen(draft.start, "Give the spectrum.");
  request.options.initial_spectrum = item.reference;
  return { lines };
}

function curves(draft, request) {
  const { item, lines } = chosen(draft.curves, "Give the file of the curves.");
  request.options.weighting_curves = item.weighting_curves;
  return { lines: lines.slice(1) };
}

function options(draft, request) {
  const fields = optionFields(draft);
  const { settings, warnings } = takeOptions(draft, request, false);
  const unused = Object.keys(draft.options)
    .filter((name) => !isBlank(draft.options[name]) && !fields.some((field) => field.name === name))
    .map((name) => new Field("options", name, {}).title);
  return {
    lines: [
      methodName(draft.method),
      ...(settings.length ? settings : ["Every option at its default"]),
    ],
    warnings: [
      ...warnings,
      unused.length > 0 && `Not used by this method or detector: ${unused.join(", ")}.`,
    ],
  };
}

function labels(draft, request) {
  request.labels = labelsOf(draft.labels);
  const texts = Object.entries(request.labels).map((pair) => pair.join(": "));
  return { lines: [texts.join(" · ") || "None"] };
}
