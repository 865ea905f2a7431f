// Search, as one types.

import { call } from "../../api.js";
import { fill, h, keyed } from "../../dom.js";
import { button, count, empty, facts, field, header, href, link, live } from "../../ui.js";
import { firstFolder } from "./folders.js";
import { hit, withQuery } from "./hits.js";

const STEP = 20; // hits
const MOST = 10_000;
const TYPING_MS = 200;
const FILES = "level:0"; // what is listed before anything is typed

const TIPS = [
  ['"check valve"', "That very phrase"],
  ["pump -diesel", "Without a word"],
  ["tags:boat", "Notes with a tag"],
  ["todo:NEXT", "Tasks in one state; todo: alone finds them all"],
  ["file:projects/", "In some files"],
];

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 * @param {string} query
 */
export async function showSearch(root, signal, query) {
  let limit = STEP;
  let typing = 0;
  const box = field("Search your notes", {
    type: "search",
    hideLabel: true,
    placeholder: "Search your notes",
    maxlength: 4000,
    value: query,
  });
  const search = h("form", { role: "search" }, box);
  const tips = facts(TIPS.map(([typed, finds]) => [h("code", null, typed), finds]));
  const help = h("details", { class: "small" }, h("summary", null, "Ways to search"), tips);
  const [told, list, body] = [
    h("p", { class: "muted small", role: "status" }),
    h("ul", { class: "rows" }),
    h("div", { class: "stack" }),
  ];
  const update = keyed(
    list,
    (/** @type {any} */ each) => `${each.file}:${each.line}:${each.level}`,
    (each) => hit(each, each.query),
  );
  const more = h(
    "div",
    { class: "row" },
    button("Show more", () => ask(Math.min(limit * 2, MOST))),
  );
  const first = firstFolder(() => refresh());

  async function load() {
    const [sought, most] = [query, limit];
    if (!(await call("memex.roots", {})).length) return null;
    const hits = await call("memex.search", { query: sought || FILES, limit: most });
    return { sought, hits, cut: hits.length === most && most < MOST };
  }

  /** @param {{sought: string, hits: any[], cut: boolean} | null} found */
  function render(found) {
    if (!found) return fill(body, first);
    const { sought, hits, cut } = found;
    update(hits.map((each) => ({ ...each, query: sought })));
    fill(
      told,
      hits.length ? `${cut ? "The first " : ""}${count(hits.length, sought ? "note" : "file")}` : "Nothing was found.",
    );
    const nothing = sought
      ? empty(
          "No note matches",
          "Try other words or fewer filters. Any one word is enough, but every filter must hold.",
        )
      : empty(
          "Your folders hold no notes",
          "Only files that end in .org are read.",
          link("Check the folders", href("notes", "folders")),
        );
    return fill(body, search, help, told, hits.length ? list : nothing, cut && more);
  }

  /** @param {number} most */
  function ask(most) {
    clearTimeout(typing);
    if (signal.aborted) return undefined;
    [query, limit] = [box.control.value.trim(), most];
    history.replaceState(history.state, "", withQuery(href("notes"), query));
    return refresh();
  }

  search.addEventListener("input", () => {
    clearTimeout(typing);
    typing = setTimeout(ask, TYPING_MS, STEP);
  });
  search.addEventListener("submit", (event) => {
    event.preventDefault();
    ask(STEP);
  });
  const actions = link("Folders", href("notes", "folders"), { icon: "folder" });
  root.append(header("Notes", { lead: "Your Org files, to search and read.", actions }), body);
  /** @type {() => Promise<void>} */
  const refresh = await live(signal, load, render);
  addEventListener("focus", refresh, { signal }); // back from an editor, whose saves the node does not announce
}
