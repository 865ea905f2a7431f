// A proposal's result: provisional or final, why it came out so, and whose weight went where.

import { bytes, save } from "../../api.js";
import { fill, h, text } from "../../dom.js";
import { badge, button, empty, link, section } from "../../ui.js";
import { chart, turnoutBar } from "./chart.js";
import { flow } from "./flow.js";
import { gov } from "./gov.js";
import { addressOf } from "./words.js";

/** @import {Community, Details, Explanation, Outcome, Stake} from "./gov.js" */

/** @type {Record<string, [title: string, words: string]>} */
const CALLED_OFF = {
  withdrawn: ["It was withdrawn", "Its author withdrew it, so there is no result."],
  void: [
    "It is void",
    "The witnesses were changed while it was open, or its author was removed. It can be proposed again.",
  ],
};

/** @param {AbortSignal} signal @param {Community} community @param {Details} first */
export function resultPage(signal, community, { id, method }) {
  const tally = h("div", { class: "stack roomy" });
  const picture = flow(signal, community.me, method);
  const flows = section(
    "Where the votes flow",
    { lead: "From left to right, until they reach someone who voted. A thicker line carries more." },
    picture.element,
  );
  const keep = async () => save(`${id.slice(8, 18)}.result`, bytes(await gov("export", { proposal: id })));
  const lead = "Anyone can check this file offline and count again. It shows who voted how, here and in earlier votes.";
  const record = section("The record", { lead, actions: button("Download the result", keep, { icon: "download" }) });
  flows.hidden = record.hidden = true;
  let shown = "";

  return {
    element: h("div", { class: "stack roomy" }, tally, flows, record),
    load: () => Promise.all([gov("explain", { proposal: id }), gov("flow", { community: community.id, proposal: id })]),
    /** @param {Details} now @param {[Explanation, Stake[]]} loaded */
    update(now, [explained, stakes]) {
      const { status } = explained.outcome;
      if (shown !== (shown = JSON.stringify(explained))) fill(tally, count(explained, now));
      [flows.hidden, record.hidden] = [status in CALLED_OFF, status !== "closed"];
      picture.update(stakes);
    },
  };
}

/** @param {Explanation} explained @param {Details} proposal */
function count(explained, proposal) {
  const { outcome, reasons } = explained;
  const { final, turnout, status, waiting, enacted, obstacle } = outcome;
  const off = CALLED_OFF[status];
  if (off) return empty(...off);
  if (!turnout && !final && status !== "counting") {
    return empty(
      "No ballots yet",
      "The count appears here as they come in.",
      link("Go to the proposal", addressOf(proposal)),
    );
  }
  const standing = final
    ? "The witnesses have certified the ballots, so this cannot change."
    : ["This can still change. It waits for ", text(waiting), "."];
  return h(
    "section",
    { class: `card stack roomy outcome ${final ? "final" : "provisional"}` },
    h(
      "div",
      { class: "verdict" },
      h(
        "h2",
        null,
        badge(final ? "Final" : "Provisional", final ? "good" : "warn"),
        " ",
        h("span", null, verdict(outcome)),
      ),
      h(
        "p",
        { class: "muted" },
        standing,
        enacted && " It has taken effect.",
        obstacle && [" It could not take effect: ", text(obstacle), "."],
      ),
    ),
    turnout > 0 && chart(explained),
    turnoutBar(explained),
    h(
      "figure",
      null,
      h("figcaption", null, final ? "Why" : "If it closed now"),
      h(
        "ul",
        { class: "reasons" },
        reasons.map((reason) => h("li", null, text(reason))),
      ),
    ),
  );
}

/** @param {Outcome} outcome */
function verdict({ method, final, passed, winner }) {
  if (method === "yes-no")
    return final ? (passed ? "It passed" : "It did not pass") : passed ? "It would pass" : "It would not pass";
  if (winner === null) return final ? "No option won, so things stay as they are" : "No option would win";
  return [text(winner), final ? " won" : " is in the lead"];
}
