// Signing in and out, and which view the address asks for.

import { call, forgetKey, storedKey } from "./api.js";
import { compareView } from "./compare.js";
import { fill, h, showError } from "./dom.js";
import { jobListView } from "./job-list.js";
import { jobView } from "./job.js";
import { newJobView } from "./new-job.js";
import { loadSchema } from "./schema.js";
import { signInView } from "./sign-in.js";

const main = document.querySelector("main");
const nav = document.querySelector("nav");
let me = null;
let leaving = new AbortController();

/** A view gets a `signal` that fires when it is left, and `show` to put up its content. */
async function route(refusal) {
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
    if (!storedKey()) {
      nav.hidden = true;
      return signInView({ show, refusal, done: route });
    }
    [me] = await Promise.all([me ?? call("v1/me", { signal }), loadSchema()]);
    await open({ show, signal, mayWrite: me.role !== "read" });
  } catch (error) {
    if (signal.aborted) return;
    const place = h("div");
    show("Error", h("h1", "This page cannot be shown"), place);
    showError(place, error);
  }
}

function open(context) {
  const [path, search] = location.hash.slice(1).split(/\?(.*)/);
  const [section, ...ids] = path.split("/").filter(Boolean);
  const isNew = !section && context.mayWrite;
  nav.hidden = false;
  fill(nav.querySelector("#who"), `${me.project} · ${me.role}`);
  nav.querySelector("#to-new").hidden = !context.mayWrite;
  nav.querySelector("#to-new").ariaCurrent = isNew ? "page" : null;
  nav.querySelector("#to-jobs").ariaCurrent = isNew ? null : "page";
  const query = new URLSearchParams(search);
  if (isNew) return newJobView(context, query);
  if (section === "compare" && ids.length === 2) return compareView(context, ids);
  return ids.length ? jobView(context, ids[0]) : jobListView(context, query);
}

function signOut() {
  forgetKey();
  // Nothing of one project may be left in memory for the next.
  location.reload();
}

nav.querySelector("#sign-out").addEventListener("click", signOut);
addEventListener("hashchange", () => route());
addEventListener("key-refused", () => {
  if (me) return signOut();
  forgetKey();
  route("The key is no longer valid.");
});
// A file dropped beside its target would replace the page, and what was typed in it.
for (const type of ["dragover", "drop"]) {
  addEventListener(type, (event) => {
    if (event.dataTransfer.types.includes("Files")) event.preventDefault();
  });
}
route();
