// A presentation, as the server made it. Nothing here knows what a result holds.

import { action, button, card, disclosure, fill, h, notice, table } from "../dom.js";
import { largest, sum } from "../numbers.js";
import { PLOTS } from "../plots/blocks.js";

// These come first on a screen. All others keep the report's order.
const LEADING_SECTIONS = [
  "spectrum",
  "fit",
  "detector",
  "positions",
  "trouble",
  "overview",
  "spectra",
  "assumptions",
  "integrals",
  "groups",
  "cross_checks",
];

// On a narrow screen, a wide table of up to so many rows has each name above its figures.
const MOST_STACKED = 50;
const MOST_LETTERS_ACROSS = 30;
const MOST_FIGURES_ACROSS = 4;

/** How a table is laid out on a narrow screen. Too many figures for one line each get their own. */
function narrowLook(headings, rows) {
  const letters = sum(headings.map((_, at) => largest(rows.map((row) => row[at].length))));
  const figures = headings.slice(1).filter((heading) => heading !== "Unit").length;
  const fits = headings.length < 4 || (headings.length === 4 && letters <= MOST_LETTERS_ACROSS);
  if (fits || rows.length > MOST_STACKED) return "";
  return figures > MOST_FIGURES_ACROSS ? ".listing" : ".stacking";
}

const Note = ({ text, tone }) => (tone ? notice(tone, text) : h("p.hint", text));

function Table({ title, headings, rows, note, style }) {
  function cell(text) {
    const [first, ...others] = text.split("\n");
    return [first, others.map((line) => h("p.hint", line))];
  }
  const cells = rows.map(([name, ...figures]) => [name, ...figures.map(cell)]);
  return [
    rows.length > 0 &&
      table(title, headings, cells, `.figures.${style}${narrowLook(headings, rows)}`),
    note && h("p.hint", note),
  ];
}

function Facts({ title, rows, style }) {
  const pairs = rows.map(([name, value]) => [h("dt", name), h("dd", value)]);
  return h(`dl.facts.${style}`, { "aria-label": title }, pairs);
}

const BLOCKS = { Note, Table, Facts, ...PLOTS };

/** `loadInFull` takes a section's name, and gives the presentation with all of that section. */
export function presentationView({ banners, key_figures: figures, sections }, loadInFull) {
  function content(block, name, index) {
    const [place, messages] = [h("div.stack"), h("div")];
    const load = action(messages, async () => {
      const whole = (await loadInFull(name)).sections[name].blocks[index];
      place.replaceWith(content(whole, name, index));
    });
    const offer = block.excerpt && loadInFull && h("div", button(block.excerpt, load, ".small"));
    place.classList.toggle("plotted", block.kind in PLOTS);
    return fill(place, BLOCKS[block.kind](block, sections[name].title), offer, messages);
  }
  function section(name) {
    const blocks = sections[name].blocks.map((block, index) => {
      const make = () => content(block, name, index);
      return block.placement === "open" ? make() : disclosure(block.title, make);
    });
    const element = card(sections[name].title, h("div.blocks", blocks));
    element.dataset.section = name;
    return element;
  }
  const names = new Set([...LEADING_SECTIONS, ...Object.keys(sections)]);
  const tiles = figures.map((figure) => tile(figure, banners[0]?.tone ?? "good"));
  return [
    banners.map(banner),
    tiles.length > 0 && h("dl.tiles", tiles),
    h("div.sections", [...names].filter((name) => name in sections).map(section)),
  ];
}

function banner({ tone, headline, detail }) {
  const element = notice(tone, h("strong", headline), " ", h("span", detail));
  element.classList.add("verdict");
  return element;
}

function tile({ title, value, unit, interval_name: level, interval, warning }, tone) {
  return h(
    `div.card.tile.${tone}`,
    h("dt", title),
    h("dd", h("span.value", value), " ", h("span.muted.whole", unit)),
    interval && h("dd.hint", `${level}: `, h("span.whole", interval)),
    warning && h("dd", h(`span.badge.${tone}`, warning)),
  );
}
