// What the views of a job and of a batch share.

import { download, send, states } from "../api.js";
import { action, button, confirmed, h } from "../dom.js";
import { percent } from "../numbers.js";
import { VERDICTS, titled } from "../wording.js";

const FORMAT_NAMES = { flu: ".flu", pdf: "PDF report", xlsx: "Workbook", hepdata: "HEPData" };

export const batchName = (batch) => batch.name ?? `Batch of ${batch.items.length}`;

/** Each leads to the jobs that have the same label. */
export function labelChips(labels) {
  return Object.entries(labels).map(([name, text]) => {
    const href = `#/jobs?${new URLSearchParams({ search: `${name}: ${text}` })}`;
    return h("a.chip", { href }, h("span.muted", name), " ", text);
  });
}

export function badge({ status, verdict, progress, detector_id: storedDetector }) {
  if (storedDetector && verdict === "poor_fit") return h("span.badge.bad", "Doubtful");
  if (storedDetector) return h("span.badge.good", "Detector stored");
  if (verdict) return h(`span.badge.${VERDICTS[verdict].tone}`, VERDICTS[verdict].name);
  const share = status === "running" && progress && ` ${percent(progress.fraction)}`;
  return h(`span.badge${status === "failed" ? ".bad" : ""}`, titled(status), share);
}

/** The head of a result's page. `origin` says what it is, and `offers` are what can be done. */
export const resultHeading = ({ name, origin, files, offers, messages }) =>
  h(
    "div.heading",
    h("h1", name),
    h("div.row.origin", origin),
    files,
    h("div.row.offers", offers),
    messages,
  );

export function downloads(path, stem, formats, messages) {
  function offer(format) {
    const name = FORMAT_NAMES[format] ?? format.toUpperCase();
    const fetchIt = action(messages, () =>
      download(`${path}?format=${format}`, `${stem}.${format}`),
    );
    const element = button(name, fetchIt, format === "pdf" ? ".small.primary" : ".small");
    return Object.assign(element, { ariaLabel: `Download ${name}` });
  }
  const ordered = [...formats].sort((a, b) => (b === "pdf") - (a === "pdf"));
  return formats.length > 0 && h("div.row.files", h("span.hint", "Download"), ordered.map(offer));
}

export function deleteButton(path, question, messages) {
  async function remove() {
    if (!(await confirmed(question, "Delete for good", "Keep it"))) return;
    await send(path, { method: "DELETE" });
    location.hash = "#/jobs?deleted"; // Not the list as it was left, which still has it.
  }
  return button("Delete", action(messages, remove), ".small");
}

/**
 * The job or batch at `path` once it has ended. Until then, `showWith` is given a card with its
 * progress. `progressOf` gives a `stage` and a `fraction`, or nothing at the end.
 */
export async function whenEnded(
  { signal, mayWrite },
  { path, polled = path, progressOf, showWith },
) {
  const bar = h("progress", { max: 1, "aria-label": "Progress" });
  const [stage, share, messages] = [h("strong", { role: "status" }), h("span.muted"), h("div")];
  async function cancel() {
    const isSure = await confirmed(
      "Stop computing? What is unfinished will be lost.",
      "Stop it",
      "Let it run",
    );
    if (isSure) await send(`${path}/cancel`, { method: "POST" });
  }
  const card = h(
    "section.card",
    h(
      "div.title",
      h("p", stage, " ", share),
      mayWrite && button("Cancel", action(messages, cancel)),
    ),
    bar,
    h("p.hint", "It goes on if you leave. This address leads back to it."),
    messages,
  );
  for await (const { state, error } of states(polled, (each) => !progressOf(each), signal)) {
    const progress = progressOf(state);
    if (!progress) return state;
    if (!card.isConnected) showWith(state, card);
    const text = error ? `${error.message} Trying again…` : progress.stage;
    // A screen reader would repeat a text that is set again.
    if (stage.textContent !== text) stage.textContent = text;
    bar.value = progress.fraction;
    share.textContent = percent(progress.fraction);
  }
}
