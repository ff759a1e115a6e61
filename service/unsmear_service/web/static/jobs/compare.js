// Two results over each other.

import { call, jobPath } from "../api.js";
import { h } from "../dom.js";
import { presentationView } from "./result.js";

export async function compareView({ show, signal }, ids) {
  const overlay = await call(`${jobPath(ids[0])}/overlay/${encodeURIComponent(ids[1])}`, {
    signal,
  });
  const links = overlay.filing.map(([name, origin], at) =>
    h("p", h("a", { href: `#/jobs/${ids[at]}` }, name), " ", h("span.hint", origin)),
  );
  const title = h("div.title", h("h1", "Overlay"), h("div", links));
  show("Overlay", title, presentationView(overlay));
}
