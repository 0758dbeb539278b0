// The review page: what it shows, and what each key and button does.

import {
  Changes, VERDICT_KEYS, followScrolling, inNextRow, isOnScreen, onKeys, showVerdict,
} from "../shared/judging.js";
import { addPictures, askAbout, confirmed, counted, holdPictures, offerExport } from "./dialogs.js";
import { Hits, Marks, Photos, SHEET, marksOf, prospects } from "./lists.js";
import { Stage, clamp, element, place } from "./stage.js";
import * as store from "./store.js";

const CARD_PIXELS = 640;
const STAGE_PIXELS = 2048;
const LEAST_FRAME = 140; // Pixels of the photograph. Fewer, enlarged, are only a blur.
const WORDS = { right: "Right", similar: "Similar", wrong: "Wrong" };

const $ = (selector) => document.querySelector(selector);
const stage = new Stage($("#stage"), { onBox, onPick, onMode: render });
const hitLists = new Map(); // By category, so that coming back finds the same place.
const cards = new WeakMap(); // By item.
const several = new Set(); // The categories whose photographs are searched beyond their first find.

let category = null;
let view = "hits";
let list = new Marks();
let aside = null; // Another box on the same photograph, which the keys act on for the moment.
let changes = new Changes();

const query = () => store.state.queries.find((each) => each.category === category);
const current = () => list.items[list.cursor];
const subject = () => aside ?? current();
const verdictOf = (item) => item && store.marks.get(store.keyOf(category, item))?.verdict;
const isPaged = () => view === "hits" || !list.isGrid;
const sheetStart = () => list.cursor - (list.cursor % SHEET);
const shownItems = () =>
  isPaged() ? list.items.slice(sheetStart(), sheetStart() + SHEET) : list.items;
const findsOf = (name) =>
  marksOf(name).filter(({ verdict, photo }) => verdict === "right" && photo).length;

// Moving about

function open(name, wanted = view) {
  const keepsHistory = name === category && wanted === view;
  [category, view, aside] = [name ?? null, wanted, null];
  if (!keepsHistory) changes = new Changes();
  stage.cancel();
  if (!category) list = new Marks();
  else if (view === "marks") list = new Marks(category, $("#only").value);
  else if (view === "photos") list = new Photos($("#contains").value);
  else {
    list = hitLists.get(category) ?? new Hits(category, several.has(category), fetchAhead);
    hitLists.set(category, list);
    if (list.items.length) learn();
  }
  history.replaceState(null, "", `#${new URLSearchParams({ category: category ?? "", view })}`);
  $("#cards").scrollTop = 0;
  if (category && !list.items.length) grow(true);
  render();
}

/** Starts the hits afresh, since what is asked for has changed. */
function searchAgain(name) {
  hitLists.delete(name);
  changes = new Changes();
  open(name, "hits");
}

function toggleSeveral() {
  if (!category) return;
  if (!several.delete(category)) several.add(category);
  searchAgain(category);
}

async function grow(isPatient) {
  const growing = list;
  if (growing.isBusy) return;
  Object.assign(growing, { isBusy: true, problem: null });
  render();
  try {
    await growing.grow(isPatient);
  } catch (error) {
    if (error.status === 400 && !growing.items.length) growing.problem = error.message;
    else fail(error.message);
  }
  growing.isBusy = false;
  render();
}

async function moveTo(position, isPatient = false) {
  const moving = list;
  if (position >= list.items.length && view !== "marks") {
    await grow(isPatient);
    if (list !== moving) return;
    if (position >= list.items.length && list.isDone) say("That was the last one.");
  }
  select(clamp(position, 0, Math.max(list.items.length - 1, 0)));
  cards.get(current())?.scrollIntoView({ block: list.isGrid ? "nearest" : undefined });
}

function select(position) {
  if (position !== list.cursor) stage.fit(); // A zoom could hide the next box of one photograph.
  [list.cursor, aside] = [position, null];
  stage.cancel();
  render();
}

