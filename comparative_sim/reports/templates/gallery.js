const $ = (selector) => document.querySelector(selector);
const { header, fileName, entries } = JSON.parse($("#marking").textContent);
const cards = [...document.querySelectorAll(".hit")]; // One for each entry.
const viewer = $("#viewer");
const acts = new UndoHistory();
let current = 0;

// The browser keeps each mark by itself, under its photograph and box. So tabs cannot overwrite
// each other, and a new search into the same folder finds the marks again.
const PREFIX = `comparative-sim mark ${JSON.stringify(location.pathname)} `;
const keyOf = ({ category, digest, image, box }) =>
  PREFIX + JSON.stringify([category, digest ?? image, box]);
const keys = entries.map(keyOf);
const categories = new Set(entries.map((entry) => entry.category));
const made = new Map(); // By key: an entry, and `isSaved` once it has been in a saved file.

// A browser may refuse storage to a local file. Marks then last until the page is closed.
function withStorage(use) {
  try {
    use(localStorage);
  } catch {
    window.onbeforeunload = (event) => made.size && event.preventDefault();
  }
}

/** Reads the browser's marks. One that has been overruled since it was learned is dropped. */
function recall() {
  withStorage((storage) => {
    const own = Object.keys(storage).filter((key) => key.startsWith(PREFIX));
    made.clear();
    for (const key of own.sort()) made.set(key, JSON.parse(storage.getItem(key)));
  });
  entries.forEach((learned, index) => {
    const own = made.get(keys[index]);
    if (own && learned.changed > (own.changed ?? 0)) keep(keys[index], null);
  });
  show();
}

function keep(key, entry) {
  if (entry) made.set(key, entry);
  else made.delete(key);
  withStorage((storage) =>
    entry ? storage.setItem(key, JSON.stringify(entry)) : storage.removeItem(key),
  );
}

const verdictIn = ({ right, similar }) =>
  right === null ? null : right ? "right" : similar ? "similar" : "wrong";
const verdictAt = (index) => verdictIn(made.get(keys[index]) ?? entries[index]);

/** Returns the keys of the marks that belong in the saved file, those on this page first. */
function toSave() {
  const all = new Set([...keys, ...made.keys()]);
  return [...all].filter((key) => categories.has(made.get(key)?.category));
}

const elsewhere = () => toSave().filter((key) => !keys.includes(key) && verdictIn(made.get(key)));

function show() {
  cards.forEach((card, index) => showVerdict(card, verdictAt(index)));
  if (viewer.open) showVerdict(viewer, verdictAt(current));
  const verdicts = cards.flatMap((card, index) =>
    card.closest("details") ? [] : [verdictAt(index)],
  );
  const count = (verdict) => verdicts.filter((given) => given === verdict).length;
  const similar = count("similar") ? `${count("similar")} similar, ` : "";
  $("#tally").textContent =
    `${count("right")} right, ${similar}${count("wrong")} wrong, ${count(null)} unmarked`;
  $("#save").disabled = !toSave().length;
  $("#elsewhere").hidden = !elsewhere().length;
  $("#elsewhere span").textContent =
    `Marks on hits of an earlier search into this folder are saved too: ${elsewhere().length}.`;
}

function setVerdict(index, verdict) {
  const isSaved = made.get(keys[index])?.isSaved;
  const changed = Date.now();
  // A mark that may have been learned has to be taken back in so many words.
  const isNeeded = isSaved || verdict !== verdictIn(entries[index]);
  keep(keys[index], isNeeded && { ...entries[index], ...verdictFields(verdict), changed, isSaved });
  show();
}

function change(index, after) {
  const before = verdictAt(index);
  if (before === after) return;
  acts.record({ index, before, after });
  setVerdict(index, after);
  say("");
}

function undoOrRedo(isUndo) {
  const act = acts.step(isUndo);
  if (!act) return say(`Nothing to ${isUndo ? "undo" : "redo"}.`);
  const { index, before, after } = act;
  const [from, to] = isUndo ? [after, before] : [before, after];
  const what = `${describeChange(before, after)} on ${entries[index].image}`;
  recall();
  goTo(index);
  if (verdictAt(index) !== from) {
    acts.forget(act);
    return say(`Another tab has overruled ${what}, so nothing was changed.`);
  }
  setVerdict(index, to);
  say(`${isUndo ? "Undid" : "Redid"} ${what}.`);
}

let messageTimer;
function say(text) {
  for (const line of document.querySelectorAll(".said")) line.textContent = text;
  clearTimeout(messageTimer);
  if (text) messageTimer = setTimeout(() => say(""), readingTime(text));
}

