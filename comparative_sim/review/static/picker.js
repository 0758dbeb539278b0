// Choosing a name: among a few guesses by their numbers, or among all by typing, or a new one.

import { answerOf } from "./dialogs.js";
import { $, element, fold, percent } from "./dom.js";
import * as store from "./store.js";
import { EMPTY, UNKNOWN } from "./visits.js";

export const ROWS = 5;
export const ALWAYS = ["person", "vehicle"]; // They can be named without being on the list.

/** Returns the names that hold the text: itself, then those that begin with it, then by a word. */
export function matching(names, text) {
  const typed = fold(text);
  const rank = (name) => {
    const own = fold(name);
    const hasWords = typed.split(" ").every((word) => ` ${own}`.includes(` ${word}`));
    return [own === typed, own.startsWith(typed), hasWords, own.includes(typed)].indexOf(true);
  };
  const ranked = names.map((name) => [rank(name), name]).filter(([place]) => place >= 0);
  return ranked.sort((a, b) => a[0] - b[0]).map(([, name]) => name);
}

export class Picker {
  #shown = {};
  #position = 0; // Of the row that Enter takes, while something is typed.
  #isSummoned = false; // The field has the focus only because a letter was typed.

  /** `onPick(name, event)` gets a name, which may be new, or EMPTY. */
  constructor(root, onPick) {
    const label = "Type any name";
    this.input = element("input", { placeholder: label, ariaLabel: label, maxLength: 200 });
    Object.assign(this.input, { autocomplete: "off", autocapitalize: "off", spellcheck: false });
    this.rows = element("div", { className: "options" });
    this.onPick = onPick;
    root.append(this.input, this.rows);
    this.input.oninput = () => {
      this.#position = 0;
      if (!this.input.value && this.#isSummoned) this.input.blur();
      this.#render();
    };
    this.input.onblur = () => (this.#isSummoned = false);
    this.input.onkeydown = (event) => this.#key(event);
    this.rows.onmousedown = (event) => event.preventDefault(); // The field keeps the focus.
  }

  get text() {
    return this.input.value.trim().replace(/\s+/g, " ");
  }

  /** Shows { guesses, chosen, hasEmpty, hasDefault }. A guess is a name and perhaps a probability. */
  show(shown) {
    this.#shown = shown;
    this.#render();
  }

  /** Takes over a key that is being pressed. */
  summon() {
    this.input.focus({ preventScroll: true });
    this.#isSummoned = true;
  }

  clear() {
    this.input.value = "";
    this.input.blur();
    this.#render();
  }

  takeRow(position, event) {
    this.#take(this.rows.children[position], event);
  }

  takeDefault(event) {
    this.#take(this.rows.querySelector("[aria-current=true]"), event);
  }

  #take(row, event) {
    if (row) this.onPick(row.value, event);
  }

  #key(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (step) {
      this.#position =
        (this.#position + step + this.rows.children.length) % this.rows.children.length;
      this.#render();
    } else if (event.key === "Enter") {
      if (this.text && !event.repeat) this.takeDefault(event);
    } else if (event.key === "Escape" && !this.input.closest("dialog")) this.clear();
    else return;
    event.preventDefault();
  }

  /** Returns [name, probability, isNew] for each row. */
  #options() {
    const { guesses = [], hasEmpty } = this.#shown;
    if (!this.text) return guesses.slice(0, ROWS);
    const listed = store.state.queries.map(({ category }) => category);
    const others = [...ALWAYS, EMPTY, UNKNOWN].filter(
      (name) => !listed.some((each) => fold(each) === name),
    );
    const all = [...new Set([...guesses.map(([name]) => name), ...listed, ...others])];
    const found = matching(all, this.text);
    const isNew = !found.some((name) => name.toLowerCase() === this.text.toLowerCase());
    const rows = found.filter((name) => hasEmpty || name !== EMPTY).slice(0, ROWS - isNew);
    return [...rows.map((name) => [name]), ...(isNew ? [[this.text, undefined, true]] : [])];
  }

  #render() {
    const { chosen = [], hasDefault } = this.#shown;
    const options = this.#options();
    const first = hasDefault ? options.findIndex(([name]) => !chosen.includes(name)) : -1;
    const key = JSON.stringify([options, chosen, first, this.text, this.#position]);
    if (key === this.rows.key) return; // A row must outlast the click that is on it.
    this.rows.key = key;
    const rows = options.map(([name, probability, isNew], position) => {
      const isDefault = position === (this.text ? this.#position : first);
      const row = element(
        "button",
        { type: "button", value: name, title: name, tabIndex: -1, ariaCurrent: isDefault },
        element("kbd", {}, this.text ? "" : position + 1),
        element("span", {}, isNew ? `New name: ${name}` : name),
        element("small", {}, probability === undefined ? "" : percent(probability)),
      );
      row.ariaPressed = chosen.includes(name);
      row.style.setProperty("--share", probability ?? 0);
      return row;
    });
    this.rows.replaceChildren(...rows);
  }
}

let recent = []; // The names that hits were last given to.
const inDialog = new Picker($("#rename-hit .picker"), (name) => $("#rename-hit").close(name));
inDialog.rows.onclick = ({ target }) =>
  target.closest("button") && inDialog.onPick(target.closest("button").value);
inDialog.input.addEventListener("keydown", (event) => {
  if (inDialog.input.value || !/^[1-9]$/.test(event.key) || !inDialog.rows.children[event.key - 1])
    return;
  event.preventDefault();
  inDialog.takeRow(event.key - 1, event);
});

/** Asks for a name other than that of `category`. Returns "" if the person cancels. */
export async function pickName(category) {
  const all = [...recent.map(store.nameNow), ...store.state.queries.map((each) => each.category)];
  const names = [...new Set(all)].filter((name) => name !== category && store.queryOf(name));
  inDialog.clear();
  inDialog.show({ guesses: names.map((name) => [name]) });
  const name = await answerOf($("#rename-hit"));
  if (name && !recent.includes(name)) recent = [name, ...recent].slice(0, ROWS);
  return name;
}
