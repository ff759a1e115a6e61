// A result's figures as tables.

import { h, table } from "./dom.js";
import { pulls } from "./fit-plot.js";
import { exact, number, percent } from "./numbers.js";
import { integralRows, intervalName, titled, withUnit } from "./wording.js";

const MOST_CHANNEL_ROWS = 500;

export function integralTable(result) {
  const rows = integralRows(result).map((row) => [row.title, row.value, row.interval, row.unit]);
  return table("Integrals", ["Quantity", "Value", intervalName(result), "Unit"], rows, ".figures");
}

export function budgetTable(result) {
  const rows = integralRows(result).filter((row) => row.budget);
  const contributing = ({ budget }) => Object.keys(budget).filter((source) => budget[source] > 0);
  const sources = [...new Set(rows.flatMap(contributing))];
  function share(value = 0) {
    const bar = h("span.share", percent(value));
    bar.style.setProperty("--share", percent(value));
    return bar;
  }
  const cells = rows.map(({ title, budget }) => [
    title,
    ...sources.map((name) => share(budget[name])),
  ]);
  return (
    rows.length > 0 && table("Budget", ["Quantity", ...sources.map(titled)], cells, ".figures")
  );
}

export function binTable(result) {
  const { edges, centroids, volumes, ci_low: low, ci_high: high, energy_unit: unit } = result;
  const unconstrained = new Set(result.unconstrained_bins);
  const places = edges ? [withUnit("From", unit), withUnit("To", unit)] : ["Centroid", "Volume"];
  const placeOf = (bin) =>
    edges
      ? [number(edges[bin]), number(edges[bin + 1])]
      : [centroids[bin].map((value) => number(value)).join("; "), number(volumes[bin])];
  function figures(content, bin) {
    if (unconstrained.has(bin)) return ["not measured", ""];
    if (!high) return [number(content), "not computed"];
    const value = result.verdict === "upper_limit" ? `< ${number(high[bin])}` : number(content);
    return [value, `${number(low[bin])} to ${number(high[bin])}`];
  }
  const rows = result.spectrum.map((content, bin) => [
    bin,
    ...placeOf(bin),
    ...figures(content, bin),
  ]);
  const headings = ["Bin", ...places, withUnit("Content", result.unit), intervalName(result)];
  return table("Bins", headings, rows, ".figures");
}

export function channelTable({ fit }) {
  const pull = pulls(fit);
  const worstFirst = [...pull.keys()].sort((a, b) => Math.abs(pull[b]) - Math.abs(pull[a]));
  const shown = worstFirst.slice(0, MOST_CHANNEL_ROWS).sort((a, b) => a - b);
  const rows = shown.map((at) => [
    fit.channels[at],
    exact(fit.measured[at]),
    number(fit.expected[at], 5),
    number(fit.uncertainties[at], 3),
    pull[at].toFixed(2).replace("-", "−"),
  ]);
  return h(
    "div",
    shown.length < pull.length && h("p.hint", `The ${shown.length} that are fitted worst.`),
    table("Channels", ["Channel", "Measured", "Fitted", "σ", "Residual / σ"], rows, ".figures"),
  );
}

export function provenanceList({ version, seed, input_hashes, input_names, input_files }) {
  const inputs = Object.entries(input_hashes).map(([path, hash]) => {
    const files = (input_files[path] ?? []).map((file) => file.name).join(", ");
    const name = input_names[path];
    return [
      h("dt", titled(path.replaceAll(".", " "))),
      h("dd", name, files !== name && files && h("p.hint", files), h("p.hint", h("code", hash))),
    ];
  });
  const software = [`Unsmear ${version}`, seed !== null && `, seed ${seed}`];
  return h("dl", inputs, h("dt", "Software"), h("dd", software));
}
