// One history of acts, across views and categories. An act has a `text` that names it, the `names`
// of the categories that it is about, and `run(isUndo)`, which undoes it or does it again. One that
// `isSlow` shows only once the server has answered, so the next step waits for it.

import { UndoHistory } from "../shared/judging.js";
import { isConflict, isOutage } from "./api.js";
import { $ } from "./dom.js";
import { fail, say } from "./status.js";
import { nameNow } from "./store.js";

const acts = new UndoHistory();
let slowStep = null;
let barrier = ""; // Why the next undo would reach past something, which it says first.

const render = () => ($("#redo").disabled = !acts.undone.length);

export function forget(act) {
  acts.forget(act);
  render();
}

export function record(act) {
  acts.record(act);
  barrier = "";
  say("");
  render();
}

/** Forgets the acts about some categories, after one such as "The merge" that cannot be undone. */
export function forgetAbout(categories, what) {
  for (const act of [...acts.done, ...acts.undone]) {
    if (act.names.some((name) => categories.includes(nameNow(name)))) forget(act);
  }
  barrier = `${what} cannot be undone.`;
}

export const undo = () => step(true);
export const redo = () => step(false);

async function step(isUndo) {
  while (slowStep) await slowStep;
  if (isUndo && barrier) {
    say(acts.done.length ? `${barrier} Undo again to undo ${acts.done.at(-1).text}.` : barrier);
    return void (barrier = "");
  }
  const act = acts.step(isUndo);
  if (!act) return say(isUndo ? "Nothing to undo." : "Nothing to redo.");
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
