// Modal dialogs. The browser's own element traps the focus, closes on Escape and gives the focus back.

import { h } from "../dom.js";
import { button } from "./buttons.js";
import { form } from "./forms.js";
import { placeToasts } from "./toasts.js";

/** @import {Child} from "../dom.js" */

let dialogs = 0;

/**
 * Open a dialog. It is gone once it is closed, or the view changes.
 * @param {Child} title
 * @param {...Child} children
 */
export function dialog(title, ...children) {
  const id = `dialog-${++dialogs}`;
  const close = button("Close", () => element.close(), { kind: "quiet", icon: "close", hideLabel: true });
  const body = h("div", { class: "stack" }, children);
  /** @type {HTMLDialogElement} */
  const element = h(
    "dialog",
    { "aria-labelledby": id },
    h("div", { class: "spread" }, h("h2", { id }, title), close),
    body,
  );
  element.addEventListener("close", () => {
    element.remove();
    placeToasts();
    if (document.activeElement === document.body) document.querySelector("main")?.focus({ preventScroll: true });
  });
  document.body.append(element);
  element.showModal();
  placeToasts();
  if (!body.querySelector("[autofocus]"))
    /** @type {HTMLElement | null} */ (body.querySelector("input, textarea, select"))?.focus();
  return element;
}

/**
 * A form in a dialog, which closes when `onSubmit` succeeds.
 * @param {Child} title
 * @param {import("./forms.js").Submission} submission
 * @param {...Child} children
 */
export function ask(title, submission, ...children) {
  /** @type {(values: Record<string, any>, sent: HTMLFormElement) => Promise<void>} */
  const onSubmit = async (values, sent) => {
    await submission.onSubmit(values, sent);
    element.close();
  };
  const cancel = button("Cancel", () => element.close(), { kind: "quiet" });
  /** @type {HTMLDialogElement} */
  const element = dialog(
    title,
    form({ ...submission, onSubmit, actions: [submission.actions, cancel].flat() }, ...children),
  );
  return element;
}

/**
 * Ask before doing what cannot be undone.
 * @param {Child} title
 * @param {Child} words
 * @param {string} verb
 * @returns {Promise<boolean>}
 */
export function confirm(title, words, verb) {
  let agreed = false;
  const element = ask(title, { submit: verb, danger: true, onSubmit: () => (agreed = true) }, h("p", null, words));
  return new Promise((resolve) => element.addEventListener("close", () => resolve(agreed)));
}

export function closeDialogs() {
  for (const each of document.querySelectorAll("dialog")) each.close();
}
