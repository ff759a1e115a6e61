// An input that is either picked from the stored ones or read from files, whichever came last.

import { fill, h, switcher } from "./dom.js";
import { dropZone } from "./drop-zone.js";
import { picker } from "./picker.js";
import { Upload } from "./upload.js";

/** `kinds` maps each kind of upload to its `title` and the `prompt` of its drop zone. */
export function source(label, kinds, onchange = () => {}) {
  const names = Object.keys(kinds);
  const uploads = Object.fromEntries(
    names.map((kind) => {
      const report = (read) => stored.value() ?? onchange(read && { ...read, kind });
      return [kind, new Upload(kind, { onchange: report })];
    }),
  );
  const forgetFiles = () =>
    Object.values(uploads).forEach((upload) => upload.isEmpty || upload.take([]));
  const stored = picker(label, names, {
    onchange(chosen) {
      if (chosen) forgetFiles();
      onchange(chosen);
    },
  });
  const zone = h("div.stack");
  const titles = names.map((kind) => [kind, kinds[kind].title]);
  const kindOfFile = switcher("What the file holds", titles, names[0], (kind) => {
    forgetFiles();
    const take = (files) => {
      stored.choose("");
      uploads[kind].take(files);
    };
    fill(zone, dropZone(kinds[kind].prompt, take), uploads[kind].element);
  });
  kindOfFile.set(names[0]);

  async function value() {
    const kind = kindOfFile.value();
    return uploads[kind].isEmpty ? stored.value() : { ...(await uploads[kind].value()), kind };
  }

  const element = h(
    "div.stack",
    stored.element,
    h("div.row", h("span.hint", "or upload"), names.length > 1 && kindOfFile.element),
    zone,
  );
  return { ...stored, element, value };
}
