// The question's form, the thread of follow-ups under it, and the earlier threads.
import { action, addTypeOptions, byId, make } from "./dom.js";
import { chooseFiles, filesStamp, tablesForQuestion } from "./files.js";
import { asHistory, currentOutcome } from "./history.js";
import { TurnCard } from "./turn.js";
import { bind, changed, watch, work } from "./work.js";

const KEPT_THREADS = 20;
const thread = () => work.threads[0] ?? [];
let cards = [];

function showThreads() {
  for (const card of cards) card.stop();
  cards = thread().map(newCard);
  byId("thread").replaceChildren(...cards.map((card) => card.root));
  byId("earlier").hidden = work.threads.length < 2;
  byId("earlier-list").replaceChildren(
    ...work.threads.slice(1).map((earlier) => {
      const button = make("button", { type: "button", className: "link" }, earlier[0].question);
      button.addEventListener("click", () => bringBack(earlier));
      return make("li", {}, button);
    }),
  );
  changed();
}

const newCard = (turn, at) => new TurnCard(turn, () => askInThread(turn.question, at));

function setForm({ question, type }) {
  work.question = byId("question").value = question;
  work.type = byId("type").value = type;
}

function bringBack(earlier) {
  work.threads = [earlier, ...work.threads.filter((other) => other !== earlier)];
  setForm(earlier[0]);
  showThreads();
  byId("question").focus();
}

// Ask as the thread's turn `at`. The later turns rested on the one that it replaces, and go too.
function askInThread(question, at) {
  for (const card of cards.splice(at)) {
    card.stop();
    card.root.remove();
  }
  const earlier = thread().slice(0, at);
  const turn = { question, type: at ? "" : work.type, history: earlier.flatMap(asHistory) };
  work.threads[0] = [...earlier, turn];
  cards.push(newCard(turn, at));
  byId("thread").append(cards[at].root);
  if (document.activeElement === document.body) cards[at].root.querySelector("h2").focus();
  cards[at].ask();
}

// Why the thread is not about what the form says, if it is not.
function whyOld() {
  const [first] = thread();
  if (first && first.question !== work.question.trim())
    return "The question above has changed since this answer.";
  return first && first.type !== work.type ? "The answer type has changed since this answer." : "";
}

function refresh() {
  const turns = thread();
  cards.forEach((card, at) => {
    const isBehind =
      JSON.stringify(turns.slice(0, at).flatMap(asHistory)) !== JSON.stringify(turns[at].history);
    card.refresh(whyOld(), isBehind ? "An answer above has changed since this one." : "");
  });
  const isSettled = turns.length && !whyOld() && turns.every((turn) => turn.files === filesStamp());
  byId("follow-up").hidden = !isSettled || !currentOutcome(turns[0]);
  const names = work.files.map((file) => file.name).join(", ");
  const caveat = work.files.some((file) => file.columns.length)
    ? " To ask about its computed columns too, download them and add that file."
    : "";
  byId("ask-about").textContent = names
    ? `The question is about ${names}.${caveat}`
    : "To ask about tables, add their files or drop them here.";
}

addTypeOptions(byId("ask-form"));
bind(byId("question"), work, "question");
bind(byId("type"), work, "type");
bind(byId("follow-up-question"), work, "followUp");
watch(refresh);
showThreads();

byId("ask-form").addEventListener(
  "submit",
  action(byId("problem"), async () => {
    const question = work.question.trim();
    if (!question) throw new Error("The question is empty; type one.");
    if (!whyOld() && cards[0]?.isBusy) return;
    await tablesForQuestion();
    const isWorthKeeping = ([first]) =>
      first.first && (first.question !== question || first.files !== filesStamp());
    const kept = work.threads.filter((turns) => turns.length > 1 || isWorthKeeping(turns));
    work.threads = [[], ...kept].slice(0, KEPT_THREADS);
    showThreads();
    askInThread(question, 0);
  }),
);

byId("follow-up").addEventListener("submit", (submit) => {
  submit.preventDefault();
  const question = work.followUp.trim();
  if (!question || cards.some((card) => card.isBusy)) return;
  work.followUp = byId("follow-up-question").value = "";
  askInThread(question, thread().at(-1).first ? cards.length : cards.length - 1);
});

byId("question").addEventListener("keydown", (key) => {
  if (key.key === "Enter" && !key.shiftKey && !key.isComposing) {
    key.preventDefault();
    if (!key.repeat) byId("ask-form").requestSubmit();
  }
});

byId("choose").addEventListener("click", chooseFiles);
byId("clear").addEventListener("click", () => {
  work.threads = [];
  setForm({ question: "", type: "" });
  showThreads();
  byId("question").focus();
});
