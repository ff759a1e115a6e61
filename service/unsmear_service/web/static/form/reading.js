// Files, the answers that were given about them, and what the server's readers made of both.

import { PLURALS, call, send, uploadPath } from "../api.js";
import { InputError } from "../dom.js";
import { uploadFields } from "../schema.js";
import { isUntimed } from "../summaries.js";
import { described, fieldsOf, isBlank, settingsOf } from "./fields.js";
import { changed } from "./live.js";

const TYPING_MILLISECONDS = 400;
// A preview reads the files a second time. Of larger ones, only a question shows the columns.
const MOST_PREVIEWED_BYTES = 10e6;

const noAnswers = () => ({ entries: {}, columns: {}, asked: new Map() });

export class Reading {
  /** Each is `{file, path}`. A sphere's run may also have its `sphere` and its `role`. */
  files = [];
  /** The `entries` of the form's fields, the `columns`' meanings, and what was `asked` so far. */
  answers = noAnswers();
  /** The answers about the files before, which can be taken up again. */
  earlier = null;
  /** The `stored` object or the `problem`, and a `preview`. It may be out of date. */
  outcome = {};
  #edition = 0;
  #queue = Promise.resolve();
  #timer;

  /** Its controls' places begin with `place`. */
  constructor(kind, place) {
    Object.assign(this, { kind, place });
  }

  get fields() {
    const all = fieldsOf(this.place, uploadFields(this.kind));
    // These are answered in tables of their own.
    const tabular = ["columns", this.kind === "measurement" && "signal"];
    return all.filter(({ name }) => !tabular.includes(name));
  }

  /** Whether the outcome is that of the files and answers as they are now. */
  get isCurrent() {
    return this.outcome.of === this.#state;
  }

  get #state() {
    const entries = Object.entries(this.answers.entries).filter(([, entry]) => !isBlank(entry));
    const roles = this.files.map(({ sphere, role }) => [sphere, role]);
    return JSON.stringify([this.#edition, entries, this.answers.columns, roles]);
  }

  /** Whether each file is to be given a sphere and a role. */
  get hasSpheres() {
    const isAsked = Boolean(this.outcome.preview?.spheres) || this.answers.asked.has("signal");
    return this.kind === "measurement" && (isAsked || this.files.some(({ role }) => role));
  }

  /** What the files are called on the server, which tells them apart by name alone. */
  get names() {
    const paths = this.files.map(({ path }) => path.split("/"));
    const isShared = (at) =>
      paths.every((path) => at < path.length - 1 && path[at] === paths[0][at]);
    let shared = 0;
    while (paths.length && isShared(shared)) shared++;
    const uses = new Map();
    return paths.map((path) => {
      const name = this.kind === "survey" ? path.join("/") : path.slice(shared).join(" - ");
      const count = (uses.get(name.toLowerCase()) ?? 0) + 1;
      uses.set(name.toLowerCase(), count);
      return count > 1 ? name.replace(/(\.[^.]*)?$/, ` (copy ${count})$1`) : name;
    });
  }

  /** The answers in words. */
  describe(answers = this.answers) {
    const columns = Object.entries(answers.columns).map(
      ([key, heading]) => `Column “${key}”: ${heading === "-" ? "left out" : heading}`,
    );
    return [...described(settingsOf(this.fields, answers.entries)), ...columns];
  }

  /** What was said of other files may not hold for these. */
  replace(files) {
    const { entries, columns } = this.answers;
    const hadAnswers = ![...Object.values(entries), ...Object.values(columns)].every(isBlank);
    if (hadAnswers) this.earlier = this.answers;
    this.answers = noAnswers();
    this.outcome = { ...this.outcome, preview: null, problem: null };
    this.amend(files);
  }

  /** The same measurement, with a file added or a digit corrected. */
  amend(files) {
    this.files = files;
    this.#edition++;
    this.readSoon();
  }

  restoreAnswers() {
    [this.answers, this.earlier] = [this.earlier, null];
    this.read();
  }

  readSoon() {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.read(), TYPING_MILLISECONDS);
    changed();
  }

