// Plots whose values are colours.

import { fill, h } from "../dom.js";
import { names } from "../wording.js";
import {
  TOP,
  bottomMargin,
  d3,
  figureText,
  frame,
  leftMargin,
  legendOf,
  s,
  scaleFor,
  ticksOf,
  xAxis,
  yAxis,
} from "./frame.js";

const BAR_ROOM = 76;
const BAR_STEPS = 48;

/** Both axes and the colour bar. Each axis is a `Scale` and the values that it must hold. */
function mapFrame(across, up, colour, width, height) {
  const floor = height - bottomMargin([], width);
  const y = scaleFor(...up, [floor, TOP]);
  const ticks = ticksOf(up[0], y, 48);
  const x = scaleFor(...across, [leftMargin(ticks), width - BAR_ROOM]);
  const bar = d3.scaleLinear(d3.extent(colour.domain()), [floor, TOP]);
  const step = (floor - TOP) / BAR_STEPS;
  const left = width - BAR_ROOM + 12;
  const shade = (top) =>
    s("rect", {
      x: left,
      y: top,
      width: 12,
      height: step + 1,
      fill: colour(bar.invert(top + step / 2)),
    });
  const label = (value) => s("text", { x: left + 16, y: bar(value) + 4 }, figureText(value));
  const axes = [
    yAxis(up[0].title, y, ticks, x.range(), false),
    xAxis(across[0].title, x, ticksOf(across[0], x, 70), floor, height),
    s(
      "g",
      {},
      d3.range(BAR_STEPS).map((at) => shade(TOP + at * step)),
      bar.ticks(3).map(label),
    ),
  ];
  return { x, y, axes };
}

/** Two coordinates at a time: `axesNow` gives their names. */
export function cellPlot({ title, coordinates, values, grid }, axesNow) {
  const colour = d3.scaleSequential([0, d3.max(values) || 1], d3.interpolateViridis);
  const cross = (x, y) => s("path.mark.solid", { d: `M${x - 3},${y - 3}l6,6m0,-6l-6,6` });
  const plot = frame(title, ".tall", (width, height) => {
    const [across, up] = axesNow().map((name, at) => [
      { title: name, limits: grid && d3.extent(grid[at]) },
      coordinates[name],
    ]);
    const { x, y, axes } = mapFrame(across, up, colour, width, height);
    const r = Math.min(13, Math.max(2, Math.min(65, width / 8) / Math.sqrt(values.length)));
    function box(cell, fill) {
      const rows = grid[1].length - 1;
      const [column, row] = [Math.floor(cell / rows), cell % rows];
      const [left, top] = [x(grid[0][column]), y(grid[1][row + 1])];
      const size = { width: x(grid[0][column + 1]) - left, height: y(grid[1][row]) - top };
      return s("rect.cell", { x: left, y: top, ...size, fill });
    }
    function dot(value, cell) {
      const [cx, cy] = [x(across[1][cell]), y(up[1][cell])];
      const filled = (fill) => (grid ? box(cell, fill) : s("circle", { cx, cy, r, fill }));
      const mark = value === null ? cross(cx, cy) : filled(colour(value));
      const text = `Cell ${cell}: ${value === null ? "not measured" : figureText(value)}`;
      mark.addEventListener("pointerenter", () => plot.read([text], cx));
      return mark;
    }
    return [axes, values.map(dot)];
  });
  if (values.includes(null)) fill(plot.legend, legendOf([["Not measured", cross(11, 6)]]));
  return plot;
}

/** A pixel for each entry, with the first row at the bottom. */
function picture(values, colour) {
  const size = values.length;
  const shades = d3.range(-100, 101).map((share) => d3.rgb(colour(share / 100)));
  const image = new ImageData(size, size);
  values.forEach((row, at) =>
    row.forEach((value, column) => {
      const shade = value !== null && shades[Math.round(100 * value) + 100];
      if (shade)
        image.data.set([shade.r, shade.g, shade.b, 255], 4 * ((size - 1 - at) * size + column));
    }),
  );
  const canvas = h("canvas", { width: size, height: size });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas.toDataURL();
}

export function correlationPlot({ title, axis_title: name, places, values }) {
  const colour = d3.scaleLinear([-1, 0, 1], [names.colours.main, "#fff", names.colours.bad]);
  const half = (places.at(-1) - places[0]) / (2 * places.length - 2) || 0.5;
  const side = [
    { title: name, spacing: "whole", limits: [places[0] - half, places.at(-1) + half] },
  ];
  let href;
  const plot = frame(title, ".square", (width, height) => {
    const { x, y, axes } = mapFrame([...side, []], [...side, []], colour, width, height);
    const [[left, right], [bottom, top]] = [x.range(), y.range()];
    href ??= picture(values, colour);
    const size = { x: left, y: top, width: right - left, height: bottom - top };
    const image = s("image", { href, ...size, preserveAspectRatio: "none" });
    image.addEventListener("pointermove", (event) => {
      const pointer = d3.pointer(event, plot.svg);
      const [a, b] = [x, y].map((scale, at) => d3.bisectCenter(places, scale.invert(pointer[at])));
      plot.read(
        [`${name} ${places[a]} and ${places[b]}: ${values[b][a]?.toFixed(2) ?? "–"}`],
        pointer[0],
      );
    });
    return [image, axes];
  });
  return plot;
}
