// The page's copy of the index's categories and marks, and the queue of changes to them.
//
// An item is a box of a picture: { digest, photo, box }. A dropped picture, or a photograph that
// has gone, has no `photo`. A mark is an item with a `category` and a `verdict`. An edit is an item
// with its verdicts `before` and `after`, where null stands for no mark.

import * as api from "./api.js";
import { areNested, areOneObject, isSame } from "./boxes.js";

const RETRY_MS = 1500;
const otherTabs = new BroadcastChannel("comparative-sim review");

export const events = new EventTarget(); // "change"
export let state = { folder: "", photographs: 0, queries: [] };
export let outage = null; // Why the server cannot be reached, while it cannot.
export let version = 0; // Grows with every change that could alter a ranking.

let stored = new Map(); // By picture, the marks that the server is known to have.
let shown = new Map(); // The same, with the edits that are on their way.
let byCategory = new Map();
let lastAnswer = null;
let serial = 0;
const origins = new Map(); // For a box that was moved here, the box that it began as.
const foreign = new Set(); // The marks that were made elsewhere since the page was opened.
let queue = []; // Jobs { run, resolve, reject }, which go to the server one at a time.
let isRunning = false;
let retry;

const pictureKey = (category, { digest }) => JSON.stringify([category, digest]);
const boxKey = (category, { digest, box }) => JSON.stringify([category, digest, box]);
const originOf = (category, item) => origins.get(boxKey(category, item)) ?? boxKey(category, item);

export const queryOf = (category) => state.queries.find((each) => each.category === category);
export const allMarks = () => [...byCategory.values()].flat();
export const marksOf = (category) => byCategory.get(category) ?? []; // Oldest first.
export const marksOn = (category, item) => shown.get(pictureKey(category, item)) ?? [];
export const isFind = ({ verdict, photo }) => verdict === "right" && Boolean(photo);
export const isSaving = () => queue.some(({ isChange }) => isChange);
export const unsent = () =>
  queue.flatMap(({ category, edits = [] }) => edits.map((edit) => ({ ...edit, category })));

/** Returns the mark on the item's object, though its box may have been moved or drawn elsewhere. */
export function markOn(category, item) {
  if (!item?.box) return undefined;
  const marks = marksOn(category, item);
  return (
    marks.find(({ box }) => isSame(box, item.box)) ??
    marks.find((mark) => originOf(category, mark) === originOf(category, item)) ??
    marks.find((mark) => covers(mark, item.box))
  );
}

/** Whether the mark is on the box's object. One made elsewhere may be a tight redrawing of it. */
const covers = (mark, box) =>
  (foreign.has(boxKey(mark.category, mark)) ? areNested : areOneObject)(mark.box, box);

export function noteMove(category, item, box) {
  origins.set(boxKey(category, { ...item, box }), originOf(category, item));
}

/** Whether the marks are as `edits` expect on their `side`, "before" or "after". */
export function areAs(category, edits, side) {
  const isEdited = (mark) =>
    edits.some((edit) => boxKey(category, edit) === boxKey(category, mark));
  return edits.every((edit) => {
    const marks = marksOn(category, edit);
    const own = marks.find(({ box }) => isSame(box, edit.box));
    const isTaken = (mark) => !isEdited(mark) && covers(mark, edit.box);
    return (own?.verdict ?? null) === edit[side] && (own || !marks.some(isTaken));
  });
}

/**
 * Shows the edits at once and stores them, all or none. The server refuses them if their pictures'
 * marks are not as this page has them. In an outage they wait if `waits`, and otherwise fail.
 */
export function edit(category, edits, { waits }) {
  const listed = (digest) =>
    marksOn(category, { digest }).map(({ box, verdict }) => ({ box, verdict }));
  const digests = [...new Set(edits.map(({ digest }) => digest))];
  const before = digests.map(listed);
  apply(shown, category, edits);
  const pictures = digests.map((digest, n) => ({
    digest,
    before: before[n],
    after: listed(digest),
  }));
  const run = async () => {
    await api.post("marks", { category, pictures });
    apply(stored, category, edits);
  };
  version += 1;
  return enqueue({ run, category, edits, waits, isChange: true });
}

