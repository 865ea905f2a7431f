// Contacts, those who ask to be one, and those who are blocked. `#/people/invite` and `#/people/join` open those dialogs.

import { h, keyed, text } from "../dom.js";
import { avatar, button, empty, field, header, href, link, live, section, short, time } from "../ui.js";
import { contacts } from "../ui/people.js";
import { accept, block, details } from "./people/contact.js";
import { openInvitations } from "./people/invitations.js";
import { invite, join } from "./people/inviting.js";

/** @import {Contact} from "./people/contact.js" */

/** More than this many, and the list gets a box to search it. */
const AT_A_GLANCE = 8;

/**
 * @param {HTMLElement} root
 * @param {import("../frame/router.js").Visit} visit
 */
export default async function (root, { path, signal }) {
  const asking = list("Asking to connect", "Anyone can claim any name. Accept only someone you expect.", (each) => [
    button("Accept", () => accept(each), { kind: "primary", label: `Accept ${each.name}` }),
    button("Block", () => block(each), { label: `Block ${each.name}` }),
  ]);
  const known = list("Contacts", "", (each) => [
    link("Message", href("chats", each.did), { label: `Message ${each.name}` }),
    button(`More about ${each.name}`, () => details(each), { kind: "quiet", icon: "more", hideLabel: true }),
  ]);
  const blocked = list("Blocked", "Whatever they send is dropped, and they are not told.", (each) => [
    button("Unblock", () => accept(each), { label: `Unblock ${each.name}` }),
  ]);
  const nobody = empty(
    "Nobody here yet",
    "Invite someone with a link or a QR code. If someone has sent you a link, join with it.",
    button("Make an invitation", invite, { icon: "link" }),
  );
  const find = field("Find a person", {
    type: "search",
    hideLabel: true,
    placeholder: "Find a person",
    oninput: () => draw(),
  });
  const unfound = h("p", { class: "muted", role: "status" });
  /** @type {Contact[]} */
  let everyone = [];

  function draw() {
    const wanted = find.control.value.trim().toLowerCase();
    const found = everyone.filter(
      (each) => each.name.toLowerCase().includes(wanted) || each.did.toLowerCase() === wanted,
    );
    asking.update(found.filter((each) => each.state === "request"));
    known.update(found.filter((each) => each.state === "contact"));
    blocked.update(found.filter((each) => each.state === "blocked"));
    nobody.hidden = Boolean(wanted) || everyone.some((each) => each.state !== "blocked");
    find.hidden = !wanted && everyone.length <= AT_A_GLANCE;
    unfound.hidden = !wanted || found.length > 0;
    unfound.textContent = "Nobody has that name. Try fewer letters.";
  }

  const actions = [
    button("Join with a link", join),
    button("Invite someone", invite, { kind: "primary", icon: "plus" }),
  ];
  const invitations = openInvitations();
  const load = () => Promise.all([contacts(), invitations.load()]);
  root.append(header("People", { lead: "Only your contacts can write to you.", actions }));
  await live(signal, load, ([fresh, open]) => {
    everyone = fresh;
    draw();
    invitations.update(open);
    if (!find.isConnected)
      root.append(find, unfound, asking.element, nobody, known.element, blocked.element, ...invitations.elements);
  });
  if (signal.aborted) return;
  if (path[0] === "invite") invite();
  if (path[0] === "join") join();
}

/**
 * A section that is there only while it has someone in it.
 * @param {string} title
 * @param {string} lead
 * @param {(contact: Contact) => HTMLElement[]} actions
 */
function list(title, lead, actions) {
  const rows = h("ul", { class: "rows", "aria-label": title });
  const element = section(title, { lead }, rows);
  const row = (/** @type {Contact} */ each) => {
    const note =
      each.state === "contact"
        ? ["Added ", time(each.since)]
        : h("span", { class: "mono", title: each.did }, short(each.did));
    const words = h(
      "div",
      { class: "grow" },
      h("p", null, h("strong", null, text(each.name))),
      h("p", { class: "muted small" }, note),
    );
    return h("li", null, avatar(each.name), words, h("div", { class: "row" }, actions(each)));
  };
  const show = keyed(rows, (each) => each.did, row);
  return {
    element,
    /** @param {Contact[]} people */
    update(people) {
      show(people);
      element.hidden = !people.length;
    },
  };
}
