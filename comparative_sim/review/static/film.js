// Plays the frames of a visit, or its clip. It comes to rest, so that an open page costs nothing.

import { address } from "./api.js";
import { isWhole } from "./boxes.js";
import { Canvas } from "./canvas.js";
import { element } from "./dom.js";
import { filmSource, fullSource, isHeld, showPicture } from "./pictures.js";

const FRAME_MS = 320;
const ROUNDS = 2;
const prefersStill = matchMedia("(prefers-reduced-motion: reduce)");

const clipOf = (canvas) => canvas.canvas.querySelector("video");

/** Plays the item's clip once, over its frame. A second call stops it. */
export function playClip(canvas, { digest }, onEnd) {
  if (clipOf(canvas)) return stopClip(canvas);
  const video = element("video", { muted: true, autoplay: true, playsInline: true });
  video.onplaying = () => video.classList.add("playing");
  video.onended = () => {
    video.remove();
    onEnd?.();
  };
  video.onerror = () => {
    video.onerror = video.onended;
    video.src = address(`clips/${digest}`, { converted: 1 });
  };
  video.src = address(`clips/${digest}`);
  canvas.canvas.append(video);
}

export function stopClip(canvas) {
  const video = clipOf(canvas);
  video?.pause();
  video?.remove();
}

export class Film {
  visit = null;
  frame = null; // The one that the person has stepped to.
  #timer = null;
  #isStill = false;

  /** `reel` gets the frames side by side. `onChange` hears of a step, a start and a stop. */
  constructor(root, reel, onChange) {
    Object.assign(this, { canvas: new Canvas(root), reel, onChange });
    document.addEventListener("visibilitychange", () => document.hidden && this.stop());
  }

  get isPlaying() {
    return Boolean(this.#timer || clipOf(this.canvas));
  }

  get canPlay() {
    return !this.#isStill && (this.visit.frames.length > 1 || this.visit.photo.isClip);
  }

  /** Only the reel is wanted of a visit that `isStill`. */
  show(visit, isStill) {
    if (visit === this.visit && isStill === this.#isStill) return;
    this.#isStill = isStill;
    this.#halt();
    this.canvas.reset();
    [this.visit, this.frame] = [visit, null];
    const frames = visit?.frames.length > 1 ? visit.frames : [];
    const holders = frames.map((frame) =>
      element("div", { title: frame.photo.name, frame, onclick: () => this.#choose(frame) }),
    );
    this.reel.replaceChildren(...holders);
    for (const holder of holders) showPicture(holder, holder.frame, filmSource(holder.frame));
    if (!visit) return;
    this.#project(visit);
    if (this.canPlay && !prefersStill.matches && !document.hidden) this.#play();
  }

  toggle() {
    if (this.isPlaying) return this.stop();
    if (this.canPlay) this.#play();
    this.onChange();
  }

  stop() {
    if (!this.isPlaying) return;
    this.#halt();
    this.#project(this.frame ?? this.visit);
    this.onChange();
  }

  step(direction) {
    const { frames } = this.visit;
    const position = frames.findIndex(({ digest }) => digest === (this.frame ?? this.visit).digest);
    this.#choose(frames.at((position + direction) % frames.length));
  }

  #choose(frame) {
    this.#halt();
    this.#project((this.frame = frame));
    this.onChange();
  }

  #play() {
    if (this.visit.photo.isClip) return playClip(this.canvas, this.visit, this.onChange);
    const queue = Array(ROUNDS).fill(this.visit.frames).flat();
    let patience = queue.length; // Ticks for which it waits for frames that have not come.
    this.#timer = setInterval(() => {
      if (!queue.length) this.stop();
      else if (isHeld(filmSource(queue[0]))) this.#project(queue.shift());
      else if (patience-- <= 0) queue.shift();
    }, FRAME_MS);
  }

  #halt() {
    clearInterval(this.#timer);
    this.#timer = null;
    stopClip(this.canvas);
  }

  #project(frame) {
    const sources = { source: filmSource(frame), fullSource: fullSource(frame, true) };
    this.canvas.show({ ...frame.photo, ...sources, box: isWhole(frame) ? null : frame.box });
    for (const holder of this.reel.children) {
      holder.setAttribute("aria-current", holder.frame.digest === frame.digest);
    }
  }
}
