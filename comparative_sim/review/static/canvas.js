// A photograph with a box on it, which can be zoomed and panned.

import { isSame } from "./boxes.js";
import { clamp, element, place } from "./dom.js";

export class Canvas {
  shown = {}; // What `show` was given.
  #scale = null; // Pixels of the screen for one of the photograph. Null: it fits.

  constructor(root) {
    this.root = root;
    this.box = element("div", { className: "box chosen" });
    this.layers = element("div", { className: "layers" });
    this.canvas = element("div", { className: "canvas" }, this.layers, this.box);
    root.append(this.canvas);
    root.addEventListener("wheel", (event) => this.#wheel(event), { passive: false });
    this.canvas.addEventListener("pointerdown", (event) => {
      const isLost = root.classList.contains("lost");
      if (event.isPrimary && event.button <= 1 && !isLost) this.press(event);
    });
  }

  /** Shows { preview, source, fullSource, width, height, box }. The zoom stays until `reset`. */
  show(shown) {
    const isOther = shown.source !== this.shown.source;
    if (isOther || !isSame(shown.box, this.shown.box)) delete this.root.dataset.shownAt;
    this.shown = shown;
    if (isOther) this.root.classList.remove("lost");
    this.canvas.style.setProperty("--shape", shown.width / shown.height);
    if (isOther || this.root.classList.contains("lost")) this.#load();
    this.#noteArrival();
    this.draw();
  }

  draw(box = this.shown.box) {
    this.box.hidden = !box;
    if (box) place(this.box, box, this.whole);
  }

  reset() {
    this.#setScale(null);
  }

  zoomToBox() {
    const [, , width, height] = this.shown.box ?? this.whole;
    const snug = 0.7 * Math.min(this.root.clientWidth / width, this.root.clientHeight / height);
    this.#toggle(clamp(snug, 1.5 * this.#fitting, 12 * this.#fitting));
  }

  fullSize() {
    this.#toggle(1);
  }

  get whole() {
    return [0, 0, this.shown.width, this.shown.height];
  }

  get scale() {
    return this.#scale ?? this.#fitting;
  }

  /** A mouse pans by dragging. A finger is left to the browser, which scrolls. */
  press(start) {
    if (start.pointerType === "touch") return;
    const held = this.pointOf(start);
    this.follow(start, (event) => this.#bring(held, event.clientX, event.clientY));
  }

  /** Calls `onMove` until the pointer lifts, and then `onEnd(isCancelled)`. Returns a way to stop. */
  follow(start, onMove, onEnd = () => {}) {
    start.preventDefault();
    const done = new AbortController();
    const until = (type, listener) =>
      addEventListener(type, (event) => event.pointerId === start.pointerId && listener(event), {
        signal: done.signal,
      });
    until("pointermove", onMove);
    until("pointerup", () => (done.abort(), onEnd(false)));
    until("pointercancel", () => (done.abort(), onEnd(true)));
    return done;
  }

  pointOf({ clientX, clientY }) {
    const { x, y, width, height } = this.canvas.getBoundingClientRect();
    return [
      Math.round(clamp((clientX - x) / width, 0, 1) * this.shown.width),
      Math.round(clamp((clientY - y) / height, 0, 1) * this.shown.height),
    ];
  }

  get #fitting() {
    const { width, height } = this.shown;
    return Math.min(this.root.offsetWidth / width, this.root.offsetHeight / height);
  }

  /** Uses a new element, so that the last photograph never stands under this one's box. */
  #load() {
    const { preview, source } = this.shown;
    const image = (src, alt) =>
      element("img", { src, alt, decoding: "sync", onload: () => this.#noteArrival() });
    const whole = image(source, "The whole photograph");
    whole.onerror = () => whole.isConnected && this.root.classList.add("lost");
    this.layers.replaceChildren(...(preview ? [image(preview, "")] : []), whole);
    this.#setScale(this.#scale);
  }

  /** Keeps the time since which the photograph and its box have been there. */
  #noteArrival() {
    if (![...this.layers.children].some((image) => image.complete && image.naturalWidth)) return;
    this.root.dataset.shownAt ??= performance.now();
    this.root.classList.remove("lost");
  }

  #toggle(scale) {
    const [x, y, width, height] = this.shown.box ?? this.whole;
    const view = this.root.getBoundingClientRect();
    this.#setScale(this.#scale === scale ? null : scale);
    this.#bring([x + width / 2, y + height / 2], view.x + view.width / 2, view.y + view.height / 2);
  }

  #wheel(event) {
    if (!event.ctrlKey) return; // A pinch on a touchpad also arrives as this.
    event.preventDefault();
    const point = this.pointOf(event);
    const scale = this.scale * 1.01 ** -clamp(event.deltaY, -25, 25);
    this.#setScale(scale > this.#fitting ? Math.min(scale, Math.max(4, 12 * this.#fitting)) : null);
    this.#bring(point, event.clientX, event.clientY);
  }

  #setScale(scale) {
    const { width, fullSource } = this.shown;
    this.#scale = scale;
    this.canvas.style.width = scale ? `${width * scale}px` : "";
    if (scale && fullSource && !this.layers.querySelector(".full")) {
      this.layers.append(element("img", { className: "full", src: fullSource, alt: "" }));
    }
  }

  /** Scrolls a point of the photograph to a point of the window. */
  #bring([x, y], clientX, clientY) {
    const canvas = this.canvas.getBoundingClientRect();
    const scale = canvas.width / this.shown.width;
    this.root.scrollBy(canvas.x + x * scale - clientX, canvas.y + y * scale - clientY);
  }
}
