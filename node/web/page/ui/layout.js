// Parts that only show things.

import { h, keyed } from "../dom.js";
import { icon } from "./icons.js";

/** @import {Child} from "../dom.js" */

/**
 * The top of a view, with its one first-level heading.
 * @param {Child} title
 * @param {{lead?: Child, back?: {href: string, label: Child}, actions?: Child}} [parts]
 */
export function header(title, { lead, back, actions } = {}) {
  return h(
    "header",
    { class: "view-header" },
    back && h("a", { class: "back", href: back.href }, icon("back"), back.label),
    heading(h("h1", { tabindex: -1 }, title), lead, actions),
  );
}

/**
 * @param {Child} title
 * @param {{lead?: Child, actions?: Child} | null} [parts]
 * @param {...Child} children
 */
export function section(title, parts, ...children) {
  return h("section", { class: "section" }, heading(h("h2", null, title), parts?.lead, parts?.actions), children);
}

/**
 * What stands where there is nothing yet, and says how to begin.
 * @param {Child} title
 * @param {Child} words
 * @param {...Child} actions
 */
export function empty(title, words, ...actions) {
  const next = h("div", { class: "row optional" }, actions);
  return h("div", { class: "empty" }, h("p", { class: "empty-title" }, title), h("p", { class: "muted" }, words), next);
}

/**
 * @param {string} tone good, warn, bad, accent or plain
 * @param {...Child} children
 */
export function callout(tone, ...children) {
  const sign = { good: "check", warn: "alert", bad: "alert" }[tone] ?? "info";
  return h("div", { class: `callout ${tone}` }, icon(sign), h("div", { class: "grow" }, children));
}

/**
 * @param {Child} words
 * @param {string} [tone] good, warn, bad, accent or plain
 */
export function badge(words, tone = "plain") {
  return h("span", { class: `badge ${tone}` }, words);
}

/**
 * A name's first letter, on a colour that the name picks.
 * @param {string} name
 */
export function avatar(name) {
  const colour = [...name].reduce((sum, letter) => (sum * 31 + (letter.codePointAt(0) ?? 0)) % 9973, 0) % 6;
  const initial = name.match(/[\p{L}\p{N}]/u)?.[0].toUpperCase() ?? "?";
  const style = { "--colour": `var(--c${colour + 1})` };
  return h("span", { class: "avatar", "aria-hidden": true, "data-initial": initial, style });
}

/**
 * Terms and their values. A pair that is false is left out.
 * @param {(Child[] | false | null | undefined | "" | 0)[]} pairs
 */
export function facts(pairs) {
  return h(
    "dl",
    { class: "facts" },
    pairs.map((pair) => (pair ? [h("dt", null, pair[0]), h("dd", null, pair[1])] : [])),
  );
}

/**
 * Links to the parts of a view.
 * @param {string} label
 * @param {{label: Child, href: string, current?: boolean}[]} parts
 */
export function tabs(label, parts) {
  const links = parts.map((part) =>
    h("a", { href: part.href, "aria-current": part.current ? "page" : null }, part.label),
  );
  return h("nav", { class: "tabs", "aria-label": label }, links);
}

/**
 * A table whose rows become cards on a phone.
 * @template [Row=any]
 * @param {string} caption
 * @param {{title: string, cell: (row: Row) => Child, numeric?: boolean}[]} columns
 * @param {(row: Row) => unknown} key
 */
export function table(caption, columns, key) {
  const body = h("tbody");
  const titles = columns.map(({ title, numeric }) =>
    h("th", { scope: "col", class: numeric && "numeric" }, title || h("span", { class: "sr-only" }, "Actions")),
  );
  const cells = (/** @type {Row} */ row) =>
    columns.map(({ title, cell, numeric }) => h("td", { class: numeric && "numeric", "data-title": title }, cell(row)));
  const whole = h(
    "table",
    null,
    h("caption", { class: "sr-only" }, caption),
    h("thead", null, h("tr", null, titles)),
    body,
  );
  return { element: h("div", { class: "table" }, whole), update: keyed(body, key, (row) => h("tr", null, cells(row))) };
}

/**
 * @param {HTMLElement} title
 * @param {Child} lead
 * @param {Child} actions
 */
function heading(title, lead, actions) {
  const words = h("div", { class: "heading-words" }, title, lead && h("p", { class: "muted" }, lead));
  return h("div", { class: "heading" }, words, actions && h("div", { class: "row" }, actions));
}
