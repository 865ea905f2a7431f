// A chat's DAG as a picture. The list beside it says in words all that the picture shows.

import { call } from "../../api.js";
import { fill, h, keyed, svg, text } from "../../dom.js";
import { badge, callout, empty, href, link, live, time } from "../../ui.js";
import { layOut } from "./lanes.js";
import { gist, placeOf } from "./words.js";

/** @import {Placed} from "./lanes.js" */
/** @import {Pane, Vertex} from "./types.js" */

const EVENTS = 40;
const [ROW, COLUMN, MAX_WIDTH, MARGIN] = [56, 36, 120, 10]; // pixels

const LEAD =
  "Each message names the ones that its writer had seen, so nobody can reorder them or slip one in later. " +
  "A coloured line is one device, and the newest is at the top. Messages cross when each was written without sight of " +
  "the other, and the first to have seen both joins them.";
const FORK =
  "One device signed two different messages under the same number. Its data was copied or restored from a backup, " +
  "or someone else has its key. Both are kept. Ask its owner which it was.";

/** @param {Pane} pane */
export async function graph({ root, who, query, signal }) {
  const before = query.get("before");
  const here = href("chats", who, "graph");
  const [above, picture, rows, below] = [
    h("div", { class: "stack" }),
    h("div"),
    h("ol", { "aria-label": "Events" }),
    h("div"),
  ];
  const update = keyed(
    rows,
    (/** @type {Line} */ line) => line.id,
    (line) => row(who, line),
  );
  root.append(above, h("div", { class: "dag", style: { "--row": `${ROW}px` } }, picture, rows), below);

  /** @param {{items: Vertex[], cut: boolean}} found */
  function render({ items, cut }) {
    const placed = layOut(items);
    const nothing = empty(
      "Nothing to draw yet",
      "Each message becomes a dot here.",
      link("Write a message", href("chats", who)),
    );
    fill(
      above,
      items.length ? h("p", { class: "muted" }, LEAD) : nothing,
      items.some(({ forked }) => forked) && callout("warn", FORK),
      before && h("div", null, link("Latest", here, { icon: "up" })),
    );
    fill(picture, items.length > 0 && draw(placed));
    update(placed.map((each) => lineOf(each, placed)));
    fill(below, cut && link("Earlier", `${here}?before=${items[0]?.id}`, { icon: "down" }));
  }

  await live(signal, () => call("message.graph", { who, before, limit: EVENTS }), render, root);
}

/** @param {Placed[]} placed */
function draw(placed) {
  const last = Math.max(...placed.map(({ column }) => column));
  const step = Math.min(COLUMN, MAX_WIDTH / (last || 1));
  const x = (/** @type {Placed} */ each) => MARGIN + each.column * step;
  const y = (/** @type {Placed} */ each) => (each.row + 0.5) * ROW;
  const colour = (/** @type {Placed} */ each) => ({ "--colour": `var(--c${(each.device % 6) + 1})` });

  /** @param {Placed} child @param {Placed} parent @param {string} kind */
  function edge(child, parent, kind) {
    const middle = (y(child) + y(parent)) / 2;
    const d = `M${x(child)} ${y(child)}C${x(child)} ${middle} ${x(parent)} ${middle} ${x(parent)} ${y(parent)}`;
    return svg("path", { d, class: kind, style: colour(child) });
  }

  /** @param {Placed} each */
  function lane(each) {
    if (each.previous) return edge(each, each.previous, "lane");
    return (
      each.vertex.seq > 1 &&
      svg("path", { d: `M${x(each)} ${y(each)}v${ROW / 2}`, class: "lane beyond", style: colour(each) })
    );
  }

  /** @param {Placed} each */
  function dot(each) {
    const { message, forked } = each.vertex;
    const at = { cx: x(each), cy: y(each), style: colour(each) };
    return [
      forked && svg("circle", { ...at, r: 9, class: "fork" }),
      svg("circle", { ...at, r: 5, class: message ? "dot" : "dot hollow" }),
    ];
  }

  const seen = placed.flatMap((each) =>
    each.after.filter((parent) => parent !== each.previous).map((parent) => edge(each, parent, "seen")),
  );
  const shape = { width: 2 * MARGIN + last * step, height: placed.length * ROW };
  return svg(
    "svg",
    { ...shape, role: "img", "aria-label": "The events of the list, joined by lines" },
    seen,
    placed.map(lane),
    placed.map(dot),
  );
}

/** @typedef {Vertex & {by: string, after: string[], crossed: boolean}} Line */

/** @param {Placed} each @param {Placed[]} all @returns {Line} */
function lineOf(each, all) {
  /** @param {Placed} one */
  function signer({ vertex, device }) {
    const theirs = [
      ...new Set(all.filter((other) => other.vertex.name === vertex.name).map((other) => other.device)),
    ].sort((a, b) => a - b);
    return theirs.length > 1 ? `${vertex.name} (device ${theirs.indexOf(device) + 1})` : vertex.name;
  }
  const after = each.after.map((parent) => `${signer(parent)} #${parent.vertex.seq}`);
  return { ...each.vertex, by: `${signer(each)} #${each.vertex.seq}`, after, crossed: each.crossed };
}

/** @param {string} who @param {Line} line */
function row(who, line) {
  const what = line.message ? h("a", { href: placeOf(who, line.id) }, gist(line.message)) : h("em", null, deed(line));
  const after = line.after.map((parent, at) => [at ? " and " : " · after ", text(parent)]);
  return h(
    "li",
    null,
    h("div", { class: "dag-what" }, h("span", { class: "truncate" }, what), mark(line)),
    h("p", { class: "muted small truncate" }, h("strong", null, text(line.by)), after, " · ", time(line.time)),
  );
}

/** @param {Line} line */
function mark(line) {
  if (line.void) return badge("No effect", "warn");
  if (line.forked) return badge("Fork", "bad");
  if (line.after.length > 1) return badge("Joins", "accent");
  return line.crossed && badge("Crossed");
}

/** An event that has no words to show. @param {Vertex} vertex */
function deed({ kind, name, about, void: isVoid }) {
  const names = about.map((each, at) => [at ? ", " : "", text(each)]);
  if (kind === "add") return ["Added ", names];
  if (kind === "remove") return about[0] === name ? "Left the group" : ["Removed ", names];
  if (kind === "cut") return "Shut out a revoked device";
  if (kind !== "message" && kind !== "heard") return "An event that this version does not know";
  return isVoid ? "A message from a removed member or device" : "A message that you do not have";
}
