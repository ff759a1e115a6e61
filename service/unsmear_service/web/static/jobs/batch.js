// A survey, or any other batch: its progress, and then its summary.

import { batchPath, call } from "../api.js";
import { card, h, link } from "../dom.js";
import { moment } from "../numbers.js";
import { choices, loadSchema } from "../schema.js";
import { counted, hasEnded } from "../wording.js";
import { badge, batchName, deleteButton, downloads, resultHeading, whenEnded } from "./parts.js";
import { presentationView } from "./result.js";

function progressOf({ status, items }) {
  const done = items.filter(hasEnded).length;
  return (
    status !== "ended" && {
      stage: `${done} of ${items.length} done`,
      fraction: done / items.length,
    }
  );
}

export async function batchView(context, id) {
  const { show, signal } = context;
  const path = batchPath(id);
  const showWith = (batch, ...content) => show(batchName(batch), heading(batch, context), content);
  const [batch] = await Promise.all([
    whenEnded(context, { path, progressOf, showWith }),
    loadSchema(),
  ]);
  const summary = await call(`${path}/summary?format=json`, { signal });
  const view = presentationView(summary);
  view.at(-1).firstChild.after(members(batch));
  showWith({ ...batch, detector: new Map(summary.filing).get("Detector") }, view);
}

function heading(batch, { mayWrite }) {
  const messages = h("div");
  const path = batchPath(batch.id);
  const isEnded = batch.status === "ended";
  const formats = isEnded
    ? choices("/v1/batches/{id}/summary", "format").filter((name) => name !== "json")
    : [];
  const facts = [counted(batch.items.length, "job"), batch.detector, moment(batch.created_at)];
  return resultHeading({
    name: batchName(batch),
    origin: h("p.hint", facts.filter(Boolean).join(" · ")),
    files: downloads(`${path}/summary`, "survey", formats, messages),
    offers: mayWrite && [
      link("Edit and run again", `#/?batch=${batch.id}`),
      isEnded && deleteButton(path, "Delete this survey and all its results?", messages),
    ],
    messages,
  });
}

function members({ items }) {
  const member = (job) =>
    h(
      "li",
      h("a", { href: `#/jobs/${job.job_id}` }, job.name ?? `Position ${job.index + 1}`),
      badge(job),
    );
  return card("Each position’s own result", h("ul.members", items.map(member)));
}
