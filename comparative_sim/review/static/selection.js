// Where the person is: a category, one of its lists, and the item that the keys act on.

import { clamp } from "./dom.js";
import { MOST_FRAMES } from "./followups.js";
import { Hits, Marks, Photos, SHEET } from "./lists.js";
import { fetchAhead } from "./pictures.js";
import { say } from "./status.js";
import * as store from "./store.js";
import { Check, Named, Progress, Questions, Sheet, SpotCheck } from "./visits.js";

const NAMING = {
  questions: Questions,
  sheets: Sheet,
  named: Named,
  progress: Progress,
  spot: SpotCheck,
};
const SEARCHING = { hits: Hits, marks: Marks, photos: Photos, check: Check };

export const events = new EventTarget(); // "change", and "fetched" after each picture.
export const filters = { where: {}, several: false, verdict: "", contains: "" };
export let list = new Marks({ category: null });
export let aside = null; // A question or another box, which the keys act on for now.
export let frame = null; // One frame of the event on show, which the keys act on alone.

let kept = []; // The hits of each category, so that coming back finds the same place.
let lastName = null; // Of the list's category, when it was last drawn.

export const isNamingView = (view) => Object.hasOwn(NAMING, view);
export const isSearchView = (view) => Object.hasOwn(SEARCHING, view);
export const current = () => list.items[list.cursor];
export const shownItem = () => aside ?? current();
export const subject = () => targets()[0];
export const isGrid = () => list.isGrid && !aside;
export const isPaged = () => !list.isOfVisits && (Boolean(list.followUps) || !list.isGrid);
export const isWaiting = () => !subject() && !list.isDone && !list.problem && !store.outage;
export const shownItems = () =>
  isPaged() ? list.items.slice(list.sheetStart, list.sheetStart + SHEET) : list.items;
export const verdictOf = (item) => store.markOn(list.category, item)?.verdict ?? null;

/** Returns the item with the box that its mark now has. */
export const asMarked = (item) => ({
  ...item,
  box: store.markOn(list.category, item)?.box ?? item.box,
});

/** Returns the frames of the event on show, the best first. A grid shows none. */
export function shownFrames() {
  const item = shownItem();
  if (!item?.frames?.length || isGrid() || list.isOfVisits) return [];
  return [item, ...item.frames.slice(0, MOST_FRAMES - 1)];
}

/** Returns what a verdict would fall on. Frames that were judged by themselves keep their marks. */
export function targets() {
  const frames = shownFrames();
  if (frame || !frames.length) return [frame ?? shownItem() ?? []].flat();
  const open = frames.filter((each) => !verdictOf(each));
  return open.length ? open : frames.filter((each) => verdictOf(each) === verdictOf(frames[0]));
}

/** Opens a view. In those that name visits, a category is optional. `changes` go to a new list. */
export function open(category, view = list.view, changes = {}) {
  const options = { category, where: filters.where, several: filters.several, onChange: update };
  const Kind = NAMING[view] ?? (category ? SEARCHING[view] : Marks);
  const old = Kind === Hits && kept.find((each) => each.category === category);
  list = old || new Kind(options, view === "marks" ? filters.verdict : filters.contains);
  if (!old) Object.assign(list, changes);
  if (list.isOfVisits)
    kept = []; // An answer may settle the hits that were on show.
  else if (Kind === Hits && !old) kept.push(list);
  aside = frame = null;
  lastName = list.category;
  update();
}

/** Starts a list afresh. */
export function restart(category, view = "hits") {
  kept = kept.filter((each) => each.category !== category);
  open(category, view);
}

/** The view to stay in when the category or the filter changes. A check is drawn only if asked for. */
export const lastingView = () => ({ check: "hits", spot: "questions" })[list.view] ?? list.view;

export async function setFilters(changes) {
  Object.assign(filters, changes);
  kept = [];
  if (changes.where) await store.refresh(filters.where);
  open(list.category, lastingView());
}

export function select(position, item = null, itsFrame = null) {
  list.cursor = clamp(position, 0, list.items.length);
  [aside, frame] = [item, itsFrame];
  update();
}

/** Goes to the next open question about a find, or else to `position`. */
export function advance(position = aside?.resumeAt ?? list.cursor + 1) {
  const question = list.followUps?.next();
  if (question) select(list.cursor, { ...question, resumeAt: position });
  else select(position);
}

export function setGrid(wanted) {
  list.isGrid = wanted;
  select(list.cursor);
}

export const bookmark = () => ({ list, cursor: list.cursor, aside, frame });

export function returnTo(place) {
  const { category, items } = place.list;
  if (place.list.followUps && !kept.includes(place.list)) {
    // Those hits have been started afresh since, so the item heads the new ones.
    restart(category);
    if (items[place.cursor]) list.add(items[place.cursor]);
    return select(0, place.aside, place.frame);
  }
  list = place.list;
  lastName = list.category;
  select(place.cursor, place.aside, place.frame);
}

function update() {
  const { category } = list;
  kept = kept.filter((each) => store.queryOf(each.category));
  if (category && !list.isNaming && !store.queryOf(category)) {
    // The next key must not fall on a category that the person did not choose.
    if (!store.isOwnChange) return open(null, "hits", { gone: category });
    return open(store.state.queries[0]?.category ?? null, "hits");
  }
  if (lastName && category !== lastName && !store.isOwnChange) {
    say(`${lastName} has been renamed ${category} elsewhere.`);
  }
  lastName = category;
  list.keepUp();
  list.followUps?.keepUp();
  const hasEnd = list.followUps || (list.isOfVisits && !["sheets", "named"].includes(list.view));
  if (!hasEnd && list.isDone) list.cursor = clamp(list.items.length - 1, 0, list.cursor);
  if (!subject() && list.isDone) aside = list.followUps?.next();
  prepare();
  events.dispatchEvent(new Event("change"));
}

function prepare() {
  fetchAhead(list.wantedPictures, () => {
    prepare();
    events.dispatchEvent(new Event("fetched"));
  });
}

store.events.addEventListener("change", update);
