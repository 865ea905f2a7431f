// What went wrong and what to do next, for someone who has no terminal.

import { h, text } from "../dom.js";
import { icon } from "./icons.js";

/** @typedef {{message: string, hint: string, link?: [words: string, href: string]}} Explanation */

/** @type {Explanation["link"]} */
const RELAYS = ["Go to your relays.", "#/settings/relays"];
/** @type {Explanation["link"]} */
const PEOPLE = ["Go to People.", "#/people"];

/**
 * The page's own advice, by error code, where the node's would name a command.
 * @type {Record<string, Partial<Explanation>>}
 */
const ADVICE = {
  bad_invitation: { hint: "Copy the whole link, to its very end, or ask for a new one." },
  bad_path: { hint: "Choose another name." },
  bad_phrase: { hint: "Use your newest recovery sheet, or all 24 of its words in order." },
  disk_full: { hint: "Free some space on the node's computer and try again. Nothing that was stored is lost." },
  needs_approval: { hint: "It waits for your decision.", link: ["Open the gate.", "#/gate"] },
  no_mirror: { hint: "Check the words and the relay's address." },
  no_notary: { hint: "Add a Passepartout relay.", link: RELAYS },
  no_provider: { hint: "Ask a contact to offer you their computer's time." },
  no_relay: { hint: "A relay holds your mail while you are away.", link: RELAYS },
  not_a_contact: { hint: "Accept them, or invite them, first.", link: PEOPLE },
  unknown_contact: { hint: "They may have been removed.", link: PEOPLE },
  wrong_passphrase: { hint: "Check it for slips and try again." },
};

/**
 * For any other code, when nothing is left of the node's hint.
 * @type {Record<string, string | undefined>}
 */
const LAST_RESORT = {
  bad_input: "Check what you entered and try again.",
  denied: "Ask whoever decides this to allow it.",
  not_found: "It may have been removed. Go back and choose again.",
  timeout: "Try again when they have been online.",
  unreachable: "Check the address and your connection, then try again.",
};

const TERMINAL = /`|passepartout [a-z]|chmod |(^|\s)--?[a-z]|\bcommand\b|\b[Rr]un (it|this)\b/;

/**
 * The sentences of a hint that can be followed without a terminal.
 * @param {string} hint
 */
export function withoutCommands(hint) {
  const sentences = hint.split(/(?<=[.?])\s+/);
  return sentences.filter((each) => !TERMINAL.test(each)).join(" ");
}

/**
 * @param {any} error
 * @returns {Explanation}
 */
export function explain(error) {
  if (typeof error?.code !== "string") {
    if (error?.name !== "AbortError") console.error(error);
    return { message: "Something went wrong on this page.", hint: "Reload it and try again." };
  }
  const otherwise = LAST_RESORT[error.code.startsWith("unknown_") ? "not_found" : error.code];
  const hint =
    withoutCommands(error.hint ?? "") || otherwise || "Try again. If it lasts, tell whoever set up your node.";
  return { message: error.message, hint, ...ADVICE[error.code] };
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
