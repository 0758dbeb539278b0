const data = JSON.parse(document.getElementById("listing-data").textContent);
const [filter, group, count, frame, more] =
  ["filter", "group", "count", "frame", "more"].map((id) => document.getElementById(id));
const body = document.querySelector("#listing tbody");
const categories = data.columns[0].values;
const collator = new Intl.Collator(undefined, { numeric: true });
const PAGE = 250; // Rows drawn at a time, so that thousands of categories stay quick.

const order = categories.map((_, index) => index);
// Where there is room, one open row shows what the others hold.
const opened = new Set(innerWidth > 640 ? [0] : []);
let limit = PAGE;
let sorting = null; // The column's number, and 1 or -1.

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
  if (decimals === null) return element("td", { class: "text" }, value ?? "");
  if (value === null) return element("td", {}, "-");
  return element("td", {}, decimals ? value.toFixed(decimals) : value.toLocaleString("en"));
}

function rows(index) {
  const button = element("button", { "aria-expanded": opened.has(index) }, categories[index]);
  const row = element("tr", { class: "category" },
    element("td", { class: "text" }, button),
    ...data.columns.slice(1).map((column) => cell(column, index)));
  row.addEventListener("click", () => {
    if (opened.delete(index)) row.nextElementSibling.remove();
    else {
      opened.add(index);
      row.after(detail(index));
      // If both do not fit, the row itself stays in sight.
      for (const node of [row.nextElementSibling, row]) node.scrollIntoView({ block: "nearest" });
    }
    button.setAttribute("aria-expanded", opened.has(index));
  });
  return opened.has(index) ? [row, detail(index)] : [row];
}

function detail(index) {
  const results = data.results[index];
  const about = element("div", {}, ...data.likeness[index].map(likeness));
  if (results[0].roc) about.append(curves(results));
  else about.append(element("p", { class: "muted" }, "Not measured, for want of test regions."));
  if (data.unpictured.includes(index)) {
    about.append(element("p", { class: "muted" }, "No pictures were kept, to keep the page small."));
  }
  const rankings = results.flatMap((result, method) => ranking(index, result, method));
  const panel = element("div", { class: "panel" }, about, element("div", {}, ...rankings));
  return element("tr", { class: "detail" }, element("td", { colspan: data.columns.length }, panel));
}

function likeness([aspect, similar, dissimilar], _, aspects) {
  const like = similar.length ? `to be like ${similar.join(", ")}` : "from its examples alone";
  const unlike = dissimilar.length ? `; unlike ${dissimilar.join(", ")}` : "";
  const title = aspects.length > 1 ? `${aspect}:` : "Learned";
  return element("p", {}, element("b", {}, title), ` ${like}${unlike}`);
}

// A curve's points are whole numbers from 0 to 200.
function curves(results) {
  const lines = results.map(({ roc }, method) => roc ?
    `<polyline points="0,0 ${roc.join(" ")} 200,200" stroke="${data.methods[method].colour}"/>` : "");
  const holder = element("div", {});
  holder.innerHTML = `<svg viewBox="-20 -3 224 222" role="img" aria-label="ROC curves">
    <path d="M0,0H200V200H0V0M0,200L200,0"/>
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
  if (best !== null) strip.append(region(best, `first true one: rank\u00a0${rank.toLocaleString("en")}`, "first"));
  const swatch = element("span", { class: "swatch", style: `background: ${colour}` });
  return [element("p", {}, swatch, element("b", {}, label), " ranks these first"), strip];
}

function draw() {
  const query = fold(filter.value.trim());
  const found = order.filter((index) =>
    searchable[index].includes(query) && ["", `${data.hasExamples[index]}`].includes(group.value));
  body.replaceChildren(...found.slice(0, limit).flatMap(rows));
  more.hidden = found.length <= limit;
  // On paper this line is all that tells of a filter.
  const conditions = [group.value && group.selectedOptions[0].text, query && `“${filter.value.trim()}”`];
  count.textContent =
    [`${found.length} of ${categories.length} categories`, ...conditions].filter(Boolean).join(" · ");
}

// Missing values come last in both directions.
function sort([column, sign]) {
  const { decimals, values } = data.columns[column];
  document.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
  headings[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const compare = decimals === null ? collator.compare : (a, b) => a - b;
  order.sort((a, b) =>
    (values[a] === null) - (values[b] === null) || sign * compare(values[a], values[b]));
}

// A new order or filter starts from its first row.
function update() {
  if (sorting) sort(sorting);
  opened.clear();
  limit = PAGE;
  draw();
  frame.scrollTop = 0;
  if (frame.getBoundingClientRect().top < 0) frame.scrollIntoView();
  remember();
}

// Back restores the view from here. The browser would restore the controls alone.
function remember() {
  history.replaceState({ filter: filter.value, group: group.value, sorting }, "");
}

const headings = data.columns.map(({ title, decimals }, column) => {
  const button = element("button", {}, title.replace(/ (\d)/, "\u00a0$1"));
  const heading = element("th", { class: decimals === null ? "text" : "" }, button);
  heading.addEventListener("click", () => {
    sorting = [column, sorting?.[0] === column ? -sorting[1] : 1];
    update();
  });
  return heading;
});
document.querySelector("#listing thead tr").append(...headings);
filter.addEventListener("input", update);
group.addEventListener("change", update);
addEventListener("hashchange", remember);
more.addEventListener("click", () => {
  limit += PAGE;
  draw();
});

// Paper gets every row, and what is folded away.
addEventListener("beforeprint", () => {
  const [shown, folded] = [limit, document.querySelectorAll("details:not([open])")];
  const show = (rowCount, isOpen) => {
    limit = rowCount;
    for (const details of folded) details.open = isOpen;
    draw();
  };
  show(Infinity, true);
  addEventListener("afterprint", () => show(shown, false), { once: true });
});

if (history.state) {
  ({ filter: filter.value, group: group.value, sorting } = history.state);
  if (sorting) sort(sorting);
}
draw();
