// A folder of one's own store.

import { call, download } from "../../api.js";
import { fill, h, text } from "../../dom.js";
import { ask, button, callout, check, count, empty, field, go, live, toast } from "../../ui.js";
import { holders, share, sharedWith } from "./grants.js";
import { breadcrumbs, fileRoute, folderList, folderRoute, join, nameOf } from "./paths.js";
import { uploader, uploads } from "./uploading.js";

/** @import {Row} from "./paths.js" */

const PAGE = 200;
const NAMED = 5; // conflicts

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 * @param {string} path
 */
export async function showFolder(root, signal, path) {
  let pages = 1;
  const [notices, body] = [h("div", { class: "stack optional" }), h("div", { class: "stack" })];
  const list = folderList(dress);
  const removed = check("Show removed files", { onchange: () => refresh() });
  const more = button("Show more", () => {
    pages++;
    return refresh();
  });
  const nothing = empty(
    path === "/" ? "You have stored nothing yet" : "This folder is empty",
    `Drop files or folders here, or choose Upload.${path === "/" ? "" : " A folder lasts only while it holds something."}`,
  );

  async function load() {
    const wanted = /** @type {HTMLInputElement} */ (removed.control).checked;
    const [listed, others, conflicts] = await Promise.all([
      contents(path, pages, wanted),
      holders(path),
      call("store.conflicts", { prefix: path, limit: NAMED }),
    ]);
    const isFile =
      path !== "/" && !listed.rows.length && (await call("store.list", { prefix: path, limit: 1 })).entries.length > 0;
    return { ...listed, others, conflicts, isFile };
  }

  /** @param {Awaited<ReturnType<typeof load>>} found */
  function render({ rows, cut, others, conflicts, isFile }) {
    if (isFile) return go(fileRoute(path), { replace: true }); // a grant's prefix may be either
    list.update(rows);
    fill(notices, inConflict(conflicts), sharedWith(others));
    fill(body, rows.length ? list.element : nothing, h("div", { class: "spread" }, removed, cut && more));
  }

  const actions = [
    button("New folder", () => newFolder(path), { icon: "plus" }),
    button("Share", () => share(path, true), { icon: "people", label: "Share this folder" }),
    uploader(root, path, (to, uploaded) => call("store.put", { path: to, uploaded })),
  ];
  root.append(
    h("div", { class: "heading" }, breadcrumbs(path, "All files"), h("div", { class: "row" }, actions)),
    uploads,
    notices,
    body,
  );
  const refresh = await live(signal, load, render);
}

/**
 * @param {string} prefix
 * @param {number} pages
 * @param {boolean} removed
 */
async function contents(prefix, pages, removed) {
  /** @type {Row[]} */
  const rows = [];
  let after = null;
  do {
    const page = await call("store.folder", { prefix, after, limit: PAGE, removed });
    for (const path of page.folders) rows.push({ path, kind: "folder" });
    for (const path of page.removed) rows.push({ path, kind: "removed" });
    for (const entry of page.entries) rows.push({ path: entry.path, kind: "file", entry });
    after = page.after;
  } while (after && --pages);
  return { rows, cut: Boolean(after) };
}

/** @param {Row} row */
function dress({ path, kind }) {
  const name = nameOf(path);
  /** @type {(words: string, icon: string, action: () => unknown) => HTMLElement} */
  const act = (words, icon, action) =>
    button(words, action, { kind: "quiet", icon, hideLabel: true, label: `${words} ${name}` });
  return {
    name: h("a", { href: kind === "folder" ? folderRoute(path) : fileRoute(path) }, text(name)),
    actions: kind !== "removed" && [
      kind === "file" && act("Download", "download", () => download("store", { path })),
      act("Share", "people", () => share(path, kind === "folder")),
      act("Remove", "trash", () => remove(path, kind === "folder")),
    ],
  };
}

/** @param {{items: any[], cut: boolean}} conflicts */
function inConflict({ items, cut }) {
  const links = items
    .filter((each) => !each.schema)
    .map((each, place) => [place ? ", " : "", h("a", { href: fileRoute(each.path) }, text(nameOf(each.path)))]);
  return (
    links.length > 0 &&
    callout(
      "warn",
      "Two of your devices changed a file at the same time. Choose which version to keep of ",
      links,
      cut ? " and others." : ".",
    )
  );
}

/** @param {string} path */
function newFolder(path) {
  /** @param {Record<string, any>} values */
  async function onSubmit({ name }) {
    const prefix = join(path, name.trim().normalize());
    await call("store.folder", { prefix, limit: 1 }); // which says what is wrong with a name
    go(folderRoute(prefix));
  }
  ask(
    "New folder",
    { submit: "Open it", onSubmit },
    field("Name", { name: "name", required: true, pattern: ".*\\S.*", hint: "It is kept once you put a file in it." }),
  );
}

/**
 * @param {string} path
 * @param {boolean} recursive
 * @param {(purged: boolean) => void} [then]
 */
export function remove(path, recursive, then) {
  /** @param {Record<string, any>} values */
  async function onSubmit({ purge }) {
    const { paths } = await call("store.remove", { path, recursive, purge });
    toast(`${count(paths, "file")} ${purge ? "erased" : "removed"}.`);
    then?.(purge);
  }
  ask(
    ["Remove ", text(nameOf(path)), "?"],
    { submit: "Remove", danger: true, onSubmit },
    h(
      "p",
      null,
      recursive && "All that is in this folder goes. ",
      "You can bring a file back from its history, under “Show removed files”.",
    ),
    check("Erase the history too", {
      name: "purge",
      hint: "This cannot be undone. Copies that others fetched, and your backups, remain.",
    }),
  );
}
