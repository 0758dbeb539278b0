// How keys act on hits, in the gallery and on the review page alike.

export const VERDICT_KEYS = { y: "right", m: "similar", n: "wrong" };
const SHORTCUTS = { z: "u", s: "s" }; // With Ctrl or Command, as in other programs.

/** Calls actions[key]. A key that is held down repeats only if it is an arrow. */
export function onKeys(actions, isEnabled = () => true) {
  document.addEventListener("keydown", (event) => {
    const pressed = event.key?.toLowerCase();
    const key = event.ctrlKey || event.metaKey ? !event.shiftKey && SHORTCUTS[pressed] : pressed;
    const isTyping = event.target.matches("input:not([type=checkbox]), select, textarea");
    const isPressing = key === "enter" && event.target.matches("button, a, summary");
    if (isTyping || isPressing || event.altKey) return;
    if (!actions[key] || event.defaultPrevented || !isEnabled()) return;
    event.preventDefault();
    if (!event.repeat || key.startsWith("arrow")) actions[key]();
  });
}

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

/** What U takes back: the last change, or the mark to which the person has moved since. */
export class Changes {
  #undoers = [];
  hasMoved = true;

  record(undo) {
    this.#undoers.push(undo);
    this.hasMoved = false;
  }

  takeBack(isMarked, unmark) {
    if (this.hasMoved && isMarked) return unmark();
    this.#undoers.pop()?.();
    this.hasMoved = false;
  }
}
