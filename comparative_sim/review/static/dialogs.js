// What the page's dialogs have in common.

import { $ } from "./dom.js";

for (const button of document.querySelectorAll("dialog .close")) {
  button.onclick = () => button.closest("dialog").close();
}

/** Opens a dialog, and returns its answer once it closes. */
export function answerOf(dialog) {
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

/** Asks before something that cannot be undone. `verb` is the word on the button. */
export async function confirmed(question, detail, verb) {
  $("#sure h2").textContent = question;
  $("#sure .muted").textContent = `${detail} This cannot be undone.`;
  $("#sure .primary").textContent = verb;
  return (await answerOf($("#sure"))) === "yes";
}

/** Opens a dialog with a form. `submit` closes it when it succeeds, or else its error is shown. */
export function submitted(dialog, submit) {
  const problem = dialog.querySelector(".problem");
  const form = dialog.querySelector("form");
  problem.textContent = "";
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (form.getAttribute("aria-busy") === "true") return;
    form.setAttribute("aria-busy", true);
    problem.textContent = "";
    await submit(event.submitter?.value).catch((error) => (problem.textContent = error.message));
    form.setAttribute("aria-busy", false);
  };
  return answerOf(dialog);
}
