// Close-ups of boxes: where they come from, fetching them ahead, and whether one has been seen.

import { isOnScreen } from "../shared/judging.js";
import { address } from "./api.js";
import { isWhole, wholeOf } from "./boxes.js";
import { clamp, element, place } from "./dom.js";

const CLOSE_UP_PIXELS = 640;
const STAGE_PIXELS = 2048;
const FILM_PIXELS = 1280; // Of the frames of a visit, which are many.
const LEAST_FRAME = 140; // Pixels of the photograph. Fewer, enlarged, are only a blur.
const AT_ONCE = 2; // A browser opens six connections to a server, and marks need one too.
const MOST_HELD = 200;
const RETRY_MS = 2000;

const sourceOf = (digest, size, box) => address(`photos/${digest}`, box ? { size, box } : { size });
export const wholeSource = ({ digest }) => sourceOf(digest, STAGE_PIXELS);
export const filmSource = ({ digest }) => sourceOf(digest, FILM_PIXELS);
export const closeUpSource = (item) =>
  item.photo
    ? sourceOf(item.digest, CLOSE_UP_PIXELS, framing(item).part)
    : address(`marks/${item.id}`);

/** Returns the address of the photograph at its own size, if it is larger than the one shown. */
export function fullSource({ digest, photo }, isFilm = false) {
  const side = Math.max(photo.width, photo.height);
  return side > (isFilm ? FILM_PIXELS : STAGE_PIXELS) && sourceOf(digest, side);
}

/** Returns the 4:3 frame around an item's box, and the part of it that has pixels. */
function framing({ photo, box }) {
  const [x, y, width, height] = box ?? wholeOf(photo);
  const snug = (wide, high) => Math.max(wide, (high * 4) / 3);
  const roomy = Math.max(1.3 * snug(width, height), LEAST_FRAME);
  const across = Math.min(roomy, snug(photo.width, photo.height));
  const start = (middle, length, limit) =>
    length > limit ? (limit - length) / 2 : clamp(middle - length / 2, 0, limit - length);
  const down = (across * 3) / 4;
  const left = start(x + width / 2, across, photo.width);
  const top = start(y + height / 2, down, photo.height);
  const [u, v] = [left, top].map((edge) => Math.max(Math.floor(edge), 0));
  const right = Math.min(Math.ceil(left + across), photo.width);
  const bottom = Math.min(Math.ceil(top + down), photo.height);
  return { frame: [left, top, across, down], part: [u, v, right - u, bottom - v] };
}

// Fetching ahead. A browser shows a picture with no delay while an element holds on to it.

const held = new Map(); // By address, the latest wanted last.
let wanted = [];
let fetching = 0;

const hasArrived = (image) => Boolean(image?.complete && image.naturalWidth);
export const isHeld = (source) => hasArrived(held.get(source));
export const isReady = (item) => isHeld(closeUpSource(item));
export const isFetching = () => fetching > 0;

/** Fetches these addresses in order, in place of those asked for before. */
export function fetchAhead(sources, onFetched) {
  for (const source of sources.filter((each) => held.has(each))) {
    const image = held.get(source);
    held.delete(source);
    held.set(source, image);
  }
  wanted = [...new Set(sources)].filter((source) => !held.has(source));
  while (fetching < AT_ONCE && wanted.length) {
    const source = wanted.shift();
    const image = new Image();
    image.onload = image.onerror = () => {
      fetching -= 1;
      onFetched();
    };
    fetching += 1;
    held.set(source, Object.assign(image, { src: source }));
    if (held.size > MOST_HELD) held.delete(held.keys().next().value);
  }
}

// Showing, and having been seen

const sightings = new IntersectionObserver(
  (entries) => entries.forEach((each) => (each.target.wasInView ||= each.intersectionRatio >= 0.5)),
  { threshold: 0.5 },
);

/** Fills `holder` with the item's close-up, unless it has it already. A small one can be cut
 * from a picture of the `whole` photograph that is needed anyway. */
export function showPicture(holder, item, whole = null) {
  const key = `${item.digest} ${item.box}`;
  if (holder.key === key && !(performance.now() - holder.failedAt > RETRY_MS)) return;
  if (holder.key !== key) holder.classList.remove("lost");
  if (!holder.key) sightings.observe(holder);
  Object.assign(holder, { key, failedAt: undefined }).classList.add("picture");
  delete holder.dataset.shownAt;
  const loading = isReady(item) || holder.isConnected ? "eager" : "lazy";
  const image = element("img", { alt: "", loading, decoding: "sync", draggable: false });
  image.onload = () => {
    if (image.parentNode !== holder) return;
    holder.dataset.shownAt ??= performance.now();
    holder.classList.remove("lost");
  };
  image.onerror = () => {
    if (image.parentNode !== holder) return;
    holder.failedAt = performance.now();
    holder.classList.add("lost");
  };
  holder.replaceChildren(image);
  image.src = whole ?? closeUpSource(item);
  if (hasArrived(image)) image.onload();
  if (!item.photo) return;
  const { frame, part } = framing(item);
  place(image, whole ? wholeOf(item.photo) : part, frame);
  if (!item.box || isWhole(item)) return;
  holder.append(place(element("span", { className: "box" }), item.box, frame));
}

/** Whether the holder's picture had arrived by `time`, and is on the screen. */
export const isSeen = (holder, time) => holder.dataset.shownAt <= time && isOnScreen(holder);

/** The same, for one that may since have been scrolled away. */
export const wasSeen = (holder, time) =>
  holder.dataset.shownAt <= time && (holder.wasInView || isOnScreen(holder));
