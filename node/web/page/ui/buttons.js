import { h } from "../dom.js";
import { failure } from "./failures.js";
import { icon } from "./icons.js";
import { toast } from "./toasts.js";

/** @import {Child} from "../dom.js" */

/**
 * @typedef {object} Look
 * @property {"primary" | "danger" | "quiet" | "plain"} [kind]
 * @property {string} [icon]
 * @property {boolean} [hideLabel] Show the icon alone. The words remain as its name and its tooltip.
 * @property {string} [label] A fuller name for those who cannot see the row that it is in.
 */

/**
 * A button that shows that it is working, ignores presses meanwhile, and says so if its action fails.
 * @param {Child} words
 * @param {(event: MouseEvent) => unknown} action
 * @param {Look} [look]
 */
export function button(words, action, look = {}) {
  const element = h("button", { type: "button", ...dressed(words, look) }, face(words, look));
  element.addEventListener("click", (event) =>
    working(
      element,
      () => action(event),
      (error) => toast(failure(error), "bad"),
    ),
  );
  return element;
}

/**
 * A link that looks like a button.
 * @param {Child} words
 * @param {string} href
 * @param {Look} [look]
 */
export function link(words, href, look = {}) {
  return h("a", { href, ...dressed(words, look) }, face(words, look));
}

/**
 * @param {string} content
 * @param {string} [words]
 * @param {Look} [look]
 */
export function copyButton(content, words = "Copy", look = {}) {
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(content);
      toast("Copied.");
    } catch {
      toast("This browser does not let the page copy. Select the text and copy it yourself.", "bad");
    }
  };
  return button(words, copy, { icon: "copy", ...look });
}

/**
 * Run a control's action, one at a time. The control is not disabled, as that would take its focus away.
 * @param {HTMLElement} control
 * @param {() => unknown} action
 * @param {(error: unknown) => void} failed
 */
export async function working(control, action, failed) {
  if (control.ariaBusy) return;
  control.ariaBusy = "true";
  try {
    await action();
  } catch (error) {
    failed(error);
  } finally {
    control.ariaBusy = null;
  }
}

/**
 * @param {Child} words
 * @param {Look} look
 */
function dressed(words, { kind = "plain", hideLabel, label }) {
  return {
    class: `button ${kind}${hideLabel ? " square" : ""}`,
    title: hideLabel && typeof words === "string" ? words : null,
    "aria-label": label,
  };
}

/**
 * @param {Child} words
 * @param {Look} look
 */
function face(words, look) {
  return [look.icon && icon(look.icon), h("span", { class: look.hideLabel && "sr-only" }, words)];
}
