// Choosing or dropping files, or a whole folder. Each comes as `{file, path}`.

import { button, h } from "../dom.js";

const isVisible = ({ name }) => !name.startsWith(".");
const byPath = (a, b) => a.path.localeCompare(b.path, "en", { numeric: true });
const tidied = (found) => found.filter(({ file }) => isVisible(file)).sort(byPath);
const withPath = (file) => ({ file, path: file.webkitRelativePath || file.name });

export function fileButton(text, onfiles, attributes = {}) {
  const input = h("input", { type: "file", multiple: true, hidden: true, ...attributes });
  input.addEventListener("change", () => {
    if (input.files.length) onfiles(tidied([...input.files].map(withPath)));
    input.value = ""; // Or the same file, once corrected, could not be chosen again.
  });
  return [button(text, () => input.click(), ".small"), input];
}

export const folderButton = (text, onfiles) => fileButton(text, onfiles, { webkitdirectory: true });

export function dropZone(prompt, place, onfiles) {
  const chooser = fileButton("Choose files", onfiles);
  chooser[0].dataset.place = place;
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
            return entry?.isDirectory ? filesIn(entry) : withPath(item.getAsFile());
          }),
        );
        if (items.length) onfiles(tidied(found.flat(Infinity)));
      },
    },
    h("p.prompt", prompt),
    h("p.instead", "To replace what is below, drop other files here."),
    h("div.row", chooser, folderButton("Choose a folder", onfiles)),
  );
  return zone;
}

async function filesIn(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return { file, path: entry.fullPath.slice(1) };
  }
  const reader = entry.createReader();
  const next = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  const entries = [];
  for (let batch; (batch = await next()).length;) entries.push(...batch);
  return Promise.all(entries.filter(isVisible).map(filesIn));
}
