// The cards of a list: a strip under the photograph, or a grid in its place.

import { followScrolling, inNextRow, isOnScreen, showVerdict } from "../shared/judging.js";
import { $, counted, element, setChildren } from "./dom.js";
import { showPicture } from "./pictures.js";
import * as selection from "./selection.js";
import { asMarked, current, list, verdictOf } from "./selection.js";
import * as store from "./store.js";
import { EMPTY } from "./visits.js";

const WORDS = { right: "Right", similar: "Similar", wrong: "Wrong" };

const cards = new WeakMap(); // By item.
let drawn = {}; // The list and the card that were selected at the last drawing.

export const nameOf = ({ photo, isExample }) =>
  photo?.name ?? (isExample ? "Your example" : "A photograph that has gone");

export const whenAndWhere = ({ time, station, camera }) =>
  [time?.slice(0, 16).replace("T", " "), station || camera].filter(Boolean).join(" · ");

export function cardOf(item) {
  if (cards.has(item)) return cards.get(item);
  const isJudged = item.box && !list.isOfVisits;
  const button = (value) =>
    element("button", { className: value, value, textContent: WORDS[value], tabIndex: -1 });
  const count = item.digests?.length ?? (item.frames?.length ?? 0) + 1;
  const frames = item.photo?.isClip ? "Clip" : count > 1 ? counted(count, "frame") : "";
  const card = element(
    "article",
    { className: "tile", item },
    element("div"),
    element("span", { className: "badge" }),
    element("span", { className: "frames" }, frames),
    element("p", { className: "muted", title: nameOf(item) }, nameOf(item).split("/").pop()),
    element("div", { className: "verdict" }, ...(isJudged ? Object.keys(WORDS).map(button) : [])),
  );
  cards.set(item, card);
  return card;
}

const holder = () => $(list.isOfVisits ? "#sheet" : "#cards");

/** Returns the verdict that colours a card, and the words on it. */
function badgeOf(item) {
  if (list.isOfVisits) {
    const names = list.answerTo(item);
    if (!names) return [null, ""];
    const words = names.join(" + ") || EMPTY;
    return [list.view === "sheets" && words !== list.category ? "similar" : "right", words];
  }
  if (!item.box && store.marksOn(list.category, item).some(store.isFind)) return ["right", "Found"];
  return [verdictOf(item), WORDS[verdictOf(item)] ?? ""];
}

export function renderCards() {
  const wanted = list.isOfVisits && !list.isGrid ? [] : selection.shownItems().map(cardOf);
  for (const card of wanted) {
    const { item } = card;
    const [verdict, words] = badgeOf(item);
    showPicture(card.firstChild, list.isOfVisits ? item : asMarked(item));
    showVerdict(card, verdict);
    card.querySelector(".badge").textContent = words;
    card.setAttribute("aria-current", item === current());
  }
  for (const each of [$("#sheet"), $("#cards")]) setChildren(each, each === holder() ? wanted : []);
  const now = { list, card: cards.get(current()), isGrid: selection.isGrid() };
  if (now.list !== drawn.list) holder().scrollTop = 0;
  if (now.isGrid && (now.card !== drawn.card || !drawn.isGrid)) {
    now.card?.scrollIntoView({ block: "nearest" });
  }
  drawn = now;
}

/** Returns the position of the card one row down (1) or up (-1), if there is such a row. */
export function positionInNextRow(direction) {
  const card = inNextRow([...holder().children], cardOf(current()), direction);
  return card.item === current() ? null : list.items.indexOf(card.item);
}

/** Selects a card of the grid that can be seen, if the selected one cannot. */
export function followSight() {
  const isInSight = (card) => isOnScreen(card.firstChild);
  if (!current() || isInSight(cardOf(current()))) return;
  const card = [...holder().children].find(isInSight);
  if (card) selection.select(list.items.indexOf(card.item));
}

followScrolling(() => {
  if (!selection.isGrid() || $("dialog[open]")) return;
  followSight();
  if ("wanted" in list && holder().lastChild?.getBoundingClientRect().top < 2 * innerHeight) {
    list.wanted = list.items.length;
    list.keepUp();
  }
});
