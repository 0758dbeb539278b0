// The review page: what each key and button does. A button names the key that does the same.

import { VERDICT_KEYS, onKeys } from "../shared/judging.js";
import { positionInNextRow } from "./cards.js";
import { editCategory, holdPictures } from "./categories.js";
import { $ } from "./dom.js";
import { addExamples } from "./examples.js";
import { offerExport } from "./exporting.js";
import { editFilter } from "./filtering.js";
import { redo, undo } from "./history.js";
import { SHEET } from "./lists.js";
import { judge, judgeCard, judgeTheRest, takeBack } from "./marking.js";
import { render, renderActivity } from "./page.js";
import * as selection from "./selection.js";
import { aside, current, filters, list, subject } from "./selection.js";
import { fail } from "./status.js";
import * as store from "./store.js";
import { pickNextBox, stage } from "./viewer.js";

const DOUBLE_CLICK_MS = 300;

/** Moves on, past a question that is open. */
function next(position) {
  if (aside?.asks) list.questions.skip(aside);
  if (subject()) selection.advance(position);
}

const turnSheet = (direction) =>
  direction > 0 ? next(list.sheetStart + SHEET) : selection.select(list.sheetStart - SHEET);

function moveByRow(direction) {
  if (!current()) return;
  const position = positionInNextRow(direction);
  if (position !== null) selection.select(position);
  else if (selection.isPaged()) turnSheet(direction);
}

function goBack() {
  if (selection.frame) selection.select(list.cursor, aside);
  else if (aside?.asks) next();
  else if (aside) selection.select(list.cursor);
  else if (!list.questions) selection.setGrid(true);
}

function nextCategory(step) {
  const all = store.state.queries.map(({ category }) => category);
  const category = all.at((all.indexOf(list.category) + step) % all.length);
  if (category) selection.open(category, list.view === "check" ? "hits" : list.view);
}

const onStage = (action) => () => {
  if (!subject()?.photo) return;
  if (selection.isGrid()) selection.setGrid(false);
  action();
};
const inCategory = (action) => () => list.category && action(list.category);

const actions = {
  ...Object.fromEntries(
    Object.entries(VERDICT_KEYS).map(([key, verdict]) => [key, (time) => judge(verdict, time)]),
  ),
  r: judgeTheRest,
  u: undo,
  redo,
  delete: takeBack,
  backspace: takeBack,
  arrowright: () => next(),
  arrowleft: () => selection.select(list.cursor - (aside?.asks && current() ? 0 : 1)),
  arrowdown: () => moveByRow(1),
  arrowup: () => moveByRow(-1),
  pagedown: () => turnSheet(1),
  pageup: () => turnSheet(-1),
  g: () => current() && selection.setGrid(!list.isGrid),
  enter: () => actions.g(),
  escape: goBack,
  z: onStage(() => stage.zoomToBox()),
  f: onStage(() => stage.fullSize()),
  b: onStage(() => stage.edit(false)),
  d: onStage(() => stage.edit(true)),
  o: onStage(pickNextBox),
  k: () => selection.setFilters({ several: !filters.several }),
  1: inCategory((category) => selection.open(category, "hits")),
  2: inCategory((category) => selection.open(category, "marks")),
  3: inCategory((category) => selection.open(category, "photos")),
  h: inCategory(check),
  again: inCategory((category) => selection.restart(category, list.view)),
  "/": () => $(list.view === "marks" ? "#only" : "#contains").focus(),
  "[": () => nextCategory(-1),
  "]": () => nextCategory(1),
  c: () => editCategory(),
  e: inCategory((category) => editCategory(store.queryOf(category))),
  l: editFilter,
  a: () => $("#file").click(),
  x: offerExport,
  "?": () => $("#keys").showModal(),
};

/** Goes on with the category's check, or draws a new one if it has been gone through. */
function check(category) {
  selection.open(category, "check");
  if (list.isDone && !subject()) selection.restart(category, "check");
}

function onClick(event) {
  const [button, card] = ["button", ".tile"].map((part) => event.target.closest(part));
  if (button) stage.finish();
  // After a click, Enter should not press the same button again.
  if (button && event.detail && !button.closest("dialog")) button.blur();
  if (card && button) return judgeCard(card.item, event);
  if (card && event.target.closest(".picture")) {
    list.isGrid = false;
    return selection.select(list.items.indexOf(card.item));
  }
  // The second half of a double click must not judge the picture that the first half brought.
  actions[button?.dataset.key]?.(event.timeStamp - (event.detail > 1 ? DOUBLE_CLICK_MS : 0));
}

function receive(files) {
  if (!files.length) return;
  if ($("#query").open) holdPictures(files);
  else if ($("dialog[open]")) return;
  else if (list.category) addExamples(list.category, files);
  else editCategory(undefined, files);
}

for (const button of document.querySelectorAll("[data-key]:not(:has(kbd))")) {
  if (button.dataset.key.length === 1) button.title ||= `Key: ${button.dataset.key.toUpperCase()}`;
}
onKeys(actions, () => !$("dialog[open]"));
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
$("#choose").onclick = actions.a;
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") receive([...event.dataTransfer.files]);
  });
}
addEventListener("paste", ({ clipboardData }) => receive([...clipboardData.files]));

try {
  const { category, view, ...where } = Object.fromEntries(
    new URLSearchParams(location.hash.slice(1)),
  );
  await store.refresh();
  filters.where = where;
  selection.events.addEventListener("change", render);
  selection.events.addEventListener("fetched", renderActivity);
  const query = store.queryOf(category) ?? store.state.queries[0];
  selection.open(query?.category ?? null, ["marks", "photos"].includes(view) ? view : "hits");
  if (!query) editCategory();
} catch (error) {
  fail(error.message);
}
