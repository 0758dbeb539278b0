// The acts that change marks. A verdict falls only on a picture that has been seen.

import { describeChange, isOnScreen, verdictAfterClick } from "../shared/judging.js";
import { areAlike, areNested, areOneObject, isSame, isWhole } from "./boxes.js";
import { cardOf, followSight } from "./cards.js";
import * as deeds from "./deeds.js";
import { $, counted } from "./dom.js";
import { SHEET } from "./lists.js";
import { pickName } from "./picker.js";
import { isSeen, wasSeen } from "./pictures.js";
import * as selection from "./selection.js";
import { asMarked, aside, current, list, subject, verdictOf } from "./selection.js";
import { refuse, say } from "./status.js";
import * as store from "./store.js";
import { boxesBeside, frameHolders, stage } from "./viewer.js";

const DRAFT_FIRST = "Answer for the changed box first, or press Esc to drop it.";

function editOf(item, after, category = list.category) {
  const mark = store.markOn(category, item);
  return { ...item, category, box: mark?.box ?? item.box, before: mark?.verdict ?? null, after };
}

/**
 * Makes the edits, which `what` names. An object is of one category, so a find is taken from any
 * other that had it. A whole photograph may hold several.
 */
function perform(edits, what, isCorrection = false) {
  const finds = edits.filter(({ after, photo }) => after === "right" && photo);
  const mistaken = finds
    .filter((find) => isCorrection || !isWhole(find))
    .flatMap((find) =>
      store.findsBeside(find.category, find).filter(({ box }) => areOneObject(box, find.box)),
    )
    .filter((mark) => !edits.some(({ category }) => category === mark.category))
    .map((mark) => editOf(mark, "wrong", mark.category));
  const pictures = new Set(edits.map(({ digest }) => digest)).size;
  const where = pictures > 1 ? counted(pictures, "picture") : edits[0].photo?.name.split("/").pop();
  const namings = isCorrection || mistaken.length ? finds : [];
  const text = `${what} for ${edits.at(-1).category}${where ? ` on ${where}` : ""}`;
  deeds.perform({ edits: [...mistaken, ...edits], namings }, text);
  const names = [...new Set(mistaken.map(({ category }) => category))];
  if (names.length) say(`It is now ${finds[0].category}, and no longer ${names.join(" or ")}.`);
}

function setVerdict(items, verdict) {
  const edits = items
    .map((item) => editOf(item, verdict))
    .filter(({ before }) => before !== verdict);
  if (edits.length) perform(edits, describeChange(edits[0].before, verdict));
  if (verdict === "right") list.followUps?.follow([selection.shownItem(), ...items.toReversed()]);
}

/** Returns whether the subject was before the person's eyes at `time`. If not, says so. */
function hasSeenSubject(time) {
  if (!subject()?.box) {
    if (selection.isWaiting()) refuse("The next hit is not here yet, so nothing was marked.");
    return false;
  }
  const holders = selection.isGrid()
    ? [cardOf(current()).firstChild]
    : [$("#close-up"), $("#stage")];
  if (holders.some((holder) => isSeen(holder, time))) return true;
  refuse("That picture was not on the screen, so it was not marked.");
  if (selection.isGrid()) followSight();
  else if (!holders.some(isOnScreen)) $("#viewer").scrollIntoView({ block: "nearest" });
  return false;
}

/** Returns the subject, with the frames that go along and have been seen. */
function seenTargets(time) {
  const [item, ...along] = selection.targets();
  return [item, ...along.filter((frame) => wasSeen(frameHolders.get(frame), time))];
}

/** Judges the box that has been drawn or changed, or else the subject, and moves on. */
export function judge(verdict, time) {
  if (stage.draft) return judgeDraft(verdict, time);
  if (!hasSeenSubject(time)) return;
  setVerdict(seenTargets(time), verdict);
  moveOn();
}

/** Gives the subject to a category that the person then names. */
export async function giveAway(time) {
  if (stage.draft) return say(DRAFT_FIRST);
  if (!hasSeenSubject(time)) return;
  if (!subject().photo) return say("Only a photograph of the index can be given another name.");
  const [items, before] = [seenTargets(time).map(asMarked), subject()];
  const name = await pickName(list.category);
  if (!name) return;
  if (before !== subject()) return say("The hit has changed meanwhile, so nothing was marked.");
  if (name === list.category) return judge("right", performance.now());
  const both = [
    ...items.map((item) => editOf(item, "wrong")),
    ...items.map((item) => editOf(item, "right", name)),
  ];
  perform(both, "the “right” mark", true);
  say(`Marked as ${name}.`);
  moveOn();
}

function moveOn() {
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
  if (stage.draft) return say(DRAFT_FIRST);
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
  if (stage.drop()) return;
  const holder = current() && selection.isGrid() ? cardOf(current()) : $("#viewer");
  if (verdictOf(subject()) && isOnScreen(holder)) setVerdict(selection.targets(), null);
}

/** Stores a changed box with the verdict that it had. One that had none needs an answer. */
export function keepDraft(time) {
  const verdict = !stage.draft.isNew && verdictOf(subject());
  if (verdict) judgeDraft(verdict, time);
  else say("Say what the box is, with Y, M or N. Until then it is not stored.");
}

function judgeDraft(after, time) {
  if (!wasSeen($("#stage"), time)) {
    return refuse("That picture was not on the screen, so it was not marked.");
  }
  const { box, isNew } = stage.take();
  const { digest, photo } = subject();
  // Beside a box that has been judged, a new one is more likely a neighbour than a correction.
  const isPlaced = (other) => verdictOf(other) && !isWhole(asMarked(other));
  const isRedrawn = (other) =>
    other.box && (isPlaced(other) ? areAlike : areNested)(box, asMarked(other).box);
  const item = isNew ? [subject(), ...boxesBeside()].find(isRedrawn) : subject();
  const [old, drawn] = [item && asMarked(item), { digest, photo, box }];
  const marks = store.marksOn(list.category, drawn);
  const taken = marks.find((mark) => isSame(mark.box, box));
  const removal = marks
    .filter((mark) => mark !== taken && (isSame(mark.box, old?.box) || areOneObject(mark.box, box)))
    .map((mark) => editOf(mark, null));
  if (!removal.length && taken?.verdict === after) return;
  const isAnswer = item === subject() && list.followUps && !verdictOf(item);
  if (item) store.noteMove(list.category, old, box);
  const made = { ...drawn, category: list.category, before: taken?.verdict ?? null, after };
  perform([...removal, made], removal.length ? "the change of the box" : "the new box");
  if (after === "right") list.followUps?.follow([item ?? drawn]);
  if (!$("#said").textContent) say(`The ${item ? "changed" : "new"} box is marked ${after}.`);
  if (isAnswer) moveOn();
}
