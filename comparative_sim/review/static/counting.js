// How many have been found, and how many are probably still missed.

import { post } from "./api.js";
import { $, counted } from "./dom.js";
import { filters, list } from "./selection.js";
import * as store from "./store.js";

const PAUSE_MS = 1000; // Counting reads the whole collection, so it waits for a pause in the marks.

let latest = {}; // { key, version, count }
let timer = null;
let timerFor;
let isCounting = false;

const keyNow = () => JSON.stringify([list.category, filters.where]);
const isFresh = () => latest.key === keyNow() && latest.version === store.version;

export function renderCount() {
  if (!list.questions) return;
  const wanted = `${keyNow()} ${store.version}`;
  if (!isFresh() && timerFor !== wanted && !isCounting) {
    clearTimeout(timer);
    [timer, timerFor] = [setTimeout(count, PAUSE_MS), wanted];
  }
  const known = latest.key === keyNow() && latest.count;
  $("#found").textContent = known ? found(known) : "";
  $("#missed").textContent = known ? missed(known) : "";
  $("#tally").classList.toggle("stale", !isFresh());
}

async function count() {
  const asked = { key: keyNow(), version: store.version };
  const body = { category: list.category, where: filters.where };
  isCounting = true;
  const count = await store
    .settled()
    .then(() => post("count", body))
    .catch(() => null);
  [latest, isCounting, timerFor] = [{ ...asked, count }, false, null];
  renderCount();
}

function found({ photographs, events }) {
  if (!photographs.found) return "None found yet.";
  const grouped = events.found < photographs.found ? `, in ${counted(events.found, "event")}` : "";
  return `Found in ${counted(photographs.found, "photograph")}${grouped}.`;
}

function missed({ photographs, events }) {
  if (!photographs.missed.length) return "";
  const [likely, least, most] = photographs.missed.map((each) => each.toLocaleString("en"));
  if (most === "0") return "Probably none is missed.";
  const [visits] = events.missed;
  const hasBursts = events.found < photographs.found && visits > 0;
  const grouped = hasBursts ? `, with about ${counted(visits, "new event")}` : "";
  return `${likely === "0" ? "Probably no" : `About ${likely}`} more (${least} to ${most})${grouped}.`;
}
