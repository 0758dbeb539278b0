// The page's copy of the index's categories and marks, and of the answers about the visits that it
// has met. A change shows at once, and is queued for the server.
//
// An item is a box of a picture: { digest, photo, box }. A dropped picture, or a photograph that
// has gone, has no `photo`. A mark is an item with a `category` and a `verdict`. An edit is an item
// with a `category` and its verdicts `before` and `after`, where null stands for no mark.
//
// An answer is { visit, about, before, after }. Those last are the names that the visit holds, or
// null for no answer. `about` is the one category of a yes or a no, or null if the names are all.

import * as api from "./api.js";
import { areNested, areOneObject, isSame } from "./boxes.js";
import { Queue } from "./queue.js";

const otherTabs = new BroadcastChannel("comparative-sim review");
const queue = new Queue({ onSettled, recover, retry: catchUp });

export const events = new EventTarget(); // "change"
export let state = { folder: "", photographs: 0, queries: [] };
export let outage = null; // Why the server cannot be reached, while it cannot.
export let version = 0; // Grows with every change that could alter a ranking.
export let isOwnChange = false; // The change that is being announced was made here.

let where = {}; // The filter, outside which a mark is flagged `isOutside`.
let queries = new Map(); // By category.
const newNames = new Map(); // By the former name of a category.
let stored = new Map(); // By picture, the marks that the server is known to have.
let shown = new Map(); // The same, with the edits that are on their way.
let byCategory = new Map();
let lastState = null;
let serial = 0;
const origins = new Map(); // For a box that was moved here, the box that it began as.
const foreign = new Set(); // The marks that were made elsewhere since the page was opened.
const told = new Map(); // By visit and question, { names, seen, clock } as the server has it.
let clock = 0; // Counts the changes to `told` that this page has made.
let onTheWay = new Map(); // By the same key, the names that are not stored yet.

const pictureKey = (category, { digest }) => JSON.stringify([category, digest]);
const boxKey = (category, { digest, box }) => JSON.stringify([category, digest, box]);
const originOf = (category, item) => origins.get(boxKey(category, item)) ?? boxKey(category, item);
const visitKey = ({ visit, about }) => JSON.stringify([about ?? null, visit.digests.toSorted()[0]]);

export const queryOf = (category) => queries.get(category);
export const allMarks = () => [...byCategory.values()].flat();
export const marksOf = (category) => byCategory.get(category) ?? []; // Oldest first.
export const marksOn = (category, item) => shown.get(pictureKey(category, item)) ?? [];
export const isFind = ({ verdict, photo }) => verdict === "right" && Boolean(photo);
export const isSaving = () => queue.jobs.some(({ isChange }) => isChange);
export const unsent = (kind) => queue.jobs.flatMap((job) => job[kind] ?? []); // Edits, or answers.

/** Returns what a category is called by now. */
export const nameNow = (name) => (queries.has(name) ? name : (newNames.get(name) ?? name));

/** Returns the finds of all categories but one on the item's photograph. */
export const findsBeside = (category, item) =>
  [...byCategory.keys()]
    .filter((other) => other !== category)
    .flatMap((other) => marksOn(other, item).filter(isFind));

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
export function areAs(edits, side) {
  const edited = new Set(edits.map((edit) => boxKey(edit.category, edit)));
  return edits.every((edit) => {
    const marks = marksOn(edit.category, edit);
    const own = marks.find(({ box }) => isSame(box, edit.box));
    const isTaken = (mark) => !edited.has(boxKey(mark.category, mark)) && covers(mark, edit.box);
    return (own?.verdict ?? null) === edit[side] && (own || !marks.some(isTaken));
  });
}

/** Returns the names that a visit has been said to hold, or null. */
export function answerTo(visit, about = null) {
  const key = visitKey({ visit, about });
  const names = onTheWay.has(key) ? onTheWay.get(key) : told.get(key)?.names;
  return names?.map(nameNow) ?? null;
}

