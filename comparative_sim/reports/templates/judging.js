// How keys act on hits, in the gallery and on the review page alike.

export const VERDICT_KEYS = { y: "right", m: "similar", n: "wrong" };
const SHORTCUTS = { z: "u", "shift+z": "redo", y: "redo", s: "s" }; // With Ctrl or Command.

function actionOf({ key = "", altKey, ctrlKey, metaKey, shiftKey }) {
  const pressed = key.toLowerCase();
  // Some keyboards make signs such as [ with Alt, or with AltGr, which arrives as Ctrl and Alt.
  if (altKey) return /^\p{P}$/u.test(key) && !metaKey ? key : undefined;
  if (ctrlKey || metaKey) return SHORTCUTS[shiftKey ? `shift+${pressed}` : pressed];
  return shiftKey && pressed === "u" ? "redo" : pressed;
}

/** Calls actions[key] with the time of the press. Only an arrow repeats when it is held down. */
export function onKeys(actions, isEnabled = () => true) {
  document.addEventListener("keydown", (event) => {
    const key = actionOf(event);
    const isTyping = event.target.matches("input:not([type=checkbox]), select, textarea");
    const isPressing = ["enter", " "].includes(key) && event.target.matches("button, a, summary");
    if (isTyping || isPressing) return;
    if (!actions[key] || event.defaultPrevented || !isEnabled()) return;
    event.preventDefault();
    if (!event.repeat || key.startsWith("arrow")) actions[key](event.timeStamp);
  });
}

/** Returns the verdict after a click on its button. A double click never takes it back. */
export const verdictAfterClick = ({ detail }, clicked, present) =>
  clicked === present && detail < 2 ? null : clicked;

/** Whether the element's middle can be seen: not scrolled away, and not under a bar. */
export function isOnScreen(element) {
  if (!element) return false;
  const { x, y, width, height } = element.getBoundingClientRect();
  return element.contains(document.elementFromPoint(x + width / 2, y + height / 2));
}

/** Keeps the selection on a card that can be seen, however the page comes to scroll. */
export function followScrolling(selectVisible) {
  let timer;
  const soon = () => {
    clearTimeout(timer);
    timer = setTimeout(selectVisible, 80);
  };
  document.addEventListener("scroll", soon, { capture: true, passive: true });
}

/** Returns the card in the next row down (1) or up (-1) that is nearest to `card`. */
export function inNextRow(cards, card, direction) {
  const from = card.getBoundingClientRect();
  const distance = (other) => {
    const to = other.getBoundingClientRect();
    const down = (to.y - from.y) * direction;
    return down > 1 ? down * 1e4 + Math.abs(to.x - from.x) : Infinity;
  };
  return cards.reduce((best, other) => (distance(other) < distance(best) ? other : best), card);
}

/** Shows a verdict, or none, on a card and on its buttons. */
export function showVerdict(card, verdict) {
  card.dataset.verdict = verdict ?? "";
  for (const button of card.querySelectorAll(".verdict button")) {
    button.setAttribute("aria-pressed", button.value === verdict);
  }
}

/** Returns a change of one mark in words, to follow "Undid". Null stands for no mark. */
export function describeChange(before, after) {
  if (before && after) return `the change from ${before} to ${after}`;
  return after ? `the “${after}” mark` : `the removal of the “${before}” mark`;
}

/** Returns a verdict, or none, as the fields of a marks file. */
export const verdictFields = (verdict) => ({
  right: verdict ? verdict === "right" : null,
  similar: verdict === "similar",
});

/** Returns the milliseconds for which a passing message stays. */
export const readingTime = (text) => 2000 + 70 * text.length;

export function download(blob, name) {
  const link = document.createElement("a");
  Object.assign(link, { href: URL.createObjectURL(blob), download: name }).click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

/** The acts that can be undone, and those that can be done again. Moving about is no act. */
export class UndoHistory {
  done = [];
  undone = [];

  record(act) {
    this.done.push(act);
    this.undone = [];
  }

  /** Moves the latest act to the other side and returns it, if there is one. */
  step(isUndo) {
    const [from, to] = isUndo ? [this.done, this.undone] : [this.undone, this.done];
    if (!from.length) return undefined;
    to.push(from.pop());
    return to.at(-1);
  }

  forget(act) {
    this.done = this.done.filter((each) => each !== act);
    this.undone = this.undone.filter((each) => each !== act);
  }
}
