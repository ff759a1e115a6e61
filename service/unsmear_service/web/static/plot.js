// Plotly, in the page's style.

import { fill, h, notice } from "./dom.js";
import { largest } from "./numbers.js";

export const COLOURS = {
  ink: "#1c2733",
  muted: "#5d6b7a",
  rule: "#e3e8ed",
  shade: "#eef1f5",
  blue: "#1f5fa8",
  red: "#b3261e",
  amber: "#a35a00",
};

/** Plotly reads some tags, links among them, in any text that it is given. */
export const plain = (text) =>
  String(text).replace(/[&<>%]/g, (sign) => `&#${sign.charCodeAt(0)};`);

export const translucent = (colour) => `${colour}33`;

export function axis(title, more = {}) {
  return {
    title: { text: plain(title), standoff: 8 },
    automargin: true,
    exponentformat: "power",
    hoverformat: ".4~g",
    gridcolor: COLOURS.rule,
    linecolor: COLOURS.muted,
    showline: true,
    ticks: "outside",
    ticklen: 4,
    zeroline: false,
    ...more,
  };
}

/** Over many decades, Plotly's digits between the powers of ten only crowd the axis. */
export function logAxis(title, low, high) {
  const range = [Math.log10(low), Math.log10(high)];
  const decades = range[1] - range[0];
  const ticks = decades > 2 && decades < 7 ? { dtick: 1 } : { minorloglabels: "complete" };
  return axis(title, { type: "log", range, ...ticks, ...(decades > 4 && { minexponent: 0 }) });
}

/** Whether a linear axis would flatten a good part of the values, few of which are zero. */
export function spansDecades(values) {
  const positive = Float64Array.from(values.filter((value) => value > 0)).sort();
  if (positive.length < Math.max(0.8 * values.length, 2)) return false;
  return positive[Math.floor(0.2 * positive.length)] < largest(positive) / 200;
}

/** A shaded band, as two traces. */
export function band(x, low, high, colour, name) {
  const edge = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip", legendgroup: name };
  return [
    { ...edge, y: low, showlegend: false },
    {
      ...edge,
      y: high,
      name,
      showlegend: Boolean(name),
      fill: "tonexty",
      fillcolor: translucent(colour),
    },
  ];
}

async function library() {
  if (!window.Plotly && document.readyState !== "complete") {
    await new Promise((resolve) => addEventListener("load", resolve, { once: true }));
  }
  if (!window.Plotly) throw new Error("the plotting library did not load; reload the page");
  return window.Plotly;
}

const CONFIG = {
  responsive: true,
  displaylogo: false,
  showTips: false,
  // Only these: Plotly's own set has a button that sends the data to its cloud.
  modeBarButtons: [["zoom2d", "pan2d", "resetScale2d"]],
};

let turn = Promise.resolve();

/** `draw` takes `{traces, layout}`. Plots take turns, so the first shows before the next starts. */
export function plot(description, signal, look = "") {
  const canvas = h(`div.plot${look}`);
  const element = h("figure", { "aria-label": description }, canvas);
  signal.addEventListener("abort", () => window.Plotly?.purge(canvas));

  async function render({ traces, layout }) {
    const Plotly = await library();
    await new Promise((resolve) => setTimeout(resolve));
    if (signal.aborted) return;
    // On a touch screen, a drag across a plot must scroll the page.
    const touch = matchMedia("(pointer: coarse)").matches;
    const style = {
      font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: COLOURS.ink },
      margin: { l: 56, r: 12, t: 30, b: 44 },
      legend: { orientation: "h", x: 0, y: 1.01, yanchor: "bottom", traceorder: "normal" },
      hoverlabel: { bgcolor: "white", bordercolor: COLOURS.muted, font: { color: COLOURS.ink } },
      dragmode: touch ? false : "zoom",
    };
    const config = { ...CONFIG, displayModeBar: touch ? false : "hover" };
    await Plotly.react(canvas, traces, { ...style, ...layout }, config);
  }

  function draw(figure) {
    turn = turn
      .then(() => render(figure))
      .catch((error) => fill(element, notice("bad", `This cannot be drawn: ${error.message}`)));
  }

  return { element, draw };
}

/** A plot that is drawn once. */
export function drawn(description, figure, signal, look) {
  const { element, draw } = plot(description, signal, look);
  draw(figure);
  return element;
}
