// The text under an Org heading, as elements. It only ever makes text nodes and a fixed set of tags, so nothing in a
// note runs or loads: an export block is shown as its source, and a link to an image stays a link.

import { h } from "../../dom.js";

/** @typedef {(target: string) => string | null} Linker Where a link leads inside the page, if anywhere. */

const MAX_DEPTH = 8; // of lists in lists, and of emphasis in emphasis
const BLOCK = /^\s*#\+begin_(\w+)/i;
const LOGBOOK = /^\s*:logbook:\s*$/i;
const FIXED = /^\s*:(?: |$)/;
const UNSEEN = /^\s*#(?:\+\w+:| |$)/; // a keyword or a comment
const ROW = /^\s*\|/;
const ITEM = /^(\s*)([-+]|(?<=\s)\*|\d{1,9}[.)]) +(?:\[([ xX-])\] )?/;
const RULE = /^\s*-{5,}\s*$/;
const INLINE = new RegExp(
  [
    /\[\[(?<target>[^[\]\n]{1,2000})\](?:\[(?<words>[^[\]]{1,2000})\])?\]/,
    /\b(?<address>https?:\/\/[^\s<>()[\]]{0,2000}[\w/])/,
    /(?<![^\s({'"-])(?<mark>[*/_+=~])(?<inner>\S|\S.{0,500}?\S)\k<mark>(?![^\s.,;:!?'")}[-])/,
  ]
    .map((part) => part.source)
    .join("|"),
  "g",
);
/** @type {Record<string, "strong" | "em" | "u" | "s">} */
const EMPHASIS = { "*": "strong", "/": "em", _: "u", "+": "s" };
/** @type {Record<string, string>} */
const BOXES = { " ": "☐ ", "-": "◐ ", x: "☑ ", X: "☑ " };

/**
 * @param {string} body
 * @param {Linker} linker
 */
export function prose(body, linker) {
  return blocks(body.split("\n"), linker, 0);
}

/**
 * A title without the addresses of its links, for where it is a link itself.
 * @param {string} title
 */
export function plain(title) {
  return title.replace(/\[\[(?:[^[\]]*\]\[)?([^[\]]*)\]\]/g, "$1");
}

/**
 * @param {string[]} lines
 * @param {Linker} linker
 * @param {number} depth
 * @returns {HTMLElement[]}
 */
function blocks(lines, linker, depth) {
  /** @type {HTMLElement[]} */
  const made = [];
  let at = 0;

  /** Take this line, and those after it that belong with it. @param {(line: string) => boolean} belongs */
  const take = (belongs) => {
    const start = at++;
    while (at < lines.length && belongs(lines[at])) at++;
    return lines.slice(start, at);
  };
  /** Take what lies between this line and its closer. @param {string} closer */
  const fenced = (closer) => {
    const inside = take((line) => line.trim().toLowerCase() !== closer).slice(1);
    at++;
    return inside;
  };

  while (at < lines.length) {
    const line = lines[at];
    const kind = BLOCK.exec(line)?.[1].toLowerCase();
    const item = depth < MAX_DEPTH && ITEM.exec(line);
    if (kind === "quote" && depth < MAX_DEPTH) {
      made.push(h("blockquote", null, blocks(fenced("#+end_quote"), linker, depth + 1)));
    } else if (kind) {
      made.push(literal(fenced(`#+end_${kind}`).map((each) => each.replace(/^(\s*),(?=\*|#\+)/, "$1"))));
    } else if (!line.trim() || UNSEEN.test(line)) {
      at++;
    } else if (FIXED.test(line)) {
      made.push(literal(take((each) => FIXED.test(each)).map((each) => each.replace(FIXED, ""))));
    } else if (LOGBOOK.test(line)) {
      made.push(h("details", null, h("summary", null, "Logbook"), literal(fenced(":end:"))));
    } else if (ROW.test(line)) {
      made.push(
        table(
          take((each) => ROW.test(each)),
          linker,
        ),
      );
    } else if (RULE.test(line)) {
      made.push(h("hr", null));
      at++;
    } else if (item) {
      const indent = item[1].length;
      const inside = take((each) => !each.trim() || each.search(/\S/) > indent || isItem(each, indent));
      made.push(list(inside, indent, linker, depth));
    } else {
      const words = take(isRunningText).map((each) => each.trim());
      made.push(h("p", { dir: "auto" }, inline(words.join(" "), linker)));
    }
  }
  return made;
}

/** @param {string} line */
function isRunningText(line) {
  return line.trim() !== "" && ![BLOCK, LOGBOOK, FIXED, UNSEEN, ROW, ITEM, RULE].some((kind) => kind.test(line));
}

/**
 * @param {string} line
 * @param {number} indent
 */
function isItem(line, indent) {
  return ITEM.exec(line)?.[1].length === indent;
}

/** @param {string[]} lines */
function literal(lines) {
  return h("pre", null, lines.join("\n"));
}

/**
 * @param {string[]} lines
 * @param {number} indent
 * @param {Linker} linker
 * @param {number} depth
 */
function list(lines, indent, linker, depth) {
  /** @type {string[][]} */
  const items = [];
  for (const line of lines) {
    if (isItem(line, indent)) items.push([line.replace(ITEM, (_all, _indent, _bullet, box) => BOXES[box] ?? "")]);
    else items[items.length - 1].push(line);
  }
  const shown = items.map((item) => h("li", null, blocks(item, linker, depth + 1)));
  return h(/^\s*\d/.test(lines[0]) ? "ol" : "ul", null, shown);
}

/**
 * @param {string[]} lines
 * @param {Linker} linker
 */
function table(lines, linker) {
  const isRule = (/** @type {string} */ line) => line.trimStart().startsWith("|-");
  const rows = lines.filter((line) => !isRule(line));
  const isHeaded = rows.length > 1 && isRule(lines[lines.indexOf(rows[0]) + 1]);
  const shown = rows.map((row, number) => {
    const cells = row.trim().replace(/\|$/, "").split("|").slice(1);
    const tag = isHeaded && number === 0 ? "th" : "td";
    return h(
      "tr",
      null,
      cells.map((cell) => h(tag, null, inline(cell.trim(), linker))),
    );
  });
  return h("div", { class: "note-table", tabindex: 0, role: "group", "aria-label": "Table" }, h("table", null, shown));
}

/**
 * @param {string} words
 * @param {Linker} linker
 * @returns {(Node | string)[]}
 */
export function inline(words, linker, depth = 0) {
  /** @type {(Node | string)[]} */
  const made = [];
  let done = 0;
  for (const found of depth < MAX_DEPTH ? words.matchAll(INLINE) : []) {
    const { target, words: label, address, mark, inner } = found.groups ?? {};
    made.push(words.slice(done, found.index));
    done = found.index + found[0].length;
    if (!mark) made.push(anchor(target ?? address, label ?? target ?? address, linker));
    else if (mark in EMPHASIS) made.push(h(EMPHASIS[mark], null, inline(inner, linker, depth + 1)));
    else made.push(h("code", null, inner));
  }
  return [...made, words.slice(done)];
}

/**
 * Only notes, the web and mail are linked to. Any other kind, such as `shell:` or `javascript:`, is just its words.
 * @param {string} target
 * @param {string} label
 * @param {Linker} linker
 */
function anchor(target, label, linker) {
  if (/^(?:https?:\/\/|mailto:)/i.test(target)) {
    return h("a", { href: target, title: target, target: "_blank", rel: "noopener noreferrer" }, label);
  }
  const inside = linker(target);
  return inside ? h("a", { href: inside }, label) : label;
}
