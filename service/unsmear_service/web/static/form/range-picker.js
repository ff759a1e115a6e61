// A range of a measured spectrum, which can be typed or picked on its plot.

import { h } from "../dom.js";
import { asTyped, brief, largest, smallest } from "../numbers.js";
import { chartPlot } from "../plots/chart.js";
import { control } from "./controls.js";
import { changed, following } from "./live.js";

/** A spectrum has `values`, and either `edges` or channels that are numbered from `first`. */
export function rangePicker(field, entries, spectrum, onpick = changed) {
  const ends = control(field, entries);
  if (!spectrum) return h("div.fields", ends);
  const { values, first = 0, title } = spectrum;
  const edges =
    spectrum.edges ?? Array.from({ length: values.length + 1 }, (_, at) => first + at - 0.5);
  const [start, end] = [edges[0], edges.at(-1)];
  // Channels are picked by their numbers, which lie between the edges.
  const half = spectrum.edges ? 0 : 0.5;

  function chosen() {
    try {
      const [low, high] = field.value(entries[field.name]) ?? [];
      return [(low ?? -Infinity) - half, (high ?? Infinity) + half];
    } catch {
      return [start, end]; // The summary says what is wrong with it.
    }
  }

  function pick(low, high) {
    const nearest = (x) =>
      brief(
        edges.reduce((a, b) => (Math.abs(b - x) < Math.abs(a - x) ? b : a)),
        12,
      );
    entries[field.name][0] = asTyped(nearest(low) + half);
    if (high !== undefined) entries[field.name][1] = asTyped(nearest(high) - half);
    else if (field.closed) entries[field.name][1] ||= asTyped(end - half);
    onpick();
  }

  const positive = values.filter((value) => value > 0);
  const limits = positive.length > 0 && [smallest(positive) / 2, 2 * largest(positive)];
  function chart() {
    const [low, high] = chosen();
    const outside = [
      [start, low],
      [high, end],
    ].filter(([from, to]) => from < to);
    return {
      x: {
        title: spectrum.edges ? `Pulse height (${field.unit ?? "no unit"})` : "Channel",
        limits: [start, end],
      },
      y: limits ? { title, spacing: "log", limits } : { title },
      series: [{ name: title, style: "steps", x: edges, y: values, ink: "main", in_legend: true }],
      gaps: { "Not used": outside },
    };
  }

  const { element, redraw } = chartPlot("The measured spectrum", chart, {
    look: ".low",
    onpick: pick,
  });
  const hint = h(
    "p.hint",
    "Click on the plot to set the lower end, or drag across it to set both.",
  );
  return h("div.stack.tight", following(element, redraw), hint, h("div.fields", ends));
}
