// What the page says about itself: a passing message, a fault, and whether the marks are stored.

import { download, readingTime, verdictFields } from "../shared/judging.js";
import { $, counted } from "./dom.js";
import * as store from "./store.js";

let timer;
let fault = null; // Of the last thing that was tried.
let refused = []; // Edits that the server would not store, until they are dismissed or made again.

export function say(text, { stays = false } = {}) {
  clearTimeout(timer);
  $("#said").textContent = text;
  if (!stays) timer = setTimeout(() => ($("#said").textContent = ""), readingTime(text));
  fault = null;
  render();
}

export function fail(message) {
  say("");
  fault = message;
  render();
}

export function noteRefusal(category, edits, reason) {
  const made = edits.filter(({ after }) => after);
  refused.push(...(made.length ? made : edits).map((edit) => ({ ...edit, category, reason })));
  render();
}

/** Forgets the refusals on pictures that are now being judged again. */
export function clearRefusals(category, edits) {
  const isRedone = (old) => old.category === category && edits.some((e) => e.digest === old.digest);
  refused = refused.filter((old) => !isRedone(old));
}

function render() {
  const waiting = store.outage ? store.unsent().length : 0;
  const unstored = refused.length + waiting;
  const are = (number) => `${counted(number, "mark")} ${number === 1 ? "is" : "are"}`;
  const { photo, reason } = refused.at(-1) ?? {};
  const sentences = [
    fault,
    reason && `${are(refused.length)} not stored${photo ? `, on ${photo.name}` : ""}. ${reason}`,
    store.outage,
    waiting && `${are(waiting)} waiting in this tab.`,
  ].filter(Boolean);
  $("#fault").hidden = !sentences.length;
  $("#fault span").textContent = sentences.join(" ");
  $("#rescue").hidden = !waiting;
  $("#dismiss").hidden = !fault && !reason;
  $("#saving").classList.toggle("problem", unstored > 0);
  if (unstored) $("#saving").textContent = `${are(unstored)} not stored`;
  else $("#saving").textContent = store.isSaving() ? "Storing…" : "Every mark is stored";
}

/** Saves the waiting marks as a marks file, since a restarted server has another address. */
function rescue() {
  const marks = store.unsent().map(({ category, digest, photo, box, after, changed }) => ({
    ...{ category, digest, box, changed, image: photo?.name ?? "", path: null },
    ...verdictFields(after),
  }));
  const name = `${store.state.folder}-unstored-marks.json`;
  download(new Blob([JSON.stringify({ ...store.state.marksHeader, marks }, null, 2)]), name);
  say(`Saved ${name}. To store its marks, give it to comparative-sim search as --examples.`, {
    stays: true,
  });
}

$("#rescue").onclick = rescue;
$("#dismiss").onclick = () => {
  refused = [];
  say("");
};
store.events.addEventListener("change", render);
