// The parts of the form.

import { button, h, labelled, options } from "../dom.js";
import { methods } from "../schema.js";
import { FEW_CHANNELS, quantityOf, uploadName } from "../summaries.js";
import { methodName } from "../wording.js";
import { controls, folded, group, rowEditor, withCode } from "./controls.js";
import { channelsOf, itemOf, methodOf, optionFields, sourcesOf, startTitle } from "./draft.js";
import { bound, changed, changing, live } from "./live.js";
import { rangePicker } from "./range-picker.js";
import { pasteInto, pasteView, sourceView, storedPicker, storedSummary } from "./source.js";
import { typedReadings } from "./typed-readings.js";
import { readingsOf } from "./typed.js";
import { filesView } from "./upload.js";

const PROMPTS = {
  detector: "Drop a table (CSV, text, xlsx), a UMG .fmt or .rsp, or a ROOT or NumPy file.",
  simulation: "Drop a table, ROOT tree or NumPy file with each event’s true and measured value.",
  measurement:
    "Drop a table, a UMG .ibu or .phs, a ROOT or NumPy file, or a folder of .Spe, .Chn or N42 files.",
  survey: "Drop a table with a row for each position, or a folder with a file or folder for each.",
  spectrum: "Drop a table, a UMG .flu, a transport code’s tally, or a ROOT or NumPy file.",
  curves: "Drop a table with a column of energies, and a column for each curve.",
};
const EXAMPLES = {
  measurement: "sphere\tcounts\tlive time\n3in\t5300\t600\n5in\t18400\t600",
  survey: "position\t3in\t5in\tlive time\ndoor\t5300\t18400\t600\ndesk\t2100\t7400\t600",
  spectrum: "energy (MeV)\tfluence per bin\n0.1\t12\n1\t40",
};

export function stepsOf(draft) {
  const used = sourcesOf(draft);
  const steps = [
    draft.pairs ? ["Detectors", pairsStep] : ["Detector", detectorStep],
    used.includes(draft.measurement) && ["Measurement", measurementStep],
    used.includes(draft.survey) && ["Survey", surveyStep],
    [draft.method === "calibration" ? "Known field" : "Field and method", methodStep],
    ["Labels", labelsStep],
  ];
  return steps.filter(Boolean).map(([title, make], at) => {
    const heading = h("h2", h("span.step", { "aria-hidden": "true" }, `${at + 1}`), title);
    return h("section.card", { "aria-label": title }, heading, make(draft));
  });
}

function files(draft, source, way, title = "Files") {
  const reading = source.readings[way];
  return [title, () => filesView(reading, PROMPTS[reading.kind], () => channelsOf(draft))];
}

const paste = ({ readings: { paste: reading } }) => [
  "Paste",
  () => pasteView(reading, EXAMPLES[reading.kind]),
];

/** The option that the measured spectrum's plot sets, and that spectrum; or nothing. */
function measuredSpectrum(draft) {
  const measured = sourcesOf(draft).includes(draft.measurement) && itemOf(draft.measurement);
  const values = measured?.[quantityOf(measured)];
  if (!Array.isArray(values)) return [];
  const { channel_edges: theirs } = itemOf(draft.detector) ?? {};
  const edges = measured.channel_edges ?? (theirs?.length === values.length + 1 ? theirs : null);
  if (!edges && values.length <= FEW_CHANNELS) return [];
  const title = measured.rates ? "Rate (1/s)" : "Counts";
  return [edges ? "measured_range" : "channel_range", values, edges, title];
}

/** Made anew only when the fields, their units or their places differ. */
function optionsView(draft, render) {
  const watched = () => [
    draft.method,
    measuredSpectrum(draft)[0],
    optionFields(draft)
      .map((field) => field.label)
      .join(),
  ];
  return live(watched, (_, picked) =>
    render(optionFields(draft).filter(({ name }) => name !== picked)),
  );
}

function instrumentOptions(draft) {
  return optionsView(draft, (fields) => {
    const own = fields.filter((field) => field.step === "detector");
    return [
      controls(
        own.filter((field) => field.common),
        draft.options,
      ),
      folded(
        "More about the detector",
        own.filter((field) => !field.common),
        draft.options,
      ),
    ];
  });
}

