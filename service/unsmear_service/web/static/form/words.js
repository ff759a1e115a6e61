// A laboratory's words and units for the API's fields. One that is missing here is still offered,
// under its own name and with the schema's description.
//
// `scale` converts what is typed to what is sent, and back. A `small` number is never in the
// thousands, so its "1.025" needs no question. `step` is the part of the form that has the option,
// and a `common` one is in view there. A `word` may stand in place of a number, and a `closed` range
// needs both ends. A key may begin with the one method that it holds for. The form has the fields
// in this order. A value below `usualFrom` may be in the API's unit, and needs its own unit's `sign`.

const PERCENT = {
  unit: "%",
  sign: /%/g,
  usualFrom: 1,
  small: true,
  scale: [(x) => x / 100, (x) => x * 100],
};
const SECONDS = { unit: "s" };
const EACH = "One number, or one for each channel in their order.";
const OWN = "Empty keeps the detector’s own.";

const AS_JSON =
  "As JSON. A table with these rows or columns is easier to give under Files or Paste.";

export const WORDS = {
  name: { title: "Name" },
  measured_at: { title: "Start of the measurement", hint: "Such as 2026-03-01 14:30." },

  fluence_rate: {
    title: "Fluence rate at the detector",
    hint: "With a monitor, per unit of that. Empty takes your own spectrum’s values as they are.",
    unit: "cm⁻²\u00a0s⁻¹",
    common: true,
  },
  "calibration: calibration_uncertainty": {
    title: "Uncertainty of the fluence rate",
    hint: "One standard deviation.",
    ...PERCENT,
    common: true,
  },

  calibration_factor: {
    title: "Calibration factor",
    hint: `Multiplies the response, so 2 halves the dose. ${EACH}`,
    small: true,
    step: "detector",
    common: true,
  },
  calibration_uncertainty: {
    title: "Calibration uncertainty",
    hint: `One standard deviation. ${EACH}`,
    ...PERCENT,
    step: "detector",
    common: true,
  },
  response_uncertainty: {
    title: "Response uncertainty",
    hint: `${EACH} ${OWN}`,
    ...PERCENT,
    step: "detector",
  },
  gain_uncertainty: { title: "Gain uncertainty", hint: OWN, ...PERCENT, step: "detector" },
  resolution_uncertainty: {
    title: "Resolution uncertainty",
    hint: OWN,
    ...PERCENT,
    step: "detector",
  },

  prior: {
    title: "Kind of field",
    hint: "What the spectrum is expected to look like. If in doubt, leave it open.",
    choices: {
      auto: "Not known",
      workplace: "Workplace: reactor, fuel, isotope source",
      generator: "Neutron generator: lines",
      high_energy: "High-energy accelerator or flight",
      broad: "Any neutron field",
      smooth: "Any smooth spectrum",
    },
    common: true,
  },
  cross_check: {
    title: "Cross-check with the other methods",
    hint: "Sets their spectra and doses beside this one’s.",
    common: true,
  },
  energy_groups: {
    title: "Energy groups",
    hint: "Fluence and dose are also reported for each. An empty end is open.",
    axis: "true",
    common: true,
  },
  measured_range: {
    title: "Pulse heights to use",
    hint: "The lower end is the threshold. An empty end is open.",
    axis: "measured",
  },
  channel_range: {
    title: "Channels to use",
    hint: "Counted from 0. Both ends are included.",
  },
  true_range: {
    title: "Energies to unfold",
    hint: "In several dimensions, type a number for each at both ends.",
    axis: "true",
  },
  recipe: {
    title: "Recipe",
    choices: { calibrated: "Calibrated: intervals that hold", published: "As published" },
    hint: "",
  },
  bootstrap_ci: { title: "Compute intervals", hint: "" },
  n_bootstrap: {
    title: "Number of replicates",
    hint: "The calibrated recipe needs them only if you set the smoothing yourself.",
  },
  ci_alpha: {
    title: "Coverage of the intervals",
    hint: "How often an interval should hold the true value.",
    ...PERCENT,
    usualFrom: 50,
    scale: [(x) => (100 - x) / 100, (x) => 100 - 100 * x],
  },
  random_state: { title: "Random seed", hint: "If empty, it follows from the inputs." },
  normalize: { title: "Report shares that sum to 1", hint: "" },
  weighting_curves: { title: "Weighting curves" },
  fake_uncertainty: { title: "Uncertainty of the fakes", hint: "", ...PERCENT },
  n_true_bins: { title: "Number of true bins" },
  true_edges: {
    title: "Edges of the true bins",
    hint: "A last edge of “none” is open. In two dimensions: `[[0, 1, 2], [0, 5, 9]]`.",
  },
  n_measured_bins: { title: "Number of measured bins" },
  measured_edges: { title: "Edges of the measured bins" },
  identification: { title: "Response from the simulation" },
  checks: {
    title: "Test the method on the simulation",
    hint: "Closure, purity and stability. It takes a second unfolding.",
  },
  smearing: {
    title: "Report the smearing matrix",
    hint: "It turns a true spectrum into the expected estimate.",
  },
  fitted_start: { title: "Start from the fitted spectrum" },
  chi2_per_channel: { title: "Stop at this χ² per channel", small: true },
  penalty: { title: "What is penalised" },
  criterion: { title: "How the strength is chosen", choices: { l_curve: "Corner of the L-curve" } },
  n_basis: { title: "Number of B-splines", hint: "" },
  spline_order: { title: "Order of the splines", hint: "4 is cubic." },
  knot_spacing: { title: "Spacing of the knots" },
  beta: { title: "Smoothing strength β" },
  beta_relative: { title: "Relative smoothing strength" },
  max_iterations: { title: "Most iterations" },
  tolerance: { title: "Stopping tolerance", small: true },
  ks_patience: { title: "Iterations without progress" },
  auto_params: {
    title: "Scan for the best smoothing",
    hint: "Tries numbers of B-splines and relative strengths, and keeps the best pair.",
  },
  n_basis_grid: { title: "Numbers of B-splines to scan", hint: "" },
  beta_relative_grid: { title: "Relative strengths to scan", hint: "" },
  regularization: { title: "Regularisation strength" },
  pilot_regularization: { title: "Pilot strength" },
  regularization_grid: { title: "Strengths λ to scan", hint: "" },

  live_time: { title: "Live time", hint: EACH, ...SECONDS },
  background_live_time: { title: "Live time of the background", hint: EACH, ...SECONDS },
  real_time: { title: "Real time", hint: "On the clock.", ...SECONDS },
  dead_time: {
    title: "Dead time per count",
    hint: `Non-paralysable. ${EACH}`,
    unit: "µs",
    sign: /[µμu]s\b/g,
    usualFrom: 0.01,
    scale: [(x) => x / 1e6, (x) => x * 1e6],
  },
  corrections: {
    title: "Correction factor",
    hint: `Multiplies each net reading. ${EACH}`,
    small: true,
  },
  correction_uncertainty: { title: "Uncertainty of the correction", hint: EACH, ...PERCENT },
  monitor: { title: "Monitor reading" },
  monitor_unit: { title: "What the monitor counts", hint: "" },
  monitor_uncertainty: { title: "Uncertainty of the monitor", hint: EACH, ...PERCENT },
  repeats: { title: "Repeated readings", hint: AS_JSON },
  backgrounds: { title: "Further backgrounds" },
  covariance: { title: "Covariance" },
  uncertainties: { title: "Standard uncertainties", hint: "Of net counts or rates." },
  uncertainty: {
    title: "Uncertainty of the spectrum",
    hint: "One, or one for each bin.",
    ...PERCENT,
  },
  decimal: {
    title: "Decimal mark",
    hint: "",
    choices: { point: "Point: 1,234.5", comma: "Comma: 1.234,5" },
  },
  sheet: { title: "Sheet" },
  object: { title: "Object in the file" },
  quantity: { title: "What the numbers are", hint: "" },
  energies_are: { title: "What the energies are", hint: "" },
  orientation: {
    title: "Layout of the matrix",
    hint: "",
    choices: {
      channel_rows: "A row for each channel",
      channel_columns: "A column for each channel",
    },
  },
  measured_axis: { title: "Measured axis" },
  generated: { title: "Histogram of all generated events" },
  energies: { title: "Bin centres" },
  edges: { title: "Bin edges" },
  channels: { title: "Names of the channels" },
  channel_edges: { title: "Edges of the channels" },
  particle: { title: "Particle", hint: "A dose needs `neutron` or `photon`." },
  energy_unit: { title: "Unit of the energies", hint: "" },
  channel_unit: { title: "Unit of the measured axis", hint: "" },
  response_unit: { title: "Unit of the response", hint: "A dose needs `cm2`." },
  roi: {
    title: "Region of interest",
    hint: "Each sphere’s reading is the sum.",
    unit: "channels",
    closed: true,
  },
  signal: { title: "Each file’s sphere" },
  background: { title: "Background run", hint: "Its file, or its ROOT histogram." },
  energy_calibration: { title: "Energy calibration" },
  events: { title: "Column of the events" },
  weights: { title: "Column of the weights" },
  truth: { title: "Column of the true values" },
  measured: { title: "Column of the measured values" },
  missing_value: { title: "Mark of a lost event" },
  n_lost: { title: "Number of lost events" },
  per: { title: "The values are per" },
  variations: { title: "Systematic variations" },
  scale_uncertainty: {
    title: "Uncertainty of each background’s scale",
    hint: "One for all, or `top=10; qcd=free`. The fit sets a `free` one.",
    word: "free",
    ...PERCENT,
  },
  background_monitor: { title: "Monitor reading of the background" },
  radiation: { title: "Kind of counts" },
  unit: { title: "Unit of the integral" },
};

/** The server's messages ask for a field by its name in the API, where the page has a title. */
export const inPageWords = (message) =>
  message.replace(/\b([Gg]ive|take) '(\w+)'/g, (whole, verb, name) =>
    Object.hasOwn(WORDS, name) ? `${verb} “${WORDS[name].title}”` : whole,
  );
