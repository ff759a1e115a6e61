// A spectrum in several dimensions: each cell's density at its centroid, two axes at a time.

import { h, labelled, options } from "./dom.js";
import { number } from "./numbers.js";
import { COLOURS, axis, plain, plot } from "./plot.js";

export function cellMap(result, signal) {
  const { centroids, volumes, verdict, ci_high: high } = result;
  const names = centroids[0].map((_, index) => [index, `True coordinate ${index + 1}`]);
  const [across, up] = [0, 1].map(() => h("select", { onchange: redraw }, options(names)));
  up.selectedIndex = Math.min(1, names.length - 1);
  const isLimit = verdict === "upper_limit" && high;
  const title = `${isLimit ? "Upper limit" : "Content"} per volume`;
  const density = (isLimit ? high : result.spectrum).map(
    (content, cell) => content / volumes[cell],
  );
  const unconstrained = new Set(result.unconstrained_bins);
  const measured = [...density.keys()].filter((cell) => !unconstrained.has(cell));
  const size = Math.min(26, Math.max(4, Math.min(170, innerWidth / 4) / Math.sqrt(density.length)));
  const { element, draw } = plot(`${title}, at each cell’s centroid`, signal, ".tall");

  const dots = (cells, describe, more) => ({
    x: cells.map((cell) => centroids[cell][across.value]),
    y: cells.map((cell) => centroids[cell][up.value]),
    text: cells.map((cell) => plain(`Cell ${cell}: ${describe(cell)}`)),
    mode: "markers",
    hovertemplate: "%{text}<extra></extra>",
    ...more,
  });

  function redraw() {
    const colorbar = { title: { text: title, side: "right" }, thickness: 12, outlinewidth: 0 };
    const color = measured.map((cell) => density[cell]);
    draw({
      traces: [
        dots(measured, (cell) => number(density[cell]), {
          marker: {
            size,
            color,
            colorscale: "Viridis",
            colorbar,
            cmin: 0,
            cmax: Math.max(...color),
          },
          showlegend: false,
        }),
        dots([...unconstrained], () => "not measured", {
          marker: { symbol: "x", color: COLOURS.muted },
          name: "Not measured",
          showlegend: true,
        }),
      ],
      layout: { xaxis: axis(names[across.value][1]), yaxis: axis(names[up.value][1]) },
    });
  }

  redraw();
  return [
    element,
    names.length > 2 && h("div.pair", labelled("Across", across), labelled("Up", up)),
  ];
}
