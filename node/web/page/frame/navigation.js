// The places that one can go, each with a count of what waits there.

import { call } from "../api.js";
import { fill, h } from "../dom.js";
import { dialog, href, icon, live } from "../ui.js";
import { leaveNotaries } from "./notaries.js";

/** On a phone, those that are `further` are behind "More". */
export const PLACES = [
  { view: "chats", label: "Chats", icon: "chat", counts: "unread" },
  { view: "people", label: "People", icon: "people", counts: "asking to connect" },
  { view: "votes", label: "Votes", icon: "vote", counts: "to vote on" },
  { view: "store", label: "Files", icon: "folder" },
  { view: "notes", label: "Notes", icon: "notes", further: true },
  { view: "jobs", label: "Jobs", icon: "jobs", further: true },
  { view: "gate", label: "Gate", icon: "gate", counts: "waiting for you", further: true },
  { view: "settings", label: "Settings", icon: "settings", further: true },
];

/** @typedef {Record<string, number | undefined>} Counts By view. */

export function brand() {
  return h("div", { class: "brand" }, h("img", { src: "icon.svg", alt: "", width: 26, height: 26 }), "Passepartout");
}

/**
 * @param {AbortSignal} signal
 * @param {(total: number) => void} onCount
 */
export function navigation(signal, onCount) {
  const element = h("nav", { class: "side", "aria-label": "Main" });
  const further = PLACES.filter((place) => place.further);
  /** @type {Counts} */
  let counts = {};
  let current = "";

  const link = (/** @type {(typeof PLACES)[number]} */ place) =>
    h(
      "a",
      {
        class: `place${place.further ? " further" : ""}`,
        href: href(place.view),
        "aria-current": place.view === current ? "page" : null,
      },
      icon(place.icon),
      place.label,
      tally(counts[place.view], place.counts),
    );

  function more() {
    const list = h("div", { class: "places", onclick: () => sheet.close() }, further.map(link));
    const sheet = dialog("More", list);
  }

  function draw() {
    const within = further.some((place) => place.view === current) || null;
    const rest = h("button", { class: "place more", "aria-haspopup": "dialog", "aria-current": within, onclick: more });
    fill(element, brand(), PLACES.map(link), fill(rest, icon("more"), "More", tally(counts.gate, "waiting for you")));
  }

  const counted = (/** @type {Counts} */ fresh) => {
    counts = fresh;
    draw();
    onCount(PLACES.reduce((sum, place) => sum + (counts[place.view] ?? 0), 0));
  };
  live(signal, waiting, counted, null);

  return {
    element,
    /** @param {string} view */
    mark(view) {
      current = view;
      draw();
    },
  };
}

/**
 * A count that cannot be had is left out: its view will say why.
 * @returns {Promise<Counts>}
 */
async function waiting() {
  const ask = (/** @type {string} */ name, args = {}) => call(name, args).catch(() => null);
  const [status, proposals, pending] = await Promise.all([
    ask("home.status"),
    ask("gov.list", { ended: false }),
    ask("gate.pending"),
  ]);
  const isDue = (/** @type {any} */ each) => each.status === "open" && each.eligible && !each.choice && !each.delegated;
  if (status) leaveNotaries(status.relays);
  return {
    chats: status?.unread,
    people: status?.requests,
    votes: proposals?.items.filter(isDue).length,
    gate: pending?.items.filter((/** @type {any} */ each) => each.state === "waiting").length,
  };
}

/**
 * @param {number | undefined} number
 * @param {string | undefined} meaning
 */
function tally(number, meaning) {
  return number
    ? h("span", { class: "tally" }, number > 99 ? "99+" : number, h("span", { class: "sr-only" }, ` ${meaning}`))
    : null;
}
