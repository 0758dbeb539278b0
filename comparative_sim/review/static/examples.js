// Adding pictures from outside the index as examples.

import * as deeds from "./deeds.js";
import { answerOf } from "./dialogs.js";
import { $, counted, element } from "./dom.js";
import * as selection from "./selection.js";
import { Stage } from "./stage.js";
import { fail, say } from "./status.js";
import * as store from "./store.js";

const stage = new Stage($("#example .stage"));
$("#example").addEventListener("keydown", (event) => {
  if (!event.defaultPrevented && ["b", "d"].includes(event.key.toLowerCase())) stage.edit(false);
});
$("#example-box").onclick = () => stage.edit(false);

/** Adds every file that it can, and names the others. On a single one, a box may be drawn. */
export async function addExamples(category, files) {
  const box = files.length === 1 ? await boxOn(files[0]) : undefined;
  if (box === null || !files.length) return;
  const verdicts = new Map(store.marksOf(category).map(({ id, verdict }) => [id, verdict]));
  const [edits, problems] = [[], []];
  for (const file of files) {
    say(`Learning from ${file.name}…`, { stays: true });
    try {
      const mark = await store.upload("examples", file, { category, ...(box && { box }) });
      const before = verdicts.get(mark.id) ?? null;
      if (before !== "right") edits.push({ ...mark, before, after: "right" });
      verdicts.set(mark.id, "right");
    } catch (error) {
      problems.push(`${file.name} was not added. ${error.message}`);
    }
  }
  if (edits.length) {
    selection.restart(category);
    deeds.record(edits, `the new example for ${category}`);
  }
  const added = edits.length ? `Added ${counted(edits.length, "example")}.` : "";
  const rest = problems.length > 3 ? `Nor were ${problems.length - 3} more.` : "";
  if (problems.length) fail([added, ...problems.slice(0, 3), rest].join(" ").trim());
  else say(added || "It is an example already.");
}

/** Returns the box that the person draws: undefined for the whole picture, or null to cancel. */
async function boxOn(file) {
  const image = element("img", { src: URL.createObjectURL(file) });
  try {
    await image.decode();
    stage.show({ source: image.src, width: image.naturalWidth, height: image.naturalHeight });
    return (await answerOf($("#example"))) === "yes" ? stage.draft?.box : null;
  } catch {
    return undefined; // The server reads more formats than a browser does.
  } finally {
    stage.reset();
    URL.revokeObjectURL(image.src);
  }
}
