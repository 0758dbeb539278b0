// The dialog that downloads an export.

import { download } from "../shared/judging.js";
import { request } from "./api.js";
import { $, counted } from "./dom.js";
import { describeFilter } from "./filtering.js";
import { filters } from "./selection.js";
import { fail, say } from "./status.js";
import * as store from "./store.js";

const fields = $("#export form").elements;

export function offerExport() {
  const finds = store.allMarks().filter((mark) => store.isFind(mark) && !mark.isOutside);
  const categories = new Set(finds.map(({ category }) => category)).size;
  $("#confirmed").textContent = finds.length
    ? `You have confirmed ${counted(finds.length, "box", "boxes")} of ` +
      `${counted(categories, "category", "categories")}.`
    : "No box has been marked right yet.";
  $("#filtered").textContent =
    describeFilter() &&
    `The filter is on, so only photographs ${describeFilter()} go out. A backup has them all.`;
  $("#export [role=status]").textContent = "";
  for (const button of document.querySelectorAll("#export .choices button")) {
    button.disabled = !(button.closest("#of-boxes") ? finds : store.state.queries).length;
  }
  $("#export").showModal();
}

$("#export form").onsubmit = async (event) => {
  event.preventDefault();
  const [form, button, outcome] = [event.target, event.submitter, $("#export [role=status]")];
  if (form.ariaBusy === "true" || !button.value) return;
  Object.assign(outcome, { textContent: "Exporting…", className: "" });
  form.ariaBusy = true;
  try {
    outcome.textContent = await save(button.value);
    if (!$("#export").open) say(outcome.textContent);
  } catch (error) {
    Object.assign(outcome, {
      textContent: `Nothing was exported. ${error.message}`,
      className: "problem",
    });
    if (!$("#export").open) fail(outcome.textContent);
  }
  form.ariaBusy = false;
  outcome.scrollIntoView({ block: "nearest" });
};

/** Returns what the server has to say about the file. */
async function save(format) {
  await store.settled();
  const response = await request("POST", "export", {
    format,
    where: format === "marks" ? {} : filters.where,
    keepPeople: fields.keepPeople.checked,
    keepMetadata: fields.keepMetadata.checked,
    exactCoordinates: fields.exactCoordinates.checked,
    interval: fields.interval.value,
  });
  const { name, sentences } = JSON.parse(response.headers.get("Export-Summary"));
  download(await response.blob(), name);
  return [`Saved ${name}.`, ...sentences].join(" ");
}
