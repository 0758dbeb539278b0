// Where the person is: a category, one of its lists, and the item that the keys act on.

import { clamp } from "./dom.js";
import { Check, Hits, Marks, Photos, SHEET } from "./lists.js";
import { closeUpSource, fetchAhead, wholeSource } from "./pictures.js";
import { MOST_FRAMES } from "./questions.js";
import * as store from "./store.js";

export const events = new EventTarget(); // "change", and "fetched" after each picture.
export const filters = { where: {}, several: false, verdict: "", contains: "" };
export let list = new Marks({ category: null });
export let aside = null; // A question or another box, which the keys act on for now.
export let frame = null; // One frame of the event on show, which the keys act on alone.

const kept = new Map(); // Hits and checks, so that coming back finds the same place.
const keyOf = (category, view) => JSON.stringify([category, view]);

export const current = () => list.items[list.cursor];
export const shownItem = () => aside ?? current();
export const subject = () => targets()[0];
export const isGrid = () => list.isGrid && !aside;
export const isPaged = () => Boolean(list.questions) || !list.isGrid;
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
  return item?.frames?.length && !isGrid() ? [item, ...item.frames.slice(0, MOST_FRAMES - 1)] : [];
}

/** Returns what a verdict would fall on. Frames that were judged by themselves keep their marks. */
export function targets() {
  const frames = shownFrames();
  if (frame || !frames.length) return [frame ?? shownItem() ?? []].flat();
  const open = frames.filter((each) => !verdictOf(each));
  return open.length ? open : frames.filter((each) => verdictOf(each) === verdictOf(frames[0]));
}

export function open(category, view = list.view) {
  const options = { category, where: filters.where, several: filters.several, onChange: update };
  if (!category || view === "marks") list = new Marks(options, filters.verdict);
  else if (view === "photos") list = new Photos(options, filters.contains);
  else {
    list = kept.get(keyOf(category, view)) ?? new (view === "check" ? Check : Hits)(options);
    kept.set(keyOf(category, view), list);
    if (view === "check") kept.delete(keyOf(category, "hits")); // It may judge those on show.
  }
  aside = frame = null;
  update();
}

/** Starts a category's hits or its check afresh. */
export function restart(category, view = "hits") {
  kept.delete(keyOf(category, view));
  open(category, view);
}

export function setFilters(changes) {
  Object.assign(filters, changes);
  kept.clear();
  open(list.category, list.view === "check" ? "hits" : list.view);
}

export function select(position, item = null, itsFrame = null) {
  list.cursor = clamp(position, 0, list.items.length);
  [aside, frame] = [item, itsFrame];
  update();
}

/** Goes to the next open question about a find, or else to `position`. */
export function advance(position = aside?.resumeAt ?? list.cursor + 1) {
  const question = list.questions?.next();
  if (question) select(list.cursor, { ...question, resumeAt: position });
  else select(position);
}

export function setGrid(wanted) {
  list.isGrid = wanted;
  select(list.cursor);
}

export const bookmark = () => ({ list, cursor: list.cursor, aside, frame });

export function returnTo(place) {
  const { category, view, items } = place.list;
  if (place.list.questions && kept.get(keyOf(category, view)) !== place.list) {
    // Those hits have been started afresh since, so the item heads the new ones.
    restart(category);
    if (items[place.cursor]) list.add(items[place.cursor]);
    return select(0, place.aside, place.frame);
  }
  list = place.list;
  select(place.cursor, place.aside, place.frame);
}

function update() {
  if (list.category && !store.queryOf(list.category)) {
    for (const view of ["hits", "check"]) kept.delete(keyOf(list.category, view));
    return open(store.state.queries[0]?.category ?? null, "hits");
  }
  list.keepUp();
  list.questions?.keepUp();
  if (!list.questions && list.isDone) list.cursor = clamp(list.items.length - 1, 0, list.cursor);
  if (!subject() && list.isDone) aside = list.questions?.next();
  prepare();
  events.dispatchEvent(new Event("change"));
}

/** Fetches the pictures that come next, the most urgent first. */
function prepare() {
  const upcoming = list.questions || !list.isGrid ? list.upcoming.filter(({ photo }) => photo) : [];
  const [soon, later] = [upcoming.slice(0, 3), upcoming.slice(3)];
  const frames = soon.flatMap((item) => item.frames?.slice(0, MOST_FRAMES - 1) ?? []);
  const sources = [
    ...[...soon, ...frames, ...(list.questions?.upcoming ?? [])].map(closeUpSource),
    ...(list.isGrid ? [] : soon.map(wholeSource)),
    ...later.map(closeUpSource),
  ];
  fetchAhead(sources, () => {
    prepare();
    events.dispatchEvent(new Event("fetched"));
  });
}

store.events.addEventListener("change", update);
