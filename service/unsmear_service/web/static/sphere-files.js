// Which analyser file is which sphere's, and which of them are backgrounds.

import { InputError, button, fill, h, newId, options, table, textInput } from "./dom.js";

const ROLES = [
  ["signal", "Source"],
  ["background", "Background"],
  ["", "Leave out"],
];

const ending = (file) => file.name.split(".").pop().toLowerCase();
const numbersIn = (file) => file.name.replace(/\.[^.]*$/, "").match(/\d+(\.\d+)?/g) ?? [];

export function sphereFiles(files, channels) {
  const known = h("datalist", { id: newId() });
  const alike = (file) => files.filter((other) => ending(other) === ending(file)).length;
  const rows = files.map((file) => {
    const role = h("select", { "aria-label": `Role of ${file.name}` }, options(ROLES));
    if (/bg|bkg|back/i.test(file.name)) role.value = "background";
    if (alike(file) <= files.length / 4) role.value = "";
    const sphere = textInput({ list: known.id, "aria-label": `Sphere of ${file.name}` });
    return { file, sphere, role };
  });
  const used = () => rows.filter(({ role }) => role.value);

  /** A number in a name may as well be a run's, so this is only done on request. */
  function takeSizesFromNames() {
    const numbers = used().map(({ file }) => numbersIn(file));
    used().forEach(({ sphere }, row) => {
      const own = numbers[row].filter((text, at) => numbers.some((other) => other[at] !== text));
      if (own.length !== 1) return;
      sphere.value = `${Number(own[0])}in`;
      sphere.dispatchEvent(new Event("input", { bubbles: true }));
    });
  }

  function value() {
    const unnamed = used().find(({ sphere }) => !sphere.value.trim());
    if (unnamed) {
      throw new InputError(
        `Name the sphere of ${unnamed.file.name}, or leave it out.`,
        unnamed.sphere,
      );
    }
    const spheres = (wanted) => {
      const chosen = used().filter(({ role }) => role.value === wanted);
      return JSON.stringify(
        Object.fromEntries(chosen.map((r) => [r.file.name, r.sphere.value.trim()])),
      );
    };
    return {
      files: used().map(({ file }) => file),
      signal: spheres("signal"),
      background: spheres("background"),
    };
  }

  const element = h(
    "div.stack",
    { onfocusin: () => fill(known, options(channels().map((name) => [name, name]))) },
    h("div.row", button("Take inches from the file names", takeSizesFromNames, ".small")),
    table(
      "Files and their spheres",
      ["File", "Sphere", "Role"],
      rows.map(({ file, sphere, role }) => [file.name, sphere, role]),
      ".entry",
    ),
    known,
  );
  return { element, value };
}
