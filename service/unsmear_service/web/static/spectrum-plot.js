// One spectrum, or two over each other, each with its band.

import { hasLethargyBins, positiveEdges, stretches, widths } from "./bins.js";
import { checkbox, h, switcher } from "./dom.js";
import { largest, number, smallest } from "./numbers.js";
import { COLOURS, axis, logAxis, plain, plot, spansDecades, translucent } from "./plot.js";
import { intervalName, withUnit } from "./wording.js";

const twice = (values) => values.flatMap((value) => [value, value]);

/**
 * Each of the `series` has a `result`, a `name` and a `colour`, and may have a `bandName`,
 * a `scale` for its contents and `edges` in the first one's unit.
 */
export function spectrumPlot(series, unit, signal) {
  const { energy_unit: energyUnit, edges: firstEdges } = series[0].result;
  const inCells = !firstEdges;
  const cellEdges = (result) => [-0.5, ...result.spectrum.map((_, cell) => cell + 0.5)];
  series = series.map((item) => ({ edges: item.result.edges ?? cellEdges(item.result), ...item }));
  const allowsLethargy = series.every(({ edges }) => edges[0] >= 0);
  const logBins = allowsLethargy && hasLethargyBins(series[0].edges);
  const titles = {
    lethargy: "Per unit lethargy",
    energy: `Per ${energyUnit ?? "unit of the true axis"}`,
    bin: inCells ? "Content" : "Per bin",
  };
  const ways = [
    allowsLethargy && (logBins || energyUnit) && ["lethargy", "Per lethargy"],
    ["energy", energyUnit ? "Per energy" : "Density"],
    ["bin", "Per bin"],
  ].filter(Boolean);
  const per = switcher(
    "Spectrum shown",
    ways,
    inCells ? "bin" : logBins ? "lethargy" : "energy",
    reset,
  );
  const logY = h("input", { type: "checkbox", onchange: redraw });
  const { element, draw } = plot("The spectrum with its interval", signal, ".tall");

  const logX = () => logBins || per.value() === "lethargy";
  const curves = () => series.map((item) => curveOf(item, per.value(), logX()));

  function reset() {
    logY.checked = per.value() !== "lethargy" && curves().every(wantsLogScale);
    redraw();
  }

  function redraw() {
    const all = curves();
    const xTitle = inCells ? "Cell" : energyUnit ? `Energy (${energyUnit})` : "True value";
    const range = [smallest(all.map((c) => c.edges[0])), largest(all.map((c) => c.edges.at(-1)))];
    draw({
      traces: [...all.flatMap(bandTraces), ...all.map(lineTrace), ...all.map(hoverTrace)],
      layout: {
        xaxis: logX() ? logAxis(xTitle, ...range) : axis(xTitle, { range }),
        yaxis: valueAxis(withUnit(titles[per.value()], unit), all, logY.checked),
        shapes: unmeasuredShapes(all),
        hovermode: "x",
        showlegend: true,
      },
    });
  }

  reset();
  return [element, h("div.row", !inCells && per.element, checkbox("Log scale", logY))];
}

function curveOf({ result, edges, scale = 1, ...rest }, per, logX) {
  const drawnEdges = logX ? positiveEdges(edges) : edges;
  const divisors = widths(per === "lethargy" ? drawnEdges.map(Math.log) : edges);
  const unconstrained = new Set(result.unconstrained_bins);
  const shown = (contents) =>
    contents?.map((content, bin) =>
      unconstrained.has(bin) ? null : (scale * content) / (per === "bin" ? 1 : divisors[bin]),
    );
  const [best, low, high] = [result.spectrum, result.ci_low, result.ci_high].map(shown);
  const isLimit = result.verdict === "upper_limit" && Boolean(high);
  return {
    ...rest,
    result,
    edges: drawnEdges,
    logX,
    line: isLimit ? high : best,
    low,
    high,
    isLimit,
  };
}

