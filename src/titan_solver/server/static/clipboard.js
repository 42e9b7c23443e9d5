// Copy text, or rows that a spreadsheet takes as cells.
import { make } from "./dom.js";

// A text that begins like a formula would run as one where it is pasted.
export const asInert = (text) =>
  /^\s*[=+\-@]/.test(text) && Number.isNaN(Number(text)) ? `'${text}` : text;
const asCell = (text) => (/["\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);

export const asCells = (rows) =>
  rows.map((row) => row.map((cell) => asCell(asInert(cell))).join("\t")).join("\n");

export async function copy(text) {
  if (
    navigator.clipboard &&
    (await navigator.clipboard.writeText(text).then(
      () => true,
      () => false,
    ))
  )
    return;
  // Browsers give the clipboard's API only to loopback and to HTTPS.
  const [focused, holder] = [document.activeElement, make("textarea", { value: text })];
  focused.after(holder);
  holder.select();
  const isCopied = document.execCommand("copy");
  holder.remove();
  focused.focus();
  if (!isCopied) throw new Error("The browser does not let this page copy; use Download.");
}
