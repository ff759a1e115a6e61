// Keeps the form a picture of the draft: controls write to the draft, and all else follows it.

import { controlAt, fill, h } from "../dom.js";

const updates = new WeakMap();

/** `update` runs now, and after every change for as long as the element is on the page. */
export function following(element, update) {
  element.dataset.follows = "";
  updates.set(element, update);
  update();
  return element;
}

/** To be called after anything in the draft has changed. */
export function changed() {
  for (const element of document.querySelectorAll("[data-follows]")) {
    if (element.isConnected) updates.get(element)();
  }
}

/** A handler that makes a change. */
export const changing =
  (change) =>
  (...given) => {
    change(...given);
    changed();
  };

/** What `render` makes of the values that `watched` lists, made anew when one of them differs. */
export function live(watched, render) {
  const element = h("div.live", { tabindex: -1 });
  let seen;
  return following(element, () => {
    const now = watched();
    if (seen?.length === now.length && now.every((value, at) => value === seen[at])) return;
    seen = now;
    const focused = element.contains(document.activeElement) && document.activeElement;
    fill(element, render(...now));
    if (focused) restoreFocus(focused, element);
  });
}

function restoreFocus(old, around) {
  const successor = controlAt(old.dataset.place);
  for (const control of [around, successor]) control?.focus({ preventScroll: true });
  if (old.selectionStart != null)
    successor?.setSelectionRange?.(old.selectionStart, old.selectionEnd);
}

/** A text box or menu for `entries[key]`, whose `place` errors can point to. */
export function bound(control, entries, key, place) {
  control.dataset.place = place;
  control.addEventListener(
    "input",
    changing(() => (entries[key] = control.value)),
  );
  return following(control, () => {
    if (control.value !== (entries[key] ?? "")) control.value = entries[key] ?? "";
  });
}