function browseTo(position) {
  changes.hasMoved = true;
  return list.isBusy || moveTo(position);
}

function browseRows(direction) {
  if (!current()) return;
  const card = inNextRow([...$("#cards").children], cards.get(current()), direction);
  const isAtEdge = card.item === current();
  if (!isAtEdge) browseTo(list.items.indexOf(card.item));
  else if (isPaged()) turnSheet(direction);
}

function turnSheet(direction) {
  browseTo(sheetStart() + direction * SHEET);
}

function setGrid(isGrid) {
  list.isGrid = isGrid;
  moveTo(list.cursor);
}

/** Returns whether the keys' target can be seen. If not, selects one that can. */
function isInSight() {
  if (!current()) return false;
  if (isOnScreen(list.isGrid ? cards.get(current()) : $("#stage"))) return true;
  const card = list.isGrid && [...$("#cards").children].find(isOnScreen);
  if (card) select(list.items.indexOf(card.item));
  return false;
}

function nextCategory(step) {
  const all = store.state.queries.map((each) => each.category);
  open(all.at((all.indexOf(category) + step) % all.length));
}

// Marking

/** Applies edits { item, box, verdict } as one change, which U takes back. */
function change(...edits) {
  const apply = ({ item, box, verdict }) => {
    const was = { ...item };
    item.box = box;
    store.setMark(category, was, box, verdict);
  };
  const before = edits.map(({ item }) => ({ item, box: item.box, verdict: verdictOf(item) }));
  const [changed, position] = [list, list.cursor];
  changes.record(() => {
    before.forEach(apply);
    learn();
    if (list === changed) moveTo(position);
    say("Undone.");
  });
  edits.forEach(apply);
  learn();
}

function learn() {
  // A search that fails is reported when its hits are wanted.
  if (view === "hits") list.learn().catch(() => {});
  else hitLists.delete(category); // Nobody is looking at them, so all of them may change.
}

function canJudge() {
  if (list.isBusy || !subject()?.box) return false;
  if (isInSight()) return true;
  if (!list.isGrid) $("#stage").scrollIntoView({ block: "nearest" });
  return false;
}

function judge(verdict) {
  if (!canJudge()) return;
  const item = subject();
  if (!item.photo && !verdictOf(item)) return; // Its picture went with its mark.
  if (verdict !== verdictOf(item)) change({ item, box: item.box, verdict });
  if (aside) select(list.cursor);
  else moveTo(list.cursor + 1);
}

function judgeTheRest() {
  if (view !== "hits" || list.isBusy || !current()) return;
  const rest = shownItems().filter((item) => !verdictOf(item));
  if (!rest.every((item) => isOnScreen(cards.get(item)))) {
    $("#cards").scrollIntoView({ block: "nearest" });
    return say("Some of these were out of sight, so none was marked.");
  }
  if (rest.length) change(...rest.map((item) => ({ item, box: item.box, verdict: "wrong" })));
  moveTo(sheetStart() + SHEET, true);
}

async function unmark() {
  const item = subject();
  if (!verdictOf(item) || !canJudge()) return;
  if (item.photo) change({ item, box: item.box, verdict: null });
  else if (await confirmed("Delete this example?")) {
    store.setMark(category, item, item.box, null);
    learn();
  }
  select(list.cursor);
}

/** A box that the person draws or fixes is stored at once, as right unless it has a verdict. */
function onBox(box, isNew) {
  const hit = current();
  const redrawn = [subject(), ...boxesOn(hit)].find((other) => other.box && corrects(box, other));
  if (isNew) onPick(redrawn ?? { photo: hit.photo, box });
  // A suggestion gives way to the box that is made of it.
  hit.nearby &&= hit.nearby.filter((other) => !corrects(box, other));
  const item = subject();
  change({ item, box, verdict: (!isNew && verdictOf(item)) || "right" });
  const next = view === "photos" ? " Hits now has more like it." : "";
  say(isNew && !redrawn ? `Added as a find.${next}` : "The box is changed.");
}

