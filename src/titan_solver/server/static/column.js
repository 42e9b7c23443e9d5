// One computed column, or a preview of one: what came of it, and the rows that have no answer.
import { candidateCards } from "./candidates.js";
import { action, fromTemplate, listItems, make } from "./dom.js";
import { plainGrid } from "./grid.js";
import { getJson } from "./http.js";
import { saveRecipe } from "./save-recipe.js";
import { costLine, count, inOurTerms } from "./words.js";

const PAGE_ROWS = 50;

function summaryLine({ rows, unsure, failed, usage }) {
  const counts = [
    [rows - unsure - failed, "answered"],
    [unsure, "unsure"],
    [failed, "failed"],
  ].filter(([number]) => number);
  return `${count(rows, "row")}: ${counts.map(([number, what]) => `${number.toLocaleString("en")} ${what}`).join(", ")}; ${costLine(usage)}`;
}

function showChoice(ui, { choice, asked }, panel) {
  const candidates = choice.options.map(({ example, script }) => ({
    text: example.answer,
    script,
    example,
  }));
  const choose = ({ example }) =>
    panel.compute({ ...asked, examples: [...asked.examples, example] });
  ui.choice.append(
    make("p", {}, "The scripts read the question in two ways. Which answer is right for this row?"),
    make("p", { className: "asked" }, choice.question),
    make("div", { className: "candidates" }, ...candidateCards(candidates, choose)),
  );
}

function listProblems(ui, { name, summary }, panel) {
  const rows = [];
  const showMore = action(ui.problem, async () => {
    const page = await getJson(
      panel.address("problems", { name, offset: rows.length, limit: PAGE_ROWS }),
    );
    rows.push(
      ...page.map(({ row, cells, error }) => {
        return [
          String(row),
          Object.entries(cells)
            .map(([field, cell]) => `${field}: ${cell}`)
            .join("\n"),
          inOurTerms(error),
        ];
      }),
    );
    ui.rows.replaceChildren(
      plainGrid("Rows with no answer", ["Row", "Cells", "Cause"], rows, [
        "number",
        "prose",
        "prose",
      ]),
    );
    ui.more.hidden = rows.length >= summary.unsure + summary.failed;
  });
  ui.problems.hidden = false;
  ui.problems.addEventListener("toggle", () => ui.problems.open && !rows.length && showMore());
  ui.more.addEventListener("click", showMore);
}

// `panel` says whether the column `isOld`, and what evidence is `known` already. It can `compute`,
// `edit` and `remove` the column.
export function columnCard(column, panel) {
  const ui = fromTemplate("column-card");
  const { name, asked, summary, preview, script, script_id: scriptId } = column;
  const errors = summary
    ? []
    : preview.map(([, , error]) => error).filter((error) => error && !column.choice);
  ui.name.textContent = summary ? name : `${name} (preview)`;
  ui.question.textContent = asked.question;
  ui.script.textContent = script ?? "";
  ui.work.hidden = !script;
  ui.tools.hidden = !summary;
  ui.again.hidden = !panel.isOld && !summary?.failed;
  ui.save.hidden = panel.isOld || !scriptId || column.method === "recipe";
  ui.again.addEventListener("click", () => panel.compute(asked));
  ui.edit.addEventListener("click", panel.edit);
  ui.remove.addEventListener("click", panel.remove);
  ui.save.addEventListener(
    "click",
    action(ui.problem, async () => (ui.done.textContent = await saveRecipe(scriptId, []))),
  );
  if (panel.isOld) {
    ui.summary.append(
      make("span", { className: "badge old" }, "old"),
      " The file, or a column that this one uses, has changed.",
    );
    return ui.root;
  }
  ui.summary.textContent = summary
    ? summaryLine(summary)
    : `The first answers: ${preview.map(([answer, status, error]) => (error ? `(${status})` : answer)).join("; ")}`;
  const chosen = asked.examples.map(
    ({ values, answer }) => `You chose ${answer} as the answer for ${values.join(", ")}.`,
  );
  const notes = (summary ?? column).evidence.filter((line) => !panel.known.includes(line));
  ui.evidence.append(...listItems([...chosen, ...notes, ...errors].map(inOurTerms)));
  if (column.choice) showChoice(ui, column, panel);
  if (summary?.unsure || summary?.failed) listProblems(ui, column, panel);
  return ui.root;
}