/** Fetches some visits, once the changes so far are stored, and notes their answers. */
export async function fetchVisits(path, body, about = null) {
  await settled();
  const [asked, reply] = [clock, await api.post(path, body)];
  for (const visit of reply.visits) {
    const key = visitKey({ visit, about });
    const isOutdated = told.get(key)?.clock > asked;
    if (!isOutdated) told.set(key, { names: visit.names, seen: visit.seen, clock: asked });
  }
  return reply;
}

/** Returns the marks of the edits' pictures before and after them. */
function picturesOf(edits) {
  const listed = (marks = []) => marks.map(({ box, verdict }) => ({ box, verdict }));
  return [...Map.groupBy(edits, (edit) => pictureKey(edit.category, edit))].map(([key, own]) => {
    const after = new Map([[key, shown.get(key)]]);
    apply(after, own);
    const { category, digest } = own[0];
    return { category, digest, before: listed(shown.get(key)), after: listed(after.get(key)) };
  });
}

/**
 * Stores the edits, all or none. The server refuses them if their pictures' marks are not as this
 * page has them. In an outage they wait if `waits`, and otherwise fail.
 */
export function edit(edits, { waits }) {
  const pictures = picturesOf(edits);
  const run = async () => {
    await api.post("edit", { pictures });
    apply(stored, edits);
  };
  return enqueue({ run, edits, waits, isChange: true });
}

/**
 * Stores a `deed`, which is { answers, namings, edits }. A naming is an item that is of its
 * `category` and no other. Either may overrule earlier work, so the server gives a `receipt`.
 */
export function commit(deed) {
  const { answers = [], namings = [], edits = [] } = deed;
  const given = [...answers.flatMap(({ after }) => after ?? []), ...namings.map((n) => n.category)];
  const made = given.filter((name) => !queryOf(name));
  const isNamed = (edit) =>
    namings.some(
      (each) =>
        pictureKey(each.category, each) === pictureKey(edit.category, edit) &&
        areOneObject(each.box, edit.box),
    );
  const pictures = picturesOf(edits.filter((edit) => !isNamed(edit)));
  return enqueueDeed(deed, { answers, edits, waits: true }, () =>
    api.post("edit", {
      ...{ made, pictures },
      namings: namings.map(({ category, digest, box }) => ({ category, digest, box })),
      answers: answers.map(({ visit: { digests }, about, after }) => ({
        digests,
        about: nameNow(about),
        after,
      })),
      seen: Math.max(0, ...answers.map((each) => told.get(visitKey(each))?.seen ?? 0)),
    }),
  );
}

/** Undoes a deed, or does it again. `outcome` is the { answers, edits } that this brings about. */
export function revert(deed, outcome) {
  return enqueueDeed(deed, { answers: [], edits: [], ...outcome }, () => {
    const { before, after } = deed.receipt ?? {};
    if (JSON.stringify(before) === JSON.stringify(after)) throw api.conflict("It changed nothing.");
    return api.post("revert", { receipt: deed.receipt });
  });
}

function enqueueDeed(deed, job, request) {
  const run = async () => {
    const { receipt, seen } = await request();
    deed.receipt = receipt;
    for (const each of job.answers) {
      told.set(visitKey(each), { names: each.after, seen, clock: ++clock });
    }
    apply(stored, job.edits);
    const rows = [receipt.before, receipt.after].flatMap(Object.values).flat();
    const hasMore = receipt.made.length || receipt.removed.length || rows.some(([, box]) => box);
    if (hasMore) await load().catch(() => {});
    return receipt;
  };
  return enqueue({ ...job, run, isChange: true });
}

/** Sends any other change, after those before it, and returns the reply. */
export function send(...request) {
  const run = async () => {
    const reply = await api.post(...request);
    await load();
    return reply;
  };
  return enqueue({ run, isChange: true });
}

