// The values that scripts gave, side by side, with what differs between them marked.
import { make } from "./dom.js";
import { plainGrid } from "./grid.js";
import { count } from "./words.js";

const CONTEXT = 60;
const SHOWN_ROWS = 50;

// A text with the part marked that it does not share with `other`.
function marked(text, other) {
  const [own, theirs] = [[...text], [...other]];
  const most = Math.min(own.length, theirs.length);
  let [start, end] = [0, 0];
  while (start < most && own[start] === theirs[start]) start++;
  while (end < most - start && own.at(-1 - end) === theirs.at(-1 - end)) end++;
  if (own.length < 10 || !(start + end)) return [text];
  const [before, middle, after] = [
    own.slice(0, start),
    own.slice(start, own.length - end),
    own.slice(own.length - end),
  ];
  const head =
    before.length > 3 * CONTEXT
      ? [...before.slice(0, CONTEXT), " … ", ...before.slice(-CONTEXT)]
      : before;
  return [head.join(""), make("mark", {}, middle.join("")), after.join("")];
}

// The rows that the other table lacks come first, if the table is too long to see them all.
function markedGrid({ columns, numeric, rows, count: total }, other) {
  const theirs = new Set(other?.rows.map((row) => JSON.stringify(row.toSorted())));
  const differs = (row) => Boolean(other) && !theirs.has(JSON.stringify(row.toSorted()));
  const shown = (
    rows.length > SHOWN_ROWS ? rows.toSorted((a, b) => differs(b) - differs(a)) : rows
  ).slice(0, SHOWN_ROWS);
  const cells = shown.map((row) =>
    differs(row) ? row.map((cell) => make("mark", {}, cell)) : row,
  );
  const grid = plainGrid(
    "A candidate's table",
    columns,
    cells,
    numeric.map((isNumber) => (isNumber ? "number" : "")),
  );
  return make("div", {}, make("p", { className: "value" }, count(total, "row")), grid);
}

function markedScript(script, other) {
  const theirs = new Set(other?.split("\n"));
  const lines = script
    .split("\n")
    .map((line) => (other && !theirs.has(line) ? make("mark", {}, line) : line));
  return make("pre", { tabIndex: 0 }, ...lines.flatMap((line) => [line, "\n"]));
}

// A candidate has a `text` or a `table`, and may have a `description`, `votes`, `doubts` and a `script`.
// `choose`, if given, is called with the one whose button is pressed, and its index.
export function candidateCards(candidates, choose) {
  return candidates.map((candidate, at) => {
    const { text, table, description, votes, doubts = [], script } = candidate;
    const rival = candidates[at ? 0 : 1];
    const value = table
      ? markedGrid(table, rival?.table)
      : make("p", { className: "value", tabIndex: 0 }, ...marked(text, rival?.text ?? ""));
    const card = make("article", { className: "candidate" }, value);
    if (description) card.prepend(make("p", { className: "description" }, description));
    if (votes)
      card.append(make("p", { className: "quiet" }, [count(votes, "vote"), ...doubts].join("; ")));
    if (script) card.append(markedScript(script, rival?.script));
    if (script && choose) {
      const button = make("button", { type: "button" }, "This one is right");
      button.addEventListener("click", () => choose(candidate, at));
      card.append(button);
    }
    return card;
  });
}
