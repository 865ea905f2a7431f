// What no rule settled, each with its reason, and the owner's word on it.

import { call } from "../../api.js";
import { fill, h, keyed, text } from "../../dom.js";
import { ask, badge, button, callout, empty, facts, link, live, section, time, toast } from "../../ui.js";
import { asker, deed, exactly, factsOf } from "./words.js";

/** @type {Record<string, [words: string, tone: string, meaning: string]>} */
const STATES = {
  waiting: ["Waiting", "warn", ""],
  approved: ["Allowed once", "good", "It goes through if it is tried again within a day."],
  rejected: ["Rejected", "bad", "For a day it is refused without asking you."],
  gone: ["Settled", "plain", "It no longer waits. Decisions shows what came of it."],
};

/**
 * A card stays where it is until the next visit, even once it is settled, and new ones come last. Otherwise
 * another request would slide under a second click.
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 */
export async function showWaiting(root, signal) {
  /** @type {Map<number, any>} */
  const seenWaiting = new Map();
  const [open, answered] = [h("div", { class: "stack" }), h("div", { class: "stack" })];
  const [updateOpen, updateAnswered] = [open, answered].map((list) =>
    keyed(
      list,
      (/** @type {any} */ each) => each.id,
      (each) => card(each, () => refresh()),
    ),
  );
  const earlier = section("Answered in the last day", null, answered);
  const nothing = empty(
    "Nothing waits for you",
    "When an agent of yours asks for something that no rule covers, it appears here with the reason.",
    link("See what was decided", "#/gate/log"),
  );

  /** @param {{items: any[]}} found */
  function render({ items }) {
    for (const each of items) if (each.state === "waiting") seenWaiting.set(each.id, each);
    const now = [...seenWaiting].map(([id, was]) => items.find((each) => each.id === id) ?? { ...was, state: "gone" });
    const before = items.filter((each) => !seenWaiting.has(each.id)).reverse();
    updateOpen(now);
    updateAnswered(before);
    fill(root, now.length ? open : nothing, before.length > 0 && earlier);
  }

  const refresh = await live(signal, () => call("gate.pending", {}), render);
}

/**
 * @param {any} question
 * @param {() => Promise<void>} refresh
 */
function card(question, refresh) {
  const [words, tone, meaning] = STATES[question.state];
  /** @param {string} action */
  const answer = (action) => async () => {
    await call(action, { id: question.id });
    element.focus({ preventScroll: true }); // or a second Enter would press the button that takes this one's place
    await refresh();
  };
  const title = `question-${question.id}`;
  /** @type {Record<string, import("../../dom.js").Child>} */
  const choices = {
    waiting: [
      button("Allow once", answer("gate.approve"), { kind: "primary" }),
      button("Reject", answer("gate.reject"), { kind: "danger" }),
      !question.repaired && button("Always allow…", () => allowAlways(question, refresh), { kind: "quiet" }),
    ],
    approved: h("span", { class: "gate-again" }, button("Take back", answer("gate.reject"))),
    rejected: h("span", { class: "gate-again" }, button("Allow after all", answer("gate.approve"))),
  };

  /** @type {HTMLElement} */
  const element = h(
    "article",
    { class: "card stack gate-question", tabindex: -1, "aria-labelledby": title },
    h(
      "div",
      { class: "spread" },
      h(
        "div",
        { class: "grow" },
        h("h2", { id: title }, asker(question), ` asked to ${deeds(question)}`),
        h(
          "p",
          { class: "muted small" },
          time(question.time),
          question.times > 1 && `, ${question.times.toLocaleString()} times so far`,
        ),
      ),
      badge(words, tone),
    ),
    question.subject && h("pre", null, exactly(question.subject)),
    question.repaired &&
      callout("warn", "This was malformed and has been repaired. It may now mean more than was meant."),
    facts([...argumentsOf(question.readable), ["Reason", text(question.why)]]),
    h("details", null, h("summary", null, "What the gate judged"), judged(question)),
    h("div", { class: "row" }, meaning && h("p", { class: "muted grow" }, meaning), choices[question.state]),
  );
  return element;
}

/**
 * Arguments that say something, by name. The node cuts very long ones short, and those are shown as they come.
 * @param {string} json
 */
function argumentsOf(json) {
  try {
    return Object.entries(JSON.parse(json || "{}"))
      .filter(([, value]) => !["null", "[]", "{}", '""'].includes(JSON.stringify(value)))
      .map(([name, value]) => [h("span", { class: "gate-argument" }, name.replaceAll("_", " ")), exactly(value)]);
  } catch {
    return [["With", exactly(json)]];
  }
}

/** @param {{requests: {action: string}[]}} question */
function deeds({ requests }) {
  return new Intl.ListFormat("en").format(new Set(requests.map((each) => deed(each.action))));
}

/** @param {any} question */
function judged(question) {
  const each = (/** @type {any} */ request) => facts([["action", exactly(request.action)], ...factsOf(request.facts)]);
  return h("div", { class: "stack" }, question.requests.map(each));
}

/**
 * @param {any} question
 * @param {() => Promise<void>} refresh
 */
function allowAlways(question, refresh) {
  async function onSubmit() {
    await call("gate.approve", { id: question.id, always: true });
    await refresh();
    toast("Allowed from now on. You can undo that under Rules.");
  }
  const wider =
    "The rule is wider than this one request. It covers any size and any other details: for a message, any text to anyone.";
  ask(
    "Always allow this?",
    { submit: "Add the rule", onSubmit },
    h("p", null, asker(question), ` will be able to ${deeds(question)} without asking you, wherever these hold:`),
    judged(question),
    question.arguments && callout("warn", wider),
  );
}
