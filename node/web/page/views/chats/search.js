// Searching one chat. Messages are kept encrypted, so the node reads through them a stretch at a time.

import { call } from "../../api.js";
import { fill, h, text } from "../../dom.js";
import { button, count, failure, field, time } from "../../ui.js";
import { placeOf } from "./words.js";

/** @import {Glimpse, Pane} from "./types.js" */

const AT_ONCE = 20;
const PAUSE_MS = 200; // in typing

/** @param {Pane} pane */
export async function search({ root, who, query, signal }) {
  const words = field("Search this chat", {
    type: "search",
    maxlength: 256,
    autofocus: true,
    value: query.get("q") ?? "",
  });
  const [results, trouble] = [h("ul", { class: "chat-found" }), h("div", { class: "optional" })];
  const status = h("p", { class: "muted small", role: "status" });
  const more = button("Search further back", () => further());
  root.append(words, status, results, trouble, h("div", null, more));

  let current = new AbortController();
  let further = async () => {};
  let pause = 0;

  function begin() {
    if (signal.aborted) return;
    const sought = words.control.value.trim();
    history.replaceState(null, "", `${location.hash.split("?")[0]}?${new URLSearchParams({ q: sought })}`);
    current.abort();
    current = new AbortController();
    fill(results);
    fill(trouble);
    more.hidden = true;
    if (sought) scan(sought, undefined, AbortSignal.any([signal, current.signal]));
    else fill(status, "Type some words of a message, or part of a file's name.");
  }

  /** @param {string} sought @param {string | undefined} before @param {AbortSignal} stop */
  async function scan(sought, before, stop) {
    const enough = results.children.length + AT_ONCE;
    further = () => scan(sought, before, stop);
    fill(trouble);
    fill(status, "Searching…");
    try {
      do {
        const found = await call(
          "message.search",
          { who, text: sought, before, limit: enough - results.children.length },
          stop,
        );
        results.append(...found.messages.map((/** @type {Glimpse} */ each) => result(who, each, sought)));
        before = found.next;
      } while (before && results.children.length < enough);
    } catch (error) {
      if (stop.aborted) return;
      fill(status);
      fill(trouble, failure(error, further));
      return;
    }
    const { length } = results.children;
    if (document.activeElement === more) results.children[enough - AT_ONCE]?.querySelector("a")?.focus();
    more.hidden = !before;
    fill(
      status,
      length
        ? `${count(length, "message")}${before ? " so far" : ""}, the latest first.`
        : "Nothing matches. Try fewer words.",
    );
  }

  words.addEventListener("input", () => {
    clearTimeout(pause);
    pause = setTimeout(begin, PAUSE_MS);
  });
  begin();
}

/** @param {string} who @param {Glimpse} found @param {string} sought */
function result(who, found, sought) {
  const parts = (found.text ?? "").split(new RegExp(`(${sought.replace(/[$()*+.?[\\\]^{|}]/g, "\\$&")})`, "i"));
  const sender = h("strong", { class: "truncate" }, found.outgoing ? "You" : text(found.name));
  return h(
    "li",
    null,
    h(
      "a",
      { href: placeOf(who, found.id) },
      h("span", { class: "spread small" }, sender, h("span", { class: "muted" }, time(found.time))),
      h(
        "bdi",
        null,
        parts.map((part, at) => (at % 2 ? h("mark", null, part) : part)),
      ),
    ),
  );
}
