// One history of acts, across views and categories. An act has a `text` that names it, and
// `run(isUndo)`, which undoes it or does it again. One that `isSlow` shows only once the server
// has answered, so the next step waits for it.

import { UndoHistory } from "../shared/judging.js";
import { isConflict, isOutage } from "./api.js";
import { $ } from "./dom.js";
import { fail, say } from "./status.js";

const acts = new UndoHistory();
let slowStep = null;
let barrier = ""; // Why there is nothing more to undo.

const render = () => ($("#redo").disabled = !acts.undone.length);

export function forget(act) {
  acts.forget(act);
  render();
}

export function record(act) {
  acts.record(act);
  say("");
  render();
}

/** Empties the history after an act that cannot be undone, such as "The merge". */
export function clear(act) {
  Object.assign(acts, new UndoHistory());
  barrier = `${act} cannot be undone.`;
  render();
}

export const undo = () => step(true);
export const redo = () => step(false);

async function step(isUndo) {
  while (slowStep) await slowStep;
  const act = acts.step(isUndo);
  if (!act) return say(isUndo ? barrier || "Nothing to undo." : "Nothing to redo.");
  say(`${isUndo ? "Undid" : "Redid"} ${act.text}.`);
  render();
  try {
    const running = act.run(isUndo);
    if (act.isSlow) slowStep = running.catch(() => {}).then(() => (slowStep = null));
    await running;
  } catch (error) {
    const [done, undone] = isUndo ? [acts.done, acts.undone] : [acts.undone, acts.done];
    if (isConflict(error)) acts.forget(act);
    else if (undone.at(-1) === act) done.push(undone.pop()); // The next press tries it again.
    render();
    fail(
      `Could not ${isUndo ? "undo" : "redo"} ${act.text}. ${isOutage(error) ? "" : error.message}`,
    );
  }
}
