// Names for what the API reports. The server writes its own into the page, with its colours.

export const names = JSON.parse(document.querySelector("#names").textContent);

export const VERDICTS = names.verdicts;

export const methodName = (method) => names.methods[method];

export const spaced = (name) => name.replaceAll("_", " ");

const capitalised = (text) => text.replace(/^./, (letter) => letter.toUpperCase());

export const titled = (name) => capitalised(spaced(name));

export const sentence = (text) => capitalised(text).replace(/[^.?!…]$/, "$&.");

export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const hasEnded = (job) => !["queued", "running"].includes(job.status);
