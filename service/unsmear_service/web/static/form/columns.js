// An upload's table, with a menu of meaning and of unit over each column.

import { button, h, options, scrolling } from "../dom.js";
import { exact } from "../numbers.js";
import { names, sentence, titled } from "../wording.js";
import { live } from "./live.js";

const SKIP = "-";
const OPEN = "?";
const MOST_COLUMNS = 40;

const withoutUnit = (heading) => heading.replace(/ \([^()]*\)$/, "");
const only = (title, heading) => ({ title, units: [{ title: "", heading, reading: heading }] });

export function columnMenus(reading) {
  const { columns: given } = reading.answers;
  function answer(answers) {
    Object.assign(given, answers);
    reading.read();
  }
  function reset() {
    for (const key of Object.keys(given)) delete given[key];
    reading.read();
  }
  function render({ problem, preview }) {
    const asked = problem?.question?.columns ?? [];
    const doubted = asked.filter((column) => column.doubt);
    const shown = asked.length > MOST_COLUMNS && doubted.length ? doubted : asked;
    const tables = asked.length
      ? [
          {
            ...preview?.tables.at(-1),
            columns: shown.slice(0, MOST_COLUMNS),
            n_columns: asked.length,
          },
        ]
      : (preview?.tables ?? []);
    const isProposed = doubted.length && !doubted.some((column) => column.reading.includes(OPEN));
    const confirm = () => answer(Object.fromEntries(doubted.map((c) => [c.key, c.reading])));
    const buttons = [
      isProposed && button("Read them as shown", confirm, ".primary.small"),
      Object.keys(given).length && button("Go by the table’s own headings", reset, ".small"),
    ].filter(Boolean);
    return [
      tables.map((table) => tableView(table, reading, answer)),
      doubted
        .slice(0, 5)
        .map((c) => h("p.doubt.warn", `“${c.heading || c.key}”: ${sentence(c.doubt)}`)),
      buttons.length > 0 && h("div.row", buttons),
    ];
  }
  return live(() => [reading.outcome], render);
}

function tableView({ file, n_rows: rows, n_columns: width, columns }, reading, answer) {
  const look = (column) => (column.doubt ? ".warn" : column.reading === SKIP ? ".skipped" : "");
  const row = (tag, content, attributes = {}) =>
    h(
      "tr",
      columns.map((column) => h(tag + look(column), { ...attributes }, content(column))),
    );
  const menus = (column) => menusOf(column, reading, answer);
  const table = h(
    "table.preview",
    h(
      "thead",
      row("td", menus),
      row("th", (column) => column.heading || column.key, { scope: "col" }),
    ),
    h(
      "tbody",
      columns[0].values.map((_, at) => row("td", (column) => column.values[at])),
    ),
  );
  const facts = [
    file,
    rows > columns[0].values.length && `${columns[0].values.length} of ${exact(rows)} rows`,
    width > columns.length && `${columns.length} of ${exact(width)} columns`,
  ];
  return h(
    "div.stack.tight",
    scrolling(`The table in ${file ?? "the file"}`, table),
    h("p.hint", facts.filter(Boolean).join(", ")),
  );
}

function menusOf(column, { kind, place, answers }, answer) {
  const current = answers.columns[column.key] ?? column.reading;
  const isCurrent = (unit) => [unit.heading, unit.reading].includes(current);
  const lacksUnit = ({ units }) => current === `${withoutUnit(units[0].heading)} (${OPEN})`;
  const meanings = [...names.meanings[kind], only("Leave out", SKIP)];
  let meaning = meanings.find((each) => each.units.some(isCurrent) || lacksUnit(each));
  if (!meaning) {
    // Such as a column that is headed with its sphere's name.
    const open = column.doubt ? "Choose…" : kind === "survey" ? "Readings" : "As headed";
    meaning = only(current.includes(OPEN) ? open : titled(current), current);
    meanings.unshift(meaning);
  }
  function menu(what, choices, chosen, headingOf) {
    const select = h(
      "select",
      {
        "aria-label": `${what} of ${column.heading || column.key}`,
        "data-place": `${place}.${what}: ${column.key}`,
        onchange: () => answer({ [column.key]: headingOf(choices[select.selectedIndex]) }),
      },
      options(choices.map(({ title }) => [title, title || "–"])),
    );
    select.selectedIndex = choices.indexOf(chosen);
    return select;
  }
  // A unit is never chosen on the user's behalf.
  const opening = ({ units: [{ title, heading }, other] }) =>
    title && other ? `${withoutUnit(heading)} (${OPEN})` : heading;
  const open = lacksUnit(meaning) ? [{ title: "Unit…", heading: current }] : [];
  const units = [...open, ...meaning.units];
  const hasUnit = units.some((unit) => unit.title);
  return [
    menu("Meaning", meanings, meaning, opening),
    hasUnit && menu("Unit", units, units.find(isCurrent), (unit) => unit.heading),
  ];
}
