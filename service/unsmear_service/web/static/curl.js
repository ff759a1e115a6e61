// A request as a shell command. It names the key's variable, never the key.

import { jobPath, send } from "./api.js";
import { button, h, openDialog } from "./dom.js";

// Linux takes 128 kB in one argument, and a terminal is slow long before.
const MOST_INLINE_BYTES = 30_000;
const CURL = 'curl -sS --fail-with-body -H "Authorization: Bearer $UNSMEAR_API_KEY"';

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const address = (path) => quoted(new URL(path, location.href).href);

function post(resource, data) {
  const headers = "-H 'Content-Type: application/json' -H 'Prefer: wait=60'";
  return [CURL, headers, address(`v1/${resource}`), data].join(" \\\n  ");
}

export const postCommand = (resource, json) => post(resource, `--data-raw ${quoted(json)}`);

/** A request with large arrays is piped from the server instead. */
export async function repeatCommand(id) {
  const path = `${jobPath(id)}/request`;
  const response = await send(path);
  if (Number(response.headers.get("Content-Length") ?? Infinity) <= MOST_INLINE_BYTES) {
    const json = await response.text();
    if (json.length <= MOST_INLINE_BYTES) return postCommand("jobs", json);
  } else await response.body.cancel();
  return `${CURL} \\\n  ${address(path)} |\n${post("jobs", "--data-binary @-")}`;
}

export function showCommand(command) {
  const area = h("textarea", { readonly: true, rows: 10, "aria-label": "Command" }, command);
  const status = h("p.hint", { role: "status" }, "Press Ctrl+C or ⌘C to copy it.");
  openDialog("The request as curl", (close) => [
    h("p", "Set ", h("code", "UNSMEAR_API_KEY"), " to your key before you run it."),
    area,
    h(
      "div.title",
      status,
      button("Close", () => close()),
    ),
  ]);
  area.select();
  area.scrollTop = 0;
  // Browsers offer the clipboard only over HTTPS and on loopback.
  navigator.clipboard?.writeText(command).then(
    () => (status.textContent = "Copied to the clipboard."),
    () => {},
  );
}
