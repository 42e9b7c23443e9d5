// A file's table as it was read: its first rows, and what was left out, assumed or unclear.
import { listItems, make } from "./dom.js";
import { plainGrid } from "./grid.js";
import { count, inOurTerms } from "./words.js";

const list = (className, ariaLabel, lines) =>
  make("ul", { className, ariaLabel }, ...listItems(lines.map(inOurTerms)));

// `added` are the computed columns, each with its `name` and its first `cells`.
export function firstRows(table, isOneOfSeveral, added) {
  const { sheet, columns, types, rows, evidence, unclear } = table;
  const heads = columns.map((name, at) =>
    make("span", {}, name, make("small", {}, types[at] ?? "")),
  );
  const classes = columns.map((_, at) => (types[at] === "number" ? "number" : ""));
  const grid = plainGrid(
    "First rows",
    [...heads, ...added.map((column) => column.name)],
    rows.map((row, at) => [...row, ...added.map((column) => column.cells[at] ?? "")]),
    [...classes, ...added.map(() => "added")],
  );
  if (added.length) requestAnimationFrame(() => (grid.scrollLeft = grid.scrollWidth));
  const assumed = evidence.length
    ? evidence.filter((line) => !unclear.includes(line))
    : ["Nothing was left out or assumed."];
  const title = isOneOfSeveral ? make("h3", {}, `${sheet}, ${count(table.count, "row")}`) : "";
  return make(
    "div",
    {},
    title,
    grid,
    list("evidence unclear", "To be settled", unclear),
    list("evidence", "Left out or assumed", assumed),
  );
}
