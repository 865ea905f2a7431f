// Grants: giving one, ending one, and those that we gave and hold.

import { call } from "../../api.js";
import { h, text } from "../../dom.js";
import {
  ask,
  badge,
  button,
  callout,
  check,
  confirm,
  count,
  empty,
  field,
  link,
  personPicker,
  table,
  time,
  toast,
} from "../../ui.js";
import { listing } from "../../ui/listing.js";
import { covers, folderRoute, nameOf } from "./paths.js";

const DAY_MS = 86_400_000;
const NAMED = 5; // people

/** @type {Record<string, string>} */
const RIGHTS = { read: "Read", "read,write": "Read and change", write: "Add and remove, but not read" };

/** @type {Record<string, string>} */
const ENDINGS = {
  expired: "Expired",
  revoked: "Stopped",
  void: "Ended with a lost device",
  suspended: "Paused: a contact is blocked or removed",
};

/**
 * @param {string} prefix
 * @param {boolean} isFolder
 */
export async function share(prefix, isFolder) {
  /** @param {Record<string, any>} values */
  async function onSubmit({ who, can, days }) {
    const expires = days ? new Date(Date.now() + Number(days) * DAY_MS).toISOString() : null;
    const given = await call("sharing.grant", { who, prefix, can: can.split(","), expires });
    toast(["Shared with ", text(given.to_name), "."]);
  }
  const rights = Object.entries(RIGHTS).map(([value, words]) =>
    check(words, { type: "radio", name: "can", value, checked: value === "read" }),
  );
  /** @type {[string, string][]} */
  const options = [
    ["", "Until I stop it"],
    ["1", "A day"],
    ["7", "A week"],
    ["30", "30 days"],
    ["365", "A year"],
  ];
  ask(
    prefix === "/" ? "Share all your files" : ["Share ", text(nameOf(prefix))],
    { submit: "Share", onSubmit },
    prefix === "/" && callout("warn", "This is your whole store. To share less, open a folder first."),
    await personPicker("With"),
    h("fieldset", null, h("legend", null, "They may"), rights),
    field("For how long", { name: "days", options }),
    h(
      "p",
      { class: "muted small" },
      isFolder && "It covers what you add later too. ",
      "They can pass it on to others. You see every request, and can stop it at any time.",
    ),
  );
}

/**
 * The names of those who can reach a path of ours.
 * @param {string} path
 * @returns {Promise<string[]>}
 */
export async function holders(path) {
  const [me, given] = await Promise.all([call("home.id", {}), call("sharing.given", {})]);
  const covering = given.items.filter(
    (/** @type {any} */ grant) => grant.owner === me.did && covers(grant.prefix, path),
  );
  return [...new Set(covering.map((/** @type {any} */ grant) => grant.to_name))];
}

/** @param {string[]} names */
export function sharedWith(names) {
  const listed = names.slice(0, NAMED).map((name, place) => [place ? ", " : "", text(name)]);
  const others = names.length > NAMED && ` and ${count(names.length - NAMED, "other")}`;
  return (
    names.length > 0 &&
    callout("accent", "Shared with ", listed, others, ". ", h("a", { href: "#/store?part=given" }, "Change that"))
  );
}

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 */
export async function showGiven(root, signal) {
  const me = await call("home.id", {});
  const what = (/** @type {any} */ grant) =>
    grant.owner === me.did ? place(grant) : [place(grant, grant.owner), " of ", text(grant.owner_name)];
  const stop = (/** @type {any} */ grant) =>
    grant.state !== "revoked" &&
    grant.state !== "expired" &&
    button("Stop", () => revoke(grant), {
      kind: "danger",
      label: `Stop sharing ${grant.prefix} with ${grant.to_name}`,
    });
  await showGrants(root, signal, "sharing.given", {
    columns: [
      { title: "What", cell: (grant) => h("span", null, what(grant)) },
      { title: "With", cell: (grant) => person(grant.to_name, grant) },
      ...TERMS,
      { title: "", cell: stop, numeric: true },
    ],
    nothing: empty(
      "You share nothing",
      "Choose Share beside a file or a folder to let a contact read it.",
      link("Go to your files", "#/store"),
    ),
  });
}

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 */
export function showShared(root, signal) {
  const what = (/** @type {any} */ grant) =>
    grant.state === "active" ? place(grant, grant.owner) : text(grant.prefix);
  return showGrants(root, signal, "sharing.shared", {
    columns: [
      { title: "What", cell: what },
      { title: "From", cell: (grant) => person(grant.owner_name, grant) },
      ...TERMS,
    ],
    nothing: empty(
      "Nothing is shared with you",
      "Ask a contact to choose Share beside a file or a folder of theirs. It will appear here.",
    ),
  });
}

/** @type {Parameters<typeof table<any>>[1]} */
const TERMS = [
  { title: "May", cell: (grant) => RIGHTS[[...grant.can].sort().join()] },
  {
    title: "Until",
    cell: ({ state, expires }) => (state !== "active" ? badge(ENDINGS[state]) : expires ? time(expires) : "No end"),
  },
];

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 * @param {string} action
 * @param {{columns: typeof TERMS, nothing: HTMLElement}} parts
 */
async function showGrants(root, signal, action, { columns, nothing }) {
  const ended = check("Show those that have ended", { onchange: () => refresh() });
  const load = (/** @type {number} */ limit) =>
    call(action, { limit, ended: /** @type {HTMLInputElement} */ (ended.control).checked });
  const refresh = await listing(root, signal, { load, list: table("Shares", columns, (grant) => grant.id), nothing });
  root.append(ended);
}

/**
 * @param {any} grant
 * @param {string} [owner]
 */
function place({ prefix }, owner) {
  return h("a", { href: folderRoute(prefix, owner) }, prefix === "/" ? "All files" : text(prefix.slice(1)));
}

/**
 * @param {string} name
 * @param {any} grant
 */
function person(name, { via }) {
  return h(
    "div",
    null,
    text(name),
    via.length > 0 && h("p", { class: "muted small" }, "passed on by ", text(via.join(", then "))),
  );
}

/** @param {any} grant */
async function revoke({ id, to_name: name }) {
  const words = [
    text(name),
    " and anyone they passed it on to can no longer use it. What they have already fetched stays with them.",
  ];
  if (!(await confirm("Stop sharing?", words, "Stop sharing"))) return;
  const { remaining } = await call("sharing.revoke", { id });
  const still = remaining.map((/** @type {any} */ each) => each.prefix).join(", ");
  if (still) toast(["Stopped, but ", text(name), " can still reach ", text(still), " by another share."], "bad");
  else toast("No longer shared.");
}
