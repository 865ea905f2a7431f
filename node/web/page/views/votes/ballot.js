// Casting a ballot, and what has become of it.

import { Failure } from "../../api.js";
import { fill, h, text } from "../../dom.js";
import { button, callout, check, count, form, icon, time, toast } from "../../ui.js";
import { gov } from "./gov.js";
import { ranking } from "./ranking.js";
import { NOT_SECRET, takesBallots } from "./words.js";

/** @import {Cast, Details} from "./gov.js" */
/** @typedef {{element: HTMLElement, grades: () => number[]}} Paper */

/** @type {Record<string, [tone: string, words: string]>} */
const RECEIPTS = {
  queued: ["warn", "It has not reached the witnesses yet. Stay online until it has, or it will not count."],
  relayed: ["accent", "It is in the witnesses’ mailboxes, and counts if it got there in time. You can go offline."],
  receipted: ["good", "The witnesses have signed for it, so it will count."],
  counted: ["good", "It was counted."],
  uncounted: ["bad", "It does not count: it came too late, the vote was called off, or its device was revoked."],
};

/**
 * The voting booth. An update leaves a half-filled paper alone, unless the proposal itself has been amended.
 * @param {() => unknown} refresh
 */
export function booth(refresh) {
  const [receipt, desk] = [h("div", { class: "optional", role: "status" }), h("div", { class: "optional" })];
  let [version, standing, touched] = ["", "", false];
  desk.addEventListener("input", () => (touched = true));

  /** @param {Details} proposal @param {number[]} grades */
  async function cast({ id, revision }, grades) {
    await gov("vote", { proposal: id, choices: [], grades, revision, timeout: 0 });
    touched = false;
    await refresh();
    toast("Your vote is cast.");
  }

  /** @param {Details} proposal */
  function paper(proposal) {
    const { options, method, ballot } = proposal;
    const { element, grades } = { "yes-no": yesOrNo, approval, ranked: ranking }[method](options, ballot?.grades);
    const actions =
      method !== "yes-no" &&
      button(
        "Abstain",
        () =>
          cast(
            proposal,
            options.map(() => 0),
          ),
        { kind: "quiet" },
      );
    return form(
      { submit: ballot ? "Change my vote" : "Cast my vote", onSubmit: () => cast(proposal, grades()), actions },
      element,
      h("p", { class: "muted small" }, icon("info"), " ", NOT_SECRET),
    );
  }

  /** @param {Details} proposal @param {boolean} takesPart */
  function update(proposal, takesPart) {
    const open = takesBallots(proposal) && proposal.eligible && takesPart;
    const [now, grades] = [
      open ? `${proposal.revision}` : `${proposal.status} ${proposal.opens}`,
      `${proposal.ballot?.grades}`,
    ];
    const words = proposal.ballot && receiptFor(proposal.ballot);
    if (receipt.textContent !== (words?.textContent ?? "")) fill(receipt, words);
    if (now !== version || (grades !== standing && !touched)) fill(desk, open ? paper(proposal) : shut(proposal));
    [version, standing] = [now, grades];
  }

  return { element: h("div", { class: "stack" }, receipt, desk), update };
}

/** Why there is no paper. @param {Details} proposal */
function shut(proposal) {
  const say = (/** @type {any[]} */ ...words) => h("p", { class: "muted" }, words);
  if (proposal.status === "discussion")
    return say("The vote opens at ", time(proposal.opens), ". Until then, you can discuss it.");
  if (!takesBallots(proposal)) return !proposal.ballot && say("Voting is over. You did not vote yourself.");
  return say(
    proposal.eligible
      ? "You have left this community."
      : "Only those who were members when it opened can vote. You can still comment.",
  );
}

/** @param {Cast} ballot */
function receiptFor({ choice, status, receipts, needed }) {
  const [tone, words] = RECEIPTS[status] ?? ["plain", ""];
  const signed = status === "relayed" && ` It has ${receipts} of ${count(needed, "receipt")} so far.`;
  return callout(tone, h("p", null, "You voted: ", h("strong", null, text(choice))), h("p", null, words, signed));
}

/**
 * @param {string[]} _
 * @param {number[]} [grades]
 * @returns {Paper}
 */
function yesOrNo(_, grades) {
  const answers = Object.entries({ Yes: 1, No: -1, Abstain: 0 }).map(([words, grade]) =>
    check(words, { type: "radio", name: "answer", value: grade, required: true, checked: grades?.[0] === grade }),
  );
  return {
    element: h(
      "fieldset",
      null,
      h("legend", { class: "sr-only" }, "Your answer"),
      h("div", { class: "answers side-by-side" }, answers),
    ),
    grades: () => answers.filter(({ control }) => control.checked).map(({ control }) => Number(control.value)),
  };
}

/**
 * @param {string[]} options
 * @param {number[]} [grades]
 * @returns {Paper}
 */
function approval(options, grades) {
  const boxes = options.map((option, place) => check(text(option), { checked: (grades?.[place] ?? 0) > 0 }));
  const none = check("None of these", { checked: grades?.every((grade) => grade < 0) });
  none.addEventListener("input", () => boxes.forEach(({ control }) => (control.checked = false)));
  for (const box of boxes) box.addEventListener("input", () => (none.control.checked = false));
  return {
    element: h(
      "fieldset",
      null,
      h("legend", null, "Tick all that you approve of"),
      h("div", { class: "answers" }, boxes, none),
    ),
    grades() {
      const given = boxes.map(({ control }) => (none.control.checked ? -1 : Number(control.checked)));
      if (given.some(Boolean)) return given;
      throw new Failure({
        code: "bad_choice",
        message: "Nothing is ticked.",
        hint: "Tick at least one box, or abstain.",
      });
    },
  };
}