/** Sends a file in the same way. One that is too large is refused here, to get a clear message. */
export async function upload(path, file, values) {
  if (file.size <= state.maxUpload) return send(path, file, values);
  throw new Error(`It is over the limit of ${state.maxUpload / 2 ** 20} MB.`);
}

/** Reads everything again, since another tab or a command may have changed it. */
export function refresh(filter = where) {
  where = filter;
  const isQueued = queue.jobs.slice(1).some(({ run }) => run === load);
  return isQueued ? Promise.resolve() : enqueue({ run: load });
}

/** Waits until the changes so far are stored. */
export const settled = () => (queue.jobs.length ? enqueue({ run() {} }) : Promise.resolve());

function enqueue(job) {
  const done = queue.add(job);
  if (job.edits) version += 1;
  if (job.isChange) announce();
  return done;
}

function onSettled(job, error) {
  if (error) version += 1;
  else if (job.isChange) otherTabs.postMessage("changed");
  isOwnChange = Boolean(job.isChange && !error);
  announce();
  isOwnChange = false;
}

/** After a refusal, reads what the server has in its place. */
async function recover({ answers = [] }) {
  await load();
  for (const each of answers) {
    const { visit, about } = each;
    const reply = await api.post("known", { digests: visit.digests, about: nameNow(about) });
    told.set(visitKey(each), { ...reply, clock: ++clock });
  }
}

async function load() {
  const reply = await api.post("state", { where });
  const [text, known] = [JSON.stringify(reply), stored];
  if (text !== lastState || queue.outage) version += 1;
  const marks = reply.marks.map((mark) => ({ ...mark, order: ++serial }));
  stored = Map.groupBy(marks, (mark) => pictureKey(mark.category, mark));
  const own = new Set(unsent("edits").map((edit) => boxKey(edit.category, edit)));
  for (const mark of marks.filter(({ category }) => queryOf(category))) {
    const isKnown = known
      .get(pictureKey(mark.category, mark))
      ?.some(({ box }) => isSame(box, mark.box));
    if (!isKnown && !own.has(boxKey(mark.category, mark))) foreign.add(boxKey(mark.category, mark));
  }
  noteRenamings(reply.numbers);
  queries = new Map(reply.queries.map((query) => [query.category, query]));
  [state, lastState] = [reply, text];
  queue.resume();
}

/** A category keeps its number under a new name. Both lists are of [name, number]. */
function noteRenamings(numbers) {
  const names = new Map(numbers.map(([name, number]) => [number, name]));
  for (const [old, number] of state.numbers ?? []) {
    const name = names.get(number);
    if (!name || name === old) continue;
    for (const [former, later] of newNames) if (later === old) newNames.set(former, name);
    newNames.set(old, name);
  }
}

function apply(pictures, edits) {
  for (const edit of edits) {
    const { category, digest, photo, box, id, isExample, after } = edit;
    const marks = pictures.get(pictureKey(category, edit)) ?? [];
    const made = { digest, photo, box, id, isExample, category, verdict: after, order: ++serial };
    const others = marks.filter((mark) => !isSame(mark.box, box));
    pictures.set(pictureKey(category, edit), after ? [...others, made] : others);
  }
}

function announce() {
  shown = new Map(stored);
  apply(shown, unsent("edits"));
  const marks = [...shown.values()].flat().sort((a, b) => a.order - b.order);
  byCategory = Map.groupBy(marks, ({ category }) => category);
  onTheWay = new Map(unsent("answers").map((each) => [visitKey(each), each.after]));
  ({ outage } = queue);
  events.dispatchEvent(new Event("change"));
}

function catchUp() {
  refresh().catch(() => {}); // A failure shows as `outage`.
}

otherTabs.onmessage = () => document.hidden || catchUp();
document.addEventListener("visibilitychange", otherTabs.onmessage);
addEventListener("focus", otherTabs.onmessage);
addEventListener("beforeunload", (event) => isSaving() && event.preventDefault());
