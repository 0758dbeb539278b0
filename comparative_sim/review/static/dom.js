// Small helpers for making and filling elements.

export const $ = (selector) => document.querySelector(selector);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
export const counted = (number, noun, plural = `${noun}s`) =>
  `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Lays `target` over `box`, in a parent that shows `frame`. */
export function place(target, [x, y, width, height], [left, top, across, down]) {
  const share = (part, whole) => `${(100 * part) / whole}%`;
  target.style.left = share(x - left, across);
  target.style.top = share(y - top, down);
  target.style.width = share(width, across);
  target.style.height = share(height, down);
  return target;
}

/** Gives `parent` these children. Where they only grow in number, those it has are not touched. */
export function setChildren(parent, wanted) {
  const present = [...parent.children];
  if (present.every((child, position) => child === wanted[position])) {
    parent.append(...wanted.slice(present.length));
  } else parent.replaceChildren(...wanted);
}

/** Returns a name as it is compared with typed text: without case, accents or punctuation. */
export const fold = (text) =>
  text
    .normalize("NFKD")
    .replace(/\p{Diacritic}/gu, "")
    .toLowerCase()
    .replace(/[\p{P}\s]+/gu, " ")
    .trim();

/** A model is never certain, so this gives neither 0% nor 100%. */
export const percent = (share) =>
  share < 0.005 ? "<1%" : `${Math.min(Math.round(100 * share), 99)}%`;
