// What went wrong and what to do next, for someone who has no terminal.

import { h, text } from "../dom.js";
import { icon } from "./icons.js";

/** @typedef {{message: string, hint: string, link?: [words: string, href: string]}} Explanation */

/**
 * The page's own advice, by error code, where the node's would name a command.
 * @type {Record<string, Partial<Explanation>>}
 */
const ADVICE = {};

const COMMAND = /`|passepartout |(^|\s)--\w/;

/**
 * @param {any} error
 * @returns {Explanation}
 */
export function explain(error) {
  if (typeof error?.code !== "string") {
    if (error?.name !== "AbortError") console.error(error);
    return { message: "Something went wrong on this page.", hint: "Reload it and try again." };
  }
  const hint = COMMAND.test(error.hint ?? "") ? "" : error.hint;
  return { message: error.message, hint: hint || "Check what you entered and try again.", ...ADVICE[error.code] };
}

/**
 * @param {unknown} error
 * @param {() => unknown} [retry]
 */
export function failure(error, retry) {
  const { message, hint, link } = explain(error);
  return h(
    "div",
    { class: "callout bad", role: "alert" },
    icon("alert"),
    h(
      "div",
      { class: "grow" },
      h("p", null, h("strong", null, text(message))),
      h("p", null, text(hint), " ", link && h("a", { href: link[1] }, link[0])),
    ),
    retry && h("button", { type: "button", class: "button plain", onclick: () => retry() }, "Try again"),
  );
}
