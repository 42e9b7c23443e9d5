// The server's API key, which the user gives once for each tab.
import { make } from "./dom.js";

const field = make("input", { id: "key", type: "password", autocomplete: "off", required: true });
const problem = make("p", { id: "key-problem", className: "problem", role: "alert" });
const dialog = make(
  "dialog",
  { ariaLabel: "API key" },
  make(
    "form",
    { method: "dialog" },
    make("label", {}, "This server needs its API key", field),
    problem,
    make(
      "div",
      { className: "row" },
      make("button", { className: "primary", value: "use" }, "Use it"),
      make("button", { value: "", formNoValidate: true }, "Cancel"),
    ),
  ),
);
let asking = null;

// A header holds bytes, and the server compares the key as UTF-8.
export function authorization() {
  const bytes = new TextEncoder().encode(sessionStorage.getItem("key") ?? "");
  return `Bearer ${String.fromCharCode(...bytes.filter((byte) => byte >= 32))}`;
}

async function ask() {
  document.body.append(dialog);
  problem.textContent = sessionStorage.getItem("key")
    ? "The server did not accept that key; check it and try again."
    : "";
  sessionStorage.removeItem("key");
  dialog.returnValue = "";
  dialog.showModal();
  field.select();
  await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  if (dialog.returnValue !== "use")
    throw new Error("This server needs its API key; try again and enter it.");
  sessionStorage.setItem("key", field.value.trim().slice(0, 2000));
}

// Requests that were refused together share one dialog. `refused` is the header that was sent.
export async function renewKey(refused) {
  if (asking || refused === authorization())
    await (asking ??= ask().finally(() => (asking = null)));
}
