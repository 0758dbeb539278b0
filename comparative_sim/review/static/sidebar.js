// The two jobs, naming everything and finding one, and the list of names that both use.

import { progress } from "./counting.js";
import { $, counted, element, setChildren } from "./dom.js";
import { matching } from "./picker.js";
import * as selection from "./selection.js";
import { list } from "./selection.js";
import * as store from "./store.js";

const MANY = 12; // Names, above which they can be searched.

const buttons = new Map(); // By name.
let revealed;

/** Returns each name with its number and what that means. Names with no visit come last. */
export function entries() {
  const listed = store.state.queries.map(({ category }) => category);
  if (!list.isNaming) {
    return listed.map((name) => {
      const finds = store.marksOf(name).filter((mark) => store.isFind(mark) && !mark.isOutside);
      return { name, number: finds.length, about: counted(finds.length, "find") };
    });
  }
  const species = new Map(progress.reply?.species.map((each) => [each.category, each]));
  const all = [...new Set([...listed, ...species.keys()])].map((name) => {
    const { events, guessed = 0, sentence = "" } = species.get(name) ?? {};
    const named = events?.found ?? 0;
    return { name, named, guessed, number: named + guessed, about: sentence };
  });
  return [
    ...all.filter(({ number }) => number),
    ...all.filter(({ name, number }) => !number && store.queryOf(name)),
  ];
}

export function openName(name) {
  if (!list.isNaming) selection.open(name, selection.lastingView());
  else selection.open(name, list.view === "named" ? "named" : "sheets");
}

export function renderSidebar() {
  const { folder, photographs, queries } = store.state;
  $("#folder").textContent = folder;
  $("#size").textContent = counted(photographs, "photograph");
  for (const job of $("#jobs").children) {
    job.setAttribute("aria-current", (job.dataset.key === "name-all") === Boolean(list.isNaming));
  }
  $("#find-name").hidden = queries.length <= MANY;
  const all = new Map(entries().map((entry) => [entry.name, entry]));
  const typed = $("#find-name").hidden ? "" : $("#find-name").value.trim();
  const wanted = (typed ? matching([...all.keys()], typed) : [...all.keys()]).map((name) => {
    if (!buttons.has(name)) {
      const [parts, onclick] = [[element("span", {}, name), element("b")], () => openName(name)];
      buttons.set(name, element("button", { className: "quiet", onclick }, ...parts));
    }
    const [button, { number, named, about }] = [buttons.get(name), all.get(name)];
    const total = number.toLocaleString("en");
    const text = !number ? "" : list.isNaming ? `${named.toLocaleString("en")} / ${total}` : total;
    button.setAttribute("aria-current", name === list.category);
    button.title = about ? `${name}: ${about}` : name;
    if (button.lastChild.textContent !== text) button.lastChild.textContent = text;
    return button;
  });
  setChildren($("#categories"), wanted);
  if (revealed !== list.category) reveal();
}

function reveal() {
  revealed = list.category;
  buttons.get(revealed)?.scrollIntoView({ block: "nearest", inline: "nearest" });
}

new ResizeObserver(reveal).observe($("#categories"));
$("#find-name").oninput = renderSidebar;
$("#find-name").onkeydown = (event) => {
  if (event.key !== "Enter" && event.key !== "Escape") return;
  event.preventDefault();
  const first = event.key === "Enter" && event.target.value && $("#categories").firstChild;
  event.target.value = "";
  event.target.blur();
  if (first) first.click();
  else renderSidebar();
};
