// Which view the address asks for.

import { call } from "./api.js";
import { fill, h, showError } from "./dom.js";
import { newJobView } from "./form/new-job.js";
import { batchView } from "./jobs/batch.js";
import { compareView } from "./jobs/compare.js";
import { jobListView } from "./jobs/job-list.js";
import { jobView } from "./jobs/job.js";
import { laboratoryView } from "./laboratory.js";
import { loadSchema } from "./schema.js";
import * as session from "./session.js";
import { signInView } from "./sign-in.js";
import { storedView } from "./stored.js";

const main = document.querySelector("main");
const nav = document.querySelector("nav");
let me = null;
let leaving = new AbortController();

/** A view gets a `signal` that fires when it is left, and `show` to put up its content. */
async function route() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  function show(title, ...content) {
    signal.throwIfAborted();
    document.title = `${title} · Unsmear`;
    fill(main, content);
    // A screen reader then announces the new view, and Tab goes on from its start.
    Object.assign(main.querySelector("h1"), { tabIndex: -1 }).focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  try {
    if (!session.key) return signInView({ show, done: route });
    me ??= await call("v1/me", { signal });
    await open({ show, signal, me, mayWrite: me.role !== "read" });
  } catch (error) {
    if (signal.aborted) return;
    const place = h("div");
    show("Error", h("h1", "This page cannot be shown"), place);
    showError(place, error);
  }
}

function open(context) {
  const [path, search] = location.hash.slice(1).split(/\?(.*)/);
  const [section = context.mayWrite ? "new" : "jobs", ...ids] = path.split("/").filter(Boolean);
  const current = nav.querySelector(`#to-${CSS.escape(section)}`) ?? nav.querySelector("#to-jobs");
  for (const link of nav.children) link.ariaCurrent = link === current ? "page" : null;
  nav.querySelector("#to-new").hidden = !context.mayWrite;
  fill(nav.querySelector("#who"), `${me.project} · ${me.role}`);
  nav.hidden = false;
  const query = new URLSearchParams(search);
  if (section === "new") return newJobView(context, query);
  if (section === "stored") return storedView(context, ids[0]);
  if (section === "laboratory") return laboratoryView(context);
  if (section === "compare" && ids.length === 2) return compareView(context, ids);
  if (section === "batches" && ids.length) return batchView(context, ids[0]);
  return ids.length ? jobView(context, ids[0]) : jobListView(context, query);
}

nav.querySelector("#sign-out").addEventListener("click", () => session.signOut());
history.scrollRestoration = "manual";
addEventListener("hashchange", route);
// A file dropped beside its target would replace the page, and what was typed in it.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}
// It needs no key, so it can come while one is typed. A view that needs it asks again.
loadSchema().catch(() => {});
route();
