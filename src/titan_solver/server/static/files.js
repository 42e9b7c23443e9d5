// The user's files, which questions and recipes are about.
import { byId } from "./dom.js";
import { FileCard } from "./file.js";
import { changed, work } from "./work.js";

const cards = new Map();

function addCard(file) {
  const card = new FileCard(file, () => {
    cards.delete(file.name);
    work.files = work.files.filter((other) => other !== file);
    changed();
    byId(location.hash === "#recipes" ? "recipe-files" : "choose").focus();
  });
  cards.set(file.name, card);
  byId("files").append(card.root);
  return card;
}

// A file of the same name takes the old one's place, with its options and its columns' questions.
function add(contents) {
  for (const content of contents) {
    if (!cards.has(content.name))
      work.files.push({ name: content.name, options: {}, columns: [], draft: {} });
    (cards.get(content.name) ?? addCard(work.files.at(-1))).setContent(content);
  }
}

export const chooseFiles = () => byId("file").click();
export const uploadIds = () => work.files.map((file) => file.upload?.id ?? "unread");

// It changes whenever a file does, or how one is read.
export const filesStamp = () => work.files.map((file) => file.stamp).join();

// The uploads' ids once all are read. Throws if a file is not fit for a question.
export async function tablesForQuestion() {
  for (const card of cards.values()) await card.requireReady();
  return uploadIds();
}

// Do work that names uploads. If the server has lost one, say which.
export async function withUploads(request) {
  try {
    return await request();
  } catch (error) {
    if (error.param !== "table") throw error;
    await Promise.all([...cards.values()].map((card) => card.check()));
    await tablesForQuestion();
    throw error;
  }
}

for (const file of work.files) addCard(file).check();

byId("file").addEventListener("change", ({ target }) => {
  add([...target.files]);
  target.value = "";
});
addEventListener("dragover", (drag) => drag.preventDefault());
addEventListener("drop", (drop) => {
  if (!drop.dataTransfer.files.length) return;
  drop.preventDefault();
  if (location.hash === "#scripts") location.hash = "ask";
  add([...drop.dataTransfer.files]);
});
