// The dialog that restricts the page to a folder, a station, a span of dates or a camera.

import { post } from "./api.js";
import { submitted } from "./dialogs.js";
import { $, counted, element } from "./dom.js";
import { filters, setFilters } from "./selection.js";
import { say } from "./status.js";

const WORDS = { folder: "in", station: "at", after: "from", before: "before", camera: "by" };
const fields = $("#filter form").elements;

/** Returns such as "in north, from 2024-03-01", or nothing if no filter is set. */
export const describeFilter = () =>
  Object.keys(WORDS)
    .filter((key) => filters.where[key])
    .map((key) => `${WORDS[key]} ${filters.where[key]}`)
    .join(", ");

export function editFilter() {
  for (const key of Object.keys(WORDS)) fields[key].value = filters.where[key] ?? "";
  fields.several.checked = filters.several;
  suggest();
  submitted($("#filter"), async (button) => {
    const isCleared = button === "clear";
    const typed = Object.keys(WORDS).map((key) => [key, fields[key].value.trim()]);
    const where = Object.fromEntries(typed.filter(([, value]) => value && !isCleared));
    const { photographs, undated } = await post("filter", { where });
    await setFilters({ where, several: fields.several.checked && !isCleared });
    $("#filter").close();
    const left = undated ? ` Left out for want of a date: ${undated.toLocaleString("en")}.` : "";
    say(`Showing ${counted(photographs, "photograph")}.${left}`);
  });
}

/** Offers the index's folders, stations and cameras. They can be typed without this. */
async function suggest() {
  const known = await post("choices").catch(() => ({}));
  for (const [id, values] of Object.entries(known)) {
    $(`#${id}`).replaceChildren(...values.map((value) => element("option", { value })));
  }
}
