// One note, with those beneath it and those that link to it.

import { call } from "../../api.js";
import { fill, h, text } from "../../dom.js";
import { button, callout, facts, header, href, live, section } from "../../ui.js";
import { fileOf, hit, keyword, routeTo, titleOf, withQuery } from "./hits.js";
import { inline, prose } from "./org.js";

/** @typedef {import("./hits.js").Note & {properties: Record<string, string>, body: string, cut: boolean}} Section */

const STEP = 200; // sections
const MOST = 10_000;
const HEADINGS = /** @type {const} */ (["h2", "h3", "h4", "h5", "h6"]);

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 * @param {string} name An ID, a file, or a place in one.
 * @param {string} query The search that led here.
 */
export async function showNote(root, signal, name, query) {
  let limit = STEP;
  const [title, place, body] = [h("span", null, "Note"), h("span"), h("div", { class: "stack" })];
  const more = button("Show more", () => {
    limit = Math.min(limit * 4, MOST);
    return refresh();
  });

  async function load() {
    const outline = await call("memex.outline", { note: name, limit });
    const { id, level, file } = outline.sections[0];
    const linked = id ?? (level ? null : file);
    return { ...outline, backlinks: linked ? await call("memex.backlinks", { id: linked }) : [] };
  }

  /** @param {{above: Section[], sections: Section[], cut: boolean, backlinks: Section[]}} found */
  function render({ above, sections, cut, backlinks }) {
    const [note, ...beneath] = sections;
    const linker = linkerFor(note.file, query);
    const steps = above.map((each, step) => [
      step ? " › " : "",
      h("a", { href: routeTo(each, query) }, text(titleOf(each))),
    ]);
    const isLong = sections.some((each) => each.cut) || (cut && (sections.length < limit || limit === MOST));
    const none = h("p", { class: "muted" }, "No other note links here.");
    fill(title, keyword(note), text(titleOf(note)));
    fill(
      place,
      steps.length ? steps : text(fileOf(note)),
      note.tags.map((tag) => [" · ", tagged(tag)]),
    );
    fill(
      body,
      h(
        "article",
        { class: "card note-text optional" },
        content(note, linker),
        subsections(note, beneath, linker, query),
      ),
      isLong
        ? callout("plain", "This is too long to show whole. Search for a heading to read on from there.")
        : cut && h("div", null, more),
      section(
        "Linked from",
        null,
        backlinks.length
          ? h(
              "ul",
              { class: "rows" },
              backlinks.map((each) => hit(each, "")),
            )
          : none,
      ),
    );
  }

  root.append(header(title, { lead: place, back: { href: withQuery(href("notes"), query), label: "Notes" } }), body);
  const refresh = await live(signal, load, render);
  addEventListener("focus", refresh, { signal }); // back from an editor, whose saves the node does not announce
}

/**
 * Org may skip levels, and headings on a page may not.
 * @param {Section} top
 * @param {Section[]} beneath
 * @param {import("./org.js").Linker} linker
 * @param {string} query
 */
function subsections(top, beneath, linker, query) {
  let open = [top];
  return beneath.map((note) => {
    const above = open.filter((each) => each.level < note.level);
    open = [...above, note];
    const alone = h(
      "a",
      { class: "note-alone", href: routeTo(note, query), "aria-label": `Open ${titleOf(note)} alone` },
      "§",
    );
    const own = note.tags.filter((tag) => !above.at(-1)?.tags.includes(tag)).map((tag) => [" ", tagged(tag)]);
    const words = h("bdi", null, note.title ? inline(note.title, linker) : "Untitled");
    const heading = h(HEADINGS[Math.min(above.length, HEADINGS.length) - 1], null, keyword(note), words);
    return [
      h("div", { class: "note-heading" }, heading, h("span", { class: "small" }, own, " ", alone)),
      content(note, linker),
    ];
  });
}

/**
 * @param {Section} note
 * @param {import("./org.js").Linker} linker
 */
function content({ properties, body }, linker) {
  const shown = Object.entries(properties).filter(([name]) => name !== "ID");
  return [shown.length > 0 && facts(shown.map(([name, value]) => [text(name), text(value)])), prose(body, linker)];
}

/** @param {string} tag */
function tagged(tag) {
  return h("a", { href: withQuery(href("notes"), `tags:${tag}`) }, text(`#${tag}`));
}

/**
 * @param {string} file That of the note in which the links are.
 * @param {string} query
 * @returns {import("./org.js").Linker}
 */
function linkerFor(file, query) {
  return (link) => {
    const target = link.split("::")[0];
    if (target.startsWith("id:")) return withQuery(href("notes", "read", target), query);
    const path = /^(?:file:|(?=\.{0,2}\/))([^~].*\.org)$/i.exec(target)?.[1];
    if (!path) return null;
    const steps = path.startsWith("/") ? [] : file.split("/").slice(1, -1);
    for (const step of path.split("/")) {
      if (step === "..") steps.pop();
      else if (step && step !== ".") steps.push(step);
    }
    return withQuery(href("notes", "read", `/${steps.join("/")}`), query);
  };
}
