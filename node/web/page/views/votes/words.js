// How the page speaks of votes.

import { h, text } from "../../dom.js";
import { badge, callout, count, href, time } from "../../ui.js";

/** @import {Community, Person, Proposal, Scope, Stage} from "./gov.js" */

export const NOT_SECRET = "Ballots are not secret: every member sees how you vote, and whom you trust with your vote.";
export const STATUS_QUO = "Keep things as they are";
export const [HOUR, DAY] = [3600, 86400];

/** @type {Record<Scope, string>} */
export const SCOPES = { community: "in general", area: "for this area", proposal: "for this proposal" };

/** @type {Record<Stage, [words: string, tone: string]>} */
const STAGES = {
  discussion: ["In discussion", "plain"],
  waiting: ["About to open", "accent"],
  open: ["Open", "accent"],
  counting: ["Being counted", "warn"],
  closed: ["Decided", "good"],
  withdrawn: ["Withdrawn", "plain"],
  void: ["Void", "plain"],
};

/** @type {Record<Community["standing"], string>} */
export const STANDINGS = { member: "", joining: "Being admitted", removed: "Removed", left: "You have left" };

/** @param {Proposal} proposal */
export const hasEnded = ({ status }) => ["closed", "withdrawn", "void"].includes(status);

/** @param {Proposal} proposal */
export const takesBallots = ({ status }) => status === "open" || status === "waiting";

/** @param {Proposal} proposal */
export const stageBadge = ({ status }) => badge(...STAGES[status]);

/** @param {Proposal} proposal @param {...string} page */
export const addressOf = ({ community, id }, ...page) => href("votes", community, "proposal", id, ...page);

/**
 * The next or last moment that matters.
 * @param {Proposal} proposal
 */
export function timing(proposal) {
  if (proposal.status === "discussion") return ["opens ", time(proposal.opens)];
  if (takesBallots(proposal)) return ["closes ", time(proposal.closes)];
  return ["counting", "closed"].includes(proposal.status) && ["closed ", time(proposal.closes)];
}

/**
 * Those of the parts that there are, with dots between.
 * @param {...any} parts
 */
export function dotted(...parts) {
  return parts.filter(Boolean).flatMap((part, place) => (place ? [" · ", part] : [part]));
}

/**
 * Such as "Ann, Ben and 12 others".
 * @param {Person[]} people
 */
export function named(people, most = 8) {
  /** @type {(Node | string)[]} */
  const names = people.slice(0, people.length > most ? most - 1 : most).map((person) => text(person.name));
  if (people.length > most) names.push(count(people.length - names.length, "other"));
  return names.flatMap((name, place) => (place ? [place === names.length - 1 ? " and " : ", ", name] : [name]));
}

/** A fraction such as "1/4", as a percentage where that is exact. @param {string} fraction */
export function share(fraction) {
  const [above = 0, below = 1] = fraction.split("/").map(Number);
  return (above * 100) % below ? fraction : `${(above * 100) / below}%`;
}

/** @type {[seconds: number, name: string][]} */
export const UNITS = [
  [DAY, "day"],
  [HOUR, "hour"],
  [60, "minute"],
  [1, "second"],
];

/** In the largest unit that fits it exactly. @param {number} seconds */
export function duration(seconds) {
  const [length, unit] = UNITS.find(([each]) => seconds % each === 0) ?? [1, "second"];
  return count(seconds / length, unit);
}

/**
 * The node's warnings, in which the one command that they name is put in the page's terms.
 * @param {string[]} warnings
 */
export function cautions(warnings) {
  const plain = (/** @type {string} */ warning) =>
    warning.replace(/(\. )?`gov propose [^`]*`/, (_, stop) => `${stop ? ". A" : "a"} vote for new witnesses`);
  return (
    warnings.length > 0 &&
    callout(
      "warn",
      warnings.map((warning) => h("p", null, text(plain(warning)))),
    )
  );
}