/** Whether a drawn box redraws the item's. Beside a judged one, it is more likely a neighbour. */
function corrects([x, y, width, height], item) {
  const [u, v, across, down] = item.box;
  const shared = (a, length, b, other) =>
    Math.max(Math.min(a + length, b + other) - Math.max(a, b), 0);
  const both = shared(x, width, u, across) * shared(y, height, v, down);
  return 2 * both >= (verdictOf(item) ? Math.max : Math.min)(width * height, across * down);
}

function onPick(other) {
  aside = other && !isSame(other, current()) ? { photo: other.photo, box: other.box } : null;
  changes.hasMoved = true;
  render();
}

function pickNextBox() {
  if (!current()?.photo) return;
  const boxes = boxesOn(current()).filter((other) => !isSame(other, current()));
  list.isGrid = false;
  stage.fit();
  onPick(boxes[boxes.findIndex((other) => isSame(other, aside)) + 1]);
}

const isSame = (one, other) => String(one.box) === String(other?.box);

/** Returns the marks and unjudged hits on the item's photograph. The small ones lie on top. */
function boxesOn(item) {
  const marks = marksOf(category).filter(({ photo }) => photo?.digest === item.photo.digest);
  const hits = [item, ...(item.nearby ?? [])].filter((hit) => hit.box && !verdictOf(hit));
  return [...marks, ...hits].sort((a, b) => b.box[2] * b.box[3] - a.box[2] * a.box[3]);
}

function otherFindsOn({ digest }) {
  return [...store.marks.values()]
    .filter((mark) => mark.photo?.digest === digest && mark.verdict === "right")
    .flatMap((mark) => (mark.category === category ? [] : { box: mark.box, label: mark.category }));
}

// Pictures

const wholeOf = (photo) => [0, 0, photo.width, photo.height];
const sourceOf = (photo, size, box) =>
  store.address(`photos/${photo.digest}`, box ? { size, box } : { size });

/** Returns the 4:3 frame around an item's box, and the address of the part that has pixels. */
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
  const part = [u, v, right - u, bottom - v];
  return { frame: [left, top, across, down], part, source: sourceOf(photo, CARD_PIXELS, part) };
}

/** Fills `holder` with the item's close-up, unless it has it already. */
function showPicture(holder, item) {
  const key = store.keyOf("", item);
  if (holder.key === key) return;
  holder.key = key;
  holder.classList.add("picture");
  holder.classList.remove("lost");
  const image = element("img", { alt: "", loading: "lazy", draggable: false });
  image.onerror = () => image.isConnected && holder.classList.add("lost");
  holder.replaceChildren(image);
  if (!item.photo) {
    image.src = store.address(`marks/${item.id}/picture`);
    return;
  }
  const { frame, part, source } = framing(item);
  place(image, part, frame).src = source;
  if (item.box) holder.append(place(element("span", { className: "box" }), item.box, frame));
}

function fetchAhead(items) {
  for (const item of items) new Image().src = framing(item).source;
  if (items.length) new Image().src = sourceOf(items[0].photo, STAGE_PIXELS);
}

// Drawing the page

function render() {
  document.body.dataset.view = view;
  document.body.classList.toggle("grid", list.isGrid);
  document.body.classList.toggle("paged", isPaged());
  document.body.classList.toggle("busy", Boolean(list.isBusy));
  renderSide();
  renderHeading();
  renderCards();
  renderViewer();
  renderEmpty();
}

