// Paths in a store, where each leads on the page, and the rows of a folder.

import { h, keyed, text } from "../../dom.js";
import { badge, href, icon, size, time } from "../../ui.js";

/** @import {Child} from "../../dom.js" */

/** @typedef {{path: string, size: number, time: string, version: string, conflict: boolean}} Entry */
/** @typedef {{path: string, kind: "folder" | "file" | "removed", entry?: Entry}} Row */

const BY_NAME = new Intl.Collator(undefined, { numeric: true });

/** @param {string} path */
export const segments = (path) => path.split("/").filter(Boolean);

/** @param {string} path */
export const nameOf = (path) => segments(path).at(-1) ?? "/";

/** @param {string} path */
export const parentOf = (path) => `/${segments(path).slice(0, -1).join("/")}`;

/**
 * @param {string} folder
 * @param {string} name
 */
export const join = (folder, name) => `${folder.replace(/\/$/, "")}/${name}`;

/**
 * @param {string} prefix
 * @param {string} path
 */
export const covers = (prefix, path) => prefix === path || path.startsWith(join(prefix, ""));

/**
 * @param {string} path
 * @param {string} [owner] The DID of whose store it is in, unless it is in ours.
 */
export function folderRoute(path, owner) {
  return href("store", ...segments(path)) + (owner ? `?${new URLSearchParams({ from: owner })}` : "");
}

/** @param {string} path */
export const fileRoute = (path) => `${folderRoute(path)}?file`;

/**
 * @param {string} path
 * @param {Child} top What the root is called.
 * @param {string} [owner]
 */
export function breadcrumbs(path, top, owner) {
  const names = segments(path);
  const steps = [top, ...names.map(text)].map((name, depth) => {
    const route = folderRoute(`/${names.slice(0, depth).join("/")}`, owner);
    return h(
      "li",
      null,
      depth < names.length ? h("a", { href: route }, name) : h("strong", { "aria-current": "location" }, name),
    );
  });
  return h("nav", { class: "store-crumbs", "aria-label": "Folder" }, h("ol", null, steps));
}

/**
 * Folders first, and then files, as people count: 2 before 10.
 * @param {(row: Row) => {name: Child, actions?: Child}} dress
 */
export function folderList(dress) {
  const element = h("ul", { class: "rows store-rows", "aria-label": "Contents" });
  /** @param {Row} row */
  function render(row) {
    const [{ name, actions }, { kind, entry }] = [dress(row), row];
    const marks = [kind === "removed" && badge("Removed"), entry?.conflict && badge("Conflict", "warn")];
    const about =
      entry && h("span", { class: "store-about muted small" }, h("span", null, size(entry.size)), time(entry.time));
    return h(
      "li",
      { class: `store-is-${kind}` },
      icon(kind === "folder" ? "folder" : "file"),
      h("div", { class: "grow" }, h("span", { class: "store-name" }, name, " ", marks), about),
      h("div", { class: "store-actions" }, actions),
    );
  }
  const update = keyed(element, (/** @type {Row} */ row) => `${row.kind === "folder"} ${row.path}`, render);
  /** @type {(a: Row, b: Row) => number} */
  const order = (a, b) => Number(b.kind === "folder") - Number(a.kind === "folder") || BY_NAME.compare(a.path, b.path);
  return { element, update: (/** @type {Row[]} */ rows) => update([...rows].sort(order)) };
}
