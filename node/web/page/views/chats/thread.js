// The messages of one chat. The page holds only a window of them, which is read again around whatever is in
// view, so opening, scrolling and each live update cost the same however long the chat is.

import { call } from "../../api.js";
import { fill, h, keyed, text } from "../../dom.js";
import { button, count, empty, live } from "../../ui.js";
import { composer } from "./composer.js";
import { messageRow, rowsOf } from "./message.js";
import { unsent } from "./unsent.js";
import { Viewport } from "./viewport.js";
import { gist } from "./words.js";

/** @import {Page, Pane} from "./types.js" */
/** @typedef {{to: string | null, point?: boolean}} Leap A message to go to, or null for the end. */

/** @param {Pane} pane */
export async function thread({ root, who, query, signal, entitle }) {
  const rows = h("ol", {
    "aria-label": "Messages",
    "aria-description": "The up and down arrows move between messages.",
  });
  const [start, news] = [h("div", { class: "chat-start" }), h("p", { class: "sr-only", role: "status" })];
  const waiting = unsent(who, signal, { edit: (draft) => writing.restore(draft), sent: () => refresh() });
  const content = h("div", { class: "chat-scroll-content" }, start, rows, waiting);
  const scroller = h("div", { class: "chat-scroll" }, content);
  const view = new Viewport(scroller, rows);
  const writing = composer(who, root, () => leap({ to: null }));
  const latest = button("Go to the latest", catchUp, { icon: "down" });
  const missed = button("Unread above", () => leap({ to: page?.first_unread ?? null, point: true }), { icon: "up" });
  const actions = { reply: writing.replyTo, visit: (/** @type {string} */ to) => leap({ to, point: true }) };
  const update = keyed(
    rows,
    (/** @type {import("./message.js").Row} */ row) => row.id,
    (row) => messageRow(row, actions),
  );
  latest.hidden = missed.hidden = true;
  root.append(scroller, h("div", { class: "chat-leaps" }, latest, missed), writing.element, news);

  /** @type {Page | undefined} */
  let page;
  /** @type {Leap | null} */
  let leaping = query.has("at") ? { to: query.get("at"), point: true } : null;
  /** @type {string | null} The first that was unread on opening. */
  let fresh = null;
  let following = !leaping;
  let sliding = false;
  let refresh = async () => {};
  const marked = new Set();

  /** @param {string | null | undefined} around @returns {Promise<Page>} */
  const read = (around) => call("message.page", { who, around });

  async function load() {
    let leapt = leaping;
    leaping = null;
    let found = await read(leapt ? leapt.to : following ? null : view.middle);
    if (!page && !leapt && (fresh = found.first_unread)) {
      leapt = { to: fresh };
      if (!found.messages.some((message) => message.id === fresh)) found = await read(fresh);
    }
    return { found, leapt, at: leapt && performance.now() }; // a leap is shown even if nothing has changed
  }

  /** @param {{found: Page, leapt: Leap | null}} loaded */
  function render({ found, leapt }) {
    const { last } = found.chat;
    if (page && last && !last.outgoing && last.id !== page.chat.last?.id) fill(news, text(last.name), ": ", gist(last));
    const toEnd = leapt || !page || (following && !found.later);
    page = found;
    entitle(found);
    writing.allow(found);
    view.steady(() => {
      fill(start, beginning(found));
      update(rowsOf(found.messages, fresh));
    });
    if (leapt?.to) arrive(leapt.to, leapt.point);
    else if (toEnd) view.toEnd();
    moved();
  }

  /** @param {string} id @param {boolean} [point] */
  function arrive(id, point) {
    const row = view.show(id);
    if (!point) return;
    rows.querySelector(".pointed")?.classList.remove("pointed");
    row?.classList.add("pointed");
    row?.focus({ preventScroll: true });
  }

  /** @param {Leap} where */
  function leap(where) {
    leaping = where;
    return refresh();
  }

  async function catchUp() {
    writing.focus();
    await leap({ to: null });
    if (page?.chat.unread) await call("message.mark-read", { ids: [], who });
  }

  function moved() {
    if (!page) return;
    following = view.atEnd && !page.later;
    latest.hidden = following;
    missed.hidden = !following || page.chat.unread === page.messages.filter((message) => message.unread).length;
    markRead(page);
  }

  async function scrolled() {
    moved();
    if (sliding || following || !((page?.earlier && view.nearStart) || (page?.later && view.nearEnd))) return;
    sliding = true;
    await refresh();
    sliding = false;
  }

  /** @param {Page} shown */
  function markRead({ messages }) {
    const unread = messages.filter(({ id, unread }) => unread && !marked.has(id)).map(({ id }) => id);
    const passed = unread.length && !document.hidden ? view.passed : [];
    const ids = unread.filter((id) => passed.includes(id));
    for (const id of ids) marked.add(id);
    if (ids.length) call("message.mark-read", { ids }).catch(() => marked.clear()); // the next scroll tries again
  }

  refresh = await live(signal, load, render, root);
  const resized = new ResizeObserver(() => following && view.toEnd());
  for (const each of [scroller, content]) resized.observe(each);
  signal.addEventListener("abort", () => resized.disconnect());
  scroller.addEventListener("scroll", scrolled);
  document.addEventListener("visibilitychange", moved, { signal });
}

/** What stands above the first message that is held. @param {Page} page */
function beginning({ earlier, messages, group }) {
  if (earlier) return h("p", { class: "muted small" }, "Loading earlier messages…");
  const readers = group ? `The ${count(group.members.length, "member")} of this group` : "The two of you";
  const privacy = `${readers} can read what is written here. Relays cannot.`;
  return messages.length
    ? h("p", { class: "muted small" }, privacy)
    : empty("No messages yet", `Write the first one below. ${privacy}`);
}
