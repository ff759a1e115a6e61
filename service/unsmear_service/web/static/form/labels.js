// A job's labels, as rows of a name and a text.

import { InputError } from "../dom.js";
import { isBlank } from "./fields.js";

export function labelsOf(rows) {
  const labels = new Map();
  for (const [row, [name, text]] of rows.entries()) {
    if (isBlank(text)) continue;
    if (isBlank(name) || labels.has(name.trim())) {
      throw new InputError("Give each label a name of its own.", `labels.${row}.0`);
    }
    labels.set(name.trim(), text.trim());
  }
  return Object.fromEntries(labels);
}
