// One visit or a sheet of them, and the acts that answer about them. As with a mark, an answer falls
// only on a picture that has been seen.

import { isOnScreen } from "../shared/judging.js";
import { isWhole } from "./boxes.js";
import { cardOf, followSight, whenAndWhere } from "./cards.js";
import * as deeds from "./deeds.js";
import { $, counted } from "./dom.js";
import { Film } from "./film.js";
import { ALWAYS, Picker } from "./picker.js";
import { showPicture, wasSeen } from "./pictures.js";
import * as selection from "./selection.js";
import { current, list } from "./selection.js";
import { refuse, say } from "./status.js";
import * as store from "./store.js";
import { EMPTY, UNKNOWN } from "./visits.js";

const LOOK_MS = 500; // A sheet that has been there for less was not looked at: a key has bounced.

export const film = new Film($("#film"), $("#reel"), renderVisit);
export const picker = new Picker($("#asking .picker"), (name, event) =>
  choose(name, event.timeStamp),
);

let drawn; // The visit at the last drawing.
let chosen = []; // The names that wait for another.
let isAdding = false; // The next name waits for another too.

export const inWords = (names) => names.join(" and ") || EMPTY;
const fileOf = ({ photo }) => photo.name.split("/").pop();
const answerOf = (visit, after) => ({
  visit,
  about: list.about,
  before: list.answerTo(visit),
  after,
});

/** Returns whether the visit was before the person's eyes at `time`. If not, says so. */
function hasSeenVisit(time) {
  if (!current()) {
    if (selection.isWaiting()) refuse("The next visit is not here yet, so nothing was stored.");
    return false;
  }
  const holders = list.isGrid ? [cardOf(current()).firstChild] : [$("#close-look"), $("#film")];
  if (holders.some((holder) => holder.checkVisibility() && wasSeen(holder, time))) return true;
  refuse("That picture was not on the screen, so nothing was stored.");
  if (list.isGrid) followSight();
  return false;
}

async function perform(answers, text, message) {
  const changed = answers.filter(
    ({ before, after }) => JSON.stringify(before) !== JSON.stringify(after),
  );
  if (!changed.length) return;
  const storing = deeds.perform({ answers: changed }, text);
  say(message, { isRoutine: true });
  const { before = {}, after = {} } = (await storing) ?? {};
  const marks = (state) =>
    Object.values(state)
      .flat()
      .filter(([, box]) => box).length;
  const overruled = marks(before) - marks(after);
  if (overruled) say(`${message} That took back ${counted(overruled, "mark")} to the contrary.`);
}

/** Gives the visit a name, along with those that wait. */
export function choose(name, time) {
  if (!hasSeenVisit(time)) return;
  const names = name === EMPTY ? [] : [...new Set([...chosen, name])];
  picker.clear();
  if (isAdding && names.length) {
    [chosen, isAdding] = [names, false];
    return renderVisit();
  }
  [chosen, isAdding] = [[], false];
  const [visit, words] = [current(), inWords(names)];
  perform(
    [answerOf(visit, names)],
    `the answer “${words}” for ${fileOf(visit)}`,
    `${fileOf(visit)} is ${words}.`,
  );
  if (list.view === "sheets") selection.setGrid(true);
  else if (list.isGrid) renderVisit();
  else selection.select(list.view === "named" ? list.cursor + 1 : list.nextOpen);
}

/** The visit holds more than one species. A name that is being typed is the first of them. */
export function addSpecies(time) {
  if (!current()) return;
  const named = list.answerTo(current()) ?? [];
  if (!chosen.length && named.length && !picker.text) chosen = named;
  else isAdding = !isAdding || Boolean(picker.text);
  if (picker.text) picker.takeDefault({ timeStamp: time });
  renderVisit();
}

/** Gives up the names that wait, and returns whether there were any. */
export function dropChosen() {
  const hadAny = isAdding || chosen.length > 0;
  [chosen, isAdding] = [[], false];
  picker.clear();
  renderVisit();
  return hadAny;
}

/** Says whether the photograph holds the category anywhere. It confirms no box. */
export function confirm(holds, time) {
  if (!hasSeenVisit(time)) return;
  const [visit, { category }] = [current(), list];
  const text = `the “${holds ? "yes" : "no"}” about ${category} for ${fileOf(visit)}`;
  const message = `${fileOf(visit)} holds ${holds ? "" : "no "}${category}.`;
  perform([answerOf(visit, holds ? [category] : [])], text, message);
  selection.select(list.nextOpen);
}

export function takeBack() {
  const visit = current();
  if (!visit || !isOnScreen(list.isGrid ? cardOf(visit) : $("#film"))) return;
  const text = `the removal of the answer for ${fileOf(visit)}`;
  perform([answerOf(visit, null)], text, `${fileOf(visit)} has no answer now.`);
}

