// How the regularisation was chosen, and the correlation between bins.

import { call, jobPath } from "./api.js";
import { action, button, card, disclosure, fill, h, table } from "./dom.js";
import { exact, largest, number, smallest } from "./numbers.js";
import { COLOURS, axis, band, drawn, logAxis } from "./plot.js";

const CURVE = { line: { color: COLOURS.blue, width: 2 }, marker: { size: 5 }, showlegend: false };

function valueAxis(title, values) {
  const [low, high] = [smallest(values), largest(values)];
  return low > 0 && high > 30 * low
    ? logAxis(title, low / 2, high * 2)
    : axis(title, { rangemode: "nonnegative" });
}

function mark(x, name) {
  const line = { color: COLOURS.muted, width: 1.5, dash: "dash" };
  return { type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line, name, showlegend: true };
}

function ksFigure({ ks_history: history, best_iteration: best }) {
  const hovertemplate = "Iteration %{x}: %{y:.4g}<extra></extra>";
  const few = history.length < 50;
  return {
    traces: [{ y: history, mode: few ? "lines+markers" : "lines", hovertemplate, ...CURVE }],
    layout: {
      xaxis: axis("Iteration", history.length < 8 ? { dtick: 1 } : {}),
      yaxis: valueAxis("K_S", history),
      shapes: [mark(best, `Returned: iteration ${best}`)],
      showlegend: true,
    },
  };
}

function miseFigure({ mise_scan: scan, regularization: chosen }) {
  const { regularization: x, mise, mise_error: errors } = scan;
  const shifted = (sign) => mise.map((value, at) => value + sign * errors[at]);
  const hovertemplate = "λ = %{x:.4g}: %{y:.4g}<extra></extra>";
  return {
    traces: [
      ...band(x, shifted(-1), shifted(1), COLOURS.blue, "Standard error"),
      { x, y: mise, mode: "lines+markers", hovertemplate, ...CURVE },
    ],
    layout: {
      xaxis: logAxis(
        "Regularisation λ",
        smallest([...x, chosen]) / 1.2,
        largest([...x, chosen]) * 1.2,
      ),
      yaxis: valueAxis("MISE", mise),
      shapes: [mark(chosen, `Chosen: λ = ${number(chosen, 3)}`)],
    },
  };
}

/** Every single figure of a method's diagnostics, under its dotted name in the API. */
function figuresOf(tree, prefix = "") {
  return Object.entries(tree).flatMap(([name, value]) => {
    if (value === null || Array.isArray(value)) return [];
    if (typeof value === "object") return figuresOf(value, `${prefix}${name}.`);
    return [[h("code", prefix + name), typeof value === "number" ? exact(value) : String(value)]];
  });
}

export function regularisationCard({ diagnostics }, signal) {
  const figures = () => table("Diagnostics", ["Name", "Value"], figuresOf(diagnostics), ".figures");
  return card(
    diagnostics.ks_history ? "Convergence" : "Choice of λ",
    diagnostics.ks_history && drawn("K_S after each iteration", ksFigure(diagnostics), signal),
    diagnostics.mise_scan && drawn("MISE against λ", miseFigure(diagnostics), signal),
    disclosure("Diagnostics", figures),
  );
}

function correlationFigure(z, unconstrained) {
  for (const bin of unconstrained) z[bin][bin] = null;
  const square = { constrain: "domain", showgrid: false };
  const heatmap = {
    type: "heatmap",
    z,
    hoverongaps: false,
    zmin: -1,
    zmax: 1,
    colorscale: [
      [0, COLOURS.blue],
      [0.5, "#fff"],
      [1, COLOURS.red],
    ],
    zsmooth: z.length > 200 && "fast",
    colorbar: { thickness: 12, outlinewidth: 0, tickvals: [-1, 0, 1] },
    hovertemplate: "Bins %{x} and %{y}: %{z:.2f}<extra></extra>",
  };
  const yaxis = axis("Bin", { ...square, scaleanchor: "x" });
  return { traces: [heatmap], layout: { xaxis: axis("Bin", square), yaxis } };
}

/** A large matrix is not in the result, and is only fetched on request. */
export function correlationCard({ id, result }, signal) {
  if (!result.bootstrap_std) return null;
  const title = "Correlation between bins";
  const figure = (matrix) =>
    drawn(title, correlationFigure(matrix, result.unconstrained_bins), signal);
  if (result.correlation) return card(title, figure(result.correlation));
  const [place, messages] = [h("div"), h("div")];
  const load = action(messages, async () => {
    fill(place, figure((await call(`${jobPath(id)}/correlation`, { signal })).correlation));
  });
  const size = exact(result.spectrum.length);
  return card(title, fill(place, button(`Load the ${size} × ${size} matrix`, load)), messages);
}
