// The project's jobs. The filters and ticks live in the address, so that a list can be linked to.

import { action, button, clearError, fill, h, pause, showError, tableHead } from "../dom.js";
import { moment } from "../numbers.js";
import { loadSchema } from "../schema.js";
import { methodName } from "../wording.js";
import { filterForm } from "./job-filters.js";
import { Listing } from "./listing.js";
import { badge, labelChips } from "./parts.js";

const REFRESH_MILLISECONDS = 2000;
const HEADINGS = ["Overlay", "Job", "Outcome", "Method", "Submitted"];

// The list as it was left for a job or an overlay, to come back to.
let left = {};

export async function jobListView({ show, signal }, query) {
  await loadSchema();
  const back = left.address === location.hash ? left : {};
  left = {};
  const filters = filterForm(query, applyFilters);
  const selection = overlaySelection(query.getAll("overlay"), keepInAddress);
  let listing = back.listing ?? new Listing(filters.values());
  const rows = new Map();
  const [body, messages, empty] = [h("tbody", { onclick: remember }), h("div"), h("p.empty")];
  const more = button(
    "Show older jobs",
    action(messages, () => update("loadOlder")),
  );

  function draw() {
    const elements = listing.jobs.map((job) => {
      if (!rows.has(job.id)) rows.set(job.id, jobRow(job, selection));
      return rows.get(job.id)(job);
    });
    // Rows that stay are not moved, or they would lose the focus.
    for (const row of [...body.children]) if (!elements.includes(row)) row.remove();
    elements.forEach(
      (row, at) => body.children[at] === row || body.insertBefore(row, body.children[at] ?? null),
    );
    more.hidden = !listing.cursor;
    empty.hidden = listing.cursor !== null || elements.length > 0;
    fill(
      empty,
      listing.filters.length ? "No job matches these filters." : "There are no jobs yet.",
    );
  }

  async function update(how) {
    const asked = listing;
    try {
      await asked[how](signal);
      if (asked === listing) clearError(messages);
    } catch (error) {
      const isNews = messages.textContent !== error.message;
      if (asked === listing && isNews) showError(messages, error);
    }
    draw();
  }

  function keepInAddress() {
    const ticks = selection.chosen().map((id) => ["overlay", id]);
    history.replaceState(null, "", `#/jobs?${new URLSearchParams([...listing.filters, ...ticks])}`);
  }

  /** The rows go at once, so that none stays under a filter that it does not match. */
  function applyFilters(values) {
    listing = new Listing(values);
    keepInAddress();
    draw();
    update("loadOlder");
  }

  function remember({ target }) {
    const opened = target.closest("tr")?.querySelector("[data-job]").dataset.job;
    if (target.closest("a, button"))
      left = { address: location.hash, listing, opened, scroll: scrollY };
  }

  await (back.listing ? draw() : update("loadOlder"));
  show(
    "Jobs",
    h("div.title.pinned", { onclick: remember }, h("h1", "Jobs"), selection.element),
    h(
      "section.card",
      filters.element,
      messages,
      h("table.jobs", tableHead(HEADINGS), body),
      empty,
      more,
    ),
  );
  scrollTo(0, back.scroll ?? 0);
  body.querySelector(`[data-job="${back.opened}"]`)?.focus({ preventScroll: true });
  if (back.listing) await update("refresh");
  while (!signal.aborted) {
    await pause(REFRESH_MILLISECONDS);
    if (!document.hidden && !signal.aborted) await update("refresh");
  }
}

/** A function that brings the job's row up to date, and returns it. */
function jobRow(
  { id, name, labels, method, created_at: created, batch_id: batch, ...first },
  selection,
) {
  const [tick, outcome] = [selection.checkbox(id, name), h("td")];
  const survey =
    batch &&
    h("a.chip", { href: `#/batches/${batch}` }, `No. ${first.batch_index + 1} of a survey`);
  const unnamed = Object.fromEntries(
    Object.entries(labels).filter(([, text]) => !name.split(" · ").includes(text)),
  );
  const title = h("a", { href: `#/jobs/${id}`, "data-job": id }, name);
  const element = h(
    "tr",
    h("td", tick),
    h("th", { scope: "row" }, h("div.row", title, labelChips(unnamed), survey)),
    outcome,
    h("td", methodName(method)),
    h("td", moment(created)),
  );
  return (job) => {
    tick.disabled = job.status !== "succeeded" || Boolean(job.detector_id);
    fill(outcome, badge(job));
    return element;
  };
}

/** The two results to overlay. They stay chosen while the filters change; a third ousts the first. */
function overlaySelection(chosen, onchange) {
  chosen = chosen.slice(-2);
  const boxes = new Map();
  const go = button("Overlay", () => (location.hash = `#/compare/${chosen.join("/")}`), ".primary");
  const hint = h("span.hint", { role: "status" });

  function update() {
    for (const [id, box] of boxes) box.checked = chosen.includes(id);
    go.disabled = chosen.length !== 2;
    fill(hint, ["Tick two results", "Tick one more result", ""][chosen.length]);
  }

  function checkbox(id, name) {
    const box = h("input", {
      type: "checkbox",
      "aria-label": `Overlay ${name}`,
      checked: chosen.includes(id),
    });
    box.addEventListener("change", () => {
      chosen = box.checked ? [...chosen.slice(-1), id] : chosen.filter((other) => other !== id);
      update();
      onchange();
    });
    boxes.set(id, box);
    return box;
  }

  update();
  return { element: h("div.row", hint, go), checkbox, chosen: () => chosen };
}
