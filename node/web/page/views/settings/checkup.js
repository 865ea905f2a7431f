// What `doctor` finds, worst first. It asks the relays, so it runs when asked and not on every change.

import { call } from "../../api.js";
import { fill, h, text } from "../../dom.js";
import { ask, badge, button, failure, field, href, section, toast } from "../../ui.js";
import { withoutCommands } from "../../ui/failures.js";

/** @typedef {{check: string, state: "fail" | "warn" | "ok", message: string, hint: string}} Finding */

const STATES = { fail: ["Broken", "bad"], warn: ["Look", "warn"], ok: ["Fine", "good"] };

/**
 * Each check's name in plain words, and the view that deals with it.
 * @type {Record<string, [title: string, ...route: string[]] | undefined>}
 */
const CHECKS = {
  clock: ["Clock"],
  forks: ["Conversation histories"],
  gate: ["Gate", "gate"],
  home: ["Your data"],
  mail: ["Incoming mail", "people"],
  mirror: ["Encrypted copy", "settings", "relays"],
  outbox: ["Outgoing messages", "chats"],
  recovery: ["Recovery sheet"],
  relay: ["Relay", "settings", "relays"],
};

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 */
export async function checkup(root, signal) {
  const found = h("div", null, h("p", { class: "muted" }, "Checking…"));
  const order = Object.keys(STATES);

  async function examine() {
    try {
      /** @type {Finding[]} */
      const findings = await call("home.doctor", {}, signal);
      findings.sort((a, b) => order.indexOf(a.state) - order.indexOf(b.state));
      fill(
        found,
        h(
          "ul",
          { class: "rows", "aria-label": "Findings" },
          findings.map((each) => row(each, examine)),
        ),
      );
    } catch (error) {
      fill(found, failure(error));
    }
  }

  root.append(section("How your node is doing", { actions: button("Check again", examine) }, found));
  await examine();
}

/**
 * The words are typed, since a file that is chosen might be the very copy.
 * @param {() => Promise<void>} then
 */
function deleteSheet(then) {
  /** @param {Record<string, string>} values */
  async function onSubmit({ phrase }) {
    await call("home.sheet.delete", { phrase });
    toast("The copy is deleted.");
    then();
  }
  ask(
    "Delete the copy of your recovery sheet",
    { submit: "Delete the copy", danger: true, onSubmit },
    h(
      "p",
      null,
      "Nothing can bring the words back. To be sure that you have them, type them from the sheet that you keep.",
    ),
    field("The 24 words", {
      name: "phrase",
      required: true,
      multiline: true,
      spellcheck: "false",
      autocapitalize: "none",
    }),
  );
}

/** @param {Finding} finding @param {() => Promise<void>} examine */
function row({ check, state, message, hint }, examine) {
  const [words, tone] = STATES[state];
  const [title, ...route] = CHECKS[check] ?? [check.charAt(0).toUpperCase() + check.slice(1)];
  const advice = withoutCommands(hint);
  const next = route.length
    ? h("a", { href: href(...route) }, "Have a look.")
    : !advice && ["For whoever set up your node: ", text(hint)];
  return h(
    "li",
    { class: "finding" },
    badge(words, tone),
    h(
      "div",
      { class: "grow" },
      h("p", null, h("strong", null, title)),
      h("p", { class: "muted" }, text(message)),
      state !== "ok" && h("p", null, text(advice), " ", next),
      check === "recovery" &&
        state !== "ok" &&
        h(
          "p",
          null,
          button("Delete it", () => deleteSheet(examine)),
        ),
    ),
  );
}
