// A photograph on which boxes can be drawn, moved and resized. A gesture makes only a draft, which
// is lost unless its owner takes it.

import { area } from "./boxes.js";
import { Canvas } from "./canvas.js";
import { $, clamp, element, place } from "./dom.js";

const HANDLES = ["n", "e", "s", "w", "nw", "ne", "se", "sw"];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const LEAST_DRAG = 6; // Pixels of the screen. Anything less was a click, or a slip.
const KEY_STEP = 6; // Pixels of the screen.
const MOST_MOVED = 0.8; // A box that covers more of the photograph leaves no room to draw beside it.

export class Stage extends Canvas {
  draft = null; // { box, isNew }
  #drag = null; // Stops the drag that is under way.

  /** `onDraft` hears when a draft begins or ends, and `onPick` gets another box that is clicked. */
  constructor(root, { onPick, onDraft, onDrop } = {}) {
    super(root);
    Object.assign(this, { onPick, onDraft, onDrop });
    this.box.append(...HANDLES.map((sides) => element("i", { className: sides })));
    this.others = element("div");
    this.box.before(this.others);
    document.addEventListener("keydown", (event) => this.#nudge(event), { capture: true });
  }

  /** Also shows a `verdict`, and `others`, which are marks. */
  show(shown) {
    super.show(shown);
    this.others.replaceChildren(...(shown.others ?? []).map((mark) => this.#other(mark)));
  }

  draw() {
    const { box, verdict } = this.draft ?? this.shown;
    super.draw(box);
    this.box.dataset.verdict = verdict ?? "";
    this.box.classList.toggle("drafted", Boolean(this.draft));
    this.box.classList.toggle("movable", area(box ?? []) < MOST_MOVED * area(this.whole));
  }

  /** Makes a draft of the box, or of a new one. */
  edit(isNew) {
    if (this.draft && !isNew) return;
    const { width, height, box } = this.shown;
    isNew ||= !box;
    const middle = [0.4 * width, 0.4 * height, 0.2 * width, 0.2 * height].map(Math.ceil);
    this.#setDraft({ box: isNew ? middle : box, isNew });
  }

  /** Ends the draft and returns it, if there is one. */
  take() {
    const { draft } = this;
    this.#drag?.abort();
    this.#drag = null;
    this.#setDraft(null);
    return draft;
  }

  /** Gives the draft up, and returns whether there was one. */
  drop() {
    const draft = this.take();
    if (draft) this.onDrop?.();
    return Boolean(draft);
  }

  reset() {
    this.drop();
    super.reset();
  }

  press(start) {
    const isOnBox = this.box.contains(start.target);
    const isTouch = start.pointerType === "touch";
    if (start.shiftKey || start.button === 1) return super.press(start);
    const before = this.draft;
    const [from, old] = [this.pointOf(start), before ?? { box: this.shown.box, isNew: false }];
    let hasMoved = false;
    const onMove = (event) => {
      hasMoved ||=
        Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY) >= LEAST_DRAG;
      // A finger scrolls, unless it holds a draft.
      if (!hasMoved || (isTouch && !(before && isOnBox))) return;
      const to = this.pointOf(event);
      let draft = { box: resized([...from, 0, 0], "se", to), isNew: true };
      if (start.target === this.box) {
        draft = { ...old, box: this.#moved(old.box, to[0] - from[0], to[1] - from[1]) };
      } else if (isOnBox) draft = { ...old, box: resized(old.box, start.target.className, to) };
      const least = Math.max(LEAST_DRAG / this.scale, 2);
      if (start.target === this.box || Math.min(...draft.box.slice(2)) >= least)
        this.#setDraft(draft);
    };
    this.#drag = this.follow(start, onMove, (isCancelled) => {
      this.#drag = null;
      if (isCancelled) this.#setDraft(before);
      if (isCancelled || hasMoved || (before && isOnBox)) return;
      const picked = document.elementsFromPoint(start.clientX, start.clientY).find((e) => e.mark);
      if (!this.drop() && (picked || !isOnBox)) this.onPick?.(picked?.mark);
    });
  }

  #nudge(event) {
    const isCovered = ($("dialog[open]") ?? null) !== this.root.closest("dialog");
    const isTyping = event.target.matches("input, select, textarea");
    if (!this.draft || isCovered || isTyping || event.ctrlKey || event.metaKey) return;
    if (event.key !== "Escape" && !ARROWS[event.key]) return;
    event.preventDefault();
    if (event.key === "Escape") return void this.drop();
    if (this.#drag) return;
    const step = Math.max(Math.round(KEY_STEP / this.scale), 1);
    const [dx, dy] = ARROWS[event.key].map((sign) => sign * step);
    const [x, y, width, height] = this.draft.box;
    const [, , across, down] = this.whole;
    const box = event.shiftKey
      ? [x, y, clamp(width + dx, 2, across - x), clamp(height + dy, 2, down - y)]
      : this.#moved(this.draft.box, dx, dy);
    this.#setDraft({ ...this.draft, box });
    this.box.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  #moved([x, y, width, height], dx, dy) {
    const [, , across, down] = this.whole;
    return [clamp(x + dx, 0, across - width), clamp(y + dy, 0, down - height), width, height];
  }

  #setDraft(draft) {
    const isChanged = this.draft?.isNew !== draft?.isNew;
    this.draft = draft;
    this.draw();
    if (isChanged) this.onDraft?.();
  }

  /** A box with a label is of another category, and is only shown. */
  #other(mark) {
    const box = mark.label
      ? element("div", { className: "box foreign" }, element("span", {}, mark.label))
      : element("div", { className: "box other", title: "Click to judge this box", mark });
    box.dataset.verdict = mark.verdict ?? "";
    return place(box, mark.box, this.whole);
  }
}

/** Returns the box with some of its `sides`, such as "ne", brought to a point. */
function resized([x, y, width, height], sides, [u, v]) {
  const edge = (side, dragged, old) => (sides.includes(side) ? dragged : old);
  const xs = [edge("w", u, x), edge("e", u, x + width)].sort((a, b) => a - b);
  const ys = [edge("n", v, y), edge("s", v, y + height)].sort((a, b) => a - b);
  return [xs[0], ys[0], xs[1] - xs[0], ys[1] - ys[0]];
}