function renderSide() {
  const { folder, photographs, queries } = store.state;
  $("#folder").textContent = folder;
  $("#size").textContent = counted(photographs, "photograph");
  $("#saving").textContent = store.isSaving() ? "Storing…" : "Every mark is stored";
  const nav = $("#categories");
  const names = queries.map((each) => each.category);
  if (nav.key !== JSON.stringify(names)) {
    nav.key = JSON.stringify(names);
    const button = (name) =>
      element(
        "button",
        { className: "quiet", onclick: () => open(name) },
        element("span", { textContent: name }),
        element("b"),
      );
    nav.replaceChildren(...names.map(button));
  }
  names.forEach((name, position) => {
    const button = nav.children[position];
    const { level, title } = prospects(name);
    button.setAttribute("aria-current", name === category);
    button.dataset.level = level;
    button.title = `${name}: ${counted(findsOf(name), "find")}. ${title}`;
    button.lastChild.textContent = findsOf(name).toLocaleString("en");
  });
}

function renderHeading() {
  $("#heading").hidden = !query();
  $("#bar").hidden = !query() || (view === "hits" && !current() && !list.isDone);
  document.title = `${category ?? "Review"} · comparative-sim`;
  if (!query()) return;
  const { like, unlike, description } = query();
  const examples = marksOf(category).filter(({ image }) => image === "").length;
  const parts = [
    like.length && `like ${like.join(", ")}`,
    unlike.length && `unlike ${unlike.join(", ")}`,
    description,
    examples && counted(examples, "example"),
  ];
  $("h1").textContent = category;
  $("#asked").textContent = parts.filter(Boolean).join(" · ");
  $("#count").textContent = marksOf(category).length || "";
  $("#several").setAttribute("aria-pressed", several.has(category));
  $("#layout").textContent = list.isGrid ? "One at a time" : "Grid";
  for (const tab of $("#views").children) tab.setAttribute("aria-current", tab.value === view);
  for (const part of $("#bar").querySelectorAll("[data-view]")) {
    part.hidden = part.dataset.view !== view;
  }
  const { recent, room, title, detail } = prospects(category);
  const tick = (_, position) => element("i", { className: recent[position] ?? "" });
  $("#ticks").replaceChildren(...Array.from({ length: room }, tick));
  $("#yield").lastChild.replaceChildren(element("b", { textContent: title }), ` ${detail}`);
}

function renderCards() {
  const wanted = shownItems().map(cardOf);
  const present = $("#cards").children;
  const kept = [...present].every((card, position) => card === wanted[position]);
  if (kept) $("#cards").append(...wanted.slice(present.length));
  else $("#cards").replaceChildren(...wanted);
  const finds = marksOf(category).filter(({ verdict }) => verdict === "right");
  const confirmedPhotos = new Set(finds.map(({ photo }) => photo?.digest));
  for (const card of wanted) {
    const { item } = card;
    const isFound = !item.box && confirmedPhotos.has(item.photo.digest);
    const verdict = isFound ? "right" : verdictOf(item);
    showPicture(card.firstChild, item);
    showVerdict(card, verdict);
    card.querySelector(".badge").textContent = isFound ? "Found" : (WORDS[verdict] ?? "");
    card.setAttribute("aria-current", item === current());
  }
}

function cardOf(item) {
  if (cards.has(item)) return cards.get(item);
  const choose = () => {
    changes.hasMoved = true;
    select(list.items.indexOf(item));
  };
  const button = (verdict) =>
    element("button", {
      className: verdict,
      value: verdict,
      textContent: WORDS[verdict],
      tabIndex: -1,
      onclick() {
        choose();
        if (verdictOf(item) === verdict) unmark();
        else if (item.photo || verdictOf(item)) change({ item, box: item.box, verdict });
      },
    });
  const card = element(
    "article",
    { className: "tile", item },
    element("div", { onclick: () => (choose(), setGrid(false)) }),
    element("span", { className: "badge" }),
    element("p", { className: "muted", title: nameOf(item) }, nameOf(item).split("/").pop()),
    element("div", { className: "verdict" }, ...(item.box ? Object.keys(WORDS).map(button) : [])),
  );
  cards.set(item, card);
  return card;
}