function wantsLogScale({ line, low = line, isLimit }) {
  const measured = line.filter((value) => value !== null);
  return (
    !isLimit && spansDecades(measured) && low.filter((v) => v > 0).length > 0.8 * measured.length
  );
}

function valueAxis(title, curves, logarithmic) {
  const lines = curves.flatMap((curve) => curve.line).filter((value) => value > 0);
  const peak = Math.max(largest(lines), 0);
  const top = Math.max(peak, largest(curves.flatMap((curve) => curve.high ?? [])));
  if (logarithmic && peak) {
    const decades = curves[0].logX ? 20 : 8;
    return logAxis(title, Math.max(smallest(lines) / 3, peak / 10 ** decades), 2 * top);
  }
  // A barely seen bin's band may run off the top, rather than flatten the whole spectrum.
  return axis(title, { range: [0, 1.06 * Math.min(top, 3 * peak || top) || 1] });
}

/** A closed outline for each measured stretch, so that no band bridges a gap. */
function bandTraces({ result, edges, low, high, colour, name, bandName }) {
  if (!high) return [];
  const outlines = stretches(result)
    .filter(({ measured }) => measured)
    .map(({ start, end }) => {
      const x = twice(edges.slice(start, end + 1)).slice(1, -1);
      const [top, bottom] = [high, low].map((values) => twice(values.slice(start, end)));
      return { x: [...x, ...[...x].reverse(), null], y: [...top, ...bottom.reverse(), null] };
    });
  return {
    x: outlines.flatMap(({ x }) => x),
    y: outlines.flatMap(({ y }) => y),
    mode: "none",
    fill: "toself",
    fillcolor: translucent(colour),
    hoverinfo: "skip",
    name: plain(bandName ?? name),
    showlegend: Boolean(bandName),
    legendrank: 1001,
  };
}

function lineTrace({ edges, line, colour, name, isLimit }) {
  return {
    x: twice(edges).slice(1, -1),
    y: twice(line),
    mode: "lines",
    line: { color: colour, width: line.length > 300 ? 1.3 : 2, dash: isLimit ? "dash" : "solid" },
    hoverinfo: "skip",
    name: plain(name),
  };
}

function hoverTrace({ result, edges, line, low, high, logX, isLimit, colour }) {
  const middle = (a, b) => (logX ? Math.sqrt(a * b) : (a + b) / 2);
  function describe(value, bin) {
    const place = result.edges
      ? `${number(edges[bin])} to ${number(edges[bin + 1])}`
      : `Cell ${bin}`;
    if (value === null) return [place, "not measured"];
    if (isLimit || !high) return [place, `${isLimit ? "< " : ""}${number(value)}`];
    return [
      place,
      number(value),
      `${intervalName(result)}: ${number(low[bin])} to ${number(high[bin])}`,
    ];
  }
  return {
    x: line.map((_, bin) => middle(edges[bin], edges[bin + 1])),
    y: line.map((value) => value ?? 0),
    text: line.map((value, bin) => describe(value, bin).map(plain).join("<br>")),
    mode: "lines",
    line: { width: 0 },
    hovertemplate: "%{text}<extra></extra>",
    hoverlabel: { bordercolor: colour },
    showlegend: false,
  };
}

function unmeasuredShapes(curves) {
  const gaps = curves.flatMap(({ result, edges }) =>
    stretches(result)
      .filter(({ measured }) => !measured)
      .map(({ start, end }) => ({ x0: edges[start], x1: edges[end] })),
  );
  return gaps.map((gap, index) => ({
    ...gap,
    type: "rect",
    yref: "paper",
    y0: 0,
    y1: 1,
    layer: "below",
    fillcolor: translucent(COLOURS.muted),
    opacity: 1 / curves.length,
    line: { width: 0 },
    name: "Not measured",
    showlegend: index === 0,
    legendrank: 1002,
  }));
}
