// The form for a new unfolding.

import { submit } from "./api.js";
import { postCommand, showCommand } from "./curl.js";
import { InputError, action, button, h } from "./dom.js";
import { EXAMPLES } from "./examples.js";
import { labelEditor } from "./labels.js";
import { measurementStep } from "./measurement-step.js";
import { methodStep } from "./method-step.js";
import { source } from "./source.js";

const RESPONSES = {
  detector: {
    title: "Response",
    prompt: "Drop a table (CSV, text, xlsx), a UMG .fmt or .rsp, or a ROOT or NumPy file.",
  },
  simulation: {
    title: "Simulated events",
    prompt: "Drop a table, ROOT tree or NumPy file with each event’s true and measured value.",
  },
};

// It is kept while other views are open, so that a job can be changed and run again.
let form;

export async function newJobView({ show }, query) {
  form ??= buildForm();
  await form.detector.refresh();
  if (query.has("detector")) form.detector.choose(query.get("detector"));
  show("New unfolding", form.content);
}

function step(place, title, content) {
  const heading = h("h2", h("span.step", { "aria-hidden": "true" }, place), title);
  return h("section.card", { "aria-label": title }, heading, content);
}

function buildForm() {
  const [measurement, method, labels] = [measurementStep(), methodStep(), labelEditor()];
  const detector = source("Stored or built in", RESPONSES, (chosen) => {
    measurement.setDetector(chosen);
    method.setDetector(chosen);
  });
  const messages = h("div");

  async function request() {
    const response = await detector.value();
    if (!response) throw new InputError("Choose or upload a detector.", detector.select);
    const { name, ...measured } = await measurement.value();
    const given = labels.value();
    return {
      ...(await method.value()),
      [response.kind]: response.id,
      ...measured,
      labels: name && !Object.keys(given).length ? { measurement: name } : given,
    };
  }

  async function run() {
    await submit(await request()).catch((error) => {
      const [part, option] = error.field?.split(".") ?? [];
      if (part === "options") error.control = method.controlOf(option);
      throw error;
    });
  }

  const copy = async () => showCommand(postCommand(JSON.stringify(await request())));
  const content = [
    introduction(),
    h(
      "form.stack",
      { onsubmit: action(messages, run), novalidate: true },
      h(
        "div.columns",
        step("1", "Detector", detector.element),
        step("2", "Measurement", measurement.element),
        step("3", "Method", method.element),
        step("4", "Labels", labels.element),
      ),
      h(
        "div.run",
        messages,
        h("div.row", h("button.primary", "Unfold"), button("Copy as curl", action(messages, copy))),
      ),
    ),
  ];
  return { content, detector };
}

function introduction() {
  const messages = h("div");
  const examples = EXAMPLES.map(({ title, request }) =>
    button(
      title,
      action(messages, () => submit(request())),
      ".small",
    ),
  );
  const offer = h("div.row", h("span.hint", "Run an example"), examples);
  return [h("div.title", h("h1", "New unfolding"), offer), messages];
}
