// One file's card, with the controls that say how it is read.
import { ColumnsPanel } from "./columns.js";
import { fromTemplate, make } from "./dom.js";
import { firstRows } from "./first-rows.js";
import { getJson, latest } from "./http.js";
import { ALL_SHEETS, dropUpload, lostMessage, readFile } from "./upload.js";
import { count, inOurTerms } from "./words.js";
import { changed } from "./work.js";

const OPPOSITES = { keep_totals: "drop_totals", drop_totals: "keep_totals" };

// The error to throw, once the control that mends it has the focus.
function errorAt(control, message) {
  control.focus();
  return new Error(message);
}

// A file holds its `name`, its `options` as the controls have them, the server's `upload`, any
// `problem` with it, its computed `columns`, and a `stamp` that changes with each reading.
export class FileCard {
  #ui = fromTemplate("file-card");
  #nextReading = latest();
  #reading = null;
  #content = null;
  #file;
  #columns;
  root = this.#ui.root;

  constructor(file, onRemove) {
    const ui = this.#ui;
    this.#file = file;
    this.#columns = new ColumnsPanel(ui.columns, file, this);
    ui.root.ariaLabel = file.name;
    for (const control of ui.options.elements) {
      if (control.type === "checkbox") control.checked = control.name in file.options;
      else control.value = file.options[control.name] ?? "";
    }
    ui.options.addEventListener("submit", (submit) => submit.preventDefault());
    ui.options.addEventListener("change", ({ target }) => {
      if (target.name in OPPOSITES) ui.options.elements[OPPOSITES[target.name]].checked = false;
      this.#setOptions(file.options.sheet);
    });
    ui.sheet.addEventListener("change", () => this.#setOptions(ui.sheet.value));
    ui.remove.addEventListener("click", () => {
      this.#nextReading();
      this.#columns.stop();
      dropUpload(file.upload);
      ui.root.remove();
      onRemove();
    });
    this.show();
  }

  setContent(content) {
    this.#content = content;
    this.#setUpload(null);
    this.#reading = this.#read();
  }

  // Find out whether the server still has the file and its columns.
  async check() {
    const file = this.#file;
    const { upload, stamp } = file;
    if (file.isUnread) return (this.#reading ??= this.#read());
    if (!upload) return;
    const found = await getJson(`/v1/tables/${upload.id}`).catch((error) => error);
    if (stamp !== file.stamp) return;
    if (found.status === 404)
      Object.assign(file, { upload: null, problem: lostMessage(file.name) });
    else if (found.id) file.upload = found;
    this.show();
    changed();
  }

  async requireReady() {
    while (this.#reading) await this.#reading;
    const { name, problem, upload } = this.#file;
    if (this.#lacksSheet())
      throw errorAt(
        this.#ui.sheet,
        `${name} has several sheets; choose one, or all, from its list.`,
      );
    const unclear = problem ?? upload.tables.flatMap((table) => table.unclear).map(inOurTerms)[0];
    if (unclear) throw errorAt(this.#ui.reading.firstElementChild, unclear);
  }

  requireOneTable() {
    const { name, upload } = this.#file;
    if (upload.tables.length > 1)
      throw errorAt(
        this.#ui.sheet,
        `A column is added to one sheet of ${name}; choose it from the list.`,
      );
  }

  show() {
    const ui = this.#ui;
    const { name, upload, problem, isUnread } = this.#file;
    const tables = problem || isUnread || !upload ? [] : upload.tables;
    ui.name.textContent = tables.length === 1 ? `${name}, ${count(tables[0].count, "row")}` : name;
    ui.busy.textContent = isUnread ? "Reading the file…" : "";
    ui.problem.textContent = problem ?? "";
    ui.tables.replaceChildren(
      ...tables.map((table) => firstRows(table, tables.length > 1, this.#columns.added())),
    );
    this.#showSheets();
    this.#columns.show(tables[0]);
  }

  #lacksSheet() {
    const { upload, options } = this.#file;
    return upload?.tables.length > 1 && !options.sheet;
  }

  #setOptions(sheet) {
    const given = [...new FormData(this.#ui.options), ["sheet", sheet]];
    this.#file.options = Object.fromEntries(given.filter(([, value]) => value));
    this.#reading = this.#read();
  }

  #setUpload(upload) {
    dropUpload(this.#file.upload);
    this.#file.upload = upload;
  }

  async #read() {
    const file = this.#file;
    const signal = this.#nextReading();
    this.#columns.stop();
    Object.assign(file, { stamp: `${Date.now()}${Math.random()}`, problem: null, isUnread: true });
    this.show();
    changed();
    try {
      this.#setUpload(await readFile(file, this.#content, signal));
    } catch (error) {
      if (!signal.aborted) file.problem = error.message;
    }
    if (signal.aborted) return;
    this.#reading = null;
    file.isUnread = false;
    if (file.problem || file.upload.tables.some((table) => table.unclear.length))
      this.#ui.reading.open = true;
    this.show();
    changed();
  }

  // A sheet that a new version of the file lacks stays in the list, so that another can be chosen.
  #showSheets() {
    const { sheet: select, sheetLabel } = this.#ui;
    const { upload, options } = this.#file;
    const sheets = upload?.sheets ?? [];
    const labels = new Map([[ALL_SHEETS, "All sheets"]]);
    if (this.#lacksSheet()) labels.set("", "Choose…");
    const values = new Set([...labels.keys(), ...sheets, options.sheet ?? ALL_SHEETS]);
    sheetLabel.hidden = sheets.length < 2 && !options.sheet;
    select.replaceChildren(
      ...[...values].map((value) =>
        make("option", { value, hidden: !value }, labels.get(value) ?? value),
      ),
    );
    select.value = options.sheet ?? (this.#lacksSheet() ? "" : (upload?.sheet ?? ALL_SHEETS));
  }
}
