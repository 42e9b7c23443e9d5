// One question of a thread: its progress, its result, and that result for other inputs.
import { candidateCards } from "./candidates.js";
import { action, fromTemplate, make, typingPause } from "./dom.js";
import { filesStamp, tablesForQuestion, uploadIds, withUploads } from "./files.js";
import { baseOutcome, currentOutcome } from "./history.js";
import { getJson, latest, recipeAddress, stream } from "./http.js";
import { outcomeOf, ResultView } from "./result.js";
import { Waiting } from "./waiting.js";
import { changed } from "./work.js";

export class TurnCard {
  #ui = fromTemplate("turn-card");
  #waiting = new Waiting(this.#ui.waiting);
  #result = new ResultView(this.#ui.result, uploadIds);
  #nextRecomputation = latest();
  #turn;
  #lastShown = null;
  root = this.#ui.root;

  // `askAgain` is called by the button of that name.
  constructor(turn, askAgain) {
    const ui = this.#ui;
    this.#turn = turn;
    ui.question.textContent = turn.question;
    ui.problem.textContent = turn.first ? "" : (turn.problem ?? "This question was interrupted.");
    ui.again.addEventListener("click", askAgain);
    ui.inputs.addEventListener("input", () => this.#recompute());
    this.#showBase();
    if (turn.edits && !turn.edited) queueMicrotask(() => this.#recompute());
  }

  get isBusy() {
    return this.#waiting.isBusy;
  }

  stop() {
    this.#waiting.stop();
    this.#nextRecomputation();
  }

  // `accept` is the number of the candidate to take, counted from 1.
  async ask(accept = null) {
    const turn = this.#turn;
    const ui = this.#ui;
    ui.problem.textContent = "";
    try {
      turn.first = outcomeOf(
        await this.#waiting.during("Looking for a stored script", async (signal, listen) => {
          changed();
          const tables = await tablesForQuestion();
          turn.files = filesStamp();
          const json = { ...this.#request(), tables, accept, stream: true };
          return withUploads(() => stream("/v1/solve", { json, signal }, "result", listen));
        }),
      );
    } catch (error) {
      ui.problem.textContent = turn.problem =
        error.name === "AbortError" ? "This question was stopped." : error.message;
    }
    const hadFocus = ui.waiting.contains(document.activeElement);
    this.#showBase();
    changed();
    if (hadFocus) ui.question.focus();
  }

  // The reasons, if any, why the result is old: the `form` asks something else, or the turns
  // `above` have changed.
  refresh(form, above) {
    const turn = this.#turn;
    const ui = this.#ui;
    const outcome = currentOutcome(turn);
    const files =
      turn.files === filesStamp()
        ? ""
        : "The files, or how they are read, have changed since this answer.";
    const reason = form || files || above;
    this.#lastShown = outcome ?? this.#lastShown ?? baseOutcome(turn);
    this.#result.show(
      this.#lastShown,
      reason || (outcome ? "" : "An input has changed; recomputing…"),
    );
    ui.script.textContent = this.#lastShown?.shownScript ?? baseOutcome(turn)?.shownScript ?? "";
    ui.inputs.inert = ui.candidates.hidden = Boolean(reason);
    ui.root.classList.toggle("is-old", Boolean(reason));
    const isAnswered = baseOutcome(turn)?.error === null;
    ui.again.hidden = this.isBusy || Boolean(form) || (isAnswered && !reason);
    // Steps quote the values that they were written for.
    ui.steps.hidden = Boolean(turn.edits || turn.first?.reused);
    ui.work.firstElementChild.textContent =
      ui.steps.hidden || !ui.steps.firstChild ? "Script" : "Steps and script";
  }

  #request() {
    const { question, type, history } = this.#turn;
    return { question, type: type || null, history, tables: uploadIds() };
  }

  #showBase() {
    const ui = this.#ui;
    const { first, edits } = this.#turn;
    const base = baseOutcome(this.#turn);
    let choose = action(ui.problem, (candidate) => this.#choose(candidate));
    // Such candidates can share a script and differ in their data, so the server must choose.
    if (first?.needs.length)
      choose = first.candidates.some(({ description }) => description)
        ? (candidate, index) => this.isBusy || this.ask(index + 1)
        : null;
    ui.candidates.replaceChildren(...candidateCards(first?.candidates ?? [], choose));
    // A script that was rejected, or that others contradict, must not answer for other inputs.
    const inputs = base && !base.error ? { ...base.inputs, ...edits } : {};
    ui.inputs.replaceChildren(
      ...Object.entries(inputs).map(([name, value]) => {
        const field = make(value.includes("\n") ? "textarea" : "input", {
          value,
          name,
          autocomplete: "off",
        });
        return make("label", { className: value.length > 24 ? "wide" : "" }, name, field);
      }),
    );
    ui.work.open = !base?.table;
    ui.work.hidden = !base?.script || base.status === "unsure";
    ui.steps.replaceChildren(
      ...(base?.steps ?? []).map((step) => make("li", {}, step.replace(/^\d+[.)] /, ""))),
    );
  }

  async #choose({ script }) {
    const outcome = await this.#run({ script }, {}, this.#nextRecomputation());
    Object.assign(this.#turn, {
      chosen: { ...outcome, source: "The script that you chose" },
      edits: null,
      edited: null,
    });
    this.#showBase();
    changed();
    this.#ui.question.focus();
  }

  async #recompute() {
    const turn = this.#turn;
    const signal = this.#nextRecomputation();
    const base = baseOutcome(turn);
    const fields = [...this.#ui.inputs.querySelectorAll("[name]")].filter(
      ({ name, value }) => value !== base.inputs[name],
    );
    const edits = fields.length
      ? Object.fromEntries(fields.map(({ name, value }) => [name, value]))
      : null;
    Object.assign(turn, { edits, edited: null });
    changed();
    await typingPause();
    if (!edits || signal.aborted) return;
    try {
      const outcome = await this.#run(base, edits, signal);
      turn.edited = base.recipe
        ? outcome
        : { ...outcome, source: "Recomputed by one script for your inputs" };
    } catch (error) {
      if (signal.aborted) return;
      turn.edited = { status: "failed", error: error.message, evidence: [] };
    }
    changed();
  }

  async #run({ script, recipe, inputs }, edits, signal) {
    const request = this.#request();
    const [path, json] = recipe
      ? [recipeAddress(recipe, request.tables), { ...inputs, ...edits }]
      : ["/v1/recompute", { ...request, script, inputs: edits }];
    return outcomeOf(await withUploads(() => getJson(path, { json, signal })));
  }
}
