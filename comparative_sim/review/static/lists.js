// The lists of boxes and photographs: a category's hits, its marks, and all photographs.
// A list only grows, so nothing moves under the person's eyes. Its cursor may stand just past its
// end, where the person waits for more or is told that there is none.

import * as api from "./api.js";
import { areOneObject, isWhole } from "./boxes.js";
import { FollowUps, MOST_FRAMES } from "./followups.js";
import { closeUpSource, isReady, wholeSource } from "./pictures.js";
import * as store from "./store.js";

export const SHEET = 8; // Hits are shown so many at a time.
const RESERVE = 4 * SHEET; // Hits that are kept ready, for keys that outrun the ranking.

export class List {
  items = [];
  cursor = 0;
  isGrid = true;
  isBusy = false; // A request is under way.
  isDone = false; // Nothing is left to add.
  problem = null;
  notes = [];
  #category;

  /** `options` are { category, where, several, onChange }. */
  constructor(options) {
    Object.assign(this, options);
  }

  /** It follows a renaming. */
  get category() {
    return store.nameNow(this.#category);
  }

  set category(name) {
    this.#category = name;
  }

  get sheetStart() {
    const position = this.isDone ? Math.min(this.cursor, this.items.length - 1) : this.cursor;
    return Math.max(position - (position % SHEET), 0);
  }

  /** The items to come, whose pictures are worth fetching. */
  get upcoming() {
    return this.items.slice(this.cursor, this.cursor + SHEET);
  }

  /** The addresses of the pictures that come next, the most urgent first. */
  get wantedPictures() {
    const upcoming =
      this.followUps || !this.isGrid ? this.upcoming.filter(({ photo }) => photo) : [];
    const [soon, later] = [upcoming.slice(0, 3), upcoming.slice(3)];
    const frames = soon.flatMap((item) => item.frames?.slice(0, MOST_FRAMES - 1) ?? []);
    return [
      ...[...soon, ...frames, ...(this.followUps?.upcoming ?? [])].map(closeUpSource),
      ...(this.isGrid ? [] : soon.map(wholeSource)),
      ...later.map(closeUpSource),
    ];
  }

  /** Adds or asks for what the cursor needs. It is called after every change. */
  keepUp() {}

  async fetch(task) {
    Object.assign(this, { isBusy: true, problem: null });
    const version = store.version;
    await task().catch((error) => (this.problem = error));
    Object.assign(this, { isBusy: false, version: this.problem ? store.version : version });
    this.onChange();
  }

  /** After a failure, nothing is tried until something has changed. */
  get canFetch() {
    return !this.isBusy && !store.outage && !(this.problem && this.version === store.version);
  }
}

export class Marks extends List {
  view = "marks";
  isDone = true;

  constructor(options, verdict) {
    super(options);
    const wanted = store
      .marksOf(this.category)
      .filter((mark) => !mark.isOutside && (!verdict || mark.verdict === verdict));
    this.items = wanted
      .toReversed()
      .map(({ digest, photo, box, id, isExample }) => ({ digest, photo, box, id, isExample }));
  }
}

export class Photos extends List {
  view = "photos";
  wanted = 0; // The position up to which the person has scrolled.

  constructor(options, contains) {
    super(options);
    this.contains = contains;
  }

  keepUp() {
    const isNearEnd = Math.max(this.cursor + SHEET, this.wanted) >= this.items.length;
    if (!isNearEnd || this.isDone || !this.canFetch) return;
    this.fetch(async () => {
      const { contains, where } = this;
      const found = await api.post("photos", { offset: this.items.length, contains, where });
      this.items.push(...found);
      this.isDone = !found.length;
    });
  }
}

/** A category's hits. Each photograph is offered once, by the latest ranking that is at hand. */
export class Hits extends List {
  view = "hits";
  isGrid = false;
  followUps = new FollowUps(this);
  isPatient = false; // The person would rather wait for a ranking that knows every mark.
  #ranked = [];
  #older = []; // Of earlier rankings, those whose pictures are ready.
  #isExhausted = false; // Asking again would bring no more.
  #offered = new Set();

  add(hit) {
    this.items.push(hit);
    this.#isExhausted = false;
    for (const { digest } of [hit, ...(hit.frames ?? [])]) this.#offered.add(digest);
  }

  get upcoming() {
    const [ranked, older] = [this.#ranked, this.#older].map((hits) => this.#open(hits));
    const next = ranked.slice(0, Math.max(SHEET, RESERVE - older.length));
    return [...super.upcoming, ...next, ...older];
  }

  keepUp() {
    const isFresh = this.version === store.version && !this.problem;
    const ranked = this.#open(this.#ranked);
    if (isFresh) {
      const sheetEnd = this.cursor - (this.cursor % SHEET) + SHEET;
      while (this.items.length < sheetEnd && ranked.length) this.add(ranked.shift());
      this.isPatient = false;
    } else if (this.cursor >= this.items.length && !this.isPatient) {
      // The rest of the sheet waits for the ranking, so that it too learns from the last mark.
      const all = [...ranked, ...this.#open(this.#older)];
      if (all.length) this.add(all.find(isReady) ?? all[0]);
    }
    this.isDone = isFresh && this.#isExhausted && !ranked.length;
    const isLow = !this.#isExhausted && ranked.length < RESERVE;
    if (this.canFetch && (!isFresh || isLow)) this.fetch(() => this.#rank());
  }

  async #rank() {
    await store.settled();
    const { category, where, several } = this;
    const [top, skip] = [RESERVE + SHEET, [...this.#offered]];
    const { hits, notes } = await api.post("hits", { category, where, several, top, skip });
    const fresh = new Set(hits.map(({ digest }) => digest));
    const left = this.#open([...this.#ranked, ...this.#older]);
    this.#older = left.filter((hit) => !fresh.has(hit.digest) && isReady(hit)).slice(0, RESERVE);
    [this.#ranked, this.notes] = [hits, notes];
    this.#isExhausted = skip.length === this.#offered.size && this.#open(hits).length < RESERVE;
  }

  /** Returns the hits that have been neither offered nor settled since they were ranked. */
  #open(hits) {
    const isFound = (hit) => store.marksOn(this.category, hit).some(store.isFind);
    const isTaken = (hit) =>
      !isWhole(hit) &&
      store.findsBeside(this.category, hit).some(({ box }) => areOneObject(box, hit.box));
    return hits.filter(
      (hit) =>
        ![hit, ...hit.frames].some(({ digest }) => this.#offered.has(digest)) &&
        !store.markOn(this.category, hit) &&
        (this.several || !(isFound(hit) || isTaken(hit))),
    );
  }
}
