// The measurement: typed, pasted, read from files, or stored.

import { PLURALS, call } from "./api.js";
import { InputError, button, fill, h, labelled, switcher } from "./dom.js";
import { dropZone } from "./drop-zone.js";
import { picker } from "./picker.js";
import { FEW_CHANNELS } from "./summaries.js";
import { typedReadings } from "./typed-readings.js";
import { Upload } from "./upload.js";

const WAYS = [
  ["files", "Files"],
  ["type", "Type"],
  ["paste", "Paste"],
  ["stored", "Stored"],
];
const PROMPT =
  "Drop a table, a UMG .ibu or .phs, a ROOT or NumPy file, or a folder of .Spe, .Chn or N42 files.";

/** `value()` gives the `measurement` of a request, and its `name` if it has one. */
export function measurementStep() {
  let channels = [];
  const ways = {
    files: fromFiles(() => channels),
    type: byTyping(() => channels, pasteInstead),
    paste: byPasting(),
    stored: fromStore(),
  };
  const panel = h("div");
  const way = switcher("How to give the measurement", WAYS, "files", (name) => {
    ways[name].open?.();
    fill(panel, ways[name].element);
  });
  way.set("files");

  function pasteInstead(text) {
    way.set("paste");
    ways.paste.take(text);
  }

  function setDetector(detector) {
    const isShort = detector?.n_channels <= FEW_CHANNELS;
    const numbered = () => Array.from({ length: detector.n_channels }, (_, index) => `${index}`);
    channels = isShort ? (detector.channels ?? numbered()) : [];
    ways.type.open();
  }

  const element = h("div.stack", way.element, panel);
  return { element, setDetector, value: () => ways[way.value()].value() };
}

const reference = ({ id, name }) => ({ measurement: id, name });

function fromFiles(channels) {
  const upload = new Upload("measurement", { channels });
  const zone = dropZone(PROMPT, (files) => upload.take(files));
  return {
    element: h("div.stack", zone, upload.element),
    async value() {
      if (upload.isEmpty) throw new InputError("Give a measurement.", zone.querySelector("button"));
      return reference(await upload.value());
    },
  };
}

function byTyping(channels, ontable) {
  const readings = typedReadings(ontable);
  const element = h("div");
  const unfit = `To type readings, first choose a detector with at most ${FEW_CHANNELS} channels.`;
  return {
    element,
    open() {
      readings.setChannels(channels());
      fill(element, channels().length ? readings.element : h("p.hint", unfit));
    },
    value() {
      if (!channels().length) throw new InputError(unfit);
      return { measurement: readings.value() };
    },
  };
}

function byPasting() {
  let lastRead = "";
  const upload = new Upload("measurement", { listFiles: false });
  const area = h("textarea", {
    rows: 8,
    spellcheck: "false",
    placeholder: "sphere\tcounts\tlive time\n3in\t5300\t600\n5in\t18400\t600",
    oninput: (event) => event.inputType === "insertFromPaste" && read(),
  });

  function read() {
    if (area.value === lastRead) return;
    lastRead = area.value;
    upload.take(lastRead.trim() ? [new File([lastRead], "pasted table.txt")] : []);
  }

  return {
    element: h(
      "div.stack",
      labelled("Table", area, "Cells copied from a spreadsheet, or the text of a CSV file."),
      h("div.row", button("Read the table", read, ".small")),
      upload.element,
    ),
    take(text) {
      area.value = text;
      area.focus();
      read();
    },
    async value() {
      read();
      if (upload.isEmpty) throw new InputError("Paste a table.", area);
      return { measurement: (await upload.value()).id };
    },
  };
}

function fromStore() {
  // An instrument may have stored thousands, each with all its counts.
  const newest = async (kind) => (await call(`v1/${PLURALS[kind]}?limit=50`)).items;
  const stored = picker("Recent measurements", ["measurement"], { list: newest });
  return {
    element: stored.element,
    open: stored.refresh,
    value() {
      if (!stored.value()) throw new InputError("Choose a measurement.", stored.select);
      return reference(stored.value());
    },
  };
}
