// Bins along one axis, by the rules of `unsmear.grids`, so that page and report agree.

import { sum } from "./numbers.js";

export const widths = (edges) => edges.slice(1).map((edge, bin) => edge - edges[bin]);

function spread(values) {
  const mean = sum(values) / values.length;
  return sum(values.map((value) => (value - mean) ** 2));
}

/** Whether the bins are more nearly equal in lethargy than in energy. */
export function hasLethargyBins(edges) {
  const positive = edges[0] === 0 ? edges.slice(1) : edges;
  if (positive.length < 3 || positive[0] <= 0 || positive.at(-1) <= 100 * positive[0]) return false;
  const unevenness = (points) => spread(widths(points).map(Math.log));
  return unevenness(positive.map(Math.log)) < unevenness(positive);
}

/** For a logarithmic axis, a first edge at zero is put a decade below the second. */
export const positiveEdges = (edges) => [edges[0] || edges[1] / 10, ...edges.slice(1)];

/** The first bin, the bin after the last, and whether measured, of each stretch of like bins. */
export function stretches(result) {
  const unconstrained = new Set(result.unconstrained_bins);
  const found = [];
  result.spectrum.forEach((_, bin) => {
    const measured = !unconstrained.has(bin);
    if (found.at(-1)?.measured === measured) found.at(-1).end++;
    else found.push({ start: bin, end: bin + 1, measured });
  });
  return found;
}
