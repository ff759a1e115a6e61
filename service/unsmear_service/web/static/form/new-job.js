// The form for a new job, beside the summary of what it will send.

import { batchPath, jobPath, submit } from "../api.js";
import { postCommand, showCommand } from "../curl.js";
import { InputError, action, button, clearError, fill, h, notice, switcher } from "../dom.js";
import { loadSchema } from "../schema.js";
import { names, titled } from "../wording.js";
import {
  draftFrom,
  emptyDraft,
  fetchItem,
  nextDraft,
  noteBases,
  optionFields,
  readingsInUse,
  setTask,
  sourcesOf,
  startTitle,
  taskOf,
  use,
} from "./draft.js";
import { EXAMPLES } from "./examples.js";
import { isBlank } from "./fields.js";
import { changed, changing, following, live } from "./live.js";
import { plan } from "./plan.js";
import { stepsOf } from "./steps.js";
import { inPageWords } from "./words.js";

const TASKS = {
  unfolding: { title: "One measurement", heading: "New unfolding", verb: "Unfold" },
  survey: { title: "Survey", heading: "New survey", verb: "Unfold all" },
  calibration: { title: "Calibration", heading: "New calibration", verb: "Calibrate" },
};
const VERBS = { identification: "Make the detector", fold: "Compare" };

// It is kept while other views are open, until it is sent.
let draft;

/** The address may name a `job` or `batch` to copy, or a stored input to use, perhaps to `unfold`. */
export async function newJobView({ show, signal }, query) {
  await loadSchema();
  const copied = query.has("job")
    ? jobPath(query.get("job"))
    : query.has("batch") && batchPath(query.get("batch"));
  const kinds = Object.keys(names.plurals).filter((each) => query.has(each));
  const address = location.hash;
  // Back and Forward return to a copy as it was left. A link makes a true one.
  const isReturn = history.state?.isSeen && draft?.address === address;
  if (copied && !isReturn) draft = { ...(await draftFrom(copied)), address };
  if (!copied && !kinds.length && draft?.address) draft = null;
  if (query.has("unfold") && ["calibration", "identification"].includes(draft?.method))
    draft = null;
  draft ??= emptyDraft();
  for (const kind of kinds) use(draft, await fetchItem(kind, query.get(kind)));
  signal.throwIfAborted();
  history.replaceState({ isSeen: true }, "", draft.address ?? "#/");
  const heading = h("h1");
  following(heading, () => fill(heading, TASKS[taskOf(draft)].heading));
  show(
    "New job",
    introduction(heading),
    live(() => [draft], form),
  );
}

function introduction(heading) {
  const messages = h("div");
  const examples = EXAMPLES.map(({ title, request }) =>
    button(
      title,
      action(messages, () => submit("jobs", request())),
      ".small",
    ),
  );
  const offer = h("div.row", h("span.hint", "Examples"), examples);
  return [h("div.title", heading, offer), messages];
}

function form() {
  const messages = h("div");
  const tasks = Object.entries(TASKS).map(([task, { title }]) => [task, title]);
  const steps = live(
    () => [taskOf(draft), sourcesOf(draft).includes(draft.measurement)],
    () => stepsOf(draft),
  );
  steps.classList.add("steps");
  const run = h("button.primary");
  const clear = changing(() => {
    draft = emptyDraft();
    history.replaceState(null, "", "#/");
  });
  const element = h(
    "form.stack",
    { onsubmit: action(messages, send), onkeydown: keepEnterInside, novalidate: true },
    draft.origin &&
      notice("plain", `This is a copy of ${draft.origin}. Running it makes a new result.`),
    !draft.pairs &&
      switcher(
        "What to do",
        tasks,
        taskOf(draft),
        changing((task) => setTask(draft, task)),
      ),
    h(
      "div.workbench",
      steps,
      h(
        "section.card.run",
        { "aria-label": "What will be sent" },
        h("div.title", h("h2", "What will be sent"), button("Clear the form", clear, ".small")),
        summary(messages),
        messages,
        h(
          "div.row",
          following(run, () => fill(run, verb())),
          button("Copy as curl", action(messages, copy)),
        ),
      ),
    ),
  );
  return following(element, () => noteBases(draft));
}

const verb = () => VERBS[draft.method] ?? TASKS[taskOf(draft)].verb;

/** Enter in a text box sends nothing, since its summary may not have been seen yet. */
function keepEnterInside(event) {
  if (event.key !== "Enter" || !event.target.matches("input")) return;
  event.preventDefault();
  for (const reading of readingsInUse(draft)) reading.read();
}

function summary(messages) {
  function part({ title, lines = [], warnings = [], error, isMissing }) {
    const [first, ...rest] = lines.filter(Boolean);
    return [
      h("dt", title),
      h(
        "dd",
        error ? h(isMissing ? "p.muted" : "p.toned.bad", error.message) : h("p", first),
        rest.map((line) => h("p.hint", line)),
        warnings.map((warning) => warning && h("p.toned.warn", warning)),
      ),
    ];
  }
  const shown = () =>
    JSON.stringify(plan(draft).parts, (_, value) =>
      value instanceof Error ? value.message : value,
    );
  return live(
    () => [shown()],
    () => {
      clearError(messages);
      return h("dl.sent", plan(draft).parts.map(part));
    },
  );
}

/** The plan, once every file has been read with the latest answers. */
async function settled() {
  await Promise.all(readingsInUse(draft).map((reading) => reading.settle()));
  const ready = plan(draft);
  const { error } = ready.parts.find((part) => part.error) ?? {};
  if (error) throw error;
  for (const reading of readingsInUse(draft)) reading.keep();
  return ready;
}

async function send() {
  const { resource, request } = await settled();
  await submit(resource, request).catch((problem) => {
    const parts = [
      ...optionFields(draft),
      ...["detector", "measurement"].map((place) => ({ place, title: titled(place) })),
      { place: draft.start.place, title: startTitle(draft) },
    ];
    const part = parts.find(({ place }) => `${problem.field}.`.startsWith(`${place}.`));
    if (!part) throw problem;
    throw new InputError(`${part.title}: ${inPageWords(problem.reason)}`, part.place);
  });
  draft = nextDraft(draft);
}

/** The seed goes into the draft too, so that the command and the button give the same numbers. */
async function copy() {
  const isRandom = optionFields(draft).some(({ name }) => name === "random_state");
  await settled();
  if (isRandom && isBlank(draft.options.random_state)) {
    draft.options.random_state = `${crypto.getRandomValues(new Uint16Array(1))[0]}`;
    changed();
  }
  const { resource, request } = plan(draft);
  showCommand(postCommand(resource, JSON.stringify(request)));
}
