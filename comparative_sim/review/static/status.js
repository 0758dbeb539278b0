// What the page says about itself: a passing message, a fault, and whether the work is stored.

import { download, readingTime, verdictFields } from "../shared/judging.js";
import { $, counted } from "./dom.js";
import * as store from "./store.js";

let timer;
let fault = null; // Of the last thing that was tried.
let refused = []; // What the server would not store, until it is dismissed or made again.
let isEcho = false;

/** A message that `isRoutine` only repeats an answer, and so stands aside. */
export function say(text, { stays = false, isRoutine = false } = {}) {
  clearTimeout(timer);
  $("#said").textContent = text;
  $("#said").classList.toggle("routine", isRoutine);
  if (!stays) timer = setTimeout(() => ($("#said").textContent = ""), readingTime(text));
  fault = null;
  render();
}

/** Says that a key or a click did nothing. */
export const refuse = (text) => isEcho || say(text);

/** Runs the second half of a double click, which was no mistake and need not be told so. */
export function asEcho(action) {
  isEcho = true;
  try {
    action();
  } finally {
    isEcho = false;
  }
}

export function fail(message) {
  say("");
  fault = message;
  render();
}

const subjectOf = (each) => each.visit ?? each;

export function noteRefusal({ edits, answers }, reason) {
  const made = edits.filter(({ after }) => after);
  refused.push(
    ...[...answers, ...(made.length ? made : edits)].map((each) => ({ ...each, reason })),
  );
  say("");
}

/** Forgets the refusals on pictures that are now being judged again. */
export function clearRefusals({ edits, answers }) {
  const digests = new Set([...edits, ...answers].map((each) => subjectOf(each).digest));
  refused = refused.filter((old) => !digests.has(subjectOf(old).digest));
}

/** Returns such as "2 marks and 1 answer are". */
function are(changes) {
  const answers = changes.filter(({ visit }) => visit).length;
  const kinds = { mark: changes.length - answers, answer: answers };
  const parts = Object.entries(kinds).flatMap(([noun, number]) =>
    number ? counted(number, noun) : [],
  );
  return `${parts.join(" and ")} ${changes.length === 1 ? "is" : "are"}`;
}

function render() {
  const waiting = store.outage ? [...store.unsent("edits"), ...store.unsent("answers")] : [];
  const unstored = [...refused, ...waiting];
  const { photo } = subjectOf(refused.at(-1) ?? {});
  const sentences = [
    fault,
    refused.length && `${are(refused)} not stored${photo ? `, on ${photo.name}` : ""}.`,
    refused.at(-1)?.reason,
    store.outage,
    waiting.length && `${are(waiting)} waiting in this tab.`,
  ].filter(Boolean);
  $("#fault").hidden = !sentences.length;
  $("#fault span").textContent = sentences.join(" ");
  $("#rescue").hidden = !waiting.length;
  $("#dismiss").hidden = !fault && !refused.length;
  $("#saving").classList.toggle("problem", unstored.length > 0);
  if (unstored.length) $("#saving").textContent = `${are(unstored)} not stored`;
  else $("#saving").textContent = store.isSaving() ? "Storing…" : "All is stored";
}

/** Saves what is waiting as a marks file, since a restarted server has another address. */
function rescue() {
  const marks = store.unsent("edits").map(({ category, digest, photo, box, after, changed }) => ({
    ...{ category, digest, box, changed, image: photo?.name ?? "", path: null },
    ...verdictFields(after),
  }));
  const answers = store.unsent("answers").flatMap(({ visit, about, after, changed }) =>
    visit.digests.map((digest) => ({
      digest,
      categories: after,
      changed,
      ...(about && { about }),
    })),
  );
  const name = `${store.state.folder}-unstored-marks.json`;
  download(
    new Blob([JSON.stringify({ ...store.state.marksHeader, marks, answers }, null, 2)]),
    name,
  );
  say(`Saved ${name}. Start review again, and drop that file on the new page.`, { stays: true });
}

$("#rescue").onclick = rescue;
$("#dismiss").onclick = () => {
  refused = [];
  say("");
};
store.events.addEventListener("change", render);
