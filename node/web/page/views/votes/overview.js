// The front page of votes: news, proposals from every community, and the communities themselves.

import { call } from "../../api.js";
import { fill, h, keyed, text } from "../../dom.js";
import {
  ask,
  avatar,
  badge,
  button,
  callout,
  count,
  dialog,
  empty,
  field,
  header,
  href,
  live,
  section,
  time,
} from "../../ui.js";
import { found } from "./charter.js";
import { gov } from "./gov.js";
import { proposals } from "./listing.js";
import { NOT_SECRET, STANDINGS, dotted } from "./words.js";

/** @import {Community} from "./gov.js" */
/** @typedef {{id: number, kind: string, time: string, community: string, community_name: string, proposal: string | null, text: string}} Notice */

const NOTICES = 8;

/** @param {HTMLElement} root @param {AbortSignal} signal */
export async function overview(root, signal) {
  const starts = () => [
    button("Join with a link", join, { icon: "link" }),
    button("New community", found, { kind: "primary", icon: "plus" }),
  ];
  const [noticed, joined] = [h("ul", { class: "rows" }), h("ul", { class: "rows" })];
  const [showNotices, showCommunities] = [
    keyed(noticed, (each) => each.id, notice),
    keyed(joined, (each) => each.id, community),
  ];
  const motions = proposals(null, () => refresh());
  const dismiss = async () => {
    await gov("notices", { limit: noticed.childElementCount });
    await refresh();
  };
  const news = section("News", { actions: button("Mark as read", dismiss, { kind: "quiet", icon: "check" }) }, noticed);
  const mine = section("Your communities", null, joined);
  const none = empty(
    "You are in no community yet",
    "A community decides things by one member, one vote. Join one with the link that you were sent, or start your own. " +
      "If you have just used a link, it appears here once your inviter has been online.",
  );
  news.hidden = mine.hidden = none.hidden = true;
  fill(root, header("Votes", { actions: starts() }), none, motions.elements[0], news, mine, motions.elements.slice(1));
  const refresh = await live(
    signal,
    () => Promise.all([gov("communities"), gov("notices", { peek: true, limit: NOTICES }), motions.load()]),
    ([communities, notices, listing]) => {
      showCommunities(communities);
      showNotices(notices.items);
      motions.update(listing);
      [news.hidden, mine.hidden, none.hidden] = [!notices.items.length, !communities.length, communities.length > 0];
    },
  );
}

/** @param {Notice} notice */
function notice({ kind, community, community_name, proposal, text: words, time: when }) {
  const page = kind === "result" || kind === "delegate" ? ["result"] : [];
  const address = href("votes", community, ...(proposal ? ["proposal", proposal, ...page] : []));
  const about = h("p", { class: "muted small" }, dotted(text(community_name), time(when)));
  return h("li", { class: "leads notice" }, h("div", { class: "grow" }, h("a", { href: address }, text(words)), about));
}

/** @param {Community} community */
function community({ id, name, members, standing }) {
  const about = h("p", { class: "muted small" }, count(members, "member"));
  return h(
    "li",
    { class: "leads" },
    avatar(name),
    h("div", { class: "grow" }, h("a", { href: href("votes", id) }, text(name)), about),
    STANDINGS[standing] && badge(STANDINGS[standing]),
  );
}

function join() {
  ask(
    "Join a community",
    { submit: "Join", onSubmit: async ({ url }) => welcome(await call("contact.join", { url })) },
    field("Invitation link", {
      name: "url",
      multiline: true,
      required: true,
      hint: "Paste the whole link that was sent to you.",
    }),
    h("p", { class: "muted" }, NOT_SECRET),
  );
}

/** @param {{name: string, waiting: string | null, reachable: boolean, goal: string | null, about: string | null}} joined */
function welcome({ name, waiting, reachable, goal, about }) {
  const seated = goal === "passepartout.community.seat";
  const words = seated
    ? [
        text(name),
        " admits you to ",
        text(about ?? "the community"),
        " when they are next online, if the link is still good. It will then appear under Votes.",
      ]
    : ["That link was not for a community, but ", text(name), " is now your contact. Ask them to admit you."];
  /** @type {HTMLDialogElement} */
  const shown = dialog(
    seated ? "You have asked for your seat" : "You have a new contact",
    h("p", null, words),
    waiting && callout("warn", "They have not been told yet. Stay online, and it will be tried again."),
    !reachable &&
      callout(
        "warn",
        "You have no relay, so they cannot answer. ",
        h("a", { href: href("settings") }, "Add one in Settings."),
      ),
    h(
      "div",
      null,
      button("Done", () => shown.close(), { kind: "primary" }),
    ),
  );
}
