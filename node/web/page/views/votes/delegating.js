// Trusting another member with one's vote: in general, in an area, or on one proposal.

import { fill, h, keyed, text } from "../../dom.js";
import { ask, button, field, section, toast } from "../../ui.js";
import { flow } from "./flow.js";
import { gov, membersOf } from "./gov.js";
import { NOT_SECRET, cautions } from "./words.js";

/** @import {Community, Delegated, Stake} from "./gov.js" */
/** @typedef {{area?: string, proposal?: string}} Reach What a delegation is for. With neither, for everything. */

const [NOT_SET, BLOCK] = ["", "block"];

/**
 * My own delegation for exactly this, if there is one.
 * @param {Delegated[]} delegations @param {string} me @param {Reach} reach
 */
export function mineFor(delegations, me, { area, proposal }) {
  return delegations.find(
    (each) => each.truster.did === me && each.area === (area ?? null) && each.proposal === (proposal ?? null),
  );
}

/**
 * Ask whom to trust.
 * @param {Community} community
 * @param {Reach} reach
 * @param {Delegated | undefined} current
 * @param {() => unknown} refresh
 */
export async function delegate({ id, me }, reach, current, refresh) {
  const narrow = reach.area ?? reach.proposal;
  const others = (await membersOf(id)).filter(({ did }) => did !== me);
  const options = [
    { value: NOT_SET, label: narrow ? "The same as in general" : "Nobody: I vote for myself" },
    ...(narrow ? [{ value: BLOCK, label: "Nobody: only my own ballot counts" }] : []),
    ...others.map(({ did, name }) => ({ value: did, label: name })),
  ];
  if (reach.proposal && options[0]) options[0].label = "The same as usual";
  /** @param {Record<string, any>} values */
  async function onSubmit({ trustee }) {
    if (trustee === NOT_SET && !current) return;
    const choice = trustee === NOT_SET ? { clear: true } : { trustee: trustee === BLOCK ? null : trustee };
    await gov("delegate", { community: id, ...reach, ...choice });
    await refresh();
    toast("Saved.");
  }
  const value = current ? (current.trustee?.did ?? (narrow ? BLOCK : NOT_SET)) : NOT_SET;
  ask(
    ["Your vote ", reach.area ? ["on ", text(reach.area)] : reach.proposal ? "on this proposal" : "in general"],
    { submit: "Save", onSubmit },
    field("Who votes for you", {
      name: "trustee",
      options,
      value,
      hint: "They can pass it on. If you vote yourself, your own ballot counts instead.",
    }),
    h("p", { class: "muted small" }, NOT_SECRET),
  );
}

/** @param {() => unknown} refresh @param {Community} community @param {AbortSignal} signal */
export function delegationPage(refresh, community, signal) {
  const { id, me } = community;
  const list = h("ul", { class: "rows" });
  const show = keyed(list, ({ area }) => area, row);
  const picture = flow(signal, me);
  const where = field("For", { options: [], hideLabel: true, onchange: refresh });
  let areas = "";

  /** @param {{area?: string, current?: Delegated, active: boolean}} row */
  function row({ area, current, active }) {
    const whom = current?.trustee
      ? ["You trust ", h("strong", null, text(current.trustee.name))]
      : area && !current
        ? "The same as in general"
        : "You vote for yourself";
    const change = () => delegate(community, { area }, current, refresh);
    return h(
      "li",
      { class: "trust" },
      h(
        "div",
        { class: "grow" },
        h("p", { class: "muted small" }, area ? text(area) : "In general"),
        h("p", null, whom),
      ),
      active && button("Change", change, { label: `Change who votes for you ${area ? `on ${area}` : "in general"}` }),
      cautions(current?.warnings ?? []),
    );
  }

  return {
    element: h(
      "div",
      { class: "stack roomy" },
      section("Your vote", { lead: "When you do not vote yourself, someone you trust can vote for you." }, list),
      section(
        "Where the votes flow",
        { lead: "From left to right, before anyone has voted. A thicker line carries more.", actions: where },
        picture.element,
      ),
    ),
    load: () =>
      Promise.all([
        gov("delegations", { community: id }),
        gov("flow", { community: id, area: where.control.value || null }),
      ]),
    /** @param {Community} now @param {[Delegated[], Stake[]]} loaded */
    update(now, [delegations, stakes]) {
      const active = now.standing === "member";
      show([undefined, ...now.areas].map((area) => ({ area, current: mineFor(delegations, me, { area }), active })));
      if (areas !== (areas = JSON.stringify(now.areas))) {
        fill(
          where.control,
          h("option", { value: "" }, "In general"),
          now.areas.map((area) => h("option", { value: area }, area)),
        );
      }
      where.hidden = !now.areas.length;
      picture.update(stakes);
    },
  };
}
