// One community, and its tabs.

import { fill, h, text } from "../../dom.js";
import { callout, count, empty, header, href, link, live, tabs } from "../../ui.js";
import { rulesPage } from "./charter.js";
import { delegationPage } from "./delegating.js";
import { gov } from "./gov.js";
import { proposals } from "./listing.js";
import { membersPage } from "./members.js";

/** @import {Community} from "./gov.js" */
/** @typedef {{element: HTMLElement, load: () => Promise<any>, update: (community: Community, loaded: any) => void}} Page */

/** @type {Record<string, [label: string, make: (refresh: () => unknown, community: Community, signal: AbortSignal) => Page]>} */
const PAGES = {
  "": ["Proposals", proposalsPage],
  members: ["Members", membersPage],
  delegation: ["Delegation", delegationPage],
  rules: ["Rules", rulesPage],
};

/** @type {Record<Community["standing"], string>} */
const APART = {
  member: "",
  joining: "You are being admitted. You can take part once the witnesses have been online.",
  removed: "A vote has removed you. A member can propose to add you again.",
  left: "You have left this community. To come back, see its rules.",
};

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 * @param {Community} first
 * @param {string} part
 */
export async function community(root, signal, first, part) {
  const { id } = first;
  const current = Object.hasOwn(PAGES, part) ? part : "";
  const page = (PAGES[current]?.[1] ?? proposalsPage)(() => refresh(), first, signal);
  const [size, apart] = [h("span"), h("div", { class: "optional" })];
  const propose = link("New proposal", href("votes", id, "propose"), { kind: "primary", icon: "plus" });
  const parts = Object.entries(PAGES).map(([key, [label]]) => ({
    label,
    href: href("votes", id, key),
    current: key === current,
  }));
  const top = header(text(first.name), { lead: size, back: { href: href("votes"), label: "Votes" }, actions: propose });
  fill(root, top, apart, tabs("Community", parts), page.element);
  const refresh = await live(
    signal,
    () => Promise.all([gov("communities", { community: id }), page.load()]),
    (/** @type {[[Community], unknown]} */ [[now], loaded]) => {
      fill(size, count(now.members, "member"));
      fill(apart, APART[now.standing] && callout("plain", APART[now.standing]));
      propose.hidden = now.standing !== "member";
      page.update(now, loaded);
    },
  );
}

/**
 * @param {() => unknown} refresh
 * @param {Community} community
 * @returns {Page}
 */
function proposalsPage(refresh, { id }) {
  const listed = proposals(id, refresh);
  const none = empty(
    "Nothing has been proposed yet",
    "Any member can put a question to the others. Choose “New proposal” to begin.",
  );
  none.hidden = true;
  return {
    element: h("div", { class: "stack roomy" }, none, listed.elements),
    load: listed.load,
    update(_, listing) {
      listed.update(listing);
      none.hidden = listing.items.length > 0;
    },
  };
}
