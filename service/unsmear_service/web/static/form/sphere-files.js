// Which analyser file is which sphere's, which are backgrounds, and which channels to sum.

import { button, fill, h, newId, options, table, textInput } from "../dom.js";
import { following, live } from "./live.js";
import { rangePicker } from "./range-picker.js";

const ROLES = [
  ["signal", "Source"],
  ["background", "Background"],
  ["none", "Leave out"],
];

const numbersIn = (name) => name.replace(/\.[^.]*$/, "").match(/\d+(\.\d+)?/g) ?? [];

export function sphereFiles(reading, channels) {
  const hasRegion = () => reading.hasSpheres || reading.answers.asked.has("roi");
  return [
    live(
      () => [reading.hasSpheres, reading.files],
      (isWanted) => isWanted && roleTable(reading, channels),
    ),
    live(
      () => [hasRegion(), JSON.stringify(reading.outcome.preview?.spheres?.pulse_heights)],
      (isWanted) => isWanted && region(reading),
    ),
  ];
}

/** What the user has said of a file or, until then, what the server takes it for. */
function roleOf({ files, outcome: { stored, preview } }, at, name) {
  if (files[at].role) return files[at];
  const isRole = ({ file, subject }) => file === name && ["signal", "background"].includes(subject);
  const choice = (stored?.choices ?? preview?.roles)?.find(isRole);
  if (choice) return { role: choice.subject, sphere: choice.value };
  if (preview?.spheres?.others.includes(name)) return { role: "none" };
  return { role: preview?.spheres?.backgrounds.includes(name) ? "background" : "signal" };
}

function roleTable(reading, channels) {
  const { files, names, place } = reading;
  const known = h("datalist", { id: newId() });
  const shown = () => names.map((name, at) => roleOf(reading, at, name));
  const rows = names.map((name, at) => [
    name,
    textInput({
      list: known.id,
      "aria-label": `Sphere of ${name}`,
      "data-place": `${place}.sphere.${at}`,
    }),
    h("select", { "aria-label": `Role of ${name}` }, options(ROLES)),
  ]);

  /** Once one is set by hand, all are sent as they are shown. */
  function takeAsShown() {
    for (const [at, [, sphere, role]] of rows.entries()) {
      Object.assign(files[at], { sphere: sphere.value, role: role.value });
    }
  }

  /** A number in a name may as well be a run's, so this is only done on request. */
  function takeSizesFromNames() {
    const used = rows.filter(([, , role]) => role.value !== "none");
    const numbers = used.map(([name]) => numbersIn(name));
    used.forEach(([, sphere], row) => {
      const own = numbers[row].filter((text, at) => numbers.some((other) => other[at] !== text));
      if (own.length === 1) sphere.value = `${Number(own[0])}in`;
    });
    takeAsShown();
    reading.read();
  }

  const element = h(
    "div.stack",
    { oninput: takeAsShown, onfocusin: () => fill(known, options(channels().map((n) => [n, n]))) },
    table("Files and their spheres", ["File", "Sphere", "Role"], rows, ".entry.roles"),
    h("div.row", button("Take inches from the file names", takeSizesFromNames, ".small")),
    known,
  );
  return following(element, () => {
    for (const [at, { sphere = "", role }] of shown().entries()) {
      if (rows[at][1].value !== sphere) rows[at][1].value = sphere;
      rows[at][2].value = role;
    }
  });
}

function region(reading) {
  const { entries, asked } = reading.answers;
  const field = reading.fields.find(({ name }) => name === "roi");
  const { counts, first_channel: first } = reading.outcome.preview?.spheres?.pulse_heights ?? {};
  function take(text) {
    entries.roi.splice(0, 2, ...text.split("-"));
    reading.read();
  }
  const offer = ({ value }) => button(`Channels ${value}, as stored`, () => take(value), ".small");
  const spectrum = counts && { values: counts, first, title: "Counts in all the files" };
  return [
    rangePicker(field, entries, spectrum, () => reading.read()),
    live(
      () => [asked.get("roi")],
      (stored) => stored?.length > 0 && h("div.row", stored.map(offer)),
    ),
  ];
}
