// An upload as the server understood it, so that a misreading is seen before a job runs on it.

import { bullets, h, table } from "./dom.js";
import { inPageWords } from "./form/words.js";
import { brief, exact, largest, moment, percent, smallest, sum } from "./numbers.js";
import { counted, spaced, titled } from "./wording.js";

export const FEW_CHANNELS = 40;
const MOST_NOTES = 100;
const QUANTITIES = ["counts", "net_counts", "rates"];

const span = (low, high, unit) => `${brief(low)} to ${brief(high)} ${unit ?? ""}`.trim();
const extent = (edges, unit) => (edges ? `, ${span(edges[0], edges.at(-1), unit)}` : "");
const flat = (values) => (typeof values === "number" ? [values] : Object.values(values));

function between(values, text = exact) {
  const [low, high] = [smallest(flat(values)), largest(flat(values))];
  return low === high ? text(low) : `${text(low)} to ${text(high)}`;
}

export const quantityOf = (reading) => QUANTITIES.find((name) => reading?.[name] != null);

export const isUntimed = (reading) =>
  ["live_time", "rates", "monitor"].every((name) => reading[name] == null);

export function uploadName({ id, kind, name, created_at: created, built_in: isBuiltIn }) {
  if (isBuiltIn) return id;
  return (name ?? `Unnamed ${kind}`) + (created ? ` (stored ${moment(created)})` : "");
}

/** What there is to say of an object in one line. */
export const factsOf = (kind, stored) => FACTS[kind](stored).filter(Boolean).join(" · ");

export function summaryOf(kind, stored) {
  const noted = (stored.positions ?? [stored]).flatMap((each) => each.notes ?? []);
  const notes = [...new Set(noted.map((note) => inPageWords(note.message)))].slice(0, MOST_NOTES);
  return h(
    "div.summary",
    h("p", factsOf(kind, stored)),
    DETAILS[kind]?.(stored),
    notes.length > 0 && bullets(notes),
  );
}

const events = ({ dimensions, minimum, maximum }) =>
  dimensions > 1 ? `in ${dimensions} dimensions` : `from ${span(minimum[0], maximum[0])}`;

const named = (what, map) => map && `${what}: ${Object.keys(map).join(", ")}`;

const seconds = ({ live_time: time }) => (time == null ? "" : ` in ${between(time)} s`);

function exposure(reading) {
  const quantity = quantityOf(reading);
  if (reading.events) return `${exact(reading.events.length)} events${seconds(reading)}`;
  if (!quantity) return `${exact(reading.n_events)} events ${events(reading)}${seconds(reading)}`;
  const total = exact(sum(flat(reading[quantity])));
  return quantity === "rates"
    ? `${total} per s in all`
    : `${total} ${spaced(quantity)}${seconds(reading)}`;
}

