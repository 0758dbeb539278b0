// How far the work has come: the count of one category, or the progress of naming them all.

import { post } from "./api.js";
import { $, counted, element } from "./dom.js";
import * as selection from "./selection.js";
import { filters, list } from "./selection.js";
import * as store from "./store.js";

const PAUSE_MS = 600; // Counting reads the whole collection, so it waits for a pause in the work.

/** The server's latest reply to a question that is asked again after every change. */
class Reading {
  #latest = {}; // { key, version, reply }
  #timer = null;
  #timerFor;
  #isAsking = false;
  #took = 0; // Milliseconds of the last reply.

  constructor(path, bodyNow) {
    Object.assign(this, { path, bodyNow });
  }

  get #key() {
    return JSON.stringify(this.bodyNow());
  }

  get isFresh() {
    return this.#latest.key === this.#key && this.#latest.version === store.version;
  }

  /** It may be out of date. */
  get reply() {
    return this.#latest.key === this.#key ? this.#latest.reply : null;
  }

  keepUp() {
    const wanted = `${this.#key} ${store.version}`;
    if (this.isFresh || this.#timerFor === wanted || this.#isAsking || list.isBusy) return;
    clearTimeout(this.#timer);
    // In a large collection, counting after every answer would hold up the next questions.
    const pause = this.reply && selection.subject() ? Math.max(PAUSE_MS, 2 * this.#took) : 0;
    [this.#timer, this.#timerFor] = [setTimeout(() => this.#ask(), pause), wanted];
  }

  async #ask() {
    const [asked, body] = [{ key: this.#key, version: store.version }, this.bodyNow()];
    const start = performance.now();
    this.#isAsking = true;
    const reply = await store
      .settled()
      .then(() => post(this.path, body))
      .catch(() => null);
    [this.#latest, this.#isAsking, this.#timerFor] = [{ ...asked, reply }, false, null];
    this.#took = performance.now() - start;
    selection.events.dispatchEvent(new Event("counted"));
  }
}

const count = new Reading("count", () => ({ category: list.category, where: filters.where }));
export const progress = new Reading("progress", () => ({ where: filters.where }));

const number = (value) => value.toLocaleString("en");
const capital = (text) => text.replace(/^./, (letter) => letter.toUpperCase());

export function renderCount() {
  const reading = list.isNaming ? progress : ["hits", "check"].includes(list.view) && count;
  if (!reading || !store.state.queries.length) return;
  reading.keepUp();
  const { reply } = reading;
  const [found, missed, advice] = reply ? (list.isNaming ? ofProgress : ofCount)(reply) : [];
  $("#found").textContent = found ?? "";
  $("#missed").textContent = missed ?? "";
  for (const part of document.querySelectorAll(".advice")) part.textContent = advice ?? "";
  document.body.classList.toggle("stale", !reading.isFresh);
  if (list.view === "progress") renderTable(reply);
}

function ofCount({ photographs, events, advice, isProbablyAbsent, sentence }) {
  const hasBursts = ["found", "high"].some((key) => events[key] < photographs[key]);
  const grouped = hasBursts ? `, in ${counted(events.found, "visit")}` : "";
  const found = photographs.found
    ? `Found in ${counted(photographs.found, "photograph")}${grouped}.`
    : "None found yet.";
  if (isProbablyAbsent) return [found, `${capital(sentence)}.`, advice];
  if (photographs.high === null) return [found, "", advice];
  if (photographs.high === photographs.found) return [found, "Probably none is missed.", advice];
  const [likely, least, most] = ["estimate", "low", "high"].map((key) =>
    number(Math.max(photographs[key] - photographs.found, 0)),
  );
  const more = `${likely === "0" ? "Probably no" : `About ${likely}`} more (${least} to ${most}).`;
  return [found, hasBursts ? `${more} In all, ${sentence}.` : more, advice];
}

const ofProgress = ({ visits, named, accuracy }) => [
  `You have named ${number(named)} of ${counted(visits, "visit")}.`,
  accuracy.sentence,
];

/** Says what the random check shows, or why one is needed. */
export function aboutStopping({ visits, named, accuracy }) {
  if (named === visits) return "Every visit is named.";
  const { sentence, checked, pending } = accuracy;
  const waiting = pending
    ? ` ${counted(pending, "visit")} of the check still ${pending > 1 ? "wait" : "waits"}.`
    : "";
  if (!sentence) {
    return `The other ${number(visits - named)} have a best guess. A random check tells how many of those are right.${waiting}`;
  }
  return `${sentence} That rests on ${counted(checked, "visit")} drawn at random. Stop if the lower number is good enough.${waiting}`;
}

let tabled; // The reply that the table shows.

function renderTable(reply) {
  if (reply === tabled) return;
  tabled = reply;
  $("#season h2").textContent = reply ? ofProgress(reply)[0] : "Counting…";
  $("#stopping").textContent = reply ? aboutStopping(reply) : "";
  $("#season .primary").hidden = !reply || reply.named === reply.visits;
  const species = reply?.species.toSorted((a, b) => b.events.estimate - a.events.estimate) ?? [];
  const most = Math.max(1, ...species.map(({ events }) => events.high));
  const rows = species.map(({ category, guessed, events, sentence }) => {
    const link = (value, view) => {
      const onclick = () => selection.open(category, view);
      return element(
        "td",
        {},
        value ? element("button", { className: "link", onclick }, number(value)) : "0",
      );
    };
    const bar = element("div", { className: "interval" }, element("b"), element("i"));
    for (const [key, value] of Object.entries(events))
      bar.style.setProperty(`--${key}`, value / most);
    const cells = [
      link(events.found, "named"),
      link(guessed, "sheets"),
      element("td", {}, sentence),
    ];
    return element(
      "tr",
      {},
      element("th", { scope: "row" }, category),
      ...cells,
      element("td", {}, bar),
    );
  });
  $("#season tbody").replaceChildren(...rows);
}
