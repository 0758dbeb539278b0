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

function found({ confirmed, events }) {
  if (!confirmed) return "None found yet.";
  const grouped = events < confirmed ? `, in ${counted(events, "event")}` : "";
  return `Found in ${counted(confirmed, "photograph")}${grouped}.`;
}

function missed({ confirmed, estimate, low, high }) {
  if (estimate === null) return "";
  const [likely, least, most] = [estimate, low, high].map((total) =>
    Math.max(Math.round(total - confirmed), 0).toLocaleString("en"),
  );
  return most === "0" ? "Probably none is missed." : `About ${likely} more (${least} to ${most}).`;
}
