// Show the view that the address names.
import "./ask.js";
import { byId } from "./dom.js";
import { showRecipes } from "./recipes.js";
import { showScripts } from "./scripts.js";

const VIEWS = new Map([
  ["ask", () => {}],
  ["recipes", showRecipes],
  ["scripts", showScripts],
]);

function route() {
  const named = location.hash.slice(1);
  const view = VIEWS.has(named) ? named : "ask";
  for (const name of VIEWS.keys()) byId(`${name}-view`).hidden = name !== view;
  byId("files").hidden = view === "scripts";
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  VIEWS.get(view)();
}

addEventListener("hashchange", route);
route();
