// What all plots share: an SVG that follows its box's size, axes, a legend and a read-out.

import "../vendor/d3.min.js";
import { fill, h } from "../dom.js";
import { brief, exact } from "../numbers.js";

export const { d3 } = globalThis;

const LETTER = 7; // About the width of a tick's digit, in pixels.
export const TOP = 6;
export const RIGHT = 12;

/** An SVG element; as with `h`, strings only ever become text. */
export function s(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null) element.setAttribute(name, value);
  }
  return fill(element, children);
}

export const figureText = (value, digits = 4) =>
  value && (Math.abs(value) < 1e-3 || Math.abs(value) >= 1e7)
    ? brief(value, digits).toExponential()
    : exact(brief(value, digits));

/** The D3 scale for a presentation's `Scale`. Without limits, it fits the `values`. */
export function scaleFor({ spacing, limits }, values, range) {
  const isLog = spacing === "log";
  const scale = (isLog ? d3.scaleLog() : d3.scaleLinear()).range(range);
  if (limits) return scale.domain(limits);
  const [to, from] = isLog ? [Math.log, Math.exp] : [Number, Number];
  const [low = 0, high = 1] = d3.extent(
    values.filter((v) => v !== null && (!isLog || v > 0)).map(to),
  );
  const margin = spacing === "named" ? 0.5 : 0.05 * (high - low || Math.abs(high) || 1);
  return scale.domain([from(low - margin), from(high + margin)]);
}

/** Each tick has a `value`, a `text`, and perhaps the `power` of ten that follows it. */
export function ticksOf({ spacing, labels }, scale, room) {
  const [low, high] = scale.domain();
  const count = Math.max(2, Math.floor(Math.abs(scale(high) - scale(low)) / room));
  if (spacing === "named") {
    const places = [...labels.keys()].filter((at) => low <= at && at <= high);
    const areNumbers = labels.every((label) => /^\d+$/.test(label));
    const step = Math.ceil(places.length / (areNumbers ? count : 5 * count));
    const text = (at) => labels[at].replace(/(.{13}).{2,}/u, "$1…");
    return places.filter((at) => at % step === 0).map((value) => ({ value, text: text(value) }));
  }
  let values = scale.ticks(count);
  if (values.length < 2) values = scale.ticks(2 * count); // One label alone gives no scale.
  if (spacing === "whole") values = values.filter(Number.isInteger);
  if (spacing === "log" && high / low > 200) {
    const powers = d3.range(Math.ceil(Math.log10(low)), Math.log10(high) + 1e-9);
    const step = Math.ceil(powers.length / (count + 2));
    values = powers.filter((power) => power % step === 0).map((power) => Number(`1e${power}`));
  } else if (spacing === "log" && high / low > 8) {
    values = scale.ticks().filter((value) => /^[125]e/.test(value.toExponential()));
  } else if (spacing === "log") values = d3.ticks(low, high, count);
  const isPlain = values.every(
    (value) => !value || (Math.abs(value) >= 1e-3 && Math.abs(value) < 1e6),
  );
  return values.map((value) => {
    const [digits, power] = brief(value, 10).toExponential().replaceAll("-", "−").split(/e\+?/);
    if (isPlain || power === "0") return { value, text: exact(value).replace("-", "−") };
    return { value, text: digits === "1" ? "10" : `${digits}×10`, power };
  });
}

const widest = (ticks) =>
  LETTER * Math.max(1, ...ticks.map((t) => t.text.length + (t.power?.length ?? 0) * 0.75));

const tickText = ({ text, power }, attributes) =>
  s("text", attributes, text, power && s("tspan.power", { dy: -5 }, power));

/** The room that a y axis with these ticks needs. */
export const leftMargin = (ticks) => 30 + widest(ticks);

/** Whether labels would run into each other, and so are set aslant. */
const areCrowded = (ticks, width) => ticks.length * (widest(ticks) + 3) > width;

export const bottomMargin = (ticks, width) =>
  42 + (areCrowded(ticks, width) ? 0.6 * widest(ticks) : 0);

export function xAxis(title, scale, ticks, y, height) {
  const [left, right] = scale.range();
  const slant = areCrowded(ticks, right - left)
    ? { transform: "translate(3 12) rotate(-45)", "text-anchor": "end" }
    : { y: 19, "text-anchor": "middle" };
  const tick = (each) =>
    s(
      "g.tick",
      { transform: `translate(${scale(each.value)} ${y})` },
      s("line", { y2: 4 }),
      tickText(each, slant),
    );
  return s(
    "g.axis.x",
    {},
    s("line", { x1: left, x2: right, y1: y, y2: y }),
    ticks.map(tick),
    s("text.name", { x: (left + right) / 2, y: height - 4 }, title),
  );
}

export function yAxis(title, scale, ticks, [left, right], hasGrid = true) {
  const [bottom, top] = scale.range();
  const tick = (each) =>
    s(
      "g.tick",
      { transform: `translate(${left} ${scale(each.value)})` },
      hasGrid && s("line.grid", { x2: right - left }),
      s("line", { x2: -4 }),
      tickText(each, { x: -7, y: 4, "text-anchor": "end" }),
    );
  return s(
    "g.axis.y",
    {},
    ticks.map(tick),
    s("line", { x1: left, x2: left, y1: top, y2: bottom }),
    s("text.name", { transform: `translate(12 ${(top + bottom) / 2}) rotate(-90)` }, title),
  );
}

/** Each entry is a name, and the SVG that stands for it in a box of 22 by 12. */
export const legendOf = (entries) =>
  entries.map(([name, ...key]) =>
    h("li", s("svg", { width: 22, height: 12, "aria-hidden": true }, key), name),
  );

/** `draw(width, height)` gives the SVG's content, and is called whenever that size changes. */
export function frame(description, look, draw) {
  const svg = s("svg", { "aria-hidden": true });
  const [legend, readout] = [h("ul.legend"), h("div.readout", { "aria-live": "polite" })];
  const canvas = h(`div.plot${look}`, svg, readout);
  function redraw() {
    if (!canvas.clientWidth) return;
    fill(readout);
    fill(svg, draw(canvas.clientWidth, canvas.clientHeight));
  }
  /** Beside the point at `x`, on the side with more room. */
  function read(lines, x = 0) {
    fill(
      readout,
      lines.map((line) => h("p", line)),
    );
    readout.classList.toggle("left", x > canvas.clientWidth / 2);
  }
  new ResizeObserver(redraw).observe(canvas);
  svg.addEventListener("pointerleave", () => read([]));
  const element = h("figure", { "aria-label": description }, legend, canvas);
  return { element, canvas, svg, legend, redraw, read };
}
