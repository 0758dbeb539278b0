// Makes a change to marks or answers, as an act that can be undone.

import { conflict } from "./api.js";
import * as history from "./history.js";
import * as selection from "./selection.js";
import { clearRefusals, noteRefusal } from "./status.js";
import * as store from "./store.js";

/** Returns edits or answers as they are made now, forwards or backwards. */
const restated = (changes, isUndo = false) =>
  changes.map((each) => ({
    ...each,
    ...(isUndo && { before: each.after, after: each.before }),
    category: each.category && store.nameNow(each.category),
    changed: Date.now(),
  }));

const isPlain = ({ answers = [], namings = [] }) => !answers.length && !namings.length;

/** Returns the act of a deed, as `store.commit` takes it. Undoing it comes back to this place. */
function actOf(deed, text) {
  const [{ edits = [], answers = [] }, place] = [deed, selection.bookmark()];
  const named = answers.flatMap(({ about, before, after }) => [about, before, after].flat());
  return {
    text,
    names: [...edits.map(({ category }) => category), ...named.filter(Boolean)],
    async run(isUndo) {
      const wanted = restated(edits, isUndo);
      const gone = isPlain(deed) && wanted.find(({ category }) => !store.queryOf(category));
      if (gone) throw conflict(`There is no ${gone.category} any more.`);
      selection.returnTo(place);
      if (!isPlain(deed)) {
        await store.revert(deed, { edits: wanted, answers: restated(answers, isUndo) });
      } else if (store.areAs(wanted, "before")) await store.edit(wanted, { waits: false });
      else if (!store.areAs(wanted, "after")) {
        throw conflict("It has been changed elsewhere since, and that change stays.");
      }
    },
  };
}

/** For edits that the server has already made. */
export const record = (edits, text) => history.record(actOf({ edits }, text));

/** Returns a promise of the server's receipt, if it gives one. A refusal is shown, not thrown. */
export function perform({ edits = [], answers = [], namings }, text) {
  const deed = { edits: restated(edits), answers: restated(answers), namings };
  const act = actOf(deed, text);
  clearRefusals(deed);
  history.record(act);
  const storing = isPlain(deed) ? store.edit(deed.edits, { waits: true }) : store.commit(deed);
  return storing.catch((error) => {
    history.forget(act);
    noteRefusal(deed, error.message);
  });
}
