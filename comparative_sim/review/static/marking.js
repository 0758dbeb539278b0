// The acts that change marks. A verdict falls only on a picture that has been seen.

import { describeChange, isOnScreen, verdictAfterClick } from "../shared/judging.js";
import { conflict } from "./api.js";
import { areAlike, areNested, areOneObject, isSame, isWhole } from "./boxes.js";
import { cardOf, followSight } from "./cards.js";
import { $, counted } from "./dom.js";
import * as history from "./history.js";
import { SHEET } from "./lists.js";
import { isSeen, wasSeen } from "./pictures.js";
import * as selection from "./selection.js";
import { asMarked, aside, current, list, subject, verdictOf } from "./selection.js";
import { clearRefusals, noteRefusal, say } from "./status.js";
import * as store from "./store.js";
import { boxesBeside, frameHolders, stage } from "./viewer.js";

const editOf = (item, after) => ({ ...asMarked(item), before: verdictOf(item), after });
const reversed = (edits) =>
  edits.map((edit) => ({ ...edit, before: edit.after, after: edit.before }));
const stamped = (edits) => edits.map((edit) => ({ ...edit, changed: Date.now() }));

/** Returns the act of making these edits here, which `what` names. */
function actOf(edits, what) {
  const [{ category }, place] = [list, selection.bookmark()];
  const pictures = new Set(edits.map(({ digest }) => digest)).size;
  const where = pictures > 1 ? counted(pictures, "picture") : edits[0].photo?.name.split("/").pop();
  return {
    text: `${what} for ${category}${where ? ` on ${where}` : ""}`,
    async run(isUndo) {
      const wanted = isUndo ? reversed(edits) : edits;
      if (!store.queryOf(category)) throw conflict(`There is no ${category} any more.`);
      selection.returnTo(place);
      if (store.areAs(category, wanted, "before")) {
        await store.edit(category, stamped(wanted), { waits: false });
      } else if (!store.areAs(category, wanted, "after")) {
        throw conflict("It has been changed elsewhere since, and that change stays.");
      }
    },
  };
}

export const recordExamples = (edits) => history.record(actOf(edits, "the new example"));

function perform(edits, what) {
  const [{ category }, act] = [list, actOf(edits, what)];
  clearRefusals(category, edits);
  history.record(act);
  store.edit(category, stamped(edits), { waits: true }).catch((error) => {
    history.forget(act);
    noteRefusal(category, edits, error.message);
  });
}

function setVerdict(items, verdict) {
  const edits = items
    .map((item) => editOf(item, verdict))
    .filter(({ before }) => before !== verdict);
  if (edits.length) perform(edits, describeChange(edits[0].before, verdict));
  if (verdict === "right") list.questions?.follow([selection.shownItem(), ...items.toReversed()]);
}

/** Returns whether the subject was before the person's eyes at `time`. If not, says so. */
function hasSeenSubject(time) {
  if (!subject()?.box) {
    if (selection.isWaiting()) say("The next hit is not here yet, so nothing was marked.");
    return false;
  }
  const holders = selection.isGrid()
    ? [cardOf(current()).firstChild]
    : [$("#close-up"), $("#stage")];
  if (holders.some((holder) => isSeen(holder, time))) return true;
  say("That picture was not on the screen, so it was not marked.");
  if (selection.isGrid()) followSight();
  else if (!holders.some(isOnScreen)) $("#viewer").scrollIntoView({ block: "nearest" });
  return false;
}

/** Judges the subject, with the frames that go along and have been seen, and moves on. */
export function judge(verdict, time) {
  if (!hasSeenSubject(time)) return;
  const [item, ...along] = selection.targets();
  setVerdict([item, ...along.filter((frame) => wasSeen(frameHolders.get(frame), time))], verdict);
  const isOpen = (frame) => !verdictOf(frame) && !frameHolders.get(frame).failedAt;
  if (selection.shownFrames().some(isOpen)) selection.select(list.cursor, aside);
  else if (aside && !aside.asks) selection.select(list.cursor);
  else selection.advance();
}

/** A click on a card's button judges it where it stands. */
export function judgeCard(item, event) {
  selection.select(list.items.indexOf(item));
  const verdict = verdictAfterClick(event, event.target.value, verdictOf(item));
  if (!verdict || cardOf(item).firstChild.dataset.shownAt) setVerdict([item], verdict);
}

/** Marks the sheet's unjudged hits wrong. Those not yet seen are brought into view instead. */
export function judgeTheRest(time) {
  if (list.view !== "hits" || !current()) return void hasSeenSubject(time);
  const rest = selection.shownItems().filter((item) => !verdictOf(item));
  const pictureOf = (item) => cardOf(item).firstChild;
  const seen = rest.filter((item) => wasSeen(pictureOf(item), time));
  const unseen = rest.filter((item) => !seen.includes(item) && !pictureOf(item).failedAt);
  const edits = seen.map((item) => editOf(item, "wrong"));
  if (edits.length) perform(edits, counted(edits.length, "“wrong” mark"));
  if (unseen.length) {
    selection.select(list.items.indexOf(unseen[0]));
    cardOf(unseen.at(-1)).scrollIntoView({ block: "nearest" });
    return say(`Marked ${seen.length} wrong. You had not seen the other ${unseen.length} yet.`);
  }
  list.isPatient = true;
  selection.advance(list.sheetStart + SHEET);
}

export function takeBack() {
  const holder = current() && selection.isGrid() ? cardOf(current()) : $("#viewer");
  if (verdictOf(subject()) && isOnScreen(holder)) setVerdict(selection.targets(), null);
}

/** A box that the person draws or fixes is stored at once, as right unless it has a verdict. */
function setBox(box, isNew) {
  const { digest, photo } = subject();
  // Beside a box that has been judged, a new one is more likely a neighbour than a correction.
  const isPlaced = (other) => verdictOf(other) && !isWhole(asMarked(other));
  const isRedrawn = (other) =>
    other.box && (isPlaced(other) ? areAlike : areNested)(box, asMarked(other).box);
  const item = isNew ? [subject(), ...boxesBeside()].find(isRedrawn) : subject();
  const [old, drawn] = [item && asMarked(item), { digest, photo, box }];
  const marks = store.marksOn(list.category, drawn);
  const taken = marks.find((mark) => isSame(mark.box, box));
  const after = (!isNew && verdictOf(item)) || "right";
  const removal = marks
    .filter((mark) => mark !== taken && (isSame(mark.box, old?.box) || areOneObject(mark.box, box)))
    .map((mark) => editOf(mark, null));
  if (!removal.length && taken?.verdict === after) return;
  if (item) store.noteMove(list.category, old, box);
  const frame = selection.shownFrames().find((each) => each === item);
  if (frame) selection.select(list.cursor, aside, frame);
  else if (item !== subject())
    selection.select(list.cursor, item === current() ? null : (item ?? drawn));
  const edits = [...removal, { ...drawn, before: taken?.verdict ?? null, after }];
  perform(edits, removal.length ? "the change of the box" : "the new box");
  if (after === "right") list.questions?.follow([item ?? drawn]);
  const next = list.view === "photos" ? " Hits now has more like it." : "";
  say(removal.length ? "The box is changed." : `Added as a find.${next}`);
}

stage.onBox = setBox;
