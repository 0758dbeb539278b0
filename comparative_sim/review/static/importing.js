// Reading what is not a picture: a checklist, or a marks file.

import { submitted } from "./dialogs.js";
import { $, counted } from "./dom.js";
import * as history from "./history.js";
import * as selection from "./selection.js";
import { fail, say } from "./status.js";
import * as store from "./store.js";

export const isMarksFile = ({ name }) => /\.json$/i.test(name);
export const isChecklist = ({ name }) => /\.(csv|tsv|xlsx|txt)$/i.test(name);

export async function importMarks(file) {
  say(`Reading ${file.name}…`, { stays: true });
  try {
    const { sentences } = await store.upload("import", file, { name: file.name });
    history.forgetAbout([], "Reading a file");
    selection.restart(selection.list.category, selection.lastingView());
    say(sentences.join(" "));
  } catch (error) {
    fail(`${file.name} was not read. ${error.message}`);
  }
}

async function storeChecklist(file) {
  const { names, added } = await store.upload("checklist", file, { name: file.name });
  $("#checklist").close();
  history.forgetAbout([], "Reading a checklist");
  selection.open(null, "questions");
  say(`Read ${counted(names, "name")}, of which ${added} ${added === 1 ? "is" : "are"} new.`);
}

export const importChecklist = (file) =>
  storeChecklist(file).catch((error) => {
    if ($("#checklist").open) $("#checklist .problem").textContent = error.message;
    else fail(`${file.name} was not read as a checklist. ${error.message}`);
  });

export function editChecklist() {
  const field = $("#checklist textarea");
  field.value = "";
  submitted($("#checklist"), () => storeChecklist(new File([field.value], "The checklist.txt")));
}
