// The front page of votes: news, proposals from every community, and the communities themselves.

import { fill, h, keyed, text } from "../../dom.js";
import { avatar, badge, button, count, empty, header, href, live, section, time } from "../../ui.js";
import { join } from "../people/inviting.js";
import { found } from "./charter.js";
import { gov } from "./gov.js";
import { proposals } from "./listing.js";
import { STANDINGS, dotted } from "./words.js";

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
  // The node words a deadline in UTC, for it does not know where it will be read.
  const [, before, deadline, after] = (kind === "opened" && /^(.* open until )(\S+ \S+) UTC(.*)$/.exec(words)) || [];
  const wording = deadline ? [text(before), time(`${deadline.replace(" ", "T")}Z`), after] : text(words);
  const page = kind === "result" || kind === "delegate" ? ["result"] : [];
  const address = href("votes", community, ...(proposal ? ["proposal", proposal, ...page] : []));
  const about = h("p", { class: "muted small" }, dotted(text(community_name), time(when)));
  return h("li", { class: "leads notice" }, h("div", { class: "grow" }, h("a", { href: address }, wording), about));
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
