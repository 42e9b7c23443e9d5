// What the user has done in this tab, kept for a reload. The files themselves stay on the server.
const KEY = "work-1";
const EMPTY = { question: "", type: "", followUp: "", threads: [], files: [], recipes: {} };
const watchers = [];

function restored() {
  try {
    return { ...EMPTY, ...JSON.parse(sessionStorage.getItem(KEY)) };
  } catch {
    return EMPTY;
  }
}

// `threads` are lists of a question and its follow-ups, the latest thread first.
export const work = restored();

// Where the browser has no room for all the threads, the oldest are not kept.
function save() {
  for (let kept = work.threads.length; kept >= 0; kept--) {
    try {
      return sessionStorage.setItem(
        KEY,
        JSON.stringify({ ...work, threads: work.threads.slice(0, kept) }),
      );
    } catch {
      continue;
    }
  }
}

let saving = null;

export function changed() {
  for (const watcher of watchers) watcher();
  clearTimeout(saving);
  saving = setTimeout(save, 300);
}

export const watch = (watcher) => watchers.push(watcher);

// Keep a control's value in `holder[field]`.
export function bind(control, holder, field) {
  control.value = holder[field] ?? "";
  control.addEventListener("input", () => {
    holder[field] = control.value;
    changed();
  });
}

addEventListener("pagehide", save);
