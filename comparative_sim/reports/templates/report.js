const data = JSON.parse(document.getElementById("catalogue-data").textContent);
const [filter, group, more] = ["filter", "group", "more"].map((id) => document.getElementById(id));
const body = document.querySelector("#catalogue tbody");
const categories = data.columns[0].values;
const collator = new Intl.Collator(undefined, { numeric: true });
const PAGE = 250; // Rows drawn at a time, so that thousands of categories stay quick.

const order = categories.map((_, index) => index);
let limit = PAGE;

// Strings among the children become text nodes: a name is never read as markup.
function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const textColumns = data.columns.filter((column) => column.decimals === null);
const searchable = order.map((index) =>
  fold(textColumns.map((column) => column.values[index]).join("\n")));

function cell({ decimals, values }, index) {
  const value = values[index];
  if (decimals === null) return element("td", { class: "text", title: value ?? "" }, value ?? "");
  if (value === null) return element("td", {}, "-");
  return element("td", {}, decimals ? value.toFixed(decimals) : value.toLocaleString("en"));
}

function row(index) {
  const button = element("button", { "aria-expanded": false }, categories[index]);
  const node = element("tr", { class: "category" },
    element("td", { class: "text", title: categories[index] }, button),
    ...data.columns.slice(1).map((column) => cell(column, index)));
  node.addEventListener("click", () => {
    const wasOpen = button.getAttribute("aria-expanded") === "true";
    button.setAttribute("aria-expanded", !wasOpen);
    if (wasOpen) node.nextElementSibling.remove();
    else node.after(detail(index));
  });
  return node;
}

function detail(index) {
  const outcomes = data.outcomes[index];
  const about = element("div", {}, ...data.likeness[index].map(likeness));
  if (outcomes[0].roc) about.append(curves(outcomes));
  else about.append(element("p", { class: "muted" }, "Not measured, for want of test regions."));
  const rankings = outcomes.flatMap((outcome, method) => ranking(index, outcome, method));
  const panel = element("div", { class: "panel" }, about, element("div", {}, ...rankings));
  return element("tr", { class: "detail" }, element("td", { colspan: data.columns.length }, panel));
}

function likeness([aspect, similar, dissimilar]) {
  const unlike = dissimilar.length ? `; unlike ${dissimilar.join(", ")}` : "";
  return element("p", {}, element("b", {}, aspect), `: like ${similar.join(", ")}${unlike}`);
}

// A curve's points are whole numbers from 0 to 200.
function curves(outcomes) {
  const lines = outcomes.map(({ roc }, method) => roc ?
    `<polyline points="0,0 ${roc.join(" ")} 200,200" stroke="${data.methods[method].colour}"/>` : "");
  const holder = element("div", {});
  holder.innerHTML = `<svg viewBox="-20 -3 224 222" role="img" aria-label="ROC curves">
    <path d="M0,0H200V200H0V0M0,200L200,0" stroke="#e2dfd8"/>
    <g transform="matrix(1 0 0 -1 0 200)" stroke-width="2">${lines.reverse().join("")}</g>
    <text x="100" y="215">False positive rate</text>
    <text x="-100" y="-8" transform="rotate(-90)">True positive rate</text></svg>`;
  return holder;
}

function ranking(index, { top, best, rank }, method) {
  if (!top.length) return [];
  const { label, colour } = data.methods[method];
  const region = (row, caption, extra = "") => element(
    "figure", { class: `${data.names[row] === categories[index] ? "own" : ""} ${extra}` },
    row in data.crops ? element("img", { src: data.crops[row], alt: "" }) : "",
    element("figcaption", {}, caption));
  const strip = element("div", { class: "strip" }, ...top.map((row) => region(row, data.names[row])));
  if (best !== null) strip.append(region(best, `best true: rank ${rank.toLocaleString("en")}`, "best"));
  const swatch = element("span", { class: "swatch", style: `background: ${colour}` });
  return [element("p", {}, swatch, element("b", {}, label), " ranks these first"), strip];
}

function draw() {
  const query = fold(filter.value.trim());
  const found = order.filter((index) =>
    searchable[index].includes(query) && ["", `${data.hasExamples[index]}`].includes(group.value));
  body.replaceChildren(...found.slice(0, limit).map(row));
  more.hidden = found.length <= limit;
  document.getElementById("count").textContent = `${found.length} of ${categories.length}`;
}

// Missing values come last in both directions.
function sort({ decimals, values }, heading) {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  document.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compare = decimals === null ? collator.compare : (a, b) => a - b;
  order.sort((a, b) =>
    (values[a] === null) - (values[b] === null) || sign * compare(values[a], values[b]));
  draw();
}

for (const column of data.columns) {
  const heading = element("th", { class: column.decimals === null ? "text" : "" },
    element("button", {}, column.title));
  heading.addEventListener("click", () => sort(column, heading));
  document.querySelector("#catalogue thead tr").append(heading);
}
filter.addEventListener("input", draw);
group.addEventListener("change", draw);
more.addEventListener("click", () => {
  limit += PAGE;
  draw();
});
draw();
// Where there is room, one open row shows what the others hold.
if (innerWidth > 640) body.firstElementChild?.click();
