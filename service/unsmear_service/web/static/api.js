// Calls to the service. Paths are relative, so the page works below a proxy's prefix too.

import { h, pause } from "./dom.js";
import * as session from "./session.js";
import { names, sentence } from "./wording.js";

const WAIT_SECONDS = 0.5;
const RETRY_MILLISECONDS = 2000;

export const PLURALS = { ...names.plurals, survey: "surveys", curves: "weighting-curves" };

/** A problem document. The status is 0 if no answer came. */
class Problem extends Error {
  constructor(status, { title, detail, errors }) {
    super([401, 422].includes(status) || !detail ? (detail ?? title) : `${title}: ${detail}`);
    this.status = status;
    this.field = errors?.[0]?.field;
    this.reason = errors?.[0]?.message ?? this.message;
    this.question = errors?.[0]?.question;
  }

  get mayPass() {
    return [0, 429, 502, 503, 504].includes(this.status);
  }
}

const reached = (promise, signal) =>
  promise.catch(() => {
    signal?.throwIfAborted();
    throw new Problem(0, { title: "The server cannot be reached." });
  });

export async function send(path, { method, json, body, wait, signal, key, once } = {}) {
  const headers = { Authorization: `Bearer ${key ?? session.key}` };
  if (wait) headers.Prefer = `wait=${wait}`;
  if (once) headers["Idempotency-Key"] = once;
  if (json) [headers["Content-Type"], body] = ["application/json", JSON.stringify(json)];
  method ??= body ? "POST" : "GET";
  const response = await reached(fetch(path, { method, headers, body, signal }), signal);
  if (response.ok) return response;
  const plain = { title: `The server answered with status ${response.status}.` };
  const problem = new Problem(response.status, await response.json().catch(() => plain));
  if (response.status === 401 && !key) {
    session.signOut(`You were signed out. ${sentence(problem.message)}`);
  }
  throw problem;
}

export const call = async (path, settings) =>
  reached((await send(path, settings)).json(), settings?.signal);

export const jobPath = (id) => `v1/jobs/${encodeURIComponent(id)}`;

export const batchPath = (id) => `v1/batches/${encodeURIComponent(id)}`;

export const uploadPath = (kind, id) => `v1/${PLURALS[kind]}/${encodeURIComponent(id)}`;

let unanswered = {};

/** Opens what was queued. Sent again after its answer was lost, a request is not queued twice. */
export async function submit(resource, request) {
  const text = JSON.stringify(request);
  if (unanswered.text !== text) {
    unanswered = { text, once: crypto.getRandomValues(new Uint32Array(4)).join("-") };
  }
  const { id } = await call(`v1/${resource}`, { json: request, once: unanswered.once });
  unanswered = {};
  location.hash = `#/${resource}/${id}`;
}

/** Each state of a job or batch until `hasEnded`, and each passing error on the way. */
export async function* states(path, hasEnded, signal) {
  for (let state; !state || !hasEnded(state);) {
    try {
      state = await call(path, { wait: WAIT_SECONDS, signal });
      yield { state };
    } catch (error) {
      if (!state || !error.mayPass) throw error;
      yield { state, error };
      await pause(RETRY_MILLISECONDS);
    }
  }
}

/** A plain link could only carry the key in its address. */
export async function download(path, fallbackName) {
  const response = await send(path);
  const disposition = response.headers.get("Content-Disposition") ?? "";
  const encoded = /filename\*=UTF-8''([^;]+)/i.exec(disposition)?.[1];
  const name = encoded ? decodeURIComponent(encoded) : /filename="(.+?)"/.exec(disposition)?.[1];
  const href = URL.createObjectURL(await reached(response.blob()));
  h("a", { href, download: name ?? fallbackName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
