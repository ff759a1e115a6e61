// How each style of series is drawn. In its values, null marks a place left empty.

import { names } from "../wording.js";
import { d3, s } from "./frame.js";

const FAR = 1e5; // Pixels. Whatever lies off a logarithmic axis is drawn to there, and clipped.

const colourOf = ({ colour, ink }) => colour ?? names.colours[ink];

const stroke = (series, width) => ({
  stroke: colourOf(series),
  "stroke-width": width,
  "stroke-dasharray": series.dashed ? "6 4" : null,
  fill: "none",
});

const wash = (series) => ({ fill: colourOf(series), opacity: 0.2 });

export const inPixels = (scale) => (value) => {
  const pixel = scale(value);
  const [start, end] = scale.range();
  return Number.isFinite(pixel)
    ? Math.max(-FAR, Math.min(FAR, pixel))
    : Math.sign(start - end) * FAR;
};

/** The band of a series' interval, and the series itself. */
export function drawSeries(series, xScale, yScale) {
  const { style, x, y, interval } = series;
  const [px, py] = [inPixels(xScale), inPixels(yScale)];
  // Each is an x, and the index of its value.
  const corners = y.flatMap((_, at) =>
    style === "steps"
      ? [
          [x[at], at],
          [x[at + 1], at],
        ]
      : [[x[at], at]],
  );
  const present = [...y.keys()].filter((at) => y[at] !== null);
  const path = (piece, among = present) => among.map(piece).join("");
  const half =
    Math.min(9, (0.35 * Math.abs(px(x.at(-1)) - px(x[0]))) / Math.max(1, x.length - 1)) || 9;
  const marks = (d, attributes) => s("path.series", { d, "data-name": series.name, ...attributes });

  if (style === "dots") {
    const barred = interval ? present.filter((at) => interval[0][at] !== null) : [];
    const bars = path(
      (at) => `M${px(x[at])},${py(interval[0][at])}V${py(interval[1][at])}`,
      barred,
    );
    const dots = path((at) => `M${px(x[at])},${py(y[at])}h0`);
    const round = { ...stroke(series, 6), "stroke-linecap": "round", "stroke-dasharray": null };
    return { marks: [s("path", { d: bars, ...stroke(series, 1) }), marks(dots, round)] };
  }
  if (style === "dashes") {
    return {
      marks: marks(
        path((at) => `M${px(x[at]) - half},${py(y[at])}h${2 * half}`),
        stroke(series, 2),
      ),
    };
  }
  if (style === "bars") {
    return {
      marks: marks(
        path((at) => `M${px(x[at])},${py(y[at])}V${py(0)}`),
        stroke(series, Math.max(1, 1.6 * half)),
      ),
    };
  }
  const line = d3
    .line(
      ([at]) => px(at),
      ([, at]) => py(y[at]),
    )
    .defined(([, at]) => y[at] !== null);
  if (style === "cloud") {
    const opacity = series.ink === "data" ? 0.45 : 1;
    return { marks: marks(line.curve(d3.curveStep)(corners), { ...stroke(series, 0.8), opacity }) };
  }
  const area = d3
    .area(
      ([at]) => px(at),
      ([, at]) => py(interval[0][at] ?? 0),
      ([, at]) => py(interval[1][at]),
    )
    .defined(([, at]) => interval[1][at] !== null);
  return {
    band: interval && s("path.band", { d: area(corners), ...wash(series) }),
    marks: marks(line(corners), stroke(series, y.length > 300 ? 1.3 : 2)),
  };
}

export function legendEntries(series) {
  const { style, name, in_legend: isListed, interval, interval_name: band } = series;
  const key =
    style === "dots"
      ? s("circle", { cx: 11, cy: 6, r: 3, fill: colourOf(series) })
      : s("path", { d: "M0,6H22", ...stroke(series, style === "bars" ? 8 : 2) });
  const hasBand = interval && band && style !== "dots";
  return [
    isListed && [name, key],
    hasBand && [band, s("rect", { width: 22, height: 12, ...wash(series) })],
  ].filter(Boolean);
}
