// The page's own phrases, and the server's messages in the terms of the page's controls.
const CONTROLS = {
  sheet: "Sheet",
  header_row: "Header row",
  table_number: "Table number",
  day_first: "Dates",
  decimal_mark: "Decimal mark",
  delimiter: "Delimiter",
  encoding: "Encoding",
  missing: "Missing",
  latest_year: "Latest year",
  no_header: "No header",
  keep_totals: "Keep totals",
  drop_totals: "Drop totals",
  name: "Name",
  type: "Answer type",
  tables: "Add files",
  question: "Question",
};
const PHRASES = [
  [/say which is right with `examples`/, "choose the one that is right"],
  [/give the answer for one of them with `examples`, or |check any examples, /, ""],
  [/`decimal_mark` \. /, "`decimal_mark` set to point "],
  [/; see \/docs\.$/, "; correct it."],
  [/; see \/v1\/recipes\.$/, "; open Recipes again."],
];

export function inOurTerms(message) {
  const phrased = PHRASES.reduce((text, [pattern, ours]) => text.replace(pattern, ours), message);
  return phrased.replace(/`(\w+)`/g, (whole, name) =>
    Object.hasOwn(CONTROLS, name) ? `“${CONTROLS[name]}”` : whole,
  );
}

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

// A model that is a file goes by its path on the server.
export const modelName = (model) => model.split(/[\\/]/).pop();

export function costLine({ calls, cost, seconds }) {
  const price = cost === null ? "price unknown" : cost ? `$${cost.toFixed(4)}` : "free";
  return `${calls ? `${count(calls, "model call")}, ${price}` : "no model call"}, ${seconds.toFixed(2)} s`;
}
