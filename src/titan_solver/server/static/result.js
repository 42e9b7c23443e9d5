// A result: its value or table, its status and evidence, and what can be done with it.
import { asCells, asInert, copy } from "./clipboard.js";
import { action, fromTemplate, listItems, make } from "./dom.js";
import { sortableGrid } from "./grid.js";
import { download, getBlob } from "./http.js";
import { saveRecipe } from "./save-recipe.js";
import { costLine, count, inOurTerms, modelName } from "./words.js";

const LONG_ANSWER = 40;
const EMPTY = new Map([
  ["", "(an empty text)"],
  ["[]", "(an empty list)"],
]);

// What the page keeps of the server's reply. Values are taken as text, which keeps every digit.
export function outcomeOf({ result, text, answer_id }) {
  const { status, error, evidence, steps, script, reused, usage, model, method, needs } = result;
  const candidates = (error ? result.candidates : []).map((candidate, at) => {
    const { description, votes, script, doubts } = candidate;
    const table = text.candidate_tables[at];
    return { description, votes, script, doubts, table, text: table ? "" : text.candidates[at] };
  });
  const { table, inputs, script: shownScript } = text;
  const answer = table ? count(table.count, "row") : text.answer;
  const recipe = method === "recipe" ? result.script_id : null;
  const source = recipe ? `The recipe ${recipe}` : reused ? "A stored script" : modelName(model);
  const ids = { answerId: answer_id, scriptId: recipe ? null : result.script_id, recipe };
  return {
    status,
    error,
    evidence,
    steps,
    script,
    shownScript,
    reused,
    usage,
    source,
    needs,
    candidates,
    answer,
    table,
    inputs,
    ...ids,
  };
}

export class ResultView {
  #ui = fromTemplate("result-view");
  #outcome = null;
  #grid = null;

  // `tables()` gives the ids of the uploads that the result is about.
  constructor(place, tables = () => []) {
    const ui = this.#ui;
    const onClick = (button, work) =>
      button.addEventListener(
        "click",
        action(ui.problem, async () => {
          ui.done.textContent = "";
          ui.done.textContent = (await work()) ?? "";
        }),
      );
    place.replaceChildren(ui.root);
    onClick(ui.copy, () => this.#copy());
    onClick(ui.draw, () => this.#toggleChart());
    onClick(ui.download, () =>
      download(this.#address(ui.format.value), `answer.${ui.format.value}`),
    );
    onClick(ui.save, () => saveRecipe(this.#outcome.scriptId, tables()));
  }

  // With `old`, which says why, the result no longer counts and can't be copied or saved.
  show(outcome, old = "") {
    const ui = this.#ui;
    if (outcome && outcome !== this.#outcome) this.#fill(outcome);
    this.#outcome = outcome;
    ui.root.hidden = !outcome;
    if (!outcome) return;
    const status = old ? "old" : outcome.status;
    const remark = old || inOurTerms(outcome.error ?? "");
    ui.root.classList.toggle("is-old", Boolean(old));
    ui.status.className = `badge ${status}`;
    // Text that is set anew is read aloud anew.
    if (ui.status.textContent !== status) ui.status.textContent = status;
    if (ui.remark.textContent !== remark) ui.remark.textContent = remark;
    ui.tools.hidden = Boolean(old) || !outcome.answerId;
  }

  #fill({ answer, table, evidence, source, usage, scriptId }) {
    const ui = this.#ui;
    this.#grid = table && sortableGrid(table);
    ui.answer.textContent = EMPTY.get(answer) ?? answer ?? "No answer";
    ui.answer.classList.toggle("long", answer?.length > LONG_ANSWER);
    ui.grid.replaceChildren(this.#grid?.root ?? "");
    ui.evidence.replaceChildren(...listItems(evidence.map(inOurTerms)));
    ui.source.textContent = usage ? `${source}: ${costLine(usage)}` : "";
    ui.draw.hidden = !table?.numeric.includes(true);
    for (const option of ui.format.options)
      option.hidden = ui.draw.hidden && ["png", "svg"].includes(option.value);
    if (ui.format.selectedOptions[0].hidden) ui.format.value = "csv";
    ui.save.hidden = !scriptId;
    ui.done.textContent = ui.problem.textContent = "";
    this.#showChart(null);
  }

  #address(format) {
    return `/v1/answers/${this.#outcome.answerId}?format=${format}`;
  }

  async #copy() {
    const rows = this.#grid?.rows();
    await copy(rows ? asCells(rows) : asInert(this.#outcome.answer));
    return rows ? `Copied ${count(rows.length - 1, "row")}.` : "Copied.";
  }

  async #toggleChart() {
    const outcome = this.#outcome;
    const picture = this.#ui.chart.firstChild ? null : await getBlob(this.#address("svg"));
    if (outcome === this.#outcome) this.#showChart(picture);
  }

  #showChart(picture) {
    const { chart, draw } = this.#ui;
    URL.revokeObjectURL(chart.firstChild?.src);
    chart.replaceChildren(
      ...(picture
        ? [make("img", { src: URL.createObjectURL(picture), alt: "A chart of the table above" })]
        : []),
    );
    draw.ariaPressed = String(Boolean(picture));
  }
}
