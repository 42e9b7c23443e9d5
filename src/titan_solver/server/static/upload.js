// Put a file on the server, to be read with the options that its controls have.
import { getJson, remove, withQuery } from "./http.js";

export const ALL_SHEETS = "*"; // No sheet's name may hold it.
const MOST_BYTES = 64 * 2 ** 20;

export const lostMessage = (name) => `${name} is no longer on the server; add it again.`;

function readingOf({ sheet, missing = "", ...options }) {
  const texts = missing
    .split(";")
    .map((text) => text.trim())
    .filter(Boolean);
  if (texts.length) options.missing = texts;
  if (sheet && sheet !== ALL_SHEETS) options.sheet = sheet;
  return options;
}

// A new upload, from the server's copy if it has one, and else from the `content`.
export async function readFile({ name, upload, options }, content, signal) {
  const reading = readingOf(options);
  try {
    if (upload) return await getJson(`/v1/tables/${upload.id}/reading`, { json: reading, signal });
  } catch (error) {
    if (error.status !== 404) throw error;
  }
  if (!content) throw new Error(lostMessage(name));
  if (content.size > MOST_BYTES)
    throw new Error(`${name} is larger than 64 MiB; add a smaller file.`);
  const query = Object.entries({ name, ...reading }).flatMap(([key, value]) =>
    [value].flat().map((one) => [key, one]),
  );
  return getJson(withQuery("/v1/tables", query), { method: "POST", body: content, signal });
}

// The server drops an upload in time anyway, so a failure here is of no account.
export function dropUpload(upload) {
  if (upload) remove(`/v1/tables/${upload.id}`).catch(() => {});
}
