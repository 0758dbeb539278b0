// The three lists that the page can show: a category's hits, its marks, and all photographs.
// A list only grows, so nothing moves under the person's eyes.

import * as store from "./store.js";

export const SHEET = 8; // Hits are shown so many at a time, each sheet from the latest ranking.
const PATIENCE_MS = 400; // After this, a ranking that lacks the last mark or two will do.

export const marksOf = (category) =>
  [...store.marks.values()].filter((mark) => mark.category === category);

class List {
  items = [];
  cursor = 0;
  isGrid = true;
  isDone = false; // Nothing is left to add.
  async grow() {}
}

export class Marks extends List {
  constructor(category, verdict) {
    super();
    const wanted = marksOf(category).filter((mark) => !verdict || mark.verdict === verdict);
    this.items = wanted.reverse().map(({ photo, box, id, image }) => ({ photo, box, id, image }));
    this.isDone = true;
  }
}

export class Photos extends List {
  constructor(contains) {
    super();
    this.contains = contains;
  }

  async grow() {
    const found = await store.get("photos", { offset: this.items.length, contains: this.contains });
    this.items.push(...found);
    this.isDone = !found.length;
  }
}

export class Hits extends List {
  isGrid = false;
  #ranking = [];
  #search = null; // The one that is running.
  #isStale = false;
  #seen = new Set();

  /**
   * With `several`, a photograph that has a find is searched for more.
   * `onRanked` gets the hits that would come next, to fetch their pictures ahead of time.
   */
  constructor(category, several, onRanked) {
    super();
    Object.assign(this, { category, several, onRanked });
  }

  /** Ranks again with every mark so far. Calls made meanwhile share one more search. */
  learn() {
    this.#isStale = true;
    this.#search ??= this.#rank().finally(() => (this.#search = null));
    return this.#search;
  }

  /** Fills the next sheet. */
  async grow(isPatient) {
    const room = SHEET - (this.items.length % SHEET);
    if (isPatient || this.#unseen().length < room) await (this.#search ?? this.learn());
    else await Promise.race([this.#search, store.pause(PATIENCE_MS)]);
    const found = this.#unseen().slice(0, room);
    for (const hit of found) this.#seen.add(store.keyOf(this.category, hit));
    this.items.push(...found);
    this.isDone = !found.length;
    this.onRanked(this.#unseen().slice(0, SHEET));
  }

  async #rank() {
    while (this.#isStale) {
      this.#isStale = false;
      await store.settled();
      const skipped = [...this.#seen].filter((key) => !store.marks.has(key)).length;
      const { category, several } = this;
      this.#ranking = await store.get("hits", { category, several, top: skipped + 4 * SHEET });
    }
    this.onRanked(this.#unseen().slice(0, SHEET));
  }

  /** Returns the hits to come. A photograph's other hits are `nearby` its best, unless `several`. */
  #unseen() {
    const finds = marksOf(this.category).filter(({ verdict }) => verdict === "right");
    const confirmed = new Set(this.several ? [] : finds.map(({ photo }) => photo?.digest));
    const unseen = this.#ranking.filter((hit) => {
      const key = store.keyOf(this.category, hit);
      return !this.#seen.has(key) && !store.marks.has(key) && !confirmed.has(hit.photo.digest);
    });
    if (this.several) return unseen;
    const byPhoto = Map.groupBy(unseen, ({ photo }) => photo.digest);
    return [...byPhoto.values()].map(([best, ...nearby]) => ({ ...best, nearby }));
  }
}

const RECENT = 24;

/** Returns the latest verdicts, and what they say about looking further. */
export function prospects(category) {
  const verdicts = marksOf(category).filter(({ photo }) => photo).map(({ verdict }) => verdict);
  const recent = verdicts.slice(-RECENT);
  const finds = recent.filter((verdict) => verdict === "right").length;
  const dry = verdicts.length - 1 - verdicts.lastIndexOf("right");
  const say = (level, title, detail) => ({ recent, room: RECENT, level, title, detail });
  if (dry === verdicts.length && dry >= RECENT / 2) {
    return say("dry", "Nothing yet.", `None in ${dry}. Try other likes, or an example.`);
  }
  if (dry >= RECENT) return say("dry", "Run dry.", `No find in ${dry}. Stop, or add an example.`);
  if (dry >= RECENT / 2) return say("slow", "Slowing down.", `No find in the last ${dry}.`);
  if (!finds || recent.length < SHEET) return say("early", "", "The next eight learn from your marks.");
  return say("paying", "Still finding.", `${finds} of the last ${recent.length} right.`);
}
