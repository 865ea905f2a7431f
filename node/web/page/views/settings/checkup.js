// What `doctor` finds, worst first. It asks the relays, so it runs when asked and not on every change.

import { call } from "../../api.js";
import { fill, h, text } from "../../dom.js";
import { badge, button, failure, href, section } from "../../ui.js";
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
      fill(found, h("ul", { class: "rows", "aria-label": "Findings" }, findings.map(row)));
    } catch (error) {
      fill(found, failure(error));
    }
  }

  root.append(section("How your node is doing", { actions: button("Check again", examine) }, found));
  await examine();
}

/** @param {Finding} finding */
function row({ check, state, message, hint }) {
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
    ),
  );
}
