const { header, hits, key } = JSON.parse(document.getElementById("marking").textContent);
const cards = [...document.querySelectorAll(".hit")];
const saveButton = document.getElementById("save");
const verdicts = recall(); // For each hit: true, false, or null while it is unmarked.

// A browser may refuse storage to a local file. Marks then last until the page is closed.
function recall() {
  const unmarked = hits.map(() => null);
  try {
    return JSON.parse(localStorage.getItem(key)) ?? unmarked;
  } catch {
    return unmarked;
  }
}

function remember() {
  try {
    localStorage.setItem(key, JSON.stringify(verdicts));
  } catch {
    window.onbeforeunload = (event) => event.preventDefault();
  }
}

function show() {
  cards.forEach((card, index) => {
    card.querySelector(".right").setAttribute("aria-pressed", verdicts[index] === true);
    card.querySelector(".wrong").setAttribute("aria-pressed", verdicts[index] === false);
  });
  const count = (verdict) => verdicts.filter((given) => given === verdict).length;
  document.getElementById("tally").textContent =
    `${count(true)} right, ${count(false)} wrong, ${count(null)} unmarked`;
  saveButton.disabled = count(null) === hits.length;
}

function mark(index, verdict) {
  verdicts[index] = verdict;
  remember();
  show();
}

function save() {
  const marks = hits
    .map((hit, index) => ({ ...hit, right: verdicts[index] }))
    .filter(({ right }) => right !== null);
  const text = JSON.stringify({ ...header, marks }, null, 2) + "\n";
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  link.download = "marks.json";
  link.click();
}

cards.forEach((card, index) => {
  for (const [selector, verdict] of [[".right", true], [".wrong", false]]) {
    card.querySelector(selector).addEventListener("click", () => {
      mark(index, verdicts[index] === verdict ? null : verdict);
      card.focus({ preventScroll: true });
    });
  }
});
saveButton.addEventListener("click", save);

// Keys act on the hit that had the focus last.
let current = 0;
cards.forEach((card, index) => card.addEventListener("focusin", () => (current = index)));

function move(step) {
  const card = cards[Math.min(Math.max(current + step, 0), cards.length - 1)];
  card.focus({ preventScroll: true });
  card.scrollIntoView({ block: "nearest" });
}

const actions = {
  y: () => { mark(current, true); move(1); },
  n: () => { mark(current, false); move(1); },
  u: () => { mark(current, null); move(0); },
  arrowright: () => move(1),
  arrowleft: () => move(-1),
  s: () => saveButton.click(),
};
document.addEventListener("keydown", (event) => {
  const action = actions[event.key.toLowerCase()];
  if (action && cards.length && !(event.ctrlKey || event.metaKey || event.altKey)) {
    event.preventDefault();
    action();
  }
});

show();
cards[0]?.focus({ preventScroll: true });
