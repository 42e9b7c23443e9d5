// Search and forget stored scripts.
import { action, byId, make, typingPause } from "./dom.js";
import { getJson, latest, remove, withQuery } from "./http.js";
import { count, modelName } from "./words.js";

const PAGE = 50;
const nextListing = latest();
const problem = byId("scripts-problem");

function entry({ id, pattern, scripts }) {
  const forget = make("button", { type: "button" }, "Forget");
  const parts = scripts.flatMap((one) => [
    make(
      "p",
      { className: "quiet" },
      `${one.pattern === pattern ? "" : `${one.pattern}\n`}By ${modelName(one.model)}, ${new Date(one.created).toLocaleString()}`,
    ),
    make("pre", { tabIndex: 0 }, one.script),
  ]);
  const several =
    scripts.length > 1
      ? make("span", { className: "quiet" }, ` (${count(scripts.length, "script")})`)
      : "";
  const details = make(
    "details",
    { className: "card" },
    make("summary", {}, pattern, several),
    ...parts,
    forget,
  );
  details.dataset.id = id;
  forget.addEventListener(
    "click",
    action(problem, async () => {
      // If it is not found, someone else has forgotten it.
      await remove(`/v1/shapes/${id}`).catch(
        (error) => error.status === 404 || Promise.reject(error),
      );
      (
        (details.nextElementSibling ?? details.previousElementSibling)?.querySelector("summary") ??
        byId("search")
      ).focus();
      details.remove();
      byId("scripts-note").textContent = `Forgot: ${pattern}`;
    }),
  );
  return details;
}

async function list(isMore) {
  const stored = byId("stored");
  const search = byId("search").value;
  const signal = nextListing();
  if (search) await typingPause();
  const offset = isMore ? stored.childElementCount : 0;
  const found = await getJson(withQuery("/v1/shapes", { search, limit: PAGE, offset }), { signal });
  if (!isMore) stored.replaceChildren();
  // A script that was stored in the meantime moves the others down.
  const shown = new Set([...stored.children].map((one) => one.dataset.id));
  stored.append(...found.shapes.filter((shape) => !shown.has(shape.id)).map(entry));
  byId("more").hidden = offset + found.shapes.length >= found.count;
  const none = search.trim()
    ? "No stored question has these words."
    : "None yet. A script is stored when its answer is confirmed.";
  byId("scripts-note").textContent = found.count
    ? `${count(found.count, "question")}. One that fits any of them is answered with no model call.`
    : none;
}

// A new search does not wait for the one before it, so each is an action of its own.
export const showScripts = () => action(problem, () => list(false))();

byId("search").addEventListener("input", showScripts);
byId("more").addEventListener(
  "click",
  action(problem, () => list(true)),
);
