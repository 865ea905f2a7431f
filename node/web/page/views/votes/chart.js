// A count as bars. Each has its numbers beside it in text, so colour and length only repeat them.

import { h, text } from "../../dom.js";
import { badge, count } from "../../ui.js";
import { STATUS_QUO } from "./words.js";

/** @import {Explanation} from "./gov.js" */
/** @typedef {{option: string, ayes: number, noes: number}} Standing */
/** @typedef {{source: string | null, target: string | null, ayes: number, noes: number}} Duel */

/** @param {Explanation} explained */
export function chart({ outcome, why }) {
  const { method, totals, ranks, turnout, winner, final } = outcome;
  const crown = (/** @type {string | null} */ option) =>
    option !== null && option === winner && badge(final ? "Winner" : "In the lead", final ? "good" : "warn");
  if (method === "yes-no") {
    const answers = [
      ["Yes", "yes"],
      ["No", "no"],
      ["Abstain", "none"],
    ].map(([label = "", tone = ""]) => {
      const votes = totals[label.toLowerCase()] ?? 0;
      return bar(label, count(votes, "vote"), [[votes / turnout, tone]]);
    });
    return figure("Votes", answers);
  }
  /** @type {Standing[]} */
  const standings = why.standings;
  if (method === "approval") {
    const refusals = standings[0]?.noes ?? 0; // only "none of these" is against an option, and it is against them all
    return figure("Approvals", [
      ...standings.map(({ option, ayes }) =>
        bar([text(option), " ", crown(option)], count(ayes, "vote"), [
          [ayes / turnout, option === winner ? "yes" : "held"],
        ]),
      ),
      bar("None of these", count(refusals, "vote"), [[refusals / turnout, "none"]]),
    ]);
  }
  // Schulze gives an order and no scores, so the bars are of what decided it: the contests between pairs.
  const places = Array.from(
    { length: standings.length + 1 },
    (_, place) => standings.find(({ option }) => ranks[option] === place + 1)?.option ?? null,
  );
  const order = h(
    "ol",
    { class: "order" },
    places.map((option) =>
      h("li", { class: option === null && "muted" }, text(option ?? STATUS_QUO), " ", crown(option)),
    ),
  );
  const duels = why.wins.map((/** @type {{direct: Duel}} */ { direct: { source, target, ayes, noes } }) =>
    bar(
      [
        text(source ?? STATUS_QUO),
        h("span", { class: "muted" }, " against "),
        text(target ?? "keeping things as they are"),
      ],
      `${ayes} to ${noes}`,
      [
        [ayes / turnout, "yes"],
        [(turnout - ayes - noes) / turnout, "blank"],
        [noes / turnout, "no"],
      ],
    ),
  );
  return [
    h("figure", null, h("figcaption", null, "The order"), order),
    duels.length > 0 && figure("Head to head: how many prefer each", duels),
  ];
}

/** How many took part, and the mark that the rules ask for. @param {Explanation} explained */
export function turnoutBar({ outcome: { turnout, members, weights }, why: { needed } }) {
  const direct = Object.keys(weights).length;
  const how = `${direct.toLocaleString()} voted, and ${(turnout - direct).toLocaleString()} by delegation`;
  const row = bar(how, `${turnout.toLocaleString()} of ${members.toLocaleString()}`, [
    [direct / members, "held"],
    [(turnout - direct) / members, "lent"],
  ]);
  if (needed)
    row.querySelector(".track")?.append(h("span", { class: "mark", style: { left: `${(100 * needed) / members}%` } }));
  return figure(needed ? `Turnout: ${needed.toLocaleString()} needed` : "Turnout", [row]);
}

/** @param {string} caption @param {HTMLElement[]} bars */
function figure(caption, bars) {
  return h("figure", null, h("figcaption", null, caption), h("ul", { class: "bars", "aria-label": caption }, bars));
}

/**
 * @param {any} label
 * @param {string} amount
 * @param {[share: number, tone: string][]} parts
 */
function bar(label, amount, parts) {
  const drawn = parts.map(
    ([share, tone]) => share > 0 && h("span", { class: tone, style: { width: `${100 * share}%` } }),
  );
  return h(
    "li",
    null,
    h("span", null, label),
    " ",
    h("span", { class: "amount" }, amount),
    h("div", { class: "track", "aria-hidden": true }, drawn),
  );
}
