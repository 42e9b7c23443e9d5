// Tables of text cells.
import { make } from "./dom.js";
import { count } from "./words.js";

const PAGE_ROWS = 50;
const collator = new Intl.Collator(undefined, { numeric: true });

// `classes` has one for each column.
const rowOf = (cells, classes) =>
  make("tr", {}, ...cells.map((cell, at) => make("td", { className: classes[at] ?? "" }, cell)));

export function plainGrid(label, heads, rows, classes = []) {
  const head = make(
    "tr",
    {},
    ...heads.map((name, at) => make("th", { scope: "col", className: classes[at] ?? "" }, name)),
  );
  const table = make(
    "table",
    {},
    make("thead", {}, head),
    make("tbody", {}, ...rows.map((row) => rowOf(row, classes))),
  );
  return make("div", { className: "scroll", tabIndex: 0, role: "region", ariaLabel: label }, table);
}

// Long numbers that are equal as floats are told apart by their digits.
const compareNumbers = (a, b) => a - b || collator.compare(a, b) * (a < 0 ? -1 : 1);

// An answer's table. `rows()` gives its head and rows in the order that is shown.
export function sortableGrid({ columns, numeric, rows, count: total }) {
  const classes = numeric.map((isNumber) => (isNumber ? "number" : ""));
  const buttons = columns.map((name) =>
    make("button", { type: "button", className: "sort" }, name),
  );
  const scroll = plainGrid("The answer's table", buttons, [], classes);
  const more = make("button", { type: "button" }, "Show more");
  const cut = `These are the first ${count(rows.length, "row")} of ${total.toLocaleString("en")}; Download has them all.`;
  let sorted = rows;
  let shown = PAGE_ROWS;

  function fill() {
    scroll
      .querySelector("tbody")
      .replaceChildren(...sorted.slice(0, shown).map((row) => rowOf(row, classes)));
    more.hidden = shown >= rows.length;
  }

  function sortBy(at) {
    const head = buttons[at].parentElement;
    const order = { ascending: "descending", descending: null }[head.ariaSort];
    for (const button of buttons) button.parentElement.ariaSort = null;
    head.ariaSort = order === undefined ? "ascending" : order;
    const [compare, sign] = [numeric[at] ? compareNumbers : collator.compare, order ? -1 : 1];
    const blanksLast = (a, b) => !a[at] - !b[at] || sign * compare(a[at], b[at]);
    sorted = head.ariaSort ? rows.toSorted(blanksLast) : rows;
    fill();
  }

  buttons.forEach((button, at) => button.addEventListener("click", () => sortBy(at)));
  more.addEventListener("click", () => {
    shown += PAGE_ROWS;
    fill();
    if (more.hidden) scroll.focus({ preventScroll: true });
  });
  fill();
  const root = make(
    "div",
    {},
    scroll,
    more,
    make("p", { className: "quiet" }, total > rows.length ? cut : ""),
  );
  return { root, rows: () => [columns, ...sorted] };
}
