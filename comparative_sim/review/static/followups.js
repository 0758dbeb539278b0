// What is asked after a find: the other likely boxes of its photograph, and the frames of its event
// that were not on the screen. Left unmarked, those animals would be exported as background.

import * as api from "./api.js";
import { areNested, isWhole } from "./boxes.js";
import * as store from "./store.js";

const AHEAD = 3; // Hits whose other boxes are fetched before they are judged.
export const MOST_FRAMES = 8; // Shown, and judged, at a time.

export class FollowUps {
  isBusy = false;
  #list;
  #likely = new Map(); // By digest, the photograph's likely boxes.
  #outdated = new Set(); // Digests whose boxes are to be fetched again, now that they have a find.
  #finds = [];
  #skipped = new Set();

  constructor(list) {
    this.#list = list;
  }

  /** Notes items that were just marked right, and the event that they are of. */
  follow(finds) {
    this.#finds = [...this.#finds.filter((find) => !finds.includes(find)), ...finds];
    for (const { digest } of finds.filter(leavesRoom)) this.#outdated.add(digest);
  }

  skip(question) {
    for (const each of [question, ...(question.frames ?? [])]) this.#skipped.add(keyOf(each));
  }

  /** Returns the unjudged boxes of the item's photograph that lie on other objects. */
  othersOn(item) {
    const marks = store.marksOn(this.#list.category, item);
    const taken = [item, ...marks.filter(store.isFind)];
    return (this.#likely.get(item.digest) ?? []).filter(
      (other) => !this.#markOn(other) && !taken.some(({ box }) => areNested(box, other.box)),
    );
  }

  /** Returns the first open question, as an item. The latest find's come first. */
  next() {
    const isOpen = (item) => !this.#skipped.has(keyOf(item));
    const isRight = (item) => this.#markOn(item)?.verdict === "right";
    for (const find of this.#finds.toReversed()) {
      if (![find, ...(find.frames ?? [])].some(isRight)) continue;
      const other = isRight(find) && this.othersOn(find).find(isOpen);
      if (other) return { ...other, asks: "another" };
      const [frame, ...frames] = (find.frames ?? []).filter((f) => isOpen(f) && !this.#markOn(f));
      if (frame) return { ...frame, frames: frames.slice(0, MOST_FRAMES - 1), asks: "frames" };
    }
    return null;
  }

  /** The boxes that may be asked about soon. */
  get upcoming() {
    return [this.next() ?? [], this.#ahead.flatMap((item) => this.othersOn(item))].flat();
  }

  /** Fetches the boxes that are missing. If that fails, it tries after the next change. */
  async keepUp() {
    const missing = this.#ahead
      .filter(leavesRoom)
      .map(({ digest }) => digest)
      .filter((each) => !this.#likely.has(each));
    const digests = [...new Set([...this.#outdated, ...missing])].slice(0, 2 * MOST_FRAMES);
    if (this.isBusy || !digests.length || store.outage || this.failedAt === store.version) return;
    this.isBusy = true;
    try {
      await store.settled();
      const found = await api.post("others", { category: this.#list.category, digests });
      digests.forEach((digest, position) => {
        this.#likely.set(digest, found[position]);
        if (!missing.includes(digest)) this.#outdated.delete(digest);
      });
    } catch {
      this.failedAt = store.version;
    }
    this.isBusy = false;
    this.#list.onChange();
  }

  get #ahead() {
    return this.#list.items.slice(this.#list.cursor, this.#list.cursor + AHEAD);
  }

  #markOn(item) {
    return store.markOn(this.#list.category, item);
  }
}

const leavesRoom = (item) => !isWhole(item); // For other boxes beside it.
const keyOf = ({ digest, box }) => `${digest} ${box}`;
