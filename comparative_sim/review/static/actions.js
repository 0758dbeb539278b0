// What each key does in each kind of view. A button names the key, or the word, of its action.
// An action gets the time of the press.

import { VERDICT_KEYS } from "../shared/judging.js";
import { positionInNextRow } from "./cards.js";
import { editCategory } from "./categories.js";
import { $ } from "./dom.js";
import { offerExport } from "./exporting.js";
import { editFilter } from "./filtering.js";
import { redo, undo } from "./history.js";
import { editChecklist } from "./importing.js";
import { SHEET } from "./lists.js";
import * as marking from "./marking.js";
import * as naming from "./naming.js";
import { film, picker } from "./naming.js";
import { ROWS } from "./picker.js";
import * as selection from "./selection.js";
import { aside, current, filters, list, subject } from "./selection.js";
import { entries, openName } from "./sidebar.js";
import * as store from "./store.js";
import { pickNextBox, playSubject, stage } from "./viewer.js";
import { EMPTY, UNKNOWN } from "./visits.js";

/** Moves on, past a question that is open. */
function next(position) {
  if (aside?.asks) list.followUps.skip(aside);
  if (subject()) selection.advance(position);
}

const turnSheet = (direction) =>
  direction > 0 ? next(list.sheetStart + SHEET) : selection.select(list.sheetStart - SHEET);

function moveByRow(direction) {
  if (!current()) return;
  if (list.isOfVisits && !list.isGrid) return film.step(direction);
  const position = positionInNextRow(direction);
  if (position !== null) selection.select(position);
  else if (selection.isPaged()) turnSheet(direction);
}

function goBack() {
  if (stage.drop()) return;
  if (selection.frame) selection.select(list.cursor, aside);
  else if (aside?.asks) next();
  else if (aside) selection.select(list.cursor);
  else if (!list.followUps) selection.setGrid(true);
}

function nextName(step, isWanted = () => true) {
  const all = entries().filter((entry) => entry.name === list.category || isWanted(entry));
  const position = all.findIndex(({ name }) => name === list.category);
  if (all.length)
    openName(all.at((Math.max(position, -Math.max(step, 0)) + step) % all.length).name);
}

const onStage = (action) => () => {
  if (!subject()?.photo) return;
  if (selection.isGrid()) selection.setGrid(false);
  action();
};
const inCategory = (action) => () => store.queryOf(list.category) && action(list.category);
const hasGrid = () => ["sheets", "named"].includes(list.view);
const toggleGrid = () => current() && selection.setGrid(!list.isGrid);

const everywhere = {
  u: () => stage.drop() || undo(),
  redo: () => (stage.drop(), redo()),
  arrowright: () => next(),
  arrowleft: () => selection.select(list.cursor - (aside?.asks && current() ? 0 : 1)),
  arrowdown: () => moveByRow(1),
  arrowup: () => moveByRow(-1),
  "[": () => nextName(-1),
  "]": () => nextName(1),
  "name-all": () => selection.open(null, "questions"),
  "find-one": () => {
    const query = store.queryOf(list.category) ?? store.state.queries[0];
    selection.open(query?.category ?? null, "hits");
  },
  checklist: () => ($("#query").close(), editChecklist()),
  again: () => selection.restart(list.category, list.view),
  c: () => editCategory(),
  e: inCategory((category) => editCategory(store.queryOf(category))),
  l: editFilter,
  a: () => $("#file").click(),
  x: offerExport,
  "?": () => $("#keys").showModal(),
};

const inOneCategory = {
  1: inCategory((category) => selection.open(category, "hits")),
  2: inCategory((category) => selection.open(category, "marks")),
  3: inCategory((category) => selection.open(category, "photos")),
  h: inCategory((category) => selection.open(category, "check")),
};

const onVisits = {
  delete: naming.takeBack,
  ".": () => film.visit && !list.isGrid && film.canvas.zoomToBox(),
  play: () => film.visit && film.toggle(),
};

const searching = {
  ...everywhere,
  ...inOneCategory,
  ...Object.fromEntries(
    Object.entries(VERDICT_KEYS).map(([key, verdict]) => [
      key,
      (time) => marking.judge(verdict, time),
    ]),
  ),
  i: marking.giveAway,
  r: marking.judgeTheRest,
  delete: marking.takeBack,
  backspace: marking.takeBack,
  pagedown: () => turnSheet(1),
  pageup: () => turnSheet(-1),
  g: toggleGrid,
  enter: (time) => (stage.draft ? marking.keepDraft(time) : toggleGrid()),
  escape: goBack,
  z: onStage(() => stage.zoomToBox()),
  f: onStage(() => stage.fullSize()),
  b: onStage(() => stage.edit(false)),
  d: onStage(() => stage.edit(true)),
  o: onStage(pickNextBox),
  p: onStage(playSubject),
  k: () => selection.setFilters({ several: !filters.several }),
  "/": () =>
    $(
      list.view === "marks" ? "#only" : list.view === "photos" ? "#contains" : "#find-name",
    ).focus(),
};

const checking = {
  ...everywhere,
  ...inOneCategory,
  ...onVisits,
  y: (time) => naming.confirm(true, time),
  n: (time) => naming.confirm(false, time),
  z: onVisits["."],
  " ": onVisits.play,
};

const takeGuess = (position) => (timeStamp) => current() && picker.takeRow(position, { timeStamp });

const whileNaming = {
  ...everywhere,
  ...onVisits,
  ...Object.fromEntries(Array.from({ length: ROWS }, (_, n) => [n + 1, takeGuess(n)])),
  0: (time) => naming.choose(EMPTY, time),
  "+": naming.addSpecies,
  "=": naming.addSpecies,
  enter(timeStamp) {
    if (list.canAccept && list.isGrid && list.items.length) naming.acceptTheRest(timeStamp);
    else if (!current()) $("#empty:not([hidden]) .primary:not([hidden]).by-enter")?.click();
    else if (list.isGrid) toggleGrid();
    else picker.takeDefault({ timeStamp });
  },
  " ": () => (list.isGrid ? toggleGrid() : onVisits.play()),
  look: toggleGrid,
  escape: () => naming.dropChosen() || (hasGrid() && selection.setGrid(true)),
  pagedown: () => list.view === "sheets" && current() && naming.nextSheet(),
  "/": () => $("#find-name").focus(),
  "[": () => hasGrid() && nextName(-1),
  "]": () => hasGrid() && nextName(1),
  sheets() {
    const species = entries().filter(({ name, guessed }) => guessed && name !== UNKNOWN);
    selection.open(species.toSorted((a, b) => b.guessed - a.guessed)[0]?.name ?? null, "sheets");
  },
  "next-species": () => nextName(1, ({ guessed }) => guessed),
  ...Object.fromEntries(
    ["questions", "named", "progress", "spot"].map((view) => [
      view,
      () => selection.open(null, view),
    ]),
  ),
};

export const tables = [searching, checking, whileNaming];
export const actionsNow = () =>
  list.isNaming ? whileNaming : list.isOfVisits ? checking : searching;
