// A presentation's `Chart`, which can be zoomed and read off by pointer and by keyboard.

import { fill } from "../dom.js";
import {
  RIGHT,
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
import { drawSeries, inPixels, legendEntries } from "./series.js";

const LEAST_DRAG = 4;
const MOST_READ_OUT = 8;
const KEYS = "Arrow keys read the values, plus and minus zoom, and Escape goes back.";

const panelsOf = (chart) => (chart.below ? [chart, chart.below] : [chart]);

/** Where each value of a series stands. */
function placesOf({ style, x, y }, { spacing }) {
  const middle = (a, b) => (spacing === "log" ? Math.sqrt(a * b) : (a + b) / 2);
  return style === "steps" ? y.map((_, at) => middle(x[at], x[at + 1])) : x;
}

/** Zoomed in, the y axis fits what is left in view. */
function yScaleOf(panel, xAxisOf, zoom, range) {
  const values = panel.series.flatMap((series) => {
    const places = placesOf(series, xAxisOf);
    const isInView = (_, at) => !zoom || (zoom[0] <= places[at] && places[at] <= zoom[1]);
    return [series.y, ...(series.interval ?? [])].flatMap((each) => each.filter(isInView));
  });
  const { spacing, limits } = panel.y;
  const within = (value) =>
    value !== null && (!limits || (limits[0] <= value && value <= limits[1]));
  const kept = [
    ...values.filter(within),
    ...(panel.tolerance ? [-panel.tolerance, panel.tolerance] : []),
  ];
  const refits = zoom && kept.length > 1 && !panel.tolerance;
  return scaleFor({ spacing, limits: refits ? null : limits }, kept, range);
}

function drawPanel(panel, x, y) {
  const { marks = {}, gaps = {}, tolerance, series } = panel;
  const [[left, right], [bottom, top]] = [x.range(), y.range()];
  const px = inPixels(x);
  const box = (look, x0, x1, y0, y1) =>
    s(`rect.${look}`, { x: x0, y: y0, width: x1 - x0, height: y1 - y0 });
  const drawn = series.map((each) => drawSeries(each, x, y));
  const size = { x: left, y: top, width: right - left, height: bottom - top };
  return s(
    "svg",
    { ...size, viewBox: Object.values(size).join(" ") },
    tolerance && box("tolerated", left, right, y(tolerance), y(-tolerance)),
    tolerance && s("line.zero", { x1: left, x2: right, y1: y(0), y2: y(0) }),
    Object.values(gaps)
      .flat()
      .map(([from, to]) => box("gap", px(from), px(to), top, bottom)),
    drawn.map(({ band }) => band),
    drawn.map(({ marks }) => marks),
    Object.values(marks).map((at) =>
      s("line.mark", { x1: px(at), x2: px(at), y1: top, y2: bottom }),
    ),
  );
}

function legendFor(chart) {
  const entries = panelsOf(chart).flatMap(({ series, marks = {}, gaps = {} }) => [
    ...series.flatMap(legendEntries),
    ...Object.keys(marks).map((name) => [name, s("path.mark", { d: "M0,6H22" })]),
    ...Object.keys(gaps)
      .filter((name) => gaps[name].length)
      .map((name) => [name, s("rect.gap", { width: 22, height: 12 })]),
  ]);
  return legendOf([...new Map(entries)]);
}

/** The values nearest to a place on the x axis. */
function linesAt(chart, place) {
  const lines = new Set();
  for (const series of panelsOf(chart)
    .flatMap((panel) => panel.series)
    .slice(0, MOST_READ_OUT)) {
    const { name, style, x, y, interval } = series;
    const at =
      style === "steps"
        ? d3.bisectRight(x, place) - 1
        : d3.minIndex(x, (each) => Math.abs(each - place));
    if ((y[at] ?? null) === null) continue;
    const isBin = style === "steps" && chart.x.spacing !== "whole";
    const where = isBin
      ? `${figureText(x[at])} to ${figureText(x[at + 1])}`
      : figureText(placesOf(series, chart.x)[at], 6);
    const label = chart.x.labels?.[at];
    if (!lines.size && label !== undefined) lines.add(`Channel ${label}`);
    if (
      lines.size < 2 &&
      chart.x.spacing !== "named" &&
      ![...lines].some((line) => line.startsWith(`${chart.x.title}:`))
    ) {
      lines.add(`${chart.x.title}: ${where}`);
    }
    const ends = interval?.map((end) => end[at]) ?? [null];
    const spread = ends.includes(null)
      ? ""
      : ` (${ends.map((end) => figureText(end)).join(" to ")})`;
    lines.add(`${name}: ${figureText(y[at], style === "steps" ? 4 : 6)}${spread}`);
  }
  return [...lines];
}

/** `chartNow` gives the chart. With `onpick`, a click or a drag picks a range instead of zooming. */
export function chartPlot(description, chartNow, { look = "", onpick } = {}) {
  let chart, x, zoom, pointAt;
  const cursor = s("line.cursor");
  const selection = s("rect.selection");
  const plot = frame(description, look, draw);
  const { canvas, svg } = plot;

  function draw(width, height) {
    chart = chartNow();
    fill(plot.legend, legendFor(chart));
    const panels = panelsOf(chart);
    const everyX = panels.flatMap(({ series }) => series.flatMap((each) => each.x));
    x = scaleFor({ ...chart.x, limits: zoom ?? chart.x.limits }, everyX, [60, width - RIGHT]);
    const floor = height - bottomMargin(ticksOf(chart.x, x, 70), width - 60 - RIGHT);
    const ranges = chart.below
      ? [
          [0.66 * floor, TOP],
          [floor, 0.72 * floor],
        ]
      : [[floor, TOP]];
    const ys = panels.map((panel, at) => yScaleOf(panel, chart.x, zoom, ranges[at]));
    const ticks = panels.map((panel, at) => ticksOf(panel.y, ys[at], at ? 26 : 48));
    x.range([leftMargin(ticks.flat()), width - RIGHT]);
    d3.select(cursor).attr("y1", TOP).attr("y2", floor);
    d3.select(selection)
      .attr("y", TOP)
      .attr("height", floor - TOP)
      .attr("width", 0);
    return [
      panels.map((panel, at) => [
        yAxis(panel.y.title, ys[at], ticks[at], x.range(), !at),
        drawPanel(panel, x, ys[at]),
      ]),
      xAxis(chart.x.title, x, ticksOf(chart.x, x, 70), floor, height),
      selection,
      cursor,
    ];
  }

  function readAt(place) {
    d3.select(cursor).attr("x1", x(place)).attr("x2", x(place));
    plot.read(linesAt(chart, place), x(place));
  }

  function zoomTo(limits) {
    // Any narrower, and its ticks could not be told apart.
    if (limits && limits[1] - limits[0] <= 1e-6 * Math.abs(limits[1])) return;
    zoom = limits;
    plot.redraw();
  }

  const pixelOf = (event) =>
    Math.max(x.range()[0], Math.min(x.range()[1], d3.pointer(event, svg)[0]));
  let start = null;
  svg.addEventListener("pointerdown", (event) => {
    start = event.button ? null : pixelOf(event);
    svg.setPointerCapture(event.pointerId);
    readAt(x.invert(pixelOf(event)));
  });
  svg.addEventListener("pointermove", (event) => {
    const pixel = pixelOf(event);
    readAt(x.invert(pixel));
    if (start !== null)
      d3.select(selection)
        .attr("x", Math.min(start, pixel))
        .attr("width", Math.abs(pixel - start));
  });
  for (const type of ["pointerup", "pointercancel"]) {
    svg.addEventListener(type, (event) => {
      const [from, to] = d3.extent([start, pixelOf(event)]);
      const isDrag = to - from >= LEAST_DRAG;
      const isDone = start !== null && type === "pointerup";
      start = null;
      selection.setAttribute("width", 0);
      if (isDone && onpick) onpick(x.invert(from), isDrag ? x.invert(to) : undefined);
      else if (isDone && isDrag) zoomTo([from, to].map(x.invert));
    });
  }
  svg.addEventListener("dblclick", () => zoomTo(null));

  function onkeydown(event) {
    const places = placesOf(chart.series[0], chart.x);
    const step = { ArrowLeft: -1, ArrowRight: 1, PageDown: -10, PageUp: 10 }[event.key];
    const factor = { "+": 0.5, "=": 0.5, "-": 2 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (step) pointAt = Math.max(0, Math.min(places.length - 1, (pointAt ?? -step) + step));
    else if (factor) {
      const around = pointAt === undefined ? d3.mean(x.range()) : x(places[pointAt]);
      zoomTo(x.range().map((end) => x.invert(around + factor * (end - around))));
    } else if (event.key === "Escape") zoomTo(null);
    else return;
    event.preventDefault();
    if (pointAt !== undefined) readAt(places[pointAt]);
  }

  Object.assign(canvas, {
    tabIndex: 0,
    role: "group",
    ariaLabel: `${description}. ${KEYS}`,
    onkeydown,
  });
  return { element: plot.element, redraw: plot.redraw, reset: () => zoomTo(null) };
}
