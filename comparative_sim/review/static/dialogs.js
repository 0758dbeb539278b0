// The page's dialogs: a category's words, a dropped picture, the export, and "are you sure?".

import { Stage, element } from "./stage.js";
import * as store from "./store.js";

const $ = (selector) => document.querySelector(selector);

export const counted = (number, noun, plural = `${noun}s`) =>
  `${number.toLocaleString("en")} ${number === 1 ? noun : plural}`;

for (const button of document.querySelectorAll("dialog .close")) {
  button.onclick = () => button.closest("dialog").close();
}

/** Opens a dialog, and returns its answer once it closes. */
function answerOf(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

export async function confirmed(question) {
  $("#sure h2").textContent = question;
  return (await answerOf($("#sure"))) === "yes";
}

let held = []; // Pictures that were dropped on the query's dialog.

export function holdPictures(files) {
  held = files;
  $("#choose").textContent =
    files.map(({ name }) => name).join(", ") || "Drop or choose a picture of one";
}

/** Edits a category's query, or makes one. Returns its name if it was stored, and any pictures. */
export async function askAbout(query, files = []) {
  const [dialog, form] = [$("#query"), $("#query form")];
  const { category, like, unlike, description, isCode } = form.elements;
  const words = ({ value }) =>
    value.split(value.includes(";") ? ";" : ",").map((word) => word.trim()).filter(Boolean);
  const attempt = async (task) => {
    try {
      dialog.close(await task());
    } catch (error) {
      $("#query .problem").textContent = error.message;
    }
  };

  form.reset();
  holdPictures(files);
  $("#query h2").textContent = query ? `Edit ${query.category}` : "What are you looking for?";
  $("#query .problem").textContent = "";
  $("#query .primary").textContent = store.state.readsText || query ? "Search" : "Next";
  $("#no-text").hidden = store.state.readsText;
  for (const label of form.querySelectorAll(".worded")) label.hidden = !store.state.readsText;
  $("#forget").hidden = !query;
  category.parentNode.hidden = Boolean(query);
  if (query) {
    category.value = query.category;
    like.value = query.like.join("; ");
    unlike.value = query.unlike.join("; ");
    description.value = query.description;
    isCode.checked = !query.useName;
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    const body = {
      category: category.value,
      like: words(like),
      unlike: words(unlike),
      description: description.value,
      useName: !isCode.checked,
      isNew: !query,
    };
    attempt(async () => (await store.send("PUT", "query", {}, body)).category);
  };
  $("#forget").onclick = async () => {
    const marks = [...store.marks.values()].filter((mark) => mark.category === query.category);
    if (await confirmed(`Delete ${query.category} and its ${counted(marks.length, "mark")}?`)) {
      attempt(async () => (await store.send("DELETE", "query", { category: query.category })) ?? "");
    }
  };
  return { name: await answerOf(dialog), files: held };
}

let example = {}; // What the example's stage shows.
const stage = new Stage($("#example .stage"), {
  onBox: (box) => stage.show((example = { ...example, box, verdict: "right" })),
});
$("#example").addEventListener("keydown", (event) => {
  if (!event.defaultPrevented && ["b", "d"].includes(event.key.toLowerCase())) stage.edit(false);
});

/** Adds files as examples. On a single one, a box may be drawn. */
export async function addPictures(category, files, onProgress) {
  const { maxUpload } = store.state;
  const large = files.find((file) => file.size > maxUpload);
  if (large) throw new Error(`${large.name} is over the limit of ${maxUpload / 2 ** 20} MB.`);
  const box = files.length === 1 ? await boxOn(files[0]) : undefined;
  if (box === null) return;
  for (const file of files) {
    onProgress(`Learning from ${file.name}…`);
    await store.send("POST", "examples", { category, ...(box && { box }) }, file).catch((error) => {
      throw new Error(`${file.name} was not added. ${error.message}`);
    });
  }
}

/** Returns the box that the person draws: undefined for the whole picture, or null to cancel. */
async function boxOn(file) {
  const image = element("img", { src: URL.createObjectURL(file) });
  try {
    await image.decode();
    example = { source: image.src, width: image.naturalWidth, height: image.naturalHeight };
    stage.show(example);
    return (await answerOf($("#example"))) === "yes" ? example.box : null;
  } catch {
    return undefined; // The server reads more formats than a browser does.
  } finally {
    stage.cancel();
    URL.revokeObjectURL(image.src);
  }
}

export function offerExport(say, fail) {
  const finds = [...store.marks.values()].filter((mark) => mark.verdict === "right" && mark.photo);
  const categories = new Set(finds.map((mark) => mark.category)).size;
  $("#export .muted").hidden = !finds.length;
  $("#export p").textContent = finds.length
    ? `${counted(finds.length, "confirmed box", "confirmed boxes")} of ` +
      `${counted(categories, "category", "categories")}, as a zip file.`
    : "Nothing has been marked right yet.";
  for (const button of $("#export .choices").children) {
    button.disabled = !finds.length;
    button.onclick = () => {
      $("#export").close();
      say("Exporting…", { stays: true });
      download(button.value).then(say, (error) => fail(error.message));
    };
  }
  $("#export").showModal();
}

async function download(format) {
  await store.settled();
  const response = await store.request("GET", "export", { format });
  const { boxes, photographs, lost } = JSON.parse(response.headers.get("Export-Summary"));
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: `${store.state.folder}-${format}.zip` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
  const done = `Exported ${counted(boxes, "box", "boxes")} on ${counted(photographs, "photograph")}.`;
  if (lost) throw new Error(`${done} Left out, as their photographs are gone or changed: ${lost}.`);
  return done;
}
