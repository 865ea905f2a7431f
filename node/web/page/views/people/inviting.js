// Giving an invitation, and taking one.

import { call } from "../../api.js";
import { fill, h, text } from "../../dom.js";
import { button, callout, count, dialog, field, form, handOver, href, link, time, toast } from "../../ui.js";

/** @import {Child} from "../../dom.js" */
/** @typedef {{did: string, name: string, waiting?: string | null, reachable?: boolean, goal?: string | null, about?: string | null}} Joined */

const SEAT_GOAL = "passepartout.community.seat";
const DAY_MS = 86_400_000;

export function invite() {
  /** @param {Record<string, string>} values */
  async function onSubmit({ name, uses, days }) {
    const expires = new Date(Date.now() + Number(days) * DAY_MS).toISOString();
    const made = await call("contact.invite", { name: name.trim() || null, uses: Number(uses), expires });
    const cancel = async () => {
      await call("contact.uninvite", { invitation: made.id });
      steps.close();
      toast("That invitation is cancelled.");
    };
    steps.next(
      h(
        "p",
        null,
        "Let them scan this, or send them the link. ",
        `It admits ${count(made.uses, "person", "people")}, until `,
        time(made.expires),
        ".",
      ),
      await handOver("Invitation link", made.url),
      h(
        "div",
        { class: "row" },
        button("Done", steps.close, { kind: "primary" }),
        button("Cancel this invitation", cancel, { kind: "quiet" }),
      ),
    );
  }

  const steps = stepwise(
    "Invite someone",
    form(
      { submit: "Make the link", onSubmit },
      field("Their name", {
        name: "name",
        maxlength: 64,
        hint: "Optional. Without it, you see the name that they give.",
      }),
      field("How many people may use it", {
        name: "uses",
        type: "number",
        value: 1,
        min: 1,
        max: 10_000,
        required: true,
      }),
      field("Good for", {
        name: "days",
        value: "7",
        options: [
          ["1", "A day"],
          ["7", "A week"],
          ["30", "A month"],
        ],
      }),
    ),
  );
}

export function join() {
  /** @param {Record<string, string>} values */
  async function onSubmit({ url }) {
    /** @type {Joined} */
    const joined = await call("contact.join", { url });
    const [words, route] = onward(joined);
    steps.next(
      outcome(joined),
      h(
        "div",
        { class: "row" },
        link(words, route, { kind: "primary" }),
        button("Done", steps.close, { kind: "quiet" }),
      ),
    );
  }

  const steps = stepwise(
    "Join with a link",
    form({ submit: "Join", onSubmit }, invitationField({ name: "url", required: true })),
  );
}

/** @param {Record<string, unknown>} props */
export function invitationField(props) {
  const hint = "Paste all of it. Line breaks, or other words around it, do no harm.";
  return field("Invitation link", { multiline: true, spellcheck: "false", hint, ...props });
}

/**
 * What joining has done, and what is still to come.
 * @param {Joined} joined
 */
export function outcome({ name, waiting, reachable, goal, about }) {
  const seat = [
    h("p", null, "You have asked for your seat in ", h("strong", null, text(about ?? "a community")), ". "),
    h("p", null, text(name), " admits you when they are next online, if the link is still good."),
    h("p", null, "Ballots are not secret: every member sees how you vote, and whom you trust with your vote."),
  ];
  const contact = [
    h("strong", null, text(name)),
    " is now your contact. You become theirs when they are next online, if the link is still good.",
  ];
  return [
    callout("good", goal === SEAT_GOAL ? seat : contact),
    waiting && callout("warn", "They have not been told yet. Your node will keep trying. ", text(waiting)),
    reachable === false &&
      callout(
        "warn",
        "You have no relay, so they cannot answer. ",
        h("a", { href: href("settings", "relays") }, "Add one."),
      ),
  ];
}

/**
 * Where to go after joining.
 * @param {Joined} joined
 * @returns {[words: string, route: string]}
 */
export function onward({ did, goal }) {
  return goal === SEAT_GOAL ? ["Go to Votes", href("votes")] : ["Write to them", href("chats", did)];
}

/**
 * A dialog in which one step takes the place of the last, and is read out when it does.
 * @param {string} title
 * @param {Child} first
 */
function stepwise(title, first) {
  const step = h("div", { class: "stack step", tabindex: -1 }, first);
  const element = dialog(title, step);
  return {
    close: () => element.close(),
    /** @param {...Child} children */
    next(...children) {
      step.focus();
      fill(step, children);
    },
  };
}