const nameOf = ({ photo, image }) => photo?.name ?? (image ? "A lost photograph" : "Your example");

function renderViewer() {
  const item = subject();
  $("#viewer").hidden = !item || list.isGrid;
  if ($("#viewer").hidden) return;
  const { photo, box } = item;
  const verdict = verdictOf(item);
  $("#stage").hidden = !photo;
  if (photo) {
    const others = boxesOn(current()).filter((other) => !isSame(other, item));
    others.push(...otherFindsOn(photo));
    const side = Math.max(photo.width, photo.height);
    const source = sourceOf(photo, STAGE_PIXELS);
    const fullSource = side > STAGE_PIXELS && sourceOf(photo, side);
    stage.show({ ...photo, source, fullSource, box, verdict, others });
  }
  const next = list.items[list.cursor + 1]?.photo;
  if (next) new Image().src = sourceOf(next, STAGE_PIXELS);

  showPicture($("#close-up"), item);
  showVerdict($("#panel"), verdict);
  for (const button of $("#panel .verdict").children) button.disabled = !box;
  $("#name").textContent = nameOf(item);
  $("#why").textContent = item.why?.length ? `Raised by ${item.why.join("; ")}.` : "";
  $("#hint").textContent = hint();
  renderFinds();
}

/** The first few examples and finds stand beside the hit, to compare it with. */
function renderFinds() {
  const finds = marksOf(category).filter(({ verdict }) => verdict === "right");
  $("#finds").hidden = !finds.length;
  $("#finds").querySelectorAll("div").forEach((holder, position) => {
    holder.hidden = !finds[position];
    if (finds[position]) showPicture(holder, finds[position]);
  });
}

function hint() {
  if (stage.isEditing) return "Arrows move the box, and with Shift resize it. Enter keeps it.";
  if (aside) return "The keys now act on this box. Esc goes back.";
  if (!current().photo) return "";
  if (!current().box) return `Drag a box around each ${category}, or press D.`;
  if (current().nearby?.some((hit) => !verdictOf(hit))) {
    return "A dashed box may be another. Click it or press O to judge it first.";
  }
  return "Drag an edge to fix the box, or draw it anew. Draw elsewhere to add a missed one.";
}

function renderEmpty() {
  $("#empty").hidden = Boolean(current());
  const needsExample = list.problem && !store.state.readsText && !findsOf(category);
  const [title, detail] = needsExample
    ? ["Show it one", "This index cannot read words, so it needs an example to start from."]
    : emptiness();
  $("#empty h2").textContent = title;
  $("#empty p").textContent = detail;
  $("#ways").hidden = !list.problem;
  $("#begin").hidden = Boolean(category);
}

function emptiness() {
  if (!category) return ["What are you looking for?", "Name it, say what it is like, or show one."];
  if (list.isBusy) return [view === "hits" ? "Searching…" : "", ""];
  if (list.problem) return ["Tell it more", list.problem];
  if (view === "marks") return ["No marks here", "Your verdicts are listed here, newest first."];
  if (view === "photos") return ["No photograph has that name", ""];
  return list.isDone ? ["No hits are left", "Every photograph has been judged."] : ["", ""];
}

let saidTimer;
function say(text, { stays = false } = {}) {
  clearTimeout(saidTimer);
  $("#said").textContent = text;
  if (!stays) saidTimer = setTimeout(() => ($("#said").textContent = ""), 3000);
}

function fail(message) {
  say("");
  $("#fault span").textContent = message;
  $("#fault").hidden = false;
}

// Keys and buttons. A button names the key that does the same.

async function ask(existing, dropped) {
  const { name, files } = await askAbout(existing, dropped);
  if (!name) return;
  await addExamples(name, files);
  searchAgain(name);
}

async function receive(files) {
  if (!files.length) return;
  if ($("#query").open) holdPictures(files);
  else if ($("dialog[open]")) return;
  else if (!category) ask(undefined, files);
  else if (await addExamples(category, files)) searchAgain(category);
}

