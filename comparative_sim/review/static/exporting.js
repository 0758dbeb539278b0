// The dialog that downloads an export.

import { download } from "../shared/judging.js";
import { request } from "./api.js";
import { $, counted } from "./dom.js";
import { describeFilter } from "./filtering.js";
import { filters } from "./selection.js";
import { fail, say } from "./status.js";
import * as store from "./store.js";

export function offerExport() {
  const finds = store.allMarks().filter(store.isFind);
  const categories = new Set(finds.map(({ category }) => category)).size;
  $("#export p").textContent = finds.length
    ? `You have confirmed ${counted(finds.length, "box", "boxes")} of ` +
      `${counted(categories, "category", "categories")}.`
    : "Nothing has been marked right yet.";
  $("#export .muted").textContent =
    describeFilter() &&
    `The filter is on, so only photographs ${describeFilter()} go out. A backup has them all.`;
  const contents = { labels: store.state.queries, marks: store.allMarks() };
  for (const button of $("#export .choices").children) {
    button.disabled = !(contents[button.value] ?? finds).length;
    button.onclick = () => {
      $("#export").close();
      say("Exporting…", { stays: true });
      save(button.value, button.firstChild.textContent).catch((error) => {
        fail(`Nothing was exported. ${error.message}`);
      });
    };
  }
  $("#export").showModal();
}

async function save(format, title) {
  await store.settled();
  const isBackup = format === "marks";
  const response = await request("POST", "export", {
    format,
    where: isBackup ? {} : filters.where,
  });
  const summary = JSON.parse(response.headers.get("Export-Summary"));
  download(await response.blob(), summary.name);
  const sentences = isBackup
    ? [`Saved ${summary.name}, a marks file with every mark.`]
    : (format === "labels" ? aboutLabels : aboutBoxes)(summary, title);
  say(sentences.filter(Boolean).join(" "));
}

const aboutLabels = ({ name, photographs, undecided }) => [
  `Saved ${name}, a table of labels for ${counted(photographs, "photograph")}.`,
  undecided.length > 0 &&
    `The model needs more marks to decide about ${undecided.join("; ")}, so it says unsure.`,
];

const aboutBoxes = ({ name, boxes, photographs, lost, hasValidation }, title) => [
  `Saved ${name}, in the ${title} format, with ${counted(boxes, "box", "boxes")} on ` +
    `${counted(photographs, "photograph")}.`,
  !hasValidation && "They come from too few events to set any aside for validation.",
  lost > 0 && `It lacks ${counted(lost, "mark")} on photographs that have gone or changed.`,
];
