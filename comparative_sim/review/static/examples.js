// Adding pictures from outside the index as examples.

import { answerOf } from "./dialogs.js";
import { $, counted, element } from "./dom.js";
import { recordExamples } from "./marking.js";
import * as selection from "./selection.js";
import { Stage } from "./stage.js";
import { fail, say } from "./status.js";
import * as store from "./store.js";

let shown = {};
const stage = new Stage($("#example .stage"), {
  onBox: (box) => stage.show((shown = { ...shown, box, verdict: "right" })),
});
$("#example").addEventListener("keydown", (event) => {
  if (!event.defaultPrevented && ["b", "d"].includes(event.key.toLowerCase())) stage.edit(false);
});

/** Adds the files up to the first that fails. On a single one, a box may be drawn. */
export async function addExamples(category, files) {
  const { maxUpload } = store.state;
  const large = files.find((file) => file.size > maxUpload);
  if (large) return fail(`${large.name} is over the limit of ${maxUpload / 2 ** 20} MB.`);
  const box = files.length === 1 ? await boxOn(files[0]) : undefined;
  if (box === null || !files.length) return;
  const earlier = store.marksOf(category);
  const edits = [];
  let problem;
  for (const file of files) {
    say(`Learning from ${file.name}…`, { stays: true });
    try {
      const mark = await store.send("examples", file, { category, ...(box && { box }) });
      const old = earlier.find((each) => each.id === mark.id);
      if (old?.verdict !== "right")
        edits.push({ ...mark, before: old?.verdict ?? null, after: "right" });
    } catch (error) {
      problem = `${file.name} was not added. ${error.message}`;
      break;
    }
  }
  if (edits.length) {
    selection.restart(category);
    recordExamples(edits);
  }
  if (problem) fail(problem);
  else
    say(edits.length ? `Added ${counted(edits.length, "example")}.` : "It is an example already.");
}

/** Returns the box that the person draws: undefined for the whole picture, or null to cancel. */
async function boxOn(file) {
  const image = element("img", { src: URL.createObjectURL(file) });
  try {
    await image.decode();
    shown = { source: image.src, width: image.naturalWidth, height: image.naturalHeight };
    stage.show(shown);
    return (await answerOf($("#example"))) === "yes" ? shown.box : null;
  } catch {
    return undefined; // The server reads more formats than a browser does.
  } finally {
    stage.cancel();
    URL.revokeObjectURL(image.src);
  }
}