/** Returns whether the category has new examples. Some may be added before one fails. */
async function addExamples(name, files) {
  const before = marksOf(name).length;
  try {
    await addPictures(name, files, (text) => say(text, { stays: true }));
    say("");
  } catch (error) {
    fail(error.message);
  }
  return marksOf(name).length > before;
}

function onStage(action) {
  if (!current()?.photo || list.isBusy) return;
  if (list.isGrid) setGrid(false);
  action();
}

const actions = {
  ...Object.fromEntries(Object.entries(VERDICT_KEYS).map(([key, to]) => [key, () => judge(to)])),
  r: judgeTheRest,
  u: () => list.isBusy || changes.takeBack(verdictOf(subject()), unmark),
  delete: unmark,
  backspace: unmark,
  arrowright: () => browseTo(list.cursor + 1),
  arrowleft: () => browseTo(list.cursor - 1),
  arrowdown: () => browseRows(1),
  arrowup: () => browseRows(-1),
  pagedown: () => turnSheet(1),
  pageup: () => turnSheet(-1),
  g: () => current() && setGrid(!list.isGrid),
  enter: () => actions.g(),
  escape: () => (aside ? select(list.cursor) : view !== "hits" && current() && setGrid(true)),
  z: () => onStage(() => stage.zoomToBox()),
  f: () => onStage(() => stage.fullSize()),
  b: () => onStage(() => stage.edit(false)),
  d: () => onStage(() => stage.edit(true)),
  o: pickNextBox,
  k: toggleSeveral,
  1: () => open(category, "hits"),
  2: () => open(category, "marks"),
  3: () => open(category, "photos"),
  "/": () => $(view === "marks" ? "#only" : "#contains").focus(),
  "[": () => nextCategory(-1),
  "]": () => nextCategory(1),
  c: () => ask(),
  e: () => ask(query()),
  a: () => $("#file").click(),
  x: () => offerExport(say, fail),
  "?": () => $("#keys").showModal(),
};
onKeys(actions, () => !$("dialog[open]"));

document.addEventListener("click", (event) => {
  const button = event.target.closest("button");
  if (button) stage.finish();
  // After a click, Enter should not press the same button again.
  if (button && event.detail && !button.closest("dialog")) button.blur();
  if (event.detail < 2 || !button?.matches(".verdict *, [data-key=r]")) {
    actions[button?.dataset.key]?.();
  }
});
$("#fault button").onclick = () => ($("#fault").hidden = true);
$("#only").onchange = $("#contains").oninput = () => open(category);
$("#only").onkeydown = $("#contains").onkeydown = (event) => {
  if (event.key === "Enter" || event.key === "Escape") event.target.blur();
};
$("#file").onchange = ({ target }) => {
  receive([...target.files]);
  target.value = "";
};
$("#choose").onclick = () => $("#file").click();
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") receive([...event.dataTransfer.files]);
  });
}
addEventListener("paste", ({ clipboardData }) => receive([...clipboardData.files]));
followScrolling(() => {
  if (!list.isGrid || $("dialog[open]")) return;
  isInSight();
  const last = $("#cards").lastChild?.getBoundingClientRect();
  if (view === "photos" && !list.isDone && last?.top < 2 * innerHeight) grow();
});

store.events.addEventListener("fault", ({ detail }) => fail(detail));
store.events.addEventListener("change", () => {
  if (category && !query()) {
    hitLists.delete(category);
    open(store.state.queries[0]?.category);
  } else render();
});

try {
  await store.refresh();
  const asked = new URLSearchParams(location.hash.slice(1));
  const names = store.state.queries.map((each) => each.category);
  const name = names.find((each) => each === asked.get("category")) ?? names[0];
  open(name, ["marks", "photos"].find((each) => each === asked.get("view")));
  if (!name) ask();
} catch (error) {
  fail(error.message);
}
