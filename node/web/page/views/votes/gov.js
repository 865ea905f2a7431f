// The voting service as the page calls it, and the shapes of its answers (node/services/voting/reports.py).

import { Failure, call } from "../../api.js";

/** @typedef {{did: string, name: string}} Person */
/** @typedef {Person & {witness: boolean, reachable: boolean}} Member */
/** @typedef {"community" | "area" | "proposal"} Scope */
/** @typedef {"discussion" | "waiting" | "open" | "counting" | "closed" | "withdrawn" | "void"} Stage */
/** @typedef {"voted" | "silent" | "blocked" | "cycle" | "outsider"} End */
/** @typedef {Person & {weight: number, trustee: string | null, scope: Scope | null, end: End, choice: string | null}} Stake */
/** @typedef {{truster: Person, trustee: Person | null, scope: Scope}} Hop */
/** @typedef {Hop & {area: string | null, proposal: string | null, warnings: string[]}} Delegated */
/** @typedef {{name: string, key: string, state: string, url: string, expires: string}} Seat */
/** @typedef {{choice: string, status: string, receipts: number, needed: number, grades: number[]}} Cast */
/** @typedef {{id: string, author: Person, time: string, text: string, revoked: boolean}} Remark */

/**
 * @typedef {{id: string, name: string, founder: Person, standing: "member" | "joining" | "removed" | "left",
 *   members: number, witnesses: Person[], quorum: number, areas: string[], min_duration: number, turnout: string,
 *   majority: string, amendment_majority: string, admission: string, warnings: string[], me: string,
 *   may_admit: boolean}} Community
 */

/**
 * @typedef {{id: string, community: string, community_name: string, title: string, author: Person, status: Stage,
 *   method: "yes-no" | "approval" | "ranked", options: string[], area: string | null, opens: string, closes: string,
 *   revision: number, changes: string[], choice: string | null, eligible: boolean, warnings: string[],
 *   delegated: boolean}} Proposal
 */

/**
 * @typedef {Proposal & {text: string, files: {name: string, size: number, here: boolean}[],
 *   gate_rule: string | null, comments: Remark[], ballot: Cast | null}} Details
 */

/**
 * @typedef {{status: Stage, method: Proposal["method"], final: boolean, passed: boolean, winner: string | null,
 *   totals: Record<string, number>, weights: Record<string, number>, ranks: Record<string, number>, members: number,
 *   turnout: number, closes: string, enacted: boolean, obstacle: string | null, waiting: string | null}} Outcome
 */

/**
 * @typedef {{outcome: Outcome, member: Person, hops: Hop[], end: End, voter: Person | null, choice: string | null,
 *   carried: Person[], why: any, reasons: string[]}} Explanation
 */

/**
 * What to do next, where the node's own hint would name a command. By action and error code, or by code alone.
 * @type {Record<string, string>}
 */
const HINTS = {
  too_short: "Let the vote last longer.",
  not_open: "You will be told when it opens. Meanwhile you can comment.",
  not_final: "Come back once the witnesses have certified it.",
  unknown_member: "Choose someone who is a member now.",
  closed: "See its result, or make a new proposal.",
  "propose too_large": "Shorten it, or put large files in the store and share them from there.",
  "amend too_large": "Shorten it, or put large files in the store and share them from there.",
  "invite-list denied": "Propose a change that lets you invite more people.",
  "admit denied": "Propose a change that adds them.",
  "leave bad_input": "First propose a change that makes others the witnesses.",
};

/**
 * Do one of the `gov` actions.
 * @param {string} action
 * @param {object} [args]
 */
export async function gov(action, args = {}) {
  try {
    return await call(`gov.${action}`, args);
  } catch (error) {
    if (!(error instanceof Failure) || !error.hint.includes("`")) throw error;
    const hint = HINTS[`${action} ${error.code}`] ?? HINTS[error.code] ?? error.hint;
    throw new Failure({ code: error.code, message: error.message, hint });
  }
}

/**
 * @param {string} community
 * @returns {Promise<Member[]>}
 */
export async function membersOf(community) {
  return (await gov("members", { community })).items;
}
