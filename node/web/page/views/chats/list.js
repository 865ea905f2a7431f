import { call } from "../../api.js";
import { fill, h, keyed, text } from "../../dom.js";
import { avatar, button, empty, field, href, link, live } from "../../ui.js";
import { newGroup } from "./groups.js";
import { briefly, gist } from "./words.js";

/** @import {Chat} from "./types.js" */

/** More than this many, and the list gets a box to search it. */
const AT_A_GLANCE = 8;

/** Opening a chat makes the view afresh, and the list must seem to have stayed. */
const kept = { named: "", scroll: 0 };

/**
 * @param {HTMLElement} root
 * @param {string | undefined} open
 * @param {AbortSignal} signal
 */
export async function list(root, open, signal) {
  const find = field("Find a chat", { type: "search", hideLabel: true, placeholder: "Find a chat", value: kept.named });
  const [rows, note] = [h("ul"), h("div", { class: "optional" })];
  const scroller = h(
    "div",
    { class: "chat-list-rows", onscroll: () => (kept.scroll = scroller.scrollTop) },
    rows,
    note,
  );
  const title = open ? h("h2", null, "Chats") : h("h1", { tabindex: -1 }, "Chats");
  const update = keyed(
    rows,
    (/** @type {Chat} */ chat) => chat.did,
    (chat) => row(chat, chat.did === open),
  );
  find.hidden = !kept.named;
  root.append(h("div", { class: "spread" }, title, button("New group", newGroup, { icon: "plus" })), find, scroller);

  /** @param {{items: Chat[], cut: boolean, named: string}} found */
  function render({ items, cut, named }) {
    if (items.length > AT_A_GLANCE) find.hidden = false;
    update(items);
    if (items.length)
      fill(note, cut && h("p", { class: "muted small" }, "These are the latest. Type a name to find another."));
    else if (named) fill(note, h("p", { class: "muted small" }, "No chat has that name. Try fewer letters."));
    else fill(note, empty("No chats yet", "Invite someone, or paste the link that they sent you.", addPeople()));
  }

  const load = async (named = kept.named) => ({ ...(await call("message.chats", { named })), named });
  const refresh = await live(signal, load, render, scroller);
  scroller.scrollTop = kept.scroll;
  find.addEventListener("input", () => {
    kept.named = find.control.value;
    refresh();
  });
}

function addPeople() {
  return link("Add people", href("people"), { kind: "primary" });
}

/**
 * @param {Chat} chat
 * @param {boolean} current
 */
function row({ did, name, state, unread, last }, current) {
  const sender = last?.outgoing ? "You: " : last && state === "group" && [text(last.name), ": "];
  const tally = h(
    "span",
    { class: "tally" },
    unread > 999 ? "999+" : unread,
    h("span", { class: "sr-only" }, " unread"),
  );
  const words = h(
    "span",
    { class: "grow" },
    h("span", { class: "spread" }, h("strong", { class: "truncate" }, text(name)), last && briefly(last.time)),
    h(
      "span",
      { class: "spread" },
      h("span", { class: "muted small truncate" }, last ? [sender, gist(last)] : "No messages yet"),
      unread > 0 && tally,
    ),
  );
  return h(
    "li",
    null,
    h("a", { href: href("chats", did), "aria-current": current ? "true" : null }, avatar(name), words),
  );
}
