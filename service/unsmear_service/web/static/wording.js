// Names and sentences for what the API reports, in the words of the PDF report.

import { number } from "./numbers.js";

const METHODS = { "mlem-bs": "MLEM-BS", "entropy-mise": "Entropy-MISE" };
const SHAPES = /^(mean_energy|(thermal|epithermal|fast)_fraction)$/;
const EFFECTIVE_DOSE = /^effective_dose_(ap|pa|llat|rlat|rot|iso)$/;
const PRACTICAL_UNITS = new Map([
  ["pSv/s", [3600e-6, "µSv/h"]],
  ["pSv", [1e-6, "µSv"]],
]);

export const VERDICTS = {
  ok: { tone: "good", word: "Acceptable fit", headline: "Acceptable fit" },
  poor_fit: { tone: "bad", word: "Poor fit", headline: "POOR FIT: do not rely on these numbers" },
  upper_limit: {
    tone: "warn",
    word: "Upper limit",
    headline: "UPPER LIMIT: no signal above background",
  },
};

export const spaced = (name) => name.replaceAll("_", " ");

export const titled = (name) => spaced(name).replace(/^./, (letter) => letter.toUpperCase());

export const methodName = (method) => METHODS[method] ?? titled(method);

export const unitText = (unit) => unit.replaceAll("cm2", "cm²");

export function withUnit(title, unit) {
  if (!unit) return title;
  return unit.includes("(") ? `${title}, ${unitText(unit)}` : `${title} (${unitText(unit)})`;
}

export const intervalName = (result) =>
  `${+(100 * (1 - result.ci_alpha)).toPrecision(10)}% interval`;

export const hasEnded = (job) => !["queued", "running"].includes(job.status);

export const jobName = (job) =>
  Object.values(job.labels).filter(Boolean).slice(0, 2).join(" · ") || job.id;

export function verdictDetail({ fit, verdict }) {
  const chance = fit.p_value >= 1e-6 ? `= ${number(fit.p_value, 2)}` : "< 10⁻⁶";
  const named = (lead, channels) =>
    channels.length && `${lead}: ${channels.slice(0, 10).join(", ")}.`;
  return [
    `χ² = ${number(fit.chi2)} for ${fit.degrees_of_freedom.toFixed(1)} degrees of freedom,`,
    `p ${chance}.`,
    !fit.acceptable && "No spectrum explains these readings with this detector.",
    verdict === "upper_limit" && "The readings are consistent with the background alone.",
    named("Worst channels", fit.worst_channels),
    named("Channels that disagree with the others", fit.suspect_channels),
  ]
    .filter(Boolean)
    .join(" ");
}

function integralTitle(name) {
  if (name === "h10") return "H*(10)";
  const geometry = EFFECTIVE_DOSE.exec(name)?.[1];
  if (geometry) return `Effective dose, ${geometry.toUpperCase()}`;
  return name === "total" || SHAPES.test(name) ? titled(name) : name;
}

/** Each integral as text, H*(10) first. With `practical`, doses are in µSv or µSv/h. */
export function integralRows(result, practical) {
  const entries = Object.entries(result.integrals);
  entries.sort(([a], [b]) => (b === "h10") - (a === "h10"));
  return entries.map(([name, { value, ci_low: low, ci_high: high, unit, budget }]) => {
    const [factor, shownUnit] = (practical && PRACTICAL_UNITS.get(unit)) || [1, unitText(unit)];
    const shown = (figure) => number(figure * factor);
    const row = {
      name,
      title: integralTitle(name),
      value: shown(value),
      interval: high === null ? "not computed" : `${shown(low)} to ${shown(high)}`,
      unit: shownUnit,
      budget,
    };
    if (result.verdict !== "upper_limit") return row;
    // With no signal, nothing is known of the spectrum's shape.
    if (SHAPES.test(name)) {
      return { ...row, value: "not determined", interval: "", unit: "", budget: null };
    }
    return { ...row, value: high === null ? "not detected" : `< ${shown(high)}` };
  });
}
