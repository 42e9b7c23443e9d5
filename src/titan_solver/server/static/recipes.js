// List the server's recipes, and run one on inputs and files.
import { action, byId, fromTemplate, make } from "./dom.js";
import { chooseFiles, filesStamp, tablesForQuestion, withUploads } from "./files.js";
import { getJson, recipeAddress } from "./http.js";
import { outcomeOf, ResultView } from "./result.js";
import { count } from "./words.js";
import { bind, changed, watch, work } from "./work.js";

const BOUNDS = {
  minimum: "at least",
  exclusiveMinimum: "more than",
  maximum: "at most",
  exclusiveMaximum: "less than",
};
let cards = [];

// A control for one input, from its JSON schema.
function field(name, schema, isRequired, values) {
  const own = { ...schema.anyOf?.[0], ...schema };
  const choices =
    own.type === "boolean"
      ? ["true", "false"]
      : (own.enum ?? ("const" in own ? [own.const] : null));
  const control = choices
    ? make(
        "select",
        {},
        ...["", ...choices].map((choice) => make("option", { value: choice }, String(choice))),
      )
    : make("input", { type: own.format === "date" ? "date" : "text", autocomplete: "off" });
  control.required = isRequired;
  bind(control, values, name);
  const bounds = Object.entries(BOUNDS)
    .filter(([key]) => key in own)
    .map(([key, words]) => `${words} ${own[key]}`);
  const hints = [
    own.description,
    bounds.join(", "),
    isRequired ? "" : `${JSON.stringify(own.default)} if left empty`,
  ];
  return make("label", {}, name, control, make("small", {}, hints.filter(Boolean).join("; ")));
}

function recipeCard({ name, question, notes, inputs, tables, cases, source }) {
  const ui = fromTemplate("recipe-card");
  const result = new ResultView(ui.result);
  if (!Object.hasOwn(work.recipes, name))
    work.recipes = { ...work.recipes, [name]: { values: {} } };
  const run = work.recipes[name];
  const needed = Object.values(tables).map(
    (columns) => `It needs a table with the columns ${columns.join(", ")}.`,
  );
  const given = () =>
    Object.fromEntries(
      Object.entries(run.values).filter(([key, text]) => text && key in inputs.properties),
    );
  const stamp = () => JSON.stringify([given(), needed.length && filesStamp(), source]);
  const refresh = () =>
    result.show(
      run.outcome,
      run.stamp === stamp()
        ? ""
        : "An input, a file or the recipe has changed since this answer; run it again.",
    );

  ui.name.textContent = name;
  ui.question.textContent = question;
  ui.source.textContent = source;
  ui.notes.textContent = [notes, ...needed, `It has ${count(cases, "test case")}.`]
    .filter(Boolean)
    .join("\n");
  ui.inputs.append(
    ...Object.entries(inputs.properties).map(([key, schema]) =>
      field(key, schema, Boolean(inputs.required?.includes(key)), run.values),
    ),
  );
  ui.root.open = Boolean(run.isOpen);
  ui.root.addEventListener("toggle", () => (run.isOpen = ui.root.open));
  ui.form.addEventListener(
    "submit",
    action(ui.problem, async () => {
      if (needed.length && !work.files.length)
        throw new Error("This recipe needs a table; use “Add files”.");
      const address = recipeAddress(name, needed.length ? await tablesForQuestion() : []);
      const asked = stamp();
      run.outcome = outcomeOf(await withUploads(() => getJson(address, { json: given() })));
      run.stamp = asked;
      changed();
    }),
  );
  refresh();
  return { root: ui.root, refresh, text: `${name} ${question} ${notes}`.toLowerCase() };
}

function filter() {
  const words = byId("recipe-search").value.toLowerCase().split(/\s+/);
  for (const { root, text } of cards) root.hidden = !words.every((word) => text.includes(word));
}

export const showRecipes = action(byId("recipes-problem"), async () => {
  const { recipes, problems, locked, can_save: canSave } = await getJson("/v1/recipes");
  cards = recipes.map(recipeCard);
  byId("recipe-list").replaceChildren(...cards.map((card) => card.root));
  filter();
  const none = canSave
    ? "None yet. Use “Save as recipe” under a confirmed answer."
    : "This server has no recipes.";
  const some = `${count(recipes.length, "recipe")}. Each runs with no model.${locked ? " This server answers from them alone." : ""}`;
  byId("recipes-note").textContent = recipes.length ? some : none;
  byId("recipes-problem").textContent = problems.join("\n");
});

watch(() => cards.forEach((card) => card.refresh()));
byId("recipe-search").addEventListener("input", filter);
byId("recipe-files").addEventListener("click", chooseFiles);
