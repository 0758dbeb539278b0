// One item at a time: its photograph, its close-up, the question, and the frames of its event.

import { showVerdict } from "../shared/judging.js";
import { area, isSame, isWhole } from "./boxes.js";
import { nameOf, whenAndWhere } from "./cards.js";
import { $, element, setChildren } from "./dom.js";
import { playClip, stopClip } from "./film.js";
import { closeUpSource, fullSource, showPicture, wholeSource } from "./pictures.js";
import * as selection from "./selection.js";
import { asMarked, aside, current, list, subject, verdictOf } from "./selection.js";
import { Stage } from "./stage.js";
import { say } from "./status.js";
import * as store from "./store.js";

const LONG_NAME = 24; // Characters, above which the question is set smaller.

export const stage = new Stage($("#stage"), {
  onPick: pick,
  onDraft: renderViewer,
  onDrop: () => say("That box was not stored."),
});
export const frameHolders = new WeakMap(); // By frame.

let drawn; // The subject at the last drawing.

const bySize = (a, b) => area(b.box) - area(a.box) || String(a.box).localeCompare(String(b.box));
const isOneBox = (one, other) =>
  other && one.digest === other.digest && isSame(asMarked(one).box, asMarked(other).box);

/** Returns the other marks and likely boxes on the subject's photograph. Small ones come last. */
export function boxesBeside() {
  const hit = current()?.digest === subject().digest && current().box && !verdictOf(current());
  const likely = subject().box ? (list.followUps?.othersOn(hit ? current() : subject()) ?? []) : [];
  return [...store.marksOn(list.category, subject()), ...(hit ? [current()] : []), ...likely]
    .filter((other) => !isOneBox(other, subject()))
    .sort(bySize);
}

/** Lets the keys act on another box or frame. With none, goes back to the list's own item. */
function pick(other) {
  if (!other && (aside?.asks || !aside)) return;
  if (!other || isOneBox(other, current())) return selection.select(list.cursor);
  const { digest, photo, box } = other;
  const question = aside?.asks && { asks: "another", resumeAt: aside.resumeAt };
  selection.select(list.cursor, { digest, photo, box, ...question });
}

export function pickNextBox() {
  if (!subject()?.photo) return;
  const isNext = (other) => !aside || bySize(asMarked(aside), other) < 0;
  pick(boxesBeside().find((other) => !isOneBox(other, current()) && isNext(other)));
}

export const playSubject = () => subject().photo.isClip && playClip(stage, subject());

export function renderViewer() {
  const shown = selection.isGrid() || list.isOfVisits ? undefined : subject();
  const isOther = drawn !== shown;
  drawn = shown;
  $("#viewer").hidden = !shown;
  if (isOther) stage.reset(); // A zoom could hide the next box of one photograph.
  if (isOther || stage.draft) stopClip(stage);
  if (!shown) return;
  const item = asMarked(subject());
  const { digest, photo, box, why } = item;
  const verdict = verdictOf(item);
  // The close-up of a whole photograph is the same picture, and only stands in until that comes.
  const preview = photo && (!box || isWhole(item)) && closeUpSource(item);
  $("#viewer").classList.toggle("whole", Boolean(preview));
  $("#stage").hidden = !photo;
  if (photo) {
    const labelled = store
      .findsBeside(list.category, item)
      .map((mark) => ({ box: mark.box, label: mark.category }));
    const sources = { preview, source: wholeSource(item), fullSource: fullSource(item) };
    stage.show({ ...photo, ...sources, box, verdict, others: [...boxesBeside(), ...labelled] });
  }
  showPicture($("#close-up"), item);
  showVerdict($("#panel"), stage.draft ? null : verdict);
  Object.assign($("#panel").dataset, { digest, box, asks: aside?.asks ?? "" });
  for (const button of $("#panel .verdict").children) button.disabled = !box && !stage.draft;
  $("#other-name").disabled = !box || !photo;
  $("#question").textContent = question();
  $("#question").classList.toggle("long", list.category.length > LONG_NAME);
  $("#name").textContent = nameOf(item);
  $("#when").textContent = whenAndWhere(item);
  $("#why").textContent = why?.length ? `Raised by ${why.join("; ")}.` : "";
  $("#hint").textContent = hint();
  $("#skip").hidden = !aside?.asks && !stage.draft;
  $("#skip").textContent = stage.draft ? "Drop the box" : "Skip";
  $("#take-back").hidden = !verdict || !$("#skip").hidden;
  $("#play-clip").hidden = !photo?.isClip;
  renderFrames();
  renderFinds();
}

function question() {
  const name = `“${list.category}”`;
  if (stage.draft) return `Is the ${stage.draft.isNew ? "new" : "changed"} box ${name}?`;
  if (!subject().box) return `Where is ${name}?`;
  if (aside?.asks === "another") return `Is this another ${name}?`;
  const [judged, shown] = [selection.targets().length, selection.shownFrames().length];
  if (judged === 1) return `Is this ${name}${shown ? ", in this frame" : ""}?`;
  return `Is this ${name}, in ${judged === shown ? "all" : "these"} ${judged} frames?`;
}

function hint() {
  if (stage.draft) return "It is stored when you answer. Arrows move it, and with Shift resize it.";
  if (aside?.asks === "another") return "This photograph has a find, and may hold more.";
  if (selection.frame) return "The keys now act on this frame alone. Esc goes back.";
  if (selection.shownFrames().length) return "If a frame differs, click it and judge it first.";
  if (aside?.asks) return "This frame is of the same event as your find.";
  if (aside) return "The keys now act on this box alone. Esc goes back.";
  if (!current().photo) return "";
  if (!current().box) return "Drag a box around each one, or press D.";
  if (isWhole(asMarked(current()))) return "You may drag a box around it.";
  return "Drag the box or an edge to fix it, or draw a new one.";
}

function renderFrames() {
  const frames = selection.shownFrames().sort((a, b) => a.time.localeCompare(b.time));
  const targets = selection.targets();
  for (const frame of frames) {
    if (!frameHolders.has(frame)) {
      const onclick = () =>
        selection.select(list.cursor, aside, selection.frame === frame ? null : frame);
      frameHolders.set(frame, element("div", { title: frame.photo.name, onclick }));
    }
    const holder = frameHolders.get(frame);
    holder.dataset.verdict = verdictOf(frame) ?? "";
    holder.setAttribute("aria-current", targets.includes(frame));
    showPicture(holder, asMarked(frame));
  }
  setChildren(
    $("#frames"),
    frames.map((frame) => frameHolders.get(frame)),
  );
}

/** The first few examples and finds stand beside the hit, to compare it with. */
function renderFinds() {
  const finds = store.marksOf(list.category).filter(({ verdict }) => verdict === "right");
  $("#finds").hidden = !finds.length;
  $("#finds")
    .querySelectorAll("div")
    .forEach((holder, position) => {
      holder.hidden = !finds[position];
      if (finds[position]) showPicture(holder, finds[position]);
    });
}
