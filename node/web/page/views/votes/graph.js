// One picture of weight flowing from left to right. Names are HTML, laid over lines in SVG that stretch with them.

import { h, svg, text } from "../../dom.js";
import { count } from "../../ui.js";

/** @import {Spot} from "./forest.js" */

/** The share of a column that a name takes. Lines run in the rest, of which the last column needs only a stub. */
const [NAME, STUB] = [0.8, 0.08];

/** Pixels across the lines of the lightest and the heaviest weight. */
const [THIN, THICK] = [1.5, 20];

/**
 * @typedef {object} Look
 * @property {number} columns
 * @property {number} heaviest In all the pictures that are shown together, so that they share a scale.
 * @property {boolean} counted Whether the roots' weight goes on, to a ballot box at the right.
 * @property {Set<string>} path Those to highlight.
 * @property {string} me
 * @property {(spot: Spot) => any} note What to say under a name.
 * @property {(spot: Spot) => void} pick
 */

/**
 * @param {{spots: Spot[], rows: number}} layout
 * @param {Look} look
 */
export function graph({ spots, rows }, look) {
  const width = look.columns - 1 + NAME + STUB;
  const left = (/** @type {Spot} */ spot) => look.columns - 1 - spot.column;
  const lines = spots.flatMap((spot) => {
    const { trustee, row, weight, key } = spot;
    if (!trustee && !look.counted) return [];
    const [x, y] = [left(spot) + NAME, row + 0.5];
    const [toX, toY] = trustee ? [left(trustee), trustee.row + 0.5] : [width, y];
    const middle = (x + toX) / 2;
    return svg("path", {
      d: `M${x} ${y}C${middle} ${y} ${middle} ${toY} ${toX} ${toY}`,
      class: look.path.has(key) && "followed",
      "stroke-width": Math.max(THIN, (THICK * weight) / Math.max(look.heaviest, 6)),
    });
  });
  const names = spots.map((spot) => {
    const style = {
      left: `${(100 * left(spot)) / width}%`,
      width: `${(100 * NAME) / width}%`,
      "--row": spot.row,
    };
    return h("li", { style }, label(spot, look));
  });
  return h(
    "div",
    { class: look.counted ? "graph counted" : "graph", style: { "--rows": rows, "--columns": look.columns } },
    svg("svg", { viewBox: `0 0 ${width} ${rows}`, preserveAspectRatio: "none", "aria-hidden": true }, lines),
    h("ul", null, names),
  );
}

/** @param {Spot} spot @param {Look} look */
function label(spot, { path, me, note, pick }) {
  const { key, people, weight, trustee, deeper } = spot;
  const alone = people.length === 1 ? people[0] : undefined;
  const name = alone ? (alone.did === me ? "You" : alone.name) : count(people.length, "member");
  const onward = trustee ? `, to ${trustee.people[0]?.name}` : "";
  const classes = ["spot", !alone && "crowd", deeper && "deeper", path.has(key) && "followed"];
  return h(
    "button",
    {
      type: "button",
      class: classes.filter(Boolean).join(" "),
      "data-key": key,
      title: alone ? alone.name : "Show each of them",
      onclick: () => pick(spot),
    },
    h(
      "span",
      { class: "grow" },
      h("span", { class: "truncate" }, text(name)),
      h("span", { class: "truncate muted note optional" }, note(spot)),
    ),
    weight > 1 && h("span", { class: "weight", "aria-hidden": true }, weight.toLocaleString()),
    h("span", { class: "sr-only" }, `with ${count(weight, "vote")}${onward}`),
  );
}
