// A file's computed columns: the form that previews and adds one, and the download of them all.
import { columnCard } from "./column.js";
import { action, fromTemplate, make } from "./dom.js";
import { download, remove, stream, withQuery } from "./http.js";
import { Waiting } from "./waiting.js";
import { bind, changed } from "./work.js";

const PREVIEW_ROWS = 5;
const MOST_CHIPS = 40;

function usualFormat(name) {
  const ending = name.split(".").pop().toLowerCase();
  // A workbook that comes back as one keeps its other sheets, formulas and formats.
  return /^(xls[xm]?|ods)$/.test(ending)
    ? "xlsx"
    : /^(tsv|jsonl|parquet)$/.test(ending)
      ? ending
      : "csv";
}

// A column holds what was `asked`, and the server's reply to that.
export class ColumnsPanel {
  #ui = fromTemplate("columns-panel");
  #waiting = new Waiting(this.#ui.waiting);
  #trial = null;
  #file;
  #card;
  #act;

  // `card` is the file's `FileCard`.
  constructor(place, file, card) {
    const ui = this.#ui;
    this.#file = file;
    this.#card = card;
    place.replaceChildren(ui.root);
    file.draft.format ??= usualFormat(file.name);
    for (const field of ["question", "name", "type", "format"]) bind(ui[field], file.draft, field);
    // One action for all, so that only one thing at a time changes the columns.
    this.#act = action(ui.problem, (work) => this.#withUpload(work));
    ui.form.addEventListener("submit", (submit) => {
      submit.preventDefault();
      this.#act(() => this.#compute(this.#drafted(), submit.submitter !== ui.compute));
    });
    ui.form.addEventListener("input", () => this.#trial && this.#setTrial(null));
    ui.fields.addEventListener("keydown", moveAmongButtons);
    ui.download.addEventListener(
      "click",
      action(ui.problem, () =>
        this.#withUpload(() => {
          const name = `${file.name.replace(/\.\w+$/, "")}-answers.${file.draft.format}`;
          return download(this.#address("download", { format: file.draft.format }), name);
        }),
      ),
    );
  }

  stop() {
    this.#waiting.stop();
    this.#trial = null;
  }

  // The columns to show beside the file's first rows.
  added() {
    const own = this.#current().filter((column) => column.name !== this.#trial?.name);
    // A question's fields can lead to another header than the one shown, and so to other rows.
    const aligned = [...own, this.#trial].filter(
      (column) => column && column.count === this.#file.upload?.count,
    );
    return aligned.map(({ name, preview, summary }) => ({
      name: summary ? name : `${name} (preview)`,
      cells: preview.map(([answer, status, error]) =>
        error ? make("span", { className: status }, status) : answer,
      ),
    }));
  }

  show(table) {
    const ui = this.#ui;
    const current = this.#current();
    ui.root.hidden = !table;
    if (!table) return;
    const cards = [...this.#file.columns, ...(this.#trial ? [this.#trial] : [])].map((column) =>
      columnCard(column, {
        isOld: column !== this.#trial && !current.includes(column),
        known: table.evidence,
        address: (route, query) => this.#address(route, query),
        compute: (asked) => this.#act(() => this.#compute(asked, column === this.#trial)),
        edit: () => this.#setDraft(column.asked),
        remove: () => this.#act(() => this.#remove(column)),
      }),
    );
    ui.trial.replaceChildren(...(this.#trial ? [cards.pop()] : []));
    ui.list.replaceChildren(...cards);
    ui.saving.hidden = !current.length;
    const amount = table.columns[table.types.lastIndexOf("number")];
    ui.question.placeholder = amount
      ? `What is {${amount}} plus 19%?`
      : `How many letters are in "{${table.columns[0]}}"?`;
    const fields = [
      ...table.columns.slice(0, MOST_CHIPS),
      ...current.flatMap((column) => column.fields),
    ];
    ui.fields.replaceChildren(...fields.map((name, at) => this.#chip(name, at)));
  }

  #chip(name, at) {
    const { question } = this.#ui;
    const chip = make("button", { type: "button", tabIndex: at ? -1 : 0 }, `{${name}}`);
    chip.addEventListener("click", () => {
      question.setRangeText(`{${name}}`, question.selectionStart, question.selectionEnd, "end");
      question.dispatchEvent(new Event("input", { bubbles: true }));
      question.focus();
    });
    return chip;
  }

  // Those that the server has, for the file as it is read now.
  #current() {
    return this.#file.columns.filter((column) => this.#file.upload?.computed.includes(column.name));
  }

  #address(route, query = {}) {
    return withQuery(`/v1/tables/${this.#file.upload.id}/${route}`, query);
  }

  #drafted() {
    const { question, name, type } = this.#file.draft;
    const asked = { question, name: name?.trim() || null, type: type || null };
    // What the user chose holds for as long as the question is the same.
    const same = [this.#trial, ...this.#file.columns].find(
      (column) => column?.asked.question === question,
    );
    return { ...asked, examples: same?.asked.examples ?? [] };
  }

  #setDraft({ question, name, type }) {
    for (const [field, value] of Object.entries({ question, name, type }))
      this.#file.draft[field] = this.#ui[field].value = value ?? "";
    if (question) this.#ui.question.focus();
    changed();
  }

  #setTrial(trial) {
    this.#trial = trial;
    this.#card.show();
  }

  async #withUpload(work) {
    try {
      await work();
    } catch (error) {
      if (error.status === 404) await this.#card.check();
      throw error;
    }
  }

  async #compute(asked, isTrial) {
    const file = this.#file;
    this.#card.requireOneTable();
    const json = { ...asked, limit: isTrial ? PREVIEW_ROWS : null };
    const reply = await this.#waiting.during("Reading the rows", (signal, listen) =>
      stream(this.#address("column"), { json, signal }, "preview", listen),
    );
    if (isTrial) return this.#setTrial({ ...reply, asked });
    const column = { ...reply, asked: { ...asked, name: reply.name } };
    const at = file.columns.findIndex((other) => other.name === column.name);
    file.columns.splice(at < 0 ? file.columns.length : at, 1, column);
    file.upload.computed = reply.computed;
    if (file.draft.question === asked.question) this.#setDraft({});
    this.#setTrial(null);
    changed();
    if (document.activeElement === document.body) this.#ui.download.focus();
  }

  async #remove(column) {
    const file = this.#file;
    if (this.#current().includes(column))
      await remove(this.#address("column", { name: column.name }));
    file.columns = file.columns.filter((other) => other !== column);
    await this.#card.check();
    this.#ui.question.focus();
  }
}

// A toolbar is one stop for Tab, and the arrow keys move within it.
function moveAmongButtons({ key, target }) {
  ({ ArrowRight: target.nextElementSibling, ArrowLeft: target.previousElementSibling })[
    key
  ]?.focus();
}
