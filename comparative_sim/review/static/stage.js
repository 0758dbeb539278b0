// A photograph with boxes that can be drawn and fixed.

import { isSame } from "./boxes.js";
import { clamp, element, place } from "./dom.js";

const HANDLES = ["n", "e", "s", "w", "nw", "ne", "se", "sw"];
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const LEAST_DRAG = 8; // Pixels of the screen. Anything less was a click.
const KEY_STEP = 6; // Pixels of the screen.

export class Stage {
  #shown = {}; // What `show` was given.
  #draft = null; // { box, isNew, byKeys } while a box is being changed.
  #scale = null; // Pixels of the screen for one of the photograph. Null: it fits.

  /** `onBox(box, isNew)` gets each box drawn or fixed, and `onPick` another box that is clicked. */
  constructor(root, { onBox, onPick, onMode }) {
    Object.assign(this, { root, onBox, onPick, onMode });
    const handles = HANDLES.map((sides) => element("i", { className: sides }));
    this.box = element("div", { className: "box chosen" }, ...handles);
    this.layers = element("div", { className: "layers" });
    this.others = element("div");
    this.canvas = element("div", { className: "canvas" }, this.layers, this.others, this.box);
    root.append(this.canvas);
    this.canvas.addEventListener("pointerdown", (event) => this.#drag(event));
    root.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    document.addEventListener("keydown", (event) => this.#nudge(event), { capture: true });
  }

  get isEditing() {
    return Boolean(this.#draft?.byKeys);
  }

  get isDragging() {
    return Boolean(this.#draft) && !this.isEditing;
  }

  /** Shows { preview, source, fullSource, width, height, box, verdict, others }. */
  show(shown) {
    const isOther = shown.source !== this.#shown.source;
    if (isOther || !isSame(shown.box, this.#shown.box)) delete this.root.dataset.shownAt;
    this.#shown = shown;
    if (isOther) {
      this.root.classList.remove("lost");
      this.canvas.style.setProperty("--shape", shown.width / shown.height);
      this.#draft = null;
      this.#setScale(null);
    }
    if (isOther || this.root.classList.contains("lost")) this.#load();
    this.#noteArrival();
    this.others.replaceChildren(...(shown.others ?? []).map((mark) => this.#other(mark)));
    this.#draw();
  }

  /** Starts to change the box, or a new one, with the arrow keys. */
  edit(isNew) {
    const { width, height, box } = this.#shown;
    isNew ||= !box;
    const middle = [0.4 * width, 0.4 * height, 0.2 * width, 0.2 * height].map(Math.ceil);
    this.#setDraft({ box: isNew ? middle : box, isNew, byKeys: true });
  }

  /** Keeps the box that the arrow keys have changed. */
  finish() {
    if (this.isEditing) this.#commit();
  }

  cancel() {
    if (this.#draft) this.#setDraft(null);
  }

  zoomToBox() {
    const [, , width, height] = this.#shown.box ?? this.#whole;
    const snug = 0.7 * Math.min(this.root.clientWidth / width, this.root.clientHeight / height);
    this.#toggle(clamp(snug, 1.5 * this.#fitting, 12 * this.#fitting));
  }

  /** Drops the zoom, and any box that is being changed. */
  reset() {
    this.cancel();
    this.#setScale(null);
  }

  fullSize() {
    this.#toggle(1);
  }

  get #whole() {
    return [0, 0, this.#shown.width, this.#shown.height];
  }

  get #fitting() {
    const { width, height } = this.#shown;
    return Math.min(this.root.offsetWidth / width, this.root.offsetHeight / height);
  }

  /** Uses a new element, so that the last photograph never stands under this one's box. */
  #load() {
    const { preview, source } = this.#shown;
    const onload = () => this.#noteArrival();
    const image = element("img", { src: source, alt: "The whole photograph", onload });
    image.onerror = () => image.isConnected && this.root.classList.add("lost");
    this.layers.replaceChildren(image);
    if (preview) image.before(element("img", { src: preview, alt: "", decoding: "sync", onload }));
  }

  /** Keeps the time since which the photograph and its box have been there. */
  #noteArrival() {
    if (![...this.layers.children].some((image) => image.complete && image.naturalWidth)) return;
    this.root.dataset.shownAt ??= performance.now();
    this.root.classList.remove("lost");
  }

  #toggle(scale) {
    const [x, y, width, height] = this.#shown.box ?? this.#whole;
    const view = this.root.getBoundingClientRect();
    this.#setScale(this.#scale === scale ? null : scale);
    this.#bring([x + width / 2, y + height / 2], view.x + view.width / 2, view.y + view.height / 2);
  }

  #wheel(event) {
    if (!event.ctrlKey) return; // A pinch on a touchpad also arrives as this.
    event.preventDefault();
    const point = this.#pointOf(event);
    const scale = (this.#scale ?? this.#fitting) * 1.01 ** -clamp(event.deltaY, -25, 25);
    this.#setScale(scale > this.#fitting ? Math.min(scale, Math.max(4, 12 * this.#fitting)) : null);
    this.#bring(point, event.clientX, event.clientY);
  }

  #setScale(scale) {
    const { width, fullSource } = this.#shown;
    this.#scale = scale;
    this.canvas.style.width = scale ? `${width * scale}px` : "";
    if (scale && fullSource && !this.layers.querySelector(".full")) {
      this.layers.append(element("img", { className: "full", src: fullSource, alt: "" }));
    }
  }

  /** Scrolls a point of the photograph to a point of the window. */
  #bring([x, y], clientX, clientY) {
    const canvas = this.canvas.getBoundingClientRect();
    const scale = canvas.width / this.#shown.width;
    this.root.scrollBy(canvas.x + x * scale - clientX, canvas.y + y * scale - clientY);
  }

  #pointOf({ clientX, clientY }) {
    const { x, y, width, height } = this.canvas.getBoundingClientRect();
    return [
      Math.round(clamp((clientX - x) / width, 0, 1) * this.#shown.width),
      Math.round(clamp((clientY - y) / height, 0, 1) * this.#shown.height),
    ];
  }

  #drag(start) {
    if (start.button > 1 || this.root.classList.contains("lost")) return;
    start.preventDefault();
    const done = new AbortController();
    const until = (type, listener) => addEventListener(type, listener, { signal: done.signal });
    until("pointercancel", () => (done.abort(), this.cancel()));
    if (start.shiftKey || start.button === 1) {
      const held = this.#pointOf(start);
      until("pointermove", (event) => this.#bring(held, event.clientX, event.clientY));
      return until("pointerup", () => done.abort());
    }
    const isNew = start.target.parentNode !== this.box;
    const sides = isNew ? "se" : start.target.className;
    const [x, y, width, height] = isNew
      ? [...this.#pointOf(start), 0, 0]
      : (this.#draft ?? this.#shown).box;
    const { source } = this.#shown;
    const picked = start.target.mark;
    until("pointermove", (event) => {
      const moved = Math.hypot(event.clientX - start.clientX, event.clientY - start.clientY);
      if (source !== this.#shown.source) return done.abort();
      if (!this.isDragging && moved < (isNew ? LEAST_DRAG : 1)) return;
      const [px, py] = this.#pointOf(event);
      const edge = (side, dragged, old) => (sides.includes(side) ? dragged : old);
      const xs = [edge("w", px, x), edge("e", px, x + width)].sort((a, b) => a - b);
      const ys = [edge("n", py, y), edge("s", py, y + height)].sort((a, b) => a - b);
      this.#setDraft({ box: [xs[0], ys[0], xs[1] - xs[0], ys[1] - ys[0]], isNew, done });
    });
    until("pointerup", () => {
      done.abort();
      if (this.isDragging) this.#commit();
      else if (isNew) this.onPick?.(picked);
    });
  }

  #nudge(event) {
    if (!this.#draft || event.ctrlKey || event.metaKey || event.altKey) return;
    if (/^F\d/.test(event.key)) return; // The browser's own.
    event.preventDefault();
    if (event.key === "Escape") {
      this.#draft.done?.abort();
      return this.cancel();
    }
    if (this.isDragging) return;
    if (["enter", "y"].includes(event.key.toLowerCase())) return this.#commit();
    if (!ARROWS[event.key]) return;
    const step = Math.max(Math.round(KEY_STEP / (this.#scale ?? this.#fitting)), 1);
    const [dx, dy] = ARROWS[event.key].map((sign) => sign * step);
    const [x, y, width, height] = this.#draft.box;
    const [, , across, down] = this.#whole;
    const box = event.shiftKey
      ? [x, y, clamp(width + dx, 2, across - x), clamp(height + dy, 2, down - y)]
      : [clamp(x + dx, 0, across - width), clamp(y + dy, 0, down - height), width, height];
    this.#setDraft({ ...this.#draft, box });
    this.box.scrollIntoView({ block: "nearest", inline: "nearest" });
  }

  #commit() {
    const { box, isNew } = this.#draft;
    this.#setDraft(null);
    if (box[2] > 1 && box[3] > 1) this.onBox(box, isNew);
  }

  #setDraft(draft) {
    const wasEditing = this.isEditing;
    this.#draft = draft;
    this.#draw();
    if (wasEditing !== this.isEditing) this.onMode?.();
  }

  /** A box with a label is of another category, and is only shown. */
  #other(mark) {
    const box = mark.label
      ? element("div", { className: "box foreign" }, element("span", {}, mark.label))
      : element("div", { className: "box other", title: "Click to judge this box", mark });
    box.dataset.verdict = mark.verdict ?? "";
    return place(box, mark.box, this.#whole);
  }

  #draw() {
    const { box, verdict } = this.#draft ?? this.#shown;
    this.box.hidden = !box;
    this.box.dataset.verdict = verdict ?? "";
    this.box.classList.toggle("drafted", Boolean(this.#draft));
    this.box.classList.toggle("editing", this.isEditing);
    if (box) place(this.box, box, this.#whole);
  }
}
