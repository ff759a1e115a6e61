// A presentation's plots, with their switches. The server has decided what they show.

import { checkbox, h, labelled, options, switcher } from "../dom.js";
import { chartPlot } from "./chart.js";
import { cellPlot, correlationPlot } from "./maps.js";

const captioned = (title, { element }) => [h("h3", title), element];

/** A chart that has its section's name needs no caption. */
function Chart(chart, sectionTitle) {
  const plot = chartPlot(chart.title, () => chart, { look: chart.below ? ".taller" : "" });
  return chart.below || chart.title === sectionTitle ? plot.element : captioned(chart.title, plot);
}

function Views({ charts, usual }) {
  let chart = charts[usual];
  const isLog = (scale) => scale.spacing === "log";
  const log = h("input", {
    type: "checkbox",
    checked: isLog(chart.y),
    onchange: () => plot.redraw(),
  });
  const scaled = () =>
    log.checked === isLog(chart.y) ? chart : { ...chart, y: chart.other_y ?? chart.y };
  const plot = chartPlot(chart.title, scaled, { look: chart.below ? ".taller" : ".tall" });
  const names = Object.keys(charts).map((name) => [name, name]);
  const view = switcher("Spectrum shown", names, usual, (name) => {
    chart = charts[name];
    log.checked = isLog(chart.y);
    plot.reset();
  });
  return [plot.element, h("div.row", names.length > 1 && view, checkbox("Log scale", log))];
}

function CellMap(block) {
  const names = Object.keys(block.coordinates).map((name) => [name, name]);
  const [across, up] = [0, 1].map(() =>
    h("select", { onchange: () => plot.redraw() }, options(names)),
  );
  up.selectedIndex = Math.min(1, names.length - 1);
  const plot = cellPlot(block, () => [across.value, up.value]);
  const menus = h("div.pair", labelled("Across", across), labelled("Up", up));
  return [captioned(block.title, plot), names.length > 2 && menus];
}

const Correlations = (block) => captioned(block.title, correlationPlot(block));

export const PLOTS = { Chart, Views, CellMap, Correlations };
