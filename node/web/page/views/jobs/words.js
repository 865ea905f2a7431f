// What became of a job, in words.

import { h, text } from "../../dom.js";
import { badge, count } from "../../ui.js";

/** By status, obstacle or state. @type {Record<string, [words: string, tone: string, meaning?: string]>} */
const OUTCOMES = {
  waiting: ["Waiting", "plain", "It starts when a provider has room for it."],
  running: ["Running", "accent"],
  ok: ["Done", "good"],
  failed: ["Failed", "bad", "The program ended with an error. Its log may say why."],
  trap: ["Crashed", "bad", "The program aborted. Its log may say why."],
  invalid: ["Not a program", "bad", "What was sent cannot be run. Mend it, and start it again."],
  "out-of-fuel": ["Out of fuel", "bad", "It took more steps than it was allowed. Start it again with more fuel."],
  "out-of-memory": ["Out of memory", "bad", "Start it again with more memory."],
  "too-much-output": ["Too much output", "bad", "Start it again with a higher limit on its output."],
  "stack-overflow": ["Nested too deeply", "warn", "That depends on the computer, so it settles nothing."],
  timeout: ["Timed out", "warn", "That depends on the computer, so it settles nothing. Start it again."],
  cancelled: ["Cancelled", "plain", "Starting the same run again takes it up."],
  over_budget: ["Over budget", "warn", "Start the run again with a higher budget. What is done is not paid for twice."],
  no_credit: ["No credit", "warn", "Ask a provider to give you credit, and start the run again."],
  no_provider: ["No provider", "warn", "Nobody could take it. See who is there under Offers, and start the run again."],
  denied: ["Refused", "warn", "The provider's rules do not allow it. Ask them, or choose another."],
};

/** @typedef {{status?: string | null, obstacle?: string | null, state: string}} Standing */

/** @param {Standing} job */
function outcomeOf({ status, obstacle, state }) {
  const name = status ?? obstacle ?? state;
  return OUTCOMES[name] ?? [name, "plain"];
}

/** @param {Standing} job */
export function outcome(job) {
  const [words, tone] = outcomeOf(job);
  return badge(words, tone);
}

/** @param {Standing} job */
export function meaning(job) {
  return outcomeOf(job)[2];
}

/**
 * Who stands behind a job's answer.
 * @param {any} job
 */
export function checkedBy({ verified, providers, local }) {
  const names = [...providers.map((/** @type {any} */ each) => text(each.name)), ...(local ? ["this computer"] : [])];
  if (!names.length) return null;
  const listed = names.flatMap((name, place) => [place ? (place < names.length - 1 ? ", " : " and ") : "", name]);
  return h("span", null, verified ? ["Verified by ", listed] : ["Not verified: run by ", listed]);
}

/** @param {number} amount */
export function credits(amount) {
  return count(amount, "credit");
}
