// A folder of someone else's store. Each look is a request that they see in their audit, so it is never repeated unasked.

import { call, download } from "../../api.js";
import { fill, h, text } from "../../dom.js";
import { button, callout, confirm, empty, failure, link, toast } from "../../ui.js";
import { breadcrumbs, covers, folderList, folderRoute, join, nameOf, segments } from "./paths.js";
import { uploader, uploads } from "./uploading.js";

/** @import {Entry, Row} from "./paths.js" */

const PAGE = 500; // paths, the most that one request gives
const HOW = { timeout: 20 }; // seconds; asking again takes up the same request
const LAST = "\u{10ffff}".repeat(64); // sorts after every name

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 * @param {string} who
 * @param {string} path
 */
export async function showTheirs(root, signal, who, path) {
  /** @type {any[]} */
  const grants = (await call("sharing.shared", { owner: who })).items;
  if (!grants.length) {
    root.append(
      empty(
        "This is no longer shared with you",
        "Ask its owner to share it again.",
        link("See what is", "#/store?part=shared"),
      ),
    );
    return;
  }
  const owner = grants[0].owner_name;
  /** @type {(right: string, at: string) => boolean} */
  const may = (right, at) => grants.some((grant) => grant.can.includes(right) && covers(grant.prefix, at));
  const body = h("div", { class: "stack" });
  const list = folderList(dress);
  const more = button("Show more", () => look(true));
  /** @type {Map<string, Row>} */
  let rows = new Map();
  /** @type {string | null} */
  let after = null;

  /** Never fails: what went wrong is shown in place. */
  async function look(further = false) {
    if (!may("read", path)) return showAbove();
    if (!rows.size) fill(body, h("p", { class: "muted", role: "status" }, "Asking ", text(owner), "…"));
    try {
      const { page } = await call(
        "sharing.ask",
        { who, path, how: HOW, limit: PAGE, after: further ? after : null },
        signal,
      );
      if (!further) rows = new Map();
      for (const row of page.entries.map(rowOf)) rows.set(`${row.kind} ${row.path}`, row);
      after = page.after && (childOf(page.after) === page.after ? page.after : `${childOf(page.after)}/${LAST}`);
      list.update([...rows.values()]);
      const nothing = empty(
        "This folder is empty",
        may("write", path) ? "Drop files here, or choose Upload." : "Refresh once they have put something in it.",
      );
      fill(body, rows.size ? list.element : nothing, after && h("div", null, more));
    } catch (error) {
      if (!signal.aborted)
        fill(
          body,
          failure(inOurWords(error), () => look(further)),
          rows.size > 0 && list.element,
        );
    }
  }

  /** Where we may not read, all that we know of is the way to what is shared. */
  function showAbove() {
    const ways = new Set(
      grants
        .filter((grant) => grant.prefix !== path && covers(path, grant.prefix))
        .map((grant) => childOf(grant.prefix)),
    );
    list.update([...ways].map((way) => ({ path: way, kind: "folder" })));
    const words = may("write", path)
      ? "You may add files here, but not see what is there."
      : "You see only the parts that are shared with you.";
    fill(body, callout("plain", words), list.element);
  }

  /** The thing directly in this folder that a path is, or is in. @param {string} inner */
  function childOf(inner) {
    return inner === path ? path : join(path, segments(inner)[segments(path).length]);
  }

  /**
   * @param {Entry} entry
   * @returns {Row}
   */
  function rowOf(entry) {
    const child = childOf(entry.path);
    return child === entry.path ? { path: child, kind: "file", entry } : { path: child, kind: "folder" };
  }

  /** @param {Row} row */
  function dress({ path: at, kind }) {
    const name = nameOf(at);
    if (kind === "folder") return { name: h("a", { href: folderRoute(at, who) }, text(name)) };
    async function remove() {
      if (
        !(await confirm(
          ["Remove ", text(name), "?"],
          ["It goes from the files of ", text(owner), ", who can restore it."],
          "Remove",
        ))
      )
        return;
      await write({ path: at });
      toast("Removed.");
      await look();
    }
    const fetch = () =>
      download("store", { who, path: at }, signal).catch(
        (error) => signal.aborted || Promise.reject(inOurWords(error)),
      );
    const actions = [
      button("Download", fetch, { kind: "quiet", icon: "download", hideLabel: true, label: `Download ${name}` }),
      may("write", at) &&
        button("Remove", remove, { kind: "quiet", icon: "trash", hideLabel: true, label: `Remove ${name}` }),
    ];
    return { name: text(name), actions };
  }

  /** @param {object} change */
  async function write(change) {
    await call("sharing.write", { who, how: HOW, ...change }).catch((error) => Promise.reject(inOurWords(error)));
  }

  const actions = [
    may("read", path) && button("Refresh", () => look()),
    uploader(root, path, (to, uploaded) => write({ path: to, uploaded }), {
      allowed: may("write", path),
      done: () => signal.aborted || look(),
    }),
  ];
  const crumbs = breadcrumbs(path, h("span", null, "Files of ", text(owner)), who);
  root.append(h("div", { class: "heading" }, crumbs, h("div", { class: "row" }, actions)), uploads, body);
  look(); // the rest of the page does not wait for them
}

/** @param {any} error */
function inOurWords(error) {
  /** @type {Record<string, string>} */
  const hints = {
    timeout: "Their files are on their own devices, and one must be on. The request waits for them: try again later.",
    denied: "Ask them to share it with you again.",
  };
  return Object.hasOwn(hints, error?.code) ? { code: "peer", message: error.message, hint: hints[error.code] } : error;
}
