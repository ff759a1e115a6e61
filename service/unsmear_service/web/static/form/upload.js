// What became of a reading's files, and the questions that are left.

import { button, checkbox, disclosure, h, newId, notice, table, textInput } from "../dom.js";
import { summaryOf } from "../summaries.js";
import { columnMenus } from "./columns.js";
import { control, folded, group } from "./controls.js";
import { dropZone, fileButton, folderButton } from "./drop-zone.js";
import { changing, following, live } from "./live.js";
import { sphereFiles } from "./sphere-files.js";
import { WORDS, inPageWords } from "./words.js";

const MOST_LISTED_FILES = 24;
const MOST_UNSEARCHED = 6;
const MOST_LISTED_ANSWERS = 200;

/** `channels` gives the detector's names. */
export function filesView(reading, prompt, channels) {
  const now = (change) => (files) => (change(files), reading.read());
  const replace = now((files) => reading.replace(files));
  const add = now((files) => reading.amend([...reading.files, ...files]));
  function chips(files) {
    const { names } = reading;
    function chip(entry, at) {
      const remove = button("×", () => replace(files.filter((other) => other !== entry)));
      remove.ariaLabel = `Remove ${names[at]}`;
      return h("span.chip", names[at], remove);
    }
    const more = files.length - MOST_LISTED_FILES;
    return h(
      "div.row",
      files.slice(0, MOST_LISTED_FILES).map(chip),
      more > 0 && `and ${more} more`,
      h("div.row", fileButton("Add files", add), folderButton("Add a folder", add)),
    );
  }
  return [
    dropZone(prompt, reading.place, replace),
    live(
      () => [reading.files],
      (files) => files.length > 0 && chips(files),
    ),
    readingView(reading, channels),
  ];
}

export function readingView(reading, channels) {
  const parts = (answers, hasFiles) =>
    hasFiles && [
      earlierAnswers(reading),
      problemNotice(reading),
      columnMenus(reading),
      sphereFiles(reading, channels),
      fieldsView(reading, answers),
      understood(reading),
    ];
  const element = live(() => [reading.answers, reading.files.length > 0], parts);
  element.classList.add("reading");
  element.addEventListener("input", () => reading.isCurrent || reading.readSoon());
  return element;
}

function earlierAnswers(reading) {
  function offer(earlier) {
    let texts;
    try {
      texts = reading.describe(earlier);
    } catch {
      return null; // An answer that was never understood is not worth keeping.
    }
    return notice(
      "plain",
      h("p", `The earlier answers were cleared. ${texts.join("; ")}.`),
      button("They hold here too", () => reading.restoreAnswers(), ".small"),
    );
  }
  return live(
    () => [reading.earlier],
    (earlier) => earlier && offer(earlier),
  );
}

/** The readers' own words name form fields, where the page has a table for the answer. */
export function problemText({ outcome, hasSpheres }) {
  const { status, field, question, reason, message } = outcome.problem;
  if (question?.columns?.some((column) => column.doubt)) return "Say what the marked columns hold.";
  if (field === "signal" && hasSpheres && reason.startsWith("which"))
    return "Say which sphere each file is of.";
  if (field === "roi" && question) return "Pick the region of interest.";
  if (status !== 422) return message;
  if (question?.answers.length) return `${reason.replace(/; give '.*/s, "")}.`;
  return inPageWords(WORDS[field] ? `${WORDS[field].title}: ${reason}` : reason);
}

/** Of a ROOT file, whether or not it would answer the question. */
const contents = (objects) =>
  objects?.length > 0 &&
  disclosure(`All ${objects.length} objects in the file`, () =>
    table(
      "Objects",
      ["Name", "Content"],
      objects.map(({ value, detail }) => [value, detail]),
      ".positions",
    ),
  );

function problemNotice(reading) {
  const element = live(
    () => [reading.isCurrent && reading.outcome.problem],
    (problem) =>
      problem && [
        notice(problem.status === 422 ? "warn" : "bad", problemText(reading)),
        contents(problem.question?.objects),
      ],
  );
  element.dataset.place = `${reading.place}.problem`;
  return element;
}

function understood(reading) {
  const summary = live(
    () => [reading.outcome.stored],
    (stored) => stored && summaryOf(reading.kind, stored),
  );
  const busy = h("p.busy.hint", "Reading…");
  const element = h("div.stack", summary, busy);
  return following(element, () => {
    busy.hidden = reading.isCurrent;
    summary.classList.toggle("stale", !reading.isCurrent);
  });
}

function fieldsView(reading, { entries, asked }) {
  function render() {
    const apart = reading.hasSpheres ? ["roi", "background"] : asked.has("roi") ? ["roi"] : [];
    const fields = reading.fields.filter(({ name }) => !apart.includes(name));
    const inView = fields.filter(({ name }) => asked.has(name));
    const question = (field) =>
      asked.get(field.name)?.length || field.type === "choice"
        ? answerList(field, entries, asked.get(field.name))
        : control(field, entries);
    const mayGiveDose = reading.kind === "detector" && asked.has("particle");
    function declareNeutrons() {
      Object.assign(entries, { particle: "neutron", response_unit: "cm2" });
      reading.read();
    }
    return [
      inView.length > 0 && h("div.fields", inView.map(question)),
      mayGiveDose && h("div.row", button("It is for neutrons, in cm²", declareNeutrons, ".small")),
      folded(
        "More about the files",
        fields.filter((field) => !inView.includes(field)),
        entries,
      ),
    ];
  }
  return live(() => [reading.hasSpheres, ...[...asked].flat()], render);
}

/** The answers that a reader offers, such as a ROOT file's objects, whole and with their shapes. */
function answerList(field, entries, offered) {
  const titles = new Map(field.menu);
  const answers = offered?.length ? offered : field.menu.map(([value]) => ({ value }));
  const name = newId();
  function choice({ value, detail }) {
    const radio = h("input", { type: "radio", name, "data-place": `${field.place}: ${value}` });
    radio.addEventListener(
      "input",
      changing(() => (entries[field.name] = value)),
    );
    following(radio, () => (radio.checked = entries[field.name] === value));
    const text = h("span", titles.get(value) ?? value, " ", detail && h("span.hint", detail));
    return checkbox(text, radio);
  }
  const search = textInput({
    type: "search",
    placeholder: "Search",
    "aria-label": `Search: ${field.title}`,
  });
  search.addEventListener(
    "input",
    changing(() => {}),
  );
  function matching(wanted) {
    const words = wanted.toLowerCase().split(/\s+/);
    const found = answers.filter(({ value, detail }) =>
      words.every((word) => `${value} ${detail}`.toLowerCase().includes(word)),
    );
    const more = found.length - MOST_LISTED_ANSWERS;
    return [
      found.slice(0, MOST_LISTED_ANSWERS).map(choice),
      more > 0 && h("p.hint", `Search to see the other ${more}.`),
      !found.length && h("p.hint", "Nothing matches."),
    ];
  }
  const list = h(
    "div.answers",
    live(() => [search.value], matching),
  );
  const isLong = answers.length > MOST_UNSEARCHED;
  const element = group(field.label, "", isLong && search, list);
  // Several columns, or a calibration of one's own, can be typed.
  if (field.type !== "choice") {
    element.append(h("details", h("summary", "Type the answer"), control(field, entries)));
  }
  element.classList.add("wide");
  return element;
}
