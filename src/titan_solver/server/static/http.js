// Calls to the server. Whatever goes wrong is thrown with a plain sentence.
import { make } from "./dom.js";
import { authorization, renewKey } from "./key.js";
import { inOurTerms } from "./words.js";

const GONE = "The server can't be reached; check that it runs, and try again.";
const CUT = "The connection to the server was lost; check that it runs, and try again.";

const failure = ({ message, param }, status) =>
  Object.assign(new Error(inOurTerms(message)), { param, status });
const orElse = (message) => (error) =>
  Promise.reject(error.name === "AbortError" ? error : new Error(message));

async function call(path, { json, ...options } = {}) {
  const headers = {
    Authorization: authorization(),
    ...(json && { "Content-Type": "application/json" }),
  };
  const sent = json ? { method: "POST", body: JSON.stringify(json) } : {};
  const response = await fetch(path, { headers, ...sent, ...options }).catch(orElse(GONE));
  if (response.ok) return response;
  if (response.status === 401) {
    await renewKey(headers.Authorization);
    return call(path, { json, ...options });
  }
  const { error } = await response.json().catch(() => ({}));
  throw failure(
    error ?? { message: `The server answered with the error ${response.status}; try again.` },
    response.status,
  );
}

export const withQuery = (path, fields) => `${path}?${new URLSearchParams(fields)}`;
export const recipeAddress = (name, tables) =>
  withQuery(`/v1/recipes/${encodeURIComponent(name)}`, [
    ["shown", true],
    ...tables.map((id) => ["table", id]),
  ]);
export const getJson = async (path, options) =>
  (await call(path, options)).json().catch(orElse(CUT));
export const getBlob = async (path) => (await call(path)).blob().catch(orElse(CUT));
export const remove = (path) => call(path, { method: "DELETE" });

export async function download(path, name) {
  const href = URL.createObjectURL(await getBlob(path));
  make("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

// Give each event of a stream to `listen`, and return the one that has the field `last`.
export async function stream(path, options, last, listen) {
  const reader = (await call(path, options)).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  let outcome = null;
  for (let piece; !(piece = await reader.read().catch(orElse(CUT))).done;) {
    const parts = (rest + piece.value).split("\n\n");
    rest = parts.pop();
    for (const event of parts.map((part) => JSON.parse(part.slice("data: ".length)))) {
      if (event.error) throw failure(event.error);
      if (last in event) outcome = event;
      else listen(event);
    }
  }
  if (!outcome) throw new Error(CUT);
  return outcome;
}

// Each call cancels the one before it, so that a slow reply can't overwrite a newer one.
export function latest() {
  let controller;
  return () => {
    controller?.abort();
    controller = new AbortController();
    return controller.signal;
  };
}
