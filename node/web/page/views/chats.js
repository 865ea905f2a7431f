// Conversations and groups: the list, and beside it the one that is open. On a phone, one or the other.

import { call } from "../api.js";
import { fill, h, text } from "../dom.js";
import { avatar, count, empty, href, link, live, tabs } from "../ui.js";
import { graph } from "./chats/graph.js";
import { members } from "./chats/groups.js";
import { list } from "./chats/list.js";
import { search } from "./chats/search.js";
import { thread } from "./chats/thread.js";

/** @import {Page, Pane} from "./chats/types.js" */

/** @type {Record<string, (pane: Pane) => Promise<unknown>>} */
const PARTS = { search, graph, members };

/**
 * @param {HTMLElement} root
 * @param {{path: string[], query: URLSearchParams, signal: AbortSignal}} route
 */
export default async function (root, { path: [who, part = ""], query, signal }) {
  const side = h("section", { class: "chat-list", "aria-label": "Chats" });
  const open = h("section", { class: "chat-open" });
  root.classList.add("fill");
  root.append(h("div", { class: `chats ${who ? "one" : "all"}` }, side, open));
  if (!who) open.append(empty("No chat is open", "Choose a person or a group from the list."));
  await Promise.all([list(side, who, signal), who && conversation(open, who, part, query, signal)]);
}

/**
 * @param {HTMLElement} root
 * @param {string} who
 * @param {string} part
 * @param {URLSearchParams} query
 * @param {AbortSignal} signal
 */
async function conversation(root, who, part, query, signal) {
  const title = h("h1", { class: "truncate", tabindex: -1 }, "Chat");
  const [face, about, parts] = [h("span", { class: "optional" }), h("p", { class: "muted small truncate" }), h("div")];
  const back = link("All chats", href("chats"), { kind: "quiet", icon: "back", hideLabel: true });
  const name = h("div", { class: "chat-name" }, back, face, h("div", { class: "grow" }, title, about));
  const body = h("div", { class: "chat-body" });
  root.append(h("header", { class: "chat-header" }, name, parts), body);

  let shown = "";
  /** @param {Page} page */
  function entitle({ chat, group }) {
    if (shown === (shown = JSON.stringify([chat.name, group]))) return;
    const names = { "": "Messages", search: "Search", graph: "Graph", ...(group && { members: "Members" }) };
    const links = Object.entries(names).map(([to, label]) => ({
      label,
      href: href("chats", chat.did, ...(to ? [to] : [])),
      current: to === part,
    }));
    fill(title, text(chat.name));
    fill(face, avatar(chat.name));
    fill(about, group && `Group of ${count(group.members.length, "person", "people")}`);
    fill(parts, tabs("Parts of this chat", links));
  }

  const pane = { root: body, who, query, signal, entitle };
  const other = Object.hasOwn(PARTS, part) && PARTS[part];
  if (!other) return thread(pane);
  body.classList.add("sheet");
  // The part itself shows any failure, so the heading's goes nowhere.
  await Promise.all([live(signal, () => call("message.page", { who, limit: 1 }), entitle, null), other(pane)]);
}
