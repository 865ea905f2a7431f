// The rules in force. Those that came of "Always allow" can be taken back here.

import { call } from "../../api.js";
import { fill, h, text } from "../../dom.js";
import { badge, button, confirm, live, section, toast } from "../../ui.js";
import { asker, deed, exactly } from "./words.js";

/** @type {Record<string, [words: string, tone: string]>} */
const KINDS = { permit: ["Allows", "good"], forbid: ["Forbids", "bad"], boundary: ["Boundary", "accent"] };

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 */
export async function showRules(root, signal) {
  /** @param {any[]} rules */
  function render(rules) {
    const approvals = rules.filter((rule) => rule.kind === "permit" && rule.name.startsWith("approved-"));
    const none = h("p", { class: "muted" }, "There are none. Choosing “Always allow” on a waiting request adds one.");
    const lead = "A boundary binds even you, and no approval lifts it or anything that is forbidden.";
    fill(
      root,
      section(
        "Always allowed by you",
        null,
        approvals.length ? h("ul", { class: "rows" }, approvals.map(approval)) : none,
      ),
      section(
        "The rest of the policy",
        { lead },
        h("ul", { class: "rows" }, rules.filter((rule) => !approvals.includes(rule)).map(other)),
      ),
    );
  }

  /** @param {any} rule */
  function approval(rule) {
    async function remove() {
      if (!(await confirm("Remove this rule?", "What it allowed will wait for your word again.", "Remove"))) return;
      await call("gate.rule.remove", { name: rule.name });
      await refresh();
      toast("The rule is removed.");
    }
    return h(
      "li",
      null,
      h("div", { class: "grow" }, granted(rule.form)),
      button("Remove", remove, { label: `Remove ${rule.name}` }),
    );
  }

  const refresh = await live(signal, () => call("gate.rules", {}), render);
}

/**
 * An approval's rule in words, if it is still as the node wrote it.
 * @param {string} form
 */
function granted(form) {
  const parts = /:when \(and \(= principal "([^"]+)"\) \(= action "([^"]+)"\) ?(.*)\)\)\s*$/s.exec(form);
  if (!parts) return exactly(form);
  const [, principal, action, only] = parts;
  const who = asker({ principal, name: principal });
  return [h("p", null, who, ` may ${deed(action)}`), only && h("p", { class: "muted" }, "only if ", exactly(only))];
}

/** @param {any} rule */
function other(rule) {
  const [words, tone] = KINDS[rule.kind] ?? [rule.kind, "plain"];
  const more = h(
    "details",
    { class: "grow gate-fold" },
    h("summary", null, text(rule.reason || rule.name)),
    h("pre", null, rule.form),
  );
  return h("li", { class: "gate-rule" }, more, badge(words, tone));
}
