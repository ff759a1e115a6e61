// Choosing or dropping files, or a whole folder.

import { button, h } from "./dom.js";

const isVisible = ({ name }) => !name.startsWith(".");
const byName = (a, b) => a.name.localeCompare(b.name, "en", { numeric: true });
const tidied = (files) => [...files].filter(isVisible).sort(byName);

export function fileButton(text, onfiles, attributes = {}) {
  const input = h("input", { type: "file", multiple: true, hidden: true, ...attributes });
  input.addEventListener("change", () => {
    if (input.files.length) onfiles(tidied(input.files));
    input.value = ""; // Or the same file, once corrected, could not be chosen again.
  });
  return [button(text, () => input.click(), ".small"), input];
}

export function dropZone(prompt, onfiles) {
  const zone = h(
    "div.drop",
    {
      ondragover: () => zone.classList.add("over"),
      ondragleave: () => zone.classList.remove("over"),
      async ondrop({ dataTransfer }) {
        zone.classList.remove("over");
        const items = [...dataTransfer.items].filter((item) => item.kind === "file");
        const found = await Promise.all(
          items.map((item) => {
            const entry = item.webkitGetAsEntry();
            return entry?.isDirectory ? filesIn(entry) : item.getAsFile();
          }),
        );
        if (items.length) onfiles(tidied(found.flat(Infinity)));
      },
    },
    h("p", prompt),
    h(
      "div.row",
      fileButton("Choose files", onfiles),
      fileButton("Choose a folder", onfiles, { webkitdirectory: true }),
    ),
  );
  return zone;
}

async function filesIn(entry) {
  if (entry.isFile) return new Promise((resolve, reject) => entry.file(resolve, reject));
  const reader = entry.createReader();
  const next = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  const entries = [];
  for (let batch; (batch = await next()).length;) entries.push(...batch);
  return Promise.all(entries.filter(isVisible).map(filesIn));
}
