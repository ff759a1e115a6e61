// Synthetic examples, which need no files.

export const EXAMPLES = [
  { title: "Bonner spheres", request: spheres },
  { title: "Two peaks", request: twoPeaks },
];

/** A moderated fission field of 40 neutrons per cm² and second, folded with the GSF responses. */
function spheres() {
  const counts = [1243, 1654, 2612, 3870, 3809, 3249, 2159, 1422, 743, 357];
  return {
    method: "mlem-bs",
    detector: "gsf",
    measurement: { name: "synthetic readings", counts, live_time: 600 },
    options: { random_state: 1 },
    labels: { sample: "Moderated fission source" },
  };
}

/** Peaks at 3.5 and 6.5 on a flat floor. The simulation knows only the detector, not the peaks. */
function twoPeaks() {
  let state = 2718;
  const uniform = () => (state = (state * 48271) % 2147483647) / 2147483647;
  const normal = () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform());
  const rounded = (value) => Number(value.toFixed(3));
  const detect = (value) => (uniform() < 0.9 ? rounded(value + 0.5 * normal()) : null);

  function emit() {
    const pick = uniform();
    if (pick < 0.3) return 10 * uniform();
    return pick < 0.7 ? 3.5 + 0.6 * normal() : 6.5 + 0.5 * normal();
  }

  const truth = Array.from({ length: 60_000 }, () => rounded(10 * uniform()));
  const events = Array.from({ length: 10_000 }, () => detect(emit())).filter((e) => e !== null);
  return {
    method: "entropy-mise",
    simulation: { name: "synthetic flat simulation", truth, measured: truth.map(detect) },
    measurement: { name: "synthetic peaks", events },
    options: { random_state: 1, n_true_bins: 20 },
    labels: { sample: "Two smeared peaks" },
  };
}
