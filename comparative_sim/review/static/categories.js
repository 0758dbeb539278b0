// The dialog that makes a category, or changes its name and words, merges it, or deletes it.

import { conflict, post } from "./api.js";
import { confirmed, submitted } from "./dialogs.js";
import { $, counted } from "./dom.js";
import { addExamples } from "./examples.js";
import * as history from "./history.js";
import * as selection from "./selection.js";
import { say } from "./status.js";
import * as store from "./store.js";

const dialog = $("#query");
const fields = $("#query form").elements;
let held = []; // Pictures that were dropped on the dialog.

// Names are parted by semicolons, or by commas where there is no semicolon.
const namesIn = (text) =>
  text
    .split(text.includes(";") ? ";" : ",")
    .map((name) => name.trim())
    .filter(Boolean);
const textOf = (names) =>
  names.join("; ") + (names.length === 1 && names[0].includes(",") ? ";" : "");

export function holdPictures(files) {
  held = files;
  $("#choose").textContent =
    files.map(({ name }) => name).join(", ") || "Drop or choose a picture of one";
}

/** Edits the category that `old` is the query of, or makes one. */
export async function editCategory(old, files = []) {
  const { readsText } = store.state;
  holdPictures(files);
  $("#query h2").textContent = old ? "Edit this category" : "What are you looking for?";
  $("#query .primary").textContent = old ? "Save" : readsText ? "Search" : "Next";
  $("#no-text").hidden = readsText;
  for (const label of dialog.querySelectorAll(".worded")) label.hidden = !readsText;
  $("#query details").open = Boolean(old);
  $("#query [data-key=checklist]").hidden = Boolean(old);
  $("#forget").hidden = $("#renaming").hidden = !old;
  fields.category.value = old?.category ?? "";
  fields.like.value = textOf(old?.like ?? []);
  fields.unlike.value = textOf(old?.unlike ?? []);
  fields.description.value = old?.description ?? "";
  fields.isCode.checked = old?.useName === false;

  const category = await submitted(dialog, (button) => (button === "forget" ? forget : save)(old));
  if (category) await addExamples(category, held);
}

async function save(old) {
  const typed = {
    category: fields.category.value.trim(),
    like: namesIn(fields.like.value),
    unlike: namesIn(fields.unlike.value),
    description: fields.description.value,
    useName: !fields.isCode.checked,
  };
  if (JSON.stringify(typed) === JSON.stringify(old)) return dialog.close(old.category);
  const { query, existing } = await replace(old, typed);
  if (existing && !old) throw new Error(`There is already a category called ${existing}.`);
  if (existing) return merge(old.category, existing);
  dialog.close(query.category);
  if (!old) return history.record(creationOf(query));
  const isRenamed = query.category !== old.category;
  history.record({
    text: isRenamed
      ? `the renaming of ${old.category} to ${query.category}`
      : `the change to the words of ${old.category}`,
    names: [old.category, query.category],
    isSlow: true,
    async run(isUndo) {
      const { existing } = await (isUndo ? replace(query, old) : replace(old, query));
      if (existing) throw conflict(`There is now another ${existing}.`);
    },
  });
  if (isRenamed) say(`Renamed ${old.category} to ${query.category}.`);
}

/** Undoing it deletes the category, which the server refuses if it has any mark. */
function creationOf(query) {
  const { category } = query;
  return {
    text: `the new category ${category}`,
    names: [category],
    isSlow: true,
    async run(isUndo) {
      if (isUndo) await store.send("forget", { category, marks: 0, answers: 0 });
      else if ((await replace(null, query)).existing) {
        throw conflict(`There is now another ${category}.`);
      }
    },
  };
}

/** Stores `after` in place of `before`, unless its name is that of an `existing` category. */
async function replace(before, after) {
  const answer = await store.send("query", { before, after });
  if (answer.query) show(answer.query.category);
  return answer;
}

function show(category) {
  const { list } = selection;
  if (list.isNaming) selection.open(list.category && category, selection.lastingView());
  else selection.restart(category);
}

/** Returns such as "3 marks and 2 answers", with those numbers. */
async function workOf(category) {
  const work = await post("work", { category });
  const answers = work.answers ? ` and ${counted(work.answers, "answer")}` : "";
  return { ...work, text: counted(work.marks, "mark") + answers };
}

async function merge(category, into) {
  const detail =
    `Its ${(await workOf(category)).text} will go to ${into}. ` +
    "Where the two disagree about a box, the later mark stands.";
  if (!(await confirmed(`Merge ${category} into ${into}?`, detail, "Merge"))) return;
  const { moved, conflicts } = await store.send("merge", { category, into });
  dialog.close(into);
  show(into);
  history.forgetAbout([category, into], "The merge");
  const disagreement = conflicts
    ? `The two disagreed about ${counted(conflicts, "box", "boxes")}, where the later mark stands.`
    : "No marks disagreed.";
  say(`Merged ${category} into ${into}, with ${counted(moved, "mark")}. ${disagreement}`);
}

async function forget({ category }) {
  const { text, marks, answers } = await workOf(category);
  const detail = `Its ${text} will go with it.`;
  if (!(await confirmed(`Delete ${category}?`, detail, "Delete"))) return;
  await store.send("forget", { category, marks, answers });
  dialog.close();
  if (selection.list.isNaming) selection.open(null, "questions");
  history.forgetAbout([category], "The deletion");
  say(`Deleted ${category}.`);
}
