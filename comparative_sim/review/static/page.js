// Draws the page from the store and the selection.

import { renderCards } from "./cards.js";
import { aboutStopping, progress, renderCount } from "./counting.js";
import { $, counted } from "./dom.js";
import { describeFilter } from "./filtering.js";
import { renderVisit } from "./naming.js";
import { isFetching } from "./pictures.js";
import * as selection from "./selection.js";
import { filters, list, subject } from "./selection.js";
import { entries, renderSidebar } from "./sidebar.js";
import * as store from "./store.js";
import { renderViewer } from "./viewer.js";

const TITLES = {
  questions: "Name each visit",
  spot: "Random check",
  progress: "Progress",
  named: "What you have named",
  sheets: "Sheets",
};

let drawn; // The list at the last drawing.

export function render() {
  const isWaiting = selection.isWaiting();
  document.title = `${title() ?? "Review"} · comparative-sim`;
  document.body.classList.toggle("waiting", isWaiting);
  document.body.classList.toggle("naming", Boolean(list.isNaming));
  // Reloading a finished check must not draw another.
  const view = list.isDone && !list.unanswered?.length ? selection.lastingView() : list.view;
  const address = `#${new URLSearchParams({ category: list.category ?? "", view, ...filters.where })}`;
  if (address !== location.hash) history.replaceState(null, "", address);
  document.body.classList.toggle("filtered", Boolean(describeFilter()));
  renderHeading();
  renderFigures();
  renderActivity();
  if (isWaiting && drawn === list && list.items.length) return; // The last one stays, dimmed.
  drawn = list;
  document.body.classList.toggle("grid", selection.isGrid());
  document.body.classList.toggle("paged", selection.isPaged());
  renderEmpty();
  renderViewer();
  renderVisit();
  renderCards();
}

/** Draws what rests on the counts, which come later than the rest. */
export function renderFigures() {
  renderCount();
  renderSidebar();
  $("#notes").textContent = (
    list.view === "progress" ? (progress.reply?.notes ?? []) : list.notes
  ).join(" ");
  if (!subject() && !selection.isWaiting()) renderEmpty();
}

/** Tells a screen reader, or a test, whether the page is still fetching or storing something. */
export function renderActivity() {
  const isBusy = list.isBusy || list.followUps?.isBusy || isFetching() || store.isSaving();
  $("main").setAttribute("aria-busy", Boolean(isBusy));
}

const title = () => list.category ?? (list.isNaming ? TITLES[list.view] : null);

function renderHeading() {
  const query = store.queryOf(list.category);
  const hasList = list.isNaming ? store.state.queries.length > 0 : Boolean(query);
  $("#heading").hidden = !hasList;
  $("#bar").hidden = !hasList;
  if (!hasList) return;
  const marks = store.marksOf(list.category).filter(({ isOutside }) => !isOutside);
  const examples = marks.filter(({ isExample }) => isExample).length;
  const words = list.isNaming
    ? [
        list.view === "sheets" &&
          (list.canAccept
            ? "Correct the few that are not, then accept the rest"
            : "No name fits these well"),
      ]
    : [
        query.like.length && `like ${query.like.join("; ")}`,
        query.unlike.length && `unlike ${query.unlike.join("; ")}`,
        query.description,
        examples && counted(examples, "example"),
        filters.several && "also where there is a find",
      ];
  $("h1").textContent = title();
  $("#asked").textContent = [...words, describeFilter() && `only ${describeFilter()}`]
    .filter(Boolean)
    .join(" · ");
  $("#title [data-key=e]").hidden = !query;
  $("#count").textContent = marks.length || "";
  $("#layout").textContent = list.isGrid ? "One at a time" : "Grid";
  const left = list.unanswered?.length;
  $("#progress").textContent = left ? `Check: ${left} left to answer.` : "";
  for (const tab of document.querySelectorAll(".views [value]")) {
    tab.setAttribute("aria-current", tab.value === list.view);
  }
  for (const part of document.querySelectorAll("[data-views]")) {
    part.hidden = !part.dataset.views.split(" ").includes(list.view);
  }
}

function renderEmpty() {
  $("#season").hidden = list.view !== "progress" || !store.state.queries.length;
  $("#empty").hidden = Boolean(subject()) || !$("#season").hidden;
  if ($("#empty").hidden) return;
  const [heading, detail, offer] = emptiness();
  $("#empty h2").textContent = heading;
  $("#empty p").textContent = detail ?? "";
  for (const part of $("#empty").querySelectorAll("[data-offer]")) {
    part.hidden = part.dataset.offer !== offer;
  }
}

/** Returns why there is nothing to show: a title, a sentence, and which buttons help. */
function emptiness() {
  const { category, view, problem, isNaming } = list;
  if (list.gone) {
    return [`${list.gone} has been deleted or merged elsewhere`, "Choose another category."];
  }
  if (isNaming && !store.state.queries.length) {
    return [
      "What may be there?",
      "Give it your checklist, and it guesses a name for every visit.",
      "checklist",
    ];
  }
  if (!category && !isNaming) {
    return ["What are you looking for?", "Name it, say what it is like, or show one.", "name"];
  }
  const needsMore = problem?.status === 422;
  if (needsMore && !store.state.readsText) {
    const detail = "This index cannot read words, so it needs an example to start from.";
    return ["Show it one", detail, isNaming ? "search" : "example"];
  }
  if (needsMore) return ["Tell it more", problem.message, isNaming ? "search" : "example"];
  if (problem) return ["That did not work", problem.message, "again"];
  if (!list.isDone)
    return [store.outage ? "Waiting for the server…" : isNaming ? "Looking…" : "Searching…"];
  if (view === "marks") return ["No marks here", "Your verdicts are listed here, newest first."];
  if (view === "photos") return ["No photograph has that name"];
  if (view === "hits")
    return ["No hits are left", "Every photograph has been offered, or is named.", "again"];
  if (view === "named")
    return ["Nothing is named here", "Your answers are listed here, newest first."];
  if (view === "sheets") {
    const hasMore = entries().some(({ name, guessed }) => guessed && name !== category);
    const heading = category ? `No more visits look like ${category}` : "Every visit is named";
    return [heading, "", hasMore ? "sheet" : "progress"];
  }
  const [skipped, all] = [list.unanswered.length, list.items.length];
  if (view === "questions") {
    if (!skipped) return ["Every visit is named", "", "progress"];
    return [`You skipped ${counted(skipped, "visit")}`, "All the others are named.", "skipped"];
  }
  if (skipped) {
    const detail = "Skipping the hard ones would bias the check, so they wait for you.";
    return [
      `You skipped ${skipped === all ? "the whole check" : `${skipped} of ${all}`}`,
      detail,
      "skipped",
    ];
  }
  if (!all) return ["Nothing is left to check", "", isNaming ? "progress" : "hits"];
  if (view === "check") {
    return [
      "The check is done",
      "The count below now rests on your answers. Another check narrows it further.",
      "hits",
    ];
  }
  return [
    "The check is done",
    progress.isFresh && progress.reply ? aboutStopping(progress.reply) : "Counting…",
    "progress",
  ];
}