/** Accepts what the sheet believes of its unanswered visits. Unseen ones are shown instead. */
export function acceptTheRest(time) {
  if (!current()) return void hasSeenVisit(time);
  if (dropChosen()) return;
  const pictureOf = (visit) => cardOf(visit).firstChild;
  const { category, unanswered } = list;
  const seen = unanswered.filter((visit) => wasSeen(pictureOf(visit), time - LOOK_MS));
  const unseen = unanswered.filter((visit) => !seen.includes(visit) && !pictureOf(visit).failedAt);
  const visits = counted(seen.length, "visit");
  const left = unseen.length ? ` You had not seen the other ${unseen.length} yet.` : "";
  const answers = seen.map((visit) => answerOf(visit, category === EMPTY ? [] : [category]));
  perform(answers, `the answer “${category}” for ${visits}`, `Named ${visits} ${category}.${left}`);
  if (!unseen.length) return nextSheet();
  if (!seen.length) refuse("Those pictures were not on the screen yet, so nothing was stored.");
  selection.select(list.items.indexOf(unseen[0]));
  cardOf(unseen.at(-1)).scrollIntoView({ block: "nearest" });
}

/** Leaves the sheet's unanswered visits out of the next ones. */
export function nextSheet() {
  const skip = [...list.skip, ...list.unanswered.flatMap(({ digests }) => digests)];
  selection.open(list.category, "sheets", { skip });
}

export function renderVisit() {
  const visit = list.isOfVisits ? current() : undefined;
  $("#visit").hidden = !visit;
  if (visit !== drawn) {
    [drawn, chosen, isAdding] = [visit, [], false];
    picker.clear();
  }
  film.show(visit ?? null, list.isGrid);
  if (!visit) return;
  const [names, isSheet] = [list.answerTo(visit), list.canAccept && list.isGrid];
  $("#visit").dataset.digest = visit.digest;
  $("#visit").classList.toggle("whole", !list.isGrid && visit.frames.length < 2 && isWhole(visit));
  $("#sheet").style.setProperty("--columns", list.columns ?? "");
  showPicture($("#close-look"), film.frame ?? visit);
  $("#visit-name").textContent = $("#visit-name").title = (film.frame ?? visit).photo.name;
  const frames =
    visit.digests.length > 1 && !visit.photo.isClip && counted(visit.digests.length, "frame");
  $("#visit-when").textContent = [whenAndWhere(visit), frames].filter(Boolean).join(" · ");
  $("#play").hidden = !film.canPlay;
  $("#play").textContent = film.isPlaying ? "Pause" : "Play";
  $("#look").hidden = !["sheets", "named"].includes(list.view);
  $("#look").textContent = list.isGrid ? "Look closer" : "Back to all";
  $("#magnify").hidden = list.isGrid;
  $("#unanswer").hidden = !names;
  $("#prompt").textContent = $("#prompt").title = prompt(names);
  $("#yes-no").hidden = !list.about;
  $("#asking .picker").hidden = $("#more").hidden = Boolean(list.about);
  $("#accept").hidden = !isSheet;
  if (list.about) {
    for (const button of $("#yes-no").children) {
      button.ariaPressed = Boolean(names) && (button.value === "yes") === names.length > 0;
    }
    return;
  }
  const rest = list.unanswered.length;
  const which = rest === list.items.length ? `All ${rest} are` : `The other ${rest} are`;
  $("#accept span").textContent = rest
    ? `${rest > 1 ? which : rest < list.items.length ? "The other is" : "It is"} ${list.category}`
    : "Next sheet";
  $("#add").ariaPressed = isAdding;
  $("#nothing").ariaPressed = names?.length === 0;
  const guesses = guessesFor(visit, names);
  picker.show({
    guesses,
    chosen: chosen.length ? chosen : (names ?? []),
    hasEmpty: true,
    hasDefault: !list.isGrid && (!names || chosen.length > 0),
  });
}

function prompt(names) {
  if (list.about) return `Is there any “${list.category}” here?`;
  if (isAdding)
    return chosen.length ? `${inWords(chosen)}, and …, and …?` : "Several. Which first?";
  if (chosen.length) return `${inWords(chosen)}, and …?`;
  if (names) return `You said ${inWords(names)}`;
  if (list.isGrid && list.canAccept) return "If not, what is it?";
  return current().guesses[0]?.[0] === UNKNOWN ? "Not on your list?" : "What is it?";
}

/** An answer that is no guess, as after typing, stands first. "Empty" has a key of its own. */
function guessesFor(visit, names) {
  const guesses = visit.guesses
    .map(([name, share]) => [store.nameNow(name), share])
    .filter(([name], n) => store.queryOf(name) || ALWAYS.includes(name) || (name === EMPTY && !n));
  const isShown = (name) => guesses.slice(0, 5).some(([guess]) => guess === name);
  const others = (names ?? []).filter((name) => !isShown(name));
  return [...others.map((name) => [name]), ...guesses.filter(([name]) => !others.includes(name))];
}