const FACTS = {
  detector: (stored) => [
    `${exact(stored.n_channels)} channels${extent(stored.channel_edges, stored.channel_unit)}`,
    `${exact(stored.n_bins)} bins${extent(stored.edges, stored.energy_unit)}`,
    stored.particle,
    stored.response_unit?.replace("cm2", "cm²"),
    stored.response_uncertainty != null &&
      `response ±${between(stored.response_uncertainty, (x) => percent(x, 1))}`,
    flat(stored.calibration_factor ?? 1).some((factor) => factor !== 1) &&
      `calibration factor ${between(stored.calibration_factor, (x) => brief(x, 4))}`,
    named("variations", stored.variations),
  ],
  simulation: (stored) => [
    `${exact(stored.n_events)} simulated events`,
    `true values ${events(stored.truth)}`,
    `${exact(stored.n_lost)} lost`,
    `${exact(stored.n_fakes)} fakes`,
    stored.weighted && "weighted",
    named("variations", stored.variations),
  ],
  spectrum: ({ values, edges, energy_unit: unit, per, uncertainty }) =>
    values
      ? [
          `${exact(values.length)} bins${extent(edges, unit)}`,
          `values per ${per}`,
          uncertainty != null && `±${between(uncertainty, percent)}`,
        ]
      : ["A reference field of ISO 8529"],
  measurement(stored) {
    const { dead_time_fraction: dead, background, backgrounds, repeats } = stored;
    const values = stored[quantityOf(stored)];
    return [
      values != null &&
        counted(flat(values).length, "channel") + extent(stored.channel_edges, stored.channel_unit),
      exposure(stored),
      repeats && counted(repeats.length, "repeat"),
      dead != null && `dead time up to ${percent(largest(flat(dead)), 1)}`,
      stored.dead_time != null &&
        `dead time ${between(stored.dead_time, (x) => exact(1e6 * x))} µs`,
      stored.corrections != null && `correction factor ${between(stored.corrections)}`,
      stored.monitor != null &&
        `monitor ${between(stored.monitor)} ${stored.monitor_unit ?? ""}`.trim(),
      background && `background of ${exposure(background)}`,
      named("backgrounds", backgrounds),
      !background && !backgrounds && stored.counts != null && "no background",
    ];
  },
  survey({ positions }) {
    const times = positions.flatMap(({ live_time: time }) => flat(time ?? []));
    const backgrounds = positions.filter((each) => each.background || each.backgrounds).length;
    return [
      counted(positions.length, "position"),
      times.length > 0 && `live time ${between(times)} s`,
      backgrounds ? `${backgrounds} with a background` : "no background",
    ];
  },
  curves: ({ weighting_curves: curves }) => Object.keys(curves),
};

const DETAILS = {
  detector: ({
    particle,
    channels,
    energy_unit: energy,
    response_unit: unit,
    built_in: isBuiltIn,
  }) => [
    channels?.length <= FEW_CHANNELS && h("p.hint", channels.join(", ")),
    isBuiltIn && h("p.hint", "This describes that laboratory’s own counter, not yours."),
    !(particle && energy && unit === "cm2") &&
      h("p.hint", "No dose: that needs the particle, an energy unit and a response in cm²."),
  ],
  measurement(stored) {
    const quantity = quantityOf(stored);
    const isShort = quantity && flat(stored[quantity]).length <= FEW_CHANNELS;
    return isShort && !stored.channel_edges && readings(stored, quantity);
  },
  survey({ positions }) {
    const row = ({ name, labels, error, ...reading }) => [
      [
        name,
        h(
          "p.hint",
          Object.values(labels ?? {})
            .filter((text) => text !== name)
            .join(" · "),
        ),
      ],
      error
        ? h("span.toned.bad", error)
        : [factsOf("measurement", reading), h("p.hint", byChannel(reading))],
    ];
    return table("Positions", ["Position", "Readings"], positions.map(row), ".positions");
  },
};

function byChannel(reading) {
  const values = reading[quantityOf(reading)];
  const pairs = values?.constructor === Object ? Object.entries(values) : [];
  return pairs
    .slice(0, FEW_CHANNELS)
    .map(([name, value]) => `${name}:\u00a0${exact(value)}`)
    .join(", ");
}

function readings(stored, quantity) {
  const columns = [
    [quantity === "rates" ? "Rate (1/s)" : titled(quantity), (run) => run[quantity]],
    ["Uncertainty", (run) => run.uncertainties],
    ["Live time (s)", (run) => run.live_time],
    ["Monitor", (run) => run.monitor],
    ["Correction", (run) => run.corrections],
    ["Background", ({ background }) => background?.[quantityOf(background)]],
    ["Its time (s)", (run) => run.background?.live_time],
  ].filter(([, of]) => of(stored) != null);
  const cell = (values, channel) => {
    const value = typeof values === "number" ? values : values?.[channel];
    return typeof value === "number" ? exact(value) : "–";
  };
  const rows = [stored, ...(stored.repeats ?? [])].flatMap((run, at) =>
    Object.keys(run[quantity]).map((channel) => [
      at ? `${channel}, run ${at + 1}` : channel,
      ...columns.map(([, of]) => cell(of(run), channel)),
    ]),
  );
  return table(
    "Readings as understood",
    ["Channel", ...columns.map(([title]) => title)],
    rows,
    ".figures",
  );
}
