// Elements are built from nodes and text alone, so nothing that is shown can act as markup.
export const byId = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Long enough for the next key to arrive, so that not every key costs a request.
export const typingPause = () => new Promise((resolve) => setTimeout(resolve, 150));

export const listItems = (lines) => [...new Set(lines)].map((line) => make("li", {}, line));

export function addTypeOptions(root) {
  for (const select of root.querySelectorAll("[data-types]"))
    select.append(byId("answer-types").content.cloneNode(true));
}

// A copy of a template as `root`, with each of its `data-part` elements under that name.
export function fromTemplate(id) {
  const root = byId(id).content.firstElementChild.cloneNode(true);
  addTypeOptions(root);
  const parts = [...root.querySelectorAll("[data-part]")].map((part) => [part.dataset.part, part]);
  return { root, ...Object.fromEntries(parts) };
}

// The work as a function that shows its failure in `problem`. It does nothing while it is busy.
export function action(problem, work) {
  let isBusy = false;
  return async (...given) => {
    given[0]?.preventDefault?.();
    if (isBusy) return;
    isBusy = true;
    problem.textContent = "";
    try {
      await work(...given);
    } catch (error) {
      if (error.name !== "AbortError") problem.textContent = error.message;
    }
    isBusy = false;
  };
}

// Work may end between the clicks of a double click, and another button may have moved under it.
addEventListener(
  "click",
  (click) => {
    if (click.detail > 1 && click.target.closest?.("button:not(.sort)")) {
      click.preventDefault();
      click.stopPropagation();
    }
  },
  true,
);
