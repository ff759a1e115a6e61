// What a job that succeeded shows.

import { cellMap } from "./cell-map.js";
import { correlationCard, regularisationCard } from "./diagnostics.js";
import { bullets, card, disclosure, h, notice } from "./dom.js";
import { fitFigure } from "./fit-plot.js";
import { COLOURS, drawn } from "./plot.js";
import {
  binTable,
  budgetTable,
  channelTable,
  integralTable,
  provenanceList,
} from "./result-tables.js";
import { spectrumPlot } from "./spectrum-plot.js";
import { VERDICTS, integralRows, intervalName, verdictDetail } from "./wording.js";

const HEADLINE_INTEGRALS = ["h10", "effective_dose_ap", "total", "mean_energy"];
const CURVES = {
  ok: { name: "Spectrum", colour: COLOURS.blue },
  poor_fit: { name: "Spectrum (poor fit)", colour: COLOURS.red },
  upper_limit: { name: "Upper limit", colour: COLOURS.amber },
};

export function verdictNotice(result, lead = "") {
  const { tone, headline } = VERDICTS[result.verdict];
  const banner = notice(tone, h("strong", lead, headline), " ", h("span", verdictDetail(result)));
  banner.classList.add("verdict");
  return banner;
}

export function resultSections(job, signal) {
  const { result } = job;
  if (!result.spectrum) return identificationSections(result);
  const budget = budgetTable(result);
  const curve = { result, ...CURVES[result.verdict], bandName: intervalName(result) };
  if (result.verdict === "upper_limit" && !result.ci_high) curve.name = "Spectrum (not detected)";
  return [
    verdictNotice(result),
    headlineFigures(result),
    result.centroids && card("Density", cellMap(result, signal)),
    h(
      "div.columns.wide-first",
      card(
        "Spectrum",
        spectrumPlot([curve], result.unit, signal),
        disclosure("Bins as a table", () => binTable(result)),
      ),
      card(
        "Measured and fitted",
        drawn(
          "Measured and fitted readings, and residuals",
          fitFigure(result.fit),
          signal,
          ".taller",
        ),
        disclosure("Channels as a table", () => channelTable(result)),
      ),
    ),
    assumptionsCard(result),
    h(
      "div.columns",
      card(result.integrals.h10 ? "Doses and integrals" : "Integrals", integralTable(result)),
      budget && card("Uncertainty budget, as shares of the variance", budget),
      regularisationCard(result, signal),
      correlationCard(job, signal),
    ),
    card("Inputs and their SHA-256", provenanceList(result.provenance)),
  ];
}

function headlineFigures(result) {
  const rows = integralRows(result, true);
  const chosen = HEADLINE_INTEGRALS.flatMap((name) => rows.filter((row) => row.name === name));
  const level = intervalName(result);
  const tile = ({ title, value, unit, interval }) =>
    h(
      `div.card.tile.${VERDICTS[result.verdict].tone}`,
      h("dt", title, result.verdict === "poor_fit" && h("span.badge.bad", "unreliable")),
      h("dd", h("span.value", value), " ", h("span.unit", unit)),
      interval && h("dd.hint", `${level}: `, h("span.whole", interval)),
    );
  return h("dl.tiles", chosen.map(tile));
}

function assumptionsCard({ assumptions }) {
  const messages = assumptions.map(({ message }) => message);
  return card(
    "Assumptions",
    messages.length ? bullets(messages) : h("p.hint", "None were needed."),
  );
}

function identificationSections(result) {
  const { response } = result.detector;
  const href = `#/?${new URLSearchParams({ detector: result.detector_id })}`;
  return [
    card(
      "A detector was stored",
      h("p", `It has ${response.length} channels and ${response[0].length} bins.`),
      h("p", h("a", { href }, "Unfold with this detector")),
    ),
    assumptionsCard(result),
    card("Inputs and their SHA-256", provenanceList(result.provenance)),
  ];
}
