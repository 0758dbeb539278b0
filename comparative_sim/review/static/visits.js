// The lists of visits, which are answered about as a whole and never by a box.
//
// A visit is an item, which is its best frame. It also has the `digests` of all its photographs,
// some of its `frames` in the order of time, and `guesses`, each a name and its probability.

import { $, clamp } from "./dom.js";
import { List } from "./lists.js";
import { closeUpSource, filmSource, isReady } from "./pictures.js";
import * as store from "./store.js";

export const EMPTY = "empty";
export const UNKNOWN = "unknown";
const AHEAD = 8; // Questions that are kept ready, for keys that outrun the learner.
const TILE = 190; // Pixels across a visit on a sheet, about.

const keyOf = ({ digests }) => digests.toSorted()[0];

class Visits extends List {
  isOfVisits = true;
  isNaming = true;
  isGrid = false;
  about = null; // The one category that is asked about, if the question is a yes or no.

  answerTo(visit) {
    return store.answerTo(visit, this.about);
  }

  get unanswered() {
    return this.items.filter((visit) => !this.answerTo(visit));
  }

  /** The position of the next visit that has no answer, or just past the last one. */
  get nextOpen() {
    const found = this.items.findIndex((visit, n) => n > this.cursor && !this.answerTo(visit));
    return found < 0 ? this.items.length : found;
  }

  get wantedPictures() {
    const { upcoming } = this;
    const [soon, later] = [upcoming.slice(0, 2), upcoming.slice(2)];
    if (this.isGrid) return upcoming.map(closeUpSource);
    const all = (visit) => [closeUpSource(visit), ...[visit, ...visit.frames].map(filmSource)];
    return [...soon.flatMap(all), ...later.flatMap((visit) => all(visit).slice(0, 2))];
  }

  request(path, body) {
    return store.fetchVisits(path, { where: this.where, ...body }, this.about);
  }
}

/** What is most worth asking. A visit keeps its guesses once it is shown. */
export class Questions extends Visits {
  view = "questions";
  #ahead = [];
  #offered = new Set();
  #isExhausted = false;

  get #open() {
    return this.#ahead.filter((visit) => !this.#offered.has(keyOf(visit)));
  }

  get upcoming() {
    return [...super.upcoming, ...this.#open];
  }

  keepUp() {
    if (this.cursor >= this.items.length && this.#open.length) {
      this.items.push(this.#open.find(isReady) ?? this.#open[0]);
      this.#offered.add(keyOf(this.items.at(-1)));
    }
    const isFresh = this.version === store.version && !this.problem;
    this.isDone = isFresh && this.#isExhausted && !this.#open.length;
    const isLow = !this.#isExhausted && this.#open.length < AHEAD / 2;
    if (!this.canFetch || (isFresh && !isLow)) return;
    this.fetch(async () => {
      const skip = this.unanswered.flatMap(({ digests }) => digests);
      const { visits } = await this.request("questions", { count: AHEAD, skip });
      // One that was offered can come again only if its answer was taken back elsewhere.
      const isNews = visits.some((visit) => !this.#offered.has(keyOf(visit)));
      this.#ahead = visits;
      this.#isExhausted = visits.length < AHEAD || (!isNews && !this.#open.length);
    });
  }
}

/** A list that is fetched once. */
class Batch extends Visits {
  keepUp() {
    if (this.isDone || !this.canFetch) return;
    this.fetch(async () => {
      this.items = (await this.batch()).visits;
      this.isDone = true;
    });
  }
}

/** Visits drawn at random, whose answers show how well the others are named. */
export class SpotCheck extends Batch {
  view = "spot";

  batch() {
    return this.request("spot-check");
  }
}

/** Photographs drawn at random, whose answers show how many of one category are still missed. */
export class Check extends Batch {
  view = "check";
  isNaming = false;
  about = this.category;

  batch() {
    return this.request("check", { category: this.category });
  }
}

/** As many visits as fit the window, which are all believed to hold one species. */
export class Sheet extends Batch {
  view = "sheets";
  isGrid = true;
  skip = [];

  get canAccept() {
    return this.category !== UNKNOWN;
  }

  async batch() {
    const { width, height } = $("main").getBoundingClientRect();
    const [across, down] =
      width > 720 ? [0.72 * width - 60, 0.88 * height - 160] : [width - 24, height - 330];
    const columns = Math.max(Math.round(across / TILE), 2);
    const rows = clamp(Math.floor(down / ((0.75 * across) / columns + 2)), 2, 6);
    const { category, skip } = this;
    const reply = await this.request("sheet", { category, count: columns * rows, skip });
    Object.assign(this, { category: reply.category, columns });
    return reply;
  }
}

/** The visits that have been named, the latest first. */
export class Named extends Visits {
  view = "named";
  isGrid = true;
  wanted = 0; // The position up to which the person has scrolled.

  keepUp() {
    const isNearEnd = Math.max(this.cursor + AHEAD, this.wanted) >= this.items.length;
    if (!isNearEnd || this.isDone || !this.canFetch) return;
    this.fetch(async () => {
      const { category } = this;
      const { visits, next } = await this.request("named", { category, after: this.next });
      this.items.push(...visits);
      Object.assign(this, { next, isDone: !next });
    });
  }
}

export class Progress extends Visits {
  view = "progress";
  isDone = true;
}
