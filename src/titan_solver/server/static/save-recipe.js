// Ask for a name, and save a stored script as a recipe.
import { action, byId } from "./dom.js";
import { getJson } from "./http.js";

const dialog = byId("save-dialog");
let saving = null;

byId("save-cancel").addEventListener("click", () => dialog.close());
byId("save-form").addEventListener(
  "submit",
  action(byId("save-problem"), async () => {
    const name = byId("recipe-name").value.trim().replaceAll(/\s+/g, "_");
    dialog.close((await getJson("/v1/recipes", { json: { ...saving, name } })).name);
  }),
);

// Gives a sentence on what was saved, or none if the user cancels.
export async function saveRecipe(scriptId, tables) {
  if (!(await getJson("/v1/recipes")).can_save)
    throw new Error("This server saves no recipes; ask its operator to give it a folder for them.");
  saving = { script_id: scriptId, tables };
  dialog.returnValue = byId("recipe-name").value = byId("save-problem").textContent = "";
  dialog.showModal();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  return dialog.returnValue && `Saved as ${dialog.returnValue}. It is under Recipes.`;
}
