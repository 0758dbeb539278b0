// The review page: where it opens, and how keys, clicks and files reach their actions.

import { onKeys } from "../shared/judging.js";
import { actionsNow, tables } from "./actions.js";
import { editCategory, holdPictures } from "./categories.js";
import { $ } from "./dom.js";
import { addExamples } from "./examples.js";
import {
  editChecklist,
  importChecklist,
  importMarks,
  isChecklist,
  isMarksFile,
} from "./importing.js";
import { judgeCard } from "./marking.js";
import { picker } from "./naming.js";
import { render, renderActivity, renderFigures } from "./page.js";
import * as selection from "./selection.js";
import { current, filters, list } from "./selection.js";
import { asEcho, fail } from "./status.js";
import * as store from "./store.js";

const DOUBLE_CLICK_MS = 300;

/** While visits are being named, every letter begins a name. */
function onLetter(event) {
  const isLetter = /^\p{L}$/u.test(event.key) || ["Dead", "Process"].includes(event.key);
  const isShortcut = event.metaKey || (event.ctrlKey && !event.altKey);
  const isTyping = event.target.matches("input, select, textarea");
  if (!list.isNaming || !isLetter || isShortcut || isTyping || $("dialog[open]")) return;
  event.stopImmediatePropagation();
  if (current()) picker.summon();
}

function onClick(event) {
  const [button, card] = ["button", ".tile"].map((part) => event.target.closest(part));
  // After a click, Enter should not press the same button again.
  if (button && event.detail && !button.closest("dialog")) button.blur();
  if (card && button) return judgeCard(card.item, event);
  if (card && event.target.closest(".picture")) {
    list.isGrid = Boolean(list.isOfVisits) && event.detail < 2;
    return selection.select(list.items.indexOf(card.item));
  }
  const isOption = button?.matches("#asking .options button");
  const action = isOption
    ? (timeStamp) => picker.onPick(button.value, { timeStamp })
    : actionsNow()[button?.dataset.key];
  // The second half of a double click must not judge the picture that the first half brought.
  if (event.detail > 1) asEcho(() => action?.(event.timeStamp - DOUBLE_CLICK_MS));
  else action?.(event.timeStamp);
}

async function receive(files) {
  if (!files.length) return;
  if ($("#query").open) return holdPictures(files);
  if ($("#checklist").open) return importChecklist(files[0]);
  if ($("dialog[open]")) return;
  if (files.every(isMarksFile)) for (const file of files) await importMarks(file);
  else if (list.isNaming && files.length === 1 && isChecklist(files[0])) importChecklist(files[0]);
  else if (store.queryOf(list.category)) addExamples(list.category, files);
  else editCategory(undefined, files);
}

for (const button of document.querySelectorAll(
  "#heading [data-key], #viewer [data-key], #layout",
)) {
  const { key } = button.dataset;
  if (key.length === 1 && !button.querySelector("kbd"))
    button.title ||= `Key: ${key.toUpperCase()}`;
}
document.addEventListener("keydown", onLetter);
for (const table of tables) onKeys(table, () => actionsNow() === table && !$("dialog[open]"));
picker.input.addEventListener("keydown", (event) => {
  if (event.key !== "+") return;
  event.preventDefault();
  actionsNow()["+"]?.(event.timeStamp);
});
document.addEventListener("click", onClick);
$("#only").onchange = $("#contains").oninput = () => {
  Object.assign(filters, { verdict: $("#only").value, contains: $("#contains").value });
  selection.open(list.category);
};
$("#only").onkeydown = $("#contains").onkeydown = (event) => {
  if (event.key === "Enter" || event.key === "Escape") event.target.blur();
};
$("#file").onchange = ({ target }) => {
  receive([...target.files]);
  target.value = "";
};
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") receive([...event.dataTransfer.files]);
  });
}
addEventListener("paste", ({ clipboardData, target }) => {
  // Cells that are copied from a spreadsheet come with a picture of themselves.
  if (!target.matches?.("textarea")) receive([...clipboardData.files]);
});

try {
  const { category, view, ...where } = Object.fromEntries(
    new URLSearchParams(location.hash.slice(1)),
  );
  filters.where = where;
  await store.refresh(where);
  selection.events.addEventListener("change", render);
  selection.events.addEventListener("counted", renderFigures);
  selection.events.addEventListener("fetched", renderActivity);
  const { queries, isNaming } = store.state;
  const isStill = (name) => store.queryOf(name) || ["empty", "person", "vehicle"].includes(name);
  if (selection.isNamingView(view)) selection.open(isStill(category) ? category : null, view);
  else if (isNaming && !category && !view) selection.open(null, "questions");
  else if (category && !store.queryOf(category) && queries.length)
    selection.open(null, "hits", { gone: category });
  else
    selection.open(
      store.queryOf(category) ? category : (queries[0]?.category ?? null),
      selection.isSearchView(view) ? view : "hits",
    );
  if (!queries.length) (list.isNaming ? editChecklist : editCategory)();
} catch (error) {
  fail(error.message);
}
