// Two results over each other.

import { call, jobPath } from "./api.js";
import { card, h, notice, table } from "./dom.js";
import { number, sum } from "./numbers.js";
import { COLOURS } from "./plot.js";
import { verdictNotice } from "./result.js";
import { spectrumPlot } from "./spectrum-plot.js";
import { VERDICTS, integralRows, intervalName, jobName, methodName, unitText } from "./wording.js";

const LETTERS = ["A", "B"];
const INKS = [COLOURS.blue, "#c4560c"];
const IN_EV = { eV: 1, keV: 1e3, MeV: 1e6 };

export async function compareView({ show, signal }, ids) {
  const jobs = await Promise.all(ids.map((id) => call(jobPath(id), { signal })));
  if (!jobs.every((job) => job.result?.spectrum)) {
    throw new Error("Only two unfoldings that have succeeded can be overlaid.");
  }
  const link = (job, at) =>
    h(
      "p",
      h("strong", `${LETTERS[at]}: `),
      h("a", { href: `#/jobs/${job.id}` }, jobName(job)),
      " ",
      h("span.hint", `${methodName(job.method)}, ${job.result.recipe} recipe`),
    );
  show(
    "Overlay",
    h("div.title", h("h1", "Overlay"), h("div", jobs.map(link))),
    jobs.map(
      ({ result }, at) => result.verdict !== "ok" && verdictNotice(result, `${LETTERS[at]} · `),
    ),
    card("Spectra with their intervals", overlay(jobs, signal)),
    card("Side by side", integralTable(jobs.map((job) => job.result))),
  );
}

function overlay(jobs, signal) {
  const [a, b] = jobs.map((job) => job.result);
  if (String(a.centroids) !== String(b.centroids)) {
    return notice(
      "warn",
      "These results have different cells, so their spectra cannot be overlaid.",
    );
  }
  if (Boolean(a.energy_unit) !== Boolean(b.energy_unit)) {
    return notice(
      "warn",
      "Only one of these results states its energy unit, so they share no axis.",
    );
  }
  const byShape = a.unit !== b.unit;
  const series = jobs.map((job, at) => {
    const { result } = job;
    const factor = IN_EV[result.energy_unit] / IN_EV[a.energy_unit];
    const verdict =
      result.verdict === "ok" ? "" : ` (${VERDICTS[result.verdict].word.toLowerCase()})`;
    return {
      result,
      name: `${LETTERS[at]}: ${jobName(job).replace(/(.{30}).{2,}/su, "$1…")}${verdict}`,
      colour: INKS[at],
      scale: byShape ? 1 / (sum(result.spectrum) || 1) : 1,
      ...(factor && result.edges && { edges: result.edges.map((edge) => edge * factor) }),
    };
  });
  const units = [a, b].map(({ unit }) => unitText(unit) || "none").join(" and ");
  return [
    byShape && notice("warn", `The units differ (${units}), so each is scaled to a total of 1.`),
    spectrumPlot(series, byShape ? "share of the total" : a.unit, signal),
  ];
}

function integralTable(results) {
  const columns = results.map(
    (result) => new Map(integralRows(result, true).map((r) => [r.name, r])),
  );
  const titles = new Map(
    columns.flatMap((rows) => [...rows].map(([name, row]) => [name, row.title])),
  );
  const cell = (row) => (row ? [`${row.value} ${row.unit}`, h("p.hint", row.interval)] : "–");
  function ratio(name) {
    const [a, b] = results.map(
      (result) => result.verdict !== "upper_limit" && result.integrals[name],
    );
    return a?.value && b && a.unit === b.unit ? number(b.value / a.value, 3) : "–";
  }
  const rows = [...titles].map(([name, title]) => [
    title,
    ...columns.map((column) => cell(column.get(name))),
    ratio(name),
  ]);
  const headings = results.map((result, at) => `${LETTERS[at]}, ${intervalName(result)}`);
  return table("Integrals", ["Quantity", ...headings, "B / A"], rows, ".figures");
}
