// The page's copy of the index's categories and marks, and the requests that change them.
// An item is what a card shows: { photo, box }, or { id } for a mark that has no photograph.

const token = new URLSearchParams(location.search).get("token");
const otherTabs = new BroadcastChannel("comparative-sim review");

export const events = new EventTarget(); // "change", and "fault" with a message.
export let state = { folder: "", photographs: 0, queries: [] };
export let marks = new Map(); // By key, in the order made: those stored, with those on their way.
let stored = new Map();
const waiting = []; // Edits that are shown already, and that the server has yet to store.
let queue = Promise.resolve(); // Requests that change things go one at a time, in order.
const SLOW_MS = 300; // The server answers late when it describes a drawn box. Other marks go on.

export const isSaving = () => waiting.length > 0;
export const settled = () => Promise.all([queue, ...waiting.map(({ done }) => done)]);
export const pause = (milliseconds) => new Promise((go) => setTimeout(go, milliseconds));
export const address = (path, values = {}) =>
  `api/${path}?${new URLSearchParams({ ...values, token })}`;
export const keyOf = (category, { photo, box, id }) =>
  JSON.stringify([category, photo ? [photo.digest, box] : id]);

export async function request(method, path, values, body) {
  const options = { method, body: body instanceof Blob ? body : JSON.stringify(body) };
  const response = await fetch(address(path, values), { ...options, priority: "high" }).catch(() => {
    throw new Error("The server does not answer. Start comparative-sim review again.");
  });
  if (!response.ok) {
    throw Object.assign(new Error(await response.text()), { status: response.status });
  }
  return response;
}

export const get = async (path, values) => (await request("GET", path, values)).json();

/** Reads everything again, since another tab or a command may have changed it. */
export const refresh = () => inTurn(load);

/** Sends any other change. */
export const send = (...parts) =>
  inTurn(async () => {
    const answer = await (await request(...parts)).json();
    otherTabs.postMessage("changed");
    await load();
    return answer;
  });

/** Gives the item's mark this box and verdict, at once. With no verdict, takes the mark back. */
export function setMark(category, item, box, verdict) {
  const mark = { category, photo: item.photo, id: item.id, image: item.image, box, verdict };
  const edit = { key: keyOf(category, item), newKey: keyOf(category, mark), mark };
  const earlier = waiting.filter(({ key, newKey }) =>
    [key, newKey].some((each) => each === edit.key || each === edit.newKey));
  const start = Promise.all([queue, ...earlier.map(({ done }) => done)]);
  edit.done = start.then(async () => {
    try {
      await store(edit);
      apply(stored, edit);
      otherTabs.postMessage("changed");
    } catch (error) {
      const detail = `A mark was not stored. ${error.message}`;
      events.dispatchEvent(new CustomEvent("fault", { detail }));
    }
    waiting.splice(waiting.indexOf(edit), 1);
    announce();
  });
  queue = start.then(() => Promise.race([edit.done, pause(SLOW_MS)]));
  waiting.push(edit);
  announce();
}

async function store({ key, newKey, mark }) {
  const { category, photo, box, verdict } = mark;
  const old = stored.get(key);
  if (!verdict) return old && request("DELETE", `marks/${old.id}`);
  const response = old
    ? await request("PATCH", `marks/${old.id}`, {}, key === newKey ? { verdict } : { box, verdict })
    : await request("POST", "marks", {}, { category, digest: photo.digest, box, verdict });
  mark.id = (await response.json()).id;
}

function apply(target, { key, newKey, mark }) {
  if (!mark.verdict || newKey !== key) target.delete(key);
  if (mark.verdict) target.set(newKey, mark);
}

async function load() {
  state = await get("state");
  stored = new Map(state.marks.map((mark) => [keyOf(mark.category, mark), mark]));
  announce();
}

function announce() {
  marks = new Map(stored);
  for (const edit of waiting) apply(marks, edit);
  events.dispatchEvent(new Event("change"));
}

function inTurn(task) {
  const result = settled().then(task);
  queue = result.catch(() => {});
  return result;
}

// A server that has gone is reported when the person next asks for something.
otherTabs.onmessage = () => document.hidden || refresh().catch(() => {});
document.addEventListener("visibilitychange", otherTabs.onmessage);
addEventListener("focus", otherTabs.onmessage);
addEventListener("beforeunload", (event) => isSaving() && event.preventDefault());
