// The memex: searching the owner's Org files, and reading them.

import { showFolders } from "./notes/folders.js";
import { showNote } from "./notes/reading.js";
import { showSearch } from "./notes/searching.js";

/**
 * @param {HTMLElement} root
 * @param {import("../frame/router.js").Visit} visit
 */
export default async function (root, { path: [part, note], query, signal }) {
  if (part === "read" && note) return showNote(root, signal, note, query.get("q") ?? "");
  if (part === "folders") return showFolders(root, signal);
  return showSearch(root, signal, query.get("q") ?? "");
}