  /** One reading at a time, so that a slow answer never replaces a later one. */
  read() {
    clearTimeout(this.#timer);
    this.#queue = this.#queue.then(async () => {
      while (!this.isCurrent) this.#take({ of: this.#state, ...(await this.#attempt()) });
    });
    changed();
    return this.#queue;
  }

  /** Before a job is sent: what is on disk may have changed, and the server may be back. */
  async settle() {
    const { problem } = this.outcome;
    if (problem?.mayPass || (await this.#changedOnDisk())) this.#edition++;
    await this.read();
  }

  /** A job has been given the stored object, which must then stay. */
  keep() {
    this.outcome.isUsed = true;
  }

  /** A browser keeps no copy of a file, and refuses to read one that has changed. */
  async #changedOnDisk() {
    const check = ({ file, path }) =>
      file
        .slice(0, 1)
        .arrayBuffer()
        .then(
          () => null,
          () => path,
        );
    return (await Promise.all(this.files.map(check))).find(Boolean);
  }

  async #attempt() {
    if (!this.files.length) return {};
    let { preview } = this.outcome;
    try {
      const body = this.#form();
      const isSmall = this.files.reduce((n, { file }) => n + file.size, 0) <= MOST_PREVIEWED_BYTES;
      if (isSmall && this.kind !== "curves") {
        preview = await call(`v1/previews/${this.kind}`, { body }).catch(() => preview);
      }
      return { preview, stored: await call(`v1/${PLURALS[this.kind]}`, { body }) };
    } catch (problem) {
      const stale = await this.#changedOnDisk();
      if (!stale) return { preview, problem };
      const message = `${stale} has changed since you chose it. Choose it again.`;
      return { problem: new InputError(message, this.place) };
    }
  }

  #form() {
    const form = new FormData();
    const asText = (value) => (typeof value === "object" ? JSON.stringify(value) : value);
    for (const [{ name }, value] of settingsOf(this.fields, this.answers.entries)) {
      form.set(name, asText(value));
    }
    if (Object.keys(this.answers.columns).length) form.set("columns", asText(this.answers.columns));
    const { names } = this;
    const spheres = { signal: {}, background: {} };
    const hasRoles = this.files.some(({ role }) => role);
    for (const [at, { file, role = "signal", sphere }] of this.files.entries()) {
      if (role === "none") continue;
      form.append("file", file, names[at]);
      if (hasRoles && isBlank(sphere)) {
        const message = `Name the sphere of ${names[at]}, or leave it out.`;
        throw new InputError(message, `${this.place}.sphere.${at}`);
      }
      spheres[role][names[at]] = sphere?.trim();
    }
    for (const role of hasRoles ? Object.keys(spheres) : []) form.set(role, asText(spheres[role]));
    return form;
  }

  #take(outcome) {
    const { stored, isUsed } = this.outcome;
    // A reading that was corrected before any job used it would only clutter the lists.
    if (stored?.id && !isUsed)
      send(uploadPath(this.kind, stored.id), { method: "DELETE" }).catch(() => {});
    this.outcome = outcome;
    if (this.isCurrent) this.#noteQuestions(outcome);
    changed();
  }

  /** A field stays in view once it was asked about, with the answers that were offered. */
  #noteQuestions({ problem, stored }) {
    const { asked } = this.answers;
    const name = problem?.status === 422 && problem.field?.split(".")[0];
    if (name && (problem.question || !asked.has(name))) asked.set(name, problem.question?.answers);
    for (const wanted of stored
      ? lacking(this.kind, stored.positions?.find((each) => !each.error) ?? stored)
      : []) {
      if (!asked.has(wanted)) asked.set(wanted, undefined);
    }
  }
}

/** What a dose rate needs, and the files do not say. */
function lacking(kind, stored) {
  if (kind === "detector") {
    return ["particle", "energy_unit", "response_unit"].filter((name) => !stored[name]);
  }

  return ["measurement", "survey"].includes(kind) && isUntimed(stored) ? ["live_time"] : [];
}
