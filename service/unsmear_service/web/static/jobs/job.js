// One job: its progress until it ends, and then its result.

import { call, jobPath } from "../api.js";
import { repeatCommand, showCommand } from "../curl.js";
import { action, button, h, link, notice } from "../dom.js";
import { moment } from "../numbers.js";
import { hasEnded, methodName, sentence, titled } from "../wording.js";
import { deleteButton, downloads, labelChips, resultHeading, whenEnded } from "./parts.js";
import { presentationView } from "./result.js";

function progressOf(job) {
  const { stage, fraction } = job.progress;
  const text = job.status === "queued" ? "Waiting for a worker" : titled(stage || job.status);
  return !hasEnded(job) && { stage: text, fraction };
}

export async function jobView(context, id) {
  const { show, signal } = context;
  const polled = `${jobPath(id)}/presentation`;
  const showWith = (job, content) => show(job.name, heading(job, context), content);
  const job = await whenEnded(context, { path: jobPath(id), polled, progressOf, showWith });
  const inFull = async (name) => (await call(`${polled}?in_full=${name}`, { signal })).presentation;
  showWith(job, job.presentation ? presentationView(job.presentation, inFull) : failure(job));
}

function failure({ status, error }) {
  if (status === "canceled") return notice("warn", "This job was canceled.");
  return notice("bad", h("strong", `${error.title}.`), " ", sentence(error.detail));
}

function heading(job, { mayWrite }) {
  const messages = h("div");
  const path = jobPath(job.id);
  const origin = job.presentation?.origin ?? methodName(job.method);
  const copy = action(messages, async () => showCommand(await repeatCommand(job.id)));
  return resultHeading({
    name: job.name,
    origin: [h("p.hint", `${origin} · ${moment(job.created_at)}`), labelChips(job.labels)],
    files: downloads(
      `${path}/result`,
      job.name.replace(/ · #?/g, "_"),
      job.formats ?? [],
      messages,
    ),
    offers: [
      mayWrite &&
        job.detector_id &&
        link("Unfold with this detector", `#/?unfold&detector=${job.detector_id}`),
      mayWrite && link("Edit and run again", `#/?job=${job.id}`),
      job.batch_id && link("Whole survey", `#/batches/${job.batch_id}`),
      job.presentation?.sections.spectrum && link("Overlay…", `#/jobs?overlay=${job.id}`),
      button("Copy as curl", copy, ".small"),
      mayWrite && hasEnded(job) && deleteButton(path, "Delete this job and its result?", messages),
    ],
    messages,
  });
}
