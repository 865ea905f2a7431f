// A note as a line in a list, and where it leads.

import { h, text } from "../../dom.js";
import { badge, href } from "../../ui.js";
import { plain } from "./org.js";

/** @typedef {{file: string, line: number, level: number, todo: string | null, title: string, tags: string[], id: string | null}} Note */

/** What means nothing once a note is run into one line: the rules of tables, and the fences of blocks. */
const SCAFFOLDING = /\|-[-+]*\|?|#\+(?:begin|end)_\w+/gi;

/**
 * @param {string} route
 * @param {string} query The search to come back to.
 */
export function withQuery(route, query) {
  return query ? `${route}?${new URLSearchParams({ q: query })}` : route;
}

/**
 * By its place, since two files may give one ID.
 * @param {Note} note
 * @param {string} query
 */
export function routeTo(note, query) {
  return withQuery(href("notes", "read", note.level ? `${note.file}:${note.line}` : note.file), query);
}

/** @param {Note} note */
export function titleOf(note) {
  return plain(note.title) || (note.level ? "Untitled" : fileOf(note));
}

/** @param {Note} note */
export function fileOf(note) {
  return note.file.slice(note.file.lastIndexOf("/") + 1);
}

/** @param {Note} note */
export function keyword(note) {
  return note.todo && [badge(text(note.todo), note.todo === "DONE" ? "good" : "warn"), " "];
}

/**
 * @param {Note & {snippet?: string}} note
 * @param {string} query
 */
export function hit(note, query) {
  return h(
    "li",
    null,
    h(
      "div",
      { class: "grow note-hit" },
      h("p", null, keyword(note), h("a", { href: routeTo(note, query) }, h("bdi", null, marked(titleOf(note), query)))),
      note.snippet && h("p", { dir: "auto" }, marked(note.snippet.replace(SCAFFOLDING, ""), query)),
      h(
        "p",
        { class: "muted small" },
        h("bdi", { title: note.file }, fileOf(note)),
        note.tags.map((tag) => [" · ", text(tag)]),
      ),
    ),
  );
}

/**
 * Pick out the words that were sought. The node matches by stems, for which dropping a common ending is a guess.
 * @param {string} words
 * @param {string} query
 */
function marked(words, query) {
  const sought = query.replace(/(?<!\S)(?:-\S+|\w+[:=]\S*)/g, "").match(/[\p{L}\p{N}]{2,}/gu);
  if (!sought) return words;
  const stems = sought.map((word) => word.replace(/(?<=...)(?:ing|ed|es|s)$/i, ""));
  const forms = stems.map((stem) => (/^[a-z0-9]+$/i.test(stem) ? `\\b${stem}[a-z]{0,3}\\b` : stem));
  return words
    .split(new RegExp(`(${forms.join("|")})`, "iu"))
    .map((part, place) => (place % 2 ? h("mark", null, part) : part));
}
