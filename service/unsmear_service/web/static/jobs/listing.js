// The jobs that match one set of filters, as far as they have been fetched.

import { call, jobPath } from "../api.js";
import { hasEnded } from "../wording.js";

const PAGE_SIZE = 50;

export class Listing {
  /** Newest first. */
  jobs = [];
  /** Where older jobs begin: "" before the first page, and null after the last. */
  cursor = "";

  constructor(filters) {
    this.filters = filters;
  }

  #page(cursor, signal) {
    const query = new URLSearchParams([["limit", PAGE_SIZE], ["cursor", cursor], ...this.filters]);
    return call(`v1/jobs?${query}`, { signal });
  }

  /** A search may come back with an empty page before one with a match. */
  async loadOlder(signal) {
    for (const before = this.jobs.length; this.cursor !== null && this.jobs.length === before;) {
      const { items, next_cursor: next } = await this.#page(this.cursor, signal);
      this.#merge(items);
      this.cursor = next;
    }
  }

  /** Takes in new jobs, and what has become of the known ones. */
  async refresh(signal) {
    if (this.cursor === "") return this.loadOlder(signal);
    const { items, next_cursor: next } = await this.#page("", signal);
    const oldest = next === null ? 0 : (items.at(-1)?.number ?? Infinity);
    const older = this.jobs.filter((job) => job.number < oldest);
    // With a whole page of new jobs, more may lie between those and the known ones.
    const isJoined = older.length < this.jobs.length;
    if (!isJoined && items.length) [this.jobs, this.cursor] = [items, next];
    else this.jobs = [...items, ...older];
    await this.#refreshOpen(
      this.jobs.slice(items.length).filter((job) => !hasEnded(job)),
      signal,
    );
  }

  /** One list tells of all that are still open; only those that have left it are fetched. */
  async #refreshOpen(open, signal) {
    if (!open.length) return;
    const { items } = await call("v1/jobs?status=queued&status=running&limit=1000", { signal });
    const status = new Map(this.filters).get("status");
    for (const { id } of open) {
      const now = items.find((job) => job.id === id) ?? (await this.#fetch(id, signal));
      if (now && (status ?? now.status) === now.status) this.#merge([now]);
      else this.jobs = this.jobs.filter((job) => job.id !== id);
    }
  }

  #fetch = (id, signal) =>
    call(jobPath(id), { signal }).catch((error) => {
      if (error.status !== 404) throw error;
    });

  #merge(jobs) {
    const byId = new Map([...this.jobs, ...jobs].map((job) => [job.id, job]));
    this.jobs = [...byId.values()].sort((a, b) => b.number - a.number);
  }
}
