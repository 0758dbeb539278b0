// Draws the page from the store and the selection.

import { renderCards } from "./cards.js";
import { renderCount } from "./counting.js";
import { $, counted, element, setChildren } from "./dom.js";
import { describeFilter } from "./filtering.js";
import { isFetching } from "./pictures.js";
import * as selection from "./selection.js";
import { filters, list, subject } from "./selection.js";
import * as store from "./store.js";
import { renderViewer } from "./viewer.js";

const buttons = new Map(); // By category.
let drawn = {};

export function render() {
  const { category, view } = list;
  const isWaiting = selection.isWaiting();
  document.title = `${category ?? "Review"} · comparative-sim`;
  document.body.classList.toggle("waiting", isWaiting);
  const address = `#${new URLSearchParams({ category: category ?? "", view, ...filters.where })}`;
  if (address !== location.hash) history.replaceState(null, "", address);
  renderCategories();
  renderHeading();
  renderCount();
  renderActivity();
  if (isWaiting && drawn.list === list && list.items.length) return; // The last sheet stays, dimmed.
  drawn = { list, category };
  document.body.classList.toggle("grid", selection.isGrid());
  document.body.classList.toggle("paged", selection.isPaged());
  renderEmpty();
  renderViewer();
  renderCards();
}

/** Tells a screen reader, or a test, whether the page is still fetching or storing something. */
export function renderActivity() {
  const isBusy = list.isBusy || list.questions?.isBusy || isFetching() || store.isSaving();
  $("main").setAttribute("aria-busy", Boolean(isBusy));
}

function renderCategories() {
  const { folder, photographs, queries } = store.state;
  $("#folder").textContent = folder;
  $("#size").textContent = counted(photographs, "photograph");
  const wanted = queries.map(({ category }) => {
    if (!buttons.has(category)) {
      const onclick = () => selection.open(category, list.view === "check" ? "hits" : list.view);
      const parts = [element("span", {}, category), element("b")];
      buttons.set(category, element("button", { className: "quiet", onclick }, ...parts));
    }
    const button = buttons.get(category);
    const finds = store.marksOf(category).filter(store.isFind).length;
    button.setAttribute("aria-current", category === list.category);
    button.title = `${category}: ${counted(finds, "find")}`;
    button.lastChild.textContent = finds ? finds.toLocaleString("en") : "";
    return button;
  });
  setChildren($("#categories"), wanted);
  if (drawn.category !== list.category) revealCategory();
}

function revealCategory() {
  buttons.get(list.category)?.scrollIntoView({ block: "nearest", inline: "nearest" });
}
new ResizeObserver(revealCategory).observe($("#categories"));

function renderHeading() {
  const query = store.queryOf(list.category);
  $("#heading").hidden = $("#bar").hidden = !query;
  $("#notes").textContent = list.notes.join(" ");
  if (!query) return;
  const marks = store.marksOf(list.category);
  const examples = marks.filter(({ isExample }) => isExample).length;
  const parts = [
    query.like.length && `like ${query.like.join("; ")}`,
    query.unlike.length && `unlike ${query.unlike.join("; ")}`,
    query.description,
    examples && counted(examples, "example"),
    describeFilter() && `only ${describeFilter()}`,
    filters.several && "also where there is a find",
  ];
  $("h1").textContent = list.category;
  $("#asked").textContent = parts.filter(Boolean).join(" · ");
  $("#count").textContent = marks.length || "";
  $("#layout").textContent = list.isGrid ? "One at a time" : "Grid";
  $("#progress").textContent = list.items.length
    ? `Check: ${list.items.filter(isAnswered).length} of ${list.items.length} answered.`
    : "";
  for (const tab of $("#views").children) tab.setAttribute("aria-current", tab.value === list.view);
  for (const part of $("#bar").querySelectorAll("[data-views]")) {
    part.hidden = !part.dataset.views.includes(list.view);
  }
}

const isAnswered = (item) =>
  selection.verdictOf(item) || store.marksOn(list.category, item).some(store.isFind);

function renderEmpty() {
  $("#empty").hidden = Boolean(subject());
  if (subject()) return;
  const [title, detail, offer] = emptiness();
  $("#empty h2").textContent = title;
  $("#empty p").textContent = detail ?? "";
  for (const part of $("#empty").querySelectorAll("[data-offer]")) {
    part.hidden = part.dataset.offer !== offer;
  }
}

/** Returns why there is nothing to show: a title, a sentence, and which buttons help. */
function emptiness() {
  const { category, view, problem } = list;
  if (!category) {
    return ["What are you looking for?", "Name it, say what it is like, or show one.", "name"];
  }
  const needsMore = problem?.status === 422;
  if (needsMore && !store.state.readsText) {
    const detail = "This index cannot read words, so it needs an example to start from.";
    return ["Show it one", detail, "example"];
  }
  if (needsMore) return ["Tell it more", problem.message, "example"];
  if (problem) return ["That did not work", problem.message, "again"];
  if (!list.isDone) return [store.outage ? "Waiting for the server…" : "Searching…"];
  if (view === "marks") return ["No marks here", "Your verdicts are listed here, newest first."];
  if (view === "photos") return ["No photograph has that name"];
  if (view === "check") {
    const detail = "The count below now rests on your answers. Another check narrows it further.";
    return list.items.length
      ? ["The check is done", detail, "hits"]
      : ["Nothing is left to check", "", "hits"];
  }
  return ["No hits are left", "Every photograph has been offered, or has a find.", "again"];
}
