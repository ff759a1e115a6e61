// Measured against fitted, above the residuals.

import { widths } from "./bins.js";
import { largest, smallest } from "./numbers.js";
import { COLOURS, axis, logAxis, plain, spansDecades } from "./plot.js";
import { FEW_CHANNELS } from "./summaries.js";

export const pulls = ({ residuals, uncertainties }) =>
  residuals.map((residual, at) => (uncertainties[at] > 0 ? residual / uncertainties[at] : 0));

export function fitFigure(fit) {
  const few = fit.channels.length <= FEW_CHANNELS;
  const names = fit.channels.map((name) =>
    plain(typeof name === "number" ? `Channel ${name}` : name),
  );
  const { x, xaxis, unevenWidths } = few ? namedAxis(fit) : numericAxis(fit);
  const pull = pulls(fit);
  const drawn = (values) => values.map((value, at) => value / (unevenWidths?.[at] ?? 1));
  const hover = (title, customdata, format) => ({
    x,
    customdata,
    text: names,
    name: title,
    hovertemplate: `%{text}<br>${title}: %{customdata:${format}}<extra></extra>`,
  });
  const [measured, fitted, residual] = few ? fewStyles(fit, pull) : MANY_STYLES;
  const reach = Math.max(3.5, 1.15 * largest(pull.map(Math.abs)));
  const readings = drawn(fit.measured);
  const positive = readings.filter((value) => value > 0);
  const title = unevenWidths ? "Reading / channel width" : "Reading";
  const yaxis = spansDecades(readings)
    ? logAxis(title, smallest(positive) / 3, largest(positive) * 3)
    : axis(title, { rangemode: "tozero" });
  const twoSigma = { type: "rect", xref: "paper", x0: 0, x1: 1, yref: "y2", y0: -2, y1: 2 };
  return {
    traces: [
      { ...hover("Measured", fit.measured, ".6~g"), y: readings, ...measured },
      { ...hover("Fitted", fit.expected, ".6~g"), y: drawn(fit.expected), ...fitted },
      {
        ...hover("Residual / σ", pull, ".2f"),
        y: pull,
        yaxis: "y2",
        showlegend: false,
        ...residual,
      },
    ],
    layout: {
      xaxis: { ...xaxis, anchor: "y2", showgrid: false },
      yaxis: { ...yaxis, domain: [0.37, 1] },
      yaxis2: axis("Residual / σ", {
        domain: [0, 0.29],
        range: [-reach, reach],
        zeroline: true,
        showgrid: false,
      }),
      shapes: [{ ...twoSigma, layer: "below", fillcolor: COLOURS.shade, line: { width: 0 } }],
    },
  };
}

// Thousands of markers are slow to draw, where one line is not.
const MANY_STYLES = [
  { mode: "lines", line: { color: "#9aa6b2", width: 1, shape: "hvh" } },
  { mode: "lines", line: { color: COLOURS.blue, width: 1.5, shape: "hvh" } },
  { mode: "lines", line: { color: COLOURS.blue, width: 0.7, shape: "hvh" } },
];

function fewStyles(fit, pull) {
  const errors = { array: fit.uncertainties, color: COLOURS.ink, thickness: 1, width: 0 };
  const dash = { symbol: "line-ew", size: pull.length > 20 ? 8 : 16 };
  const colours = pull.map((value) => (Math.abs(value) > 3 ? COLOURS.red : COLOURS.blue));
  return [
    { mode: "markers", marker: { color: COLOURS.ink, size: 6 }, error_y: errors },
    { mode: "markers", marker: { ...dash, line: { color: COLOURS.blue, width: 2 } } },
    { type: "bar", width: 0.5, marker: { color: colours }, textposition: "none" },
  ];
}

function namedAxis({ channels }) {
  const x = [...channels.keys()];
  const step = typeof channels[0] === "number" ? Math.ceil(x.length / 12) : 1;
  const tickvals = x.filter((place) => place % step === 0);
  const ticktext = tickvals.map((place) =>
    plain(String(channels[place]).replace(/(.{13}).{2,}/u, "$1…")),
  );
  return { x, xaxis: axis("Channel", { tickvals, ticktext, range: [-0.6, x.length - 0.4] }) };
}

/** Several detectors' channels, one after another, have no common axis but their order. */
function numericAxis({ channels, channel_low: low, channel_high: high }) {
  const centres = low?.map((edge, at) => (edge + high[at]) / 2);
  const rises = (x) => x?.every(Number.isFinite) && widths(x).every((step) => step > 0);
  if (rises(centres)) {
    // Drawn as they are, the readings would jump wherever the width does.
    const sizes = low.map((edge, at) => high[at] - edge);
    const unevenWidths = largest(sizes) > 1.05 * smallest(sizes) ? sizes : undefined;
    return { x: centres, xaxis: axis("Measured value"), unevenWidths };
  }
  if (rises(channels)) return { x: channels, xaxis: axis("Channel") };
  return { x: [...channels.keys()], xaxis: axis("Channels used, in order") };
}
