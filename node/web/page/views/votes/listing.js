// Lists of proposals: those that wait for my vote first, then the others under way, then those that have ended.

import { h, keyed, text } from "../../dom.js";
import { badge, button, section } from "../../ui.js";
import { gov } from "./gov.js";
import { addressOf, dotted, hasEnded, stageBadge, takesBallots, timing } from "./words.js";

/** @import {Proposal} from "./gov.js" */

const PAGE = 20;

/**
 * @param {string | null} community None for those of every community.
 * @param {() => unknown} refresh
 */
export function proposals(community, refresh) {
  let limit = PAGE;
  const group = (/** @type {string} */ title, /** @type {(proposal: Proposal) => boolean} */ holds) => {
    const list = h("ul", { class: "rows" });
    return {
      element: section(title, null, list),
      holds,
      show: keyed(
        list,
        (each) => each.id,
        (/** @type {Proposal} */ each) => row(each, !community),
      ),
    };
  };
  const groups = [
    group("For you to vote on", isDue),
    group("Under way", (each) => !isDue(each) && !hasEnded(each)),
    group("Ended", hasEnded),
  ];
  const more = h(
    "div",
    null,
    button("Show older ones", () => ((limit += PAGE), refresh())),
  );

  /** @returns {Promise<{items: Proposal[], cut: boolean}>} All that are under way, however old, and the latest others. */
  async function load() {
    const [live, latest] = await Promise.all([
      gov("list", { community, ended: false }),
      gov("list", { community, limit }),
    ]);
    const soonest = live.items.sort((/** @type {Proposal} */ a, /** @type {Proposal} */ b) =>
      a.closes.localeCompare(b.closes),
    );
    return { items: [...soonest, ...latest.items.filter(hasEnded).reverse()], cut: latest.cut };
  }

  /** @param {Awaited<ReturnType<typeof load>>} listing */
  function update({ items, cut }) {
    for (const { element, holds, show } of groups) {
      show(items.filter(holds));
      element.hidden = !items.some(holds);
    }
    more.hidden = !cut;
  }

  update({ items: [], cut: false });
  return { elements: [...groups.map(({ element }) => element), more], load, update };
}

/** @param {Proposal} proposal */
function isDue(proposal) {
  return takesBallots(proposal) && proposal.eligible && proposal.choice === null && !proposal.delegated;
}

/** @param {Proposal} proposal @param {boolean} sayWhere */
function row(proposal, sayWhere) {
  const { title, community_name, area, author, choice, status } = proposal;
  const about = dotted(
    sayWhere && text(community_name),
    area && text(area),
    ["by ", text(author.name)],
    timing(proposal),
  );
  const address = status === "closed" ? addressOf(proposal, "result") : addressOf(proposal);
  return h(
    "li",
    { class: "leads" },
    h("div", { class: "grow" }, h("a", { href: address }, text(title)), h("p", { class: "muted small" }, about)),
    choice !== null && !hasEnded(proposal) && badge("You voted", "good"),
    proposal.delegated && badge("Delegated", "plain"),
    stageBadge(proposal),
  );
}