// A browser would give a second file of one name another, and not tell the page which.
const command = $("#learn")?.textContent;
let saves = 0;
function nextFileName() {
  const key = `comparative-sim saves ${fileName}`;
  withStorage((storage) => (saves = Math.max(saves, Number(storage.getItem(key)))));
  saves += 1;
  withStorage((storage) => storage.setItem(key, saves));
  return saves > 1 ? fileName.replace(/marks\.json$/, `${saves}-marks.json`) : fileName;
}

function save() {
  const marks = toSave().map((key) => {
    keep(key, { ...made.get(key), isSaved: true });
    return { ...made.get(key), isSaved: undefined, path: undefined };
  });
  const text = JSON.stringify({ ...header, marks }, null, 2) + "\n";
  const name = nextFileName();
  download(new Blob([text], { type: "application/json" }), name);
  if (command) $("#learn").textContent = command.replace(fileName, name);
  say(`Saved the marks as ${name}.`);
}

const listed = () => cards.filter((card) => !card.closest("details:not([open])"));

function select(index) {
  cards[current].classList.remove("current");
  cards[(current = index)].classList.add("current");
  if (viewer.open) enlarge();
  else if (!cards[index].contains(document.activeElement))
    cards[index].focus({ preventScroll: true });
}

function goTo(index) {
  cards[index].closest("details")?.setAttribute("open", "");
  select(index);
  cards[index].scrollIntoView({ block: "nearest" });
}

function step(by) {
  const all = listed();
  goTo(cards.indexOf(all[all.indexOf(cards[current]) + by] ?? cards[current]));
}

/** Returns whether the selected hit can be seen. If not, selects one that can. */
function isInSight() {
  if (viewer.open || isOnScreen(cards[current])) return true;
  const card = listed().find(isOnScreen);
  if (card) select(cards.indexOf(card));
  return false;
}

/** Acts on the selected hit, but never on one that is out of sight. */
function inSight(action) {
  return () => {
    if (isInSight()) return action();
    const next = listed().find((card) => card.getBoundingClientRect().top > 0) ?? listed().at(-1);
    if (next && !isOnScreen(cards[current])) goTo(cards.indexOf(next));
  };
}

function enlarge() {
  const scene = cards[current].querySelector(".scene");
  $("#viewer .image").textContent = cards[current].querySelector(".image").textContent;
  $("#large").replaceChildren(scene?.cloneNode(true) ?? "");
  if (!viewer.open) viewer.showModal();
  viewer.focus();
  show();
}

function judge(verdict) {
  change(current, verdict);
  step(1);
}

const rows = (direction) => goTo(cards.indexOf(inNextRow(listed(), cards[current], direction)));
const unmark = inSight(() => change(current, null));
const actions = {
  ...Object.fromEntries(
    Object.entries(VERDICT_KEYS).map(([key, verdict]) => [key, inSight(() => judge(verdict))]),
  ),
  u: () => undoOrRedo(true),
  redo: () => undoOrRedo(false),
  delete: unmark,
  backspace: unmark,
  arrowright: inSight(() => step(1)),
  arrowleft: inSight(() => step(-1)),
  arrowdown: inSight(() => rows(1)),
  arrowup: inSight(() => rows(-1)),
  enter: inSight(() => (viewer.open ? viewer.close() : enlarge())),
  s: () => $("#save").click(),
};
onKeys(actions, () => cards.length);
followScrolling(() => cards.length && isInSight());

for (const holder of [...cards, viewer]) {
  holder.addEventListener("click", (event) => {
    const { target } = event;
    if (holder !== viewer) select(cards.indexOf(holder));
    if (target.closest(".pictures")) enlarge();
    if (!target.matches(".verdict button")) return;
    change(current, verdictAfterClick(event, target.value, verdictAt(current)));
    holder.focus({ preventScroll: true });
  });
}
document.addEventListener("keyup", ({ key, target }) => {
  if (key === "Tab" && target.closest(".hit")) select(cards.indexOf(target.closest(".hit")));
});
viewer.onclose = () => goTo(current);
$("#close").onclick = () => viewer.close();
$("#save").onclick = save;
$("#undo").onclick = actions.u;
$("#elsewhere button").onclick = () => {
  for (const key of elsewhere()) keep(key, null);
  show();
};
addEventListener("storage", recall);

recall();
if (listed().length) select(cards.indexOf(listed().find(isOnScreen) ?? listed()[0]));