function detectorStep(draft) {
  const source = draft.detector;
  const ways = {
    stored: [
      "Choose",
      () => storedPicker(source, "Built in or stored", ["detector", "simulation"]),
    ],
    response: files(draft, source, "response", "Response file"),
    events: files(draft, source, "events", "Simulated events"),
  };
  return [sourceView(source, "How to give the detector", ways), instrumentOptions(draft)];
}

function pairsStep(draft) {
  const names = draft.pairs.map(({ detector }) => uploadName(detector)).join(", ");
  return [
    h("p", `This job has several detectors, which stay as they are: ${names}.`),
    instrumentOptions(draft),
  ];
}

function measurementStep(draft) {
  const source = draft.measurement;
  function pasteInstead(text) {
    pasteInto(source.readings.paste, text);
    source.way = "paste";
    changed();
  }
  const typing = () =>
    live(
      () => [source.typed, channelsOf(draft).join()],
      (typed) => typedReadings(typed, channelsOf(draft), pasteInstead),
    );
  function editOffer(stored) {
    const typed = stored && readingsOf(stored, channelsOf(draft));
    const edit = changing(() => Object.assign(source, { way: "type", typed }));
    return typed && h("div.row", button("Edit these readings", edit, ".small"));
  }
  const stored = () => [
    storedPicker(source, "Recent measurements", ["measurement"]),
    live(() => [source.stored, channelsOf(draft).join()], editOffer),
  ];
  const ways = {
    files: files(draft, source, "files"),
    type: ["Type", typing],
    paste: paste(source),
    stored: ["Stored", stored],
  };
  const field = (name) => optionFields(draft).find((each) => each.name === name);
  const threshold = live(
    () => [...measuredSpectrum(draft), field(measuredSpectrum(draft)[0])?.label],
    (name, values, edges, title) =>
      field(name) && rangePicker(field(name), draft.options, { values, edges, title }),
  );
  return [sourceView(source, "How to give the measurement", ways), threshold];
}

/** What only a copied job can have. */
const asBefore = (source) =>
  source.stored && { stored: ["As before", () => storedSummary(source)] };

function surveyStep(draft) {
  const source = draft.survey;
  const ways = { ...asBefore(source), files: files(draft, source, "files"), paste: paste(source) };
  return sourceView(source, "How to give the survey", ways);
}

function startView(draft) {
  const [source, title] = [draft.start, startTitle(draft)];
  const ways = {
    ...(draft.method !== "calibration" && { none: ["None", () => null] }),
    stored: ["Choose", () => storedPicker(source, "Built-in or stored spectrum", ["spectrum"])],
    files: files(draft, source, "files"),
    paste: paste(source),
  };
  return group(title, "", sourceView(source, title, ways));
}

function curvesView(draft) {
  const source = draft.curves;
  const ways = {
    none: ["None", () => null],
    ...asBefore(source),
    files: files(draft, source, "files"),
  };
  const hint = "Coefficients by energy, each of which is summed over the spectrum.";
  return group("Weighting curves", hint, sourceView(source, "Weighting curves", ways));
}

function methodStep(draft) {
  const isCalibration = draft.method === "calibration";
  const offered = methods(draft.isSurvey ? "batches" : "jobs").filter(
    ({ name }) => name !== "calibration",
  );
  function render(fields) {
    const used = sourcesOf(draft);
    const own = fields.filter((field) => field.step !== "detector");
    const menu = h(
      "select",
      options(offered.map(({ name }, at) => [name, methodName(name) + (at ? "" : " (default)")])),
    );
    const method = labelled(
      "Method",
      bound(menu, draft, "method", "method"),
      withCode(methodOf(draft).description),
    );
    const common =
      controls(
        own.filter((field) => field.common),
        draft.options,
      ) || h("div.fields");
    if (!isCalibration) common.prepend(method);
    const curves = used.includes(draft.curves) && curvesView(draft);
    const start = used.includes(draft.start) && startView(draft);
    return [
      isCalibration ? [start, common] : [common, start],
      folded(
        "More options",
        own.filter((field) => !field.common),
        draft.options,
        curves,
      ),
    ];
  }
  return optionsView(draft, render);
}

const labelsStep = (draft) => [
  rowEditor(draft.labels, "Label", ["name", "text"], "labels"),
  h("p.hint", "To find the job by, and to print on its report."),
];