/** Sends any other change, after those before it, and returns the answer. */
export function send(...request) {
  const run = async () => {
    const answer = await api.post(...request);
    await load();
    return answer;
  };
  return enqueue({ run, isChange: true });
}

/** Reads everything again, since another tab or a command may have changed it. */
export function refresh() {
  const isQueued = queue.slice(1).some(({ run }) => run === load);
  return isQueued ? Promise.resolve() : enqueue({ run: load });
}

/** Waits until the changes so far are stored. */
export const settled = () => (queue.length ? enqueue({ run() {} }) : Promise.resolve());

function enqueue(job) {
  const done = new Promise((resolve, reject) => queue.push({ ...job, resolve, reject }));
  if (job.isChange) announce();
  work();
  return done;
}

async function work() {
  if (isRunning) return;
  isRunning = true;
  while (queue.length && (await attempt(queue[0])));
  isRunning = false;
}

/** Runs the first job, and returns whether the next may follow. */
async function attempt(job) {
  try {
    const answer = await job.run();
    queue.shift();
    if (job.isChange) otherTabs.postMessage("changed");
    job.resolve(answer);
  } catch (error) {
    version += 1;
    if (api.isOutage(error)) return suspend(error);
    await load().catch(() => {});
    queue.shift();
    job.reject(error);
  }
  if (job.isChange) outage = null;
  announce();
  return true;
}

/** Keeps the edits that wait, and those that they build on. The rest fail, the latest first. */
function suspend(error) {
  const last = queue.findLastIndex(({ waits }) => waits);
  const kept = queue.filter(({ edits }, position) => edits && position <= last);
  for (const job of queue.toReversed()) if (!kept.includes(job)) job.reject(error);
  [queue, outage] = [kept, error.message];
  clearTimeout(retry);
  retry = setTimeout(catchUp, RETRY_MS);
  announce();
  return false;
}

async function load() {
  const answer = await api.get("state");
  const [text, known] = [JSON.stringify(answer), stored];
  if (text !== lastAnswer || outage) version += 1;
  const marks = answer.marks.map((mark) => ({ ...mark, order: ++serial }));
  stored = Map.groupBy(marks, (mark) => pictureKey(mark.category, mark));
  const own = new Set(unsent().map((edit) => boxKey(edit.category, edit)));
  for (const mark of marks.filter(({ category }) => queryOf(category))) {
    const isKnown = known
      .get(pictureKey(mark.category, mark))
      ?.some(({ box }) => isSame(box, mark.box));
    if (!isKnown && !own.has(boxKey(mark.category, mark))) foreign.add(boxKey(mark.category, mark));
  }
  [state, lastAnswer, outage] = [answer, text, null];
}

function apply(pictures, category, edits) {
  for (const edit of edits) {
    const { digest, photo, box, id, isExample, after } = edit;
    const marks = pictures.get(pictureKey(category, edit)) ?? [];
    const made = { digest, photo, box, id, isExample, category, verdict: after, order: ++serial };
    const others = marks.filter((mark) => !isSame(mark.box, box));
    pictures.set(pictureKey(category, edit), after ? [...others, made] : others);
  }
}

function announce() {
  shown = new Map(stored);
  for (const { category, edits = [] } of queue) apply(shown, category, edits);
  const marks = [...shown.values()].flat().sort((a, b) => a.order - b.order);
  byCategory = Map.groupBy(marks, ({ category }) => category);
  events.dispatchEvent(new Event("change"));
}

const catchUp = () => refresh().catch(() => {}); // A failure shows as `outage`.
otherTabs.onmessage = () => document.hidden || catchUp();
document.addEventListener("visibilitychange", otherTabs.onmessage);
addEventListener("focus", otherTabs.onmessage);
addEventListener("beforeunload", (event) => isSaving() && event.preventDefault());
