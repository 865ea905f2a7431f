// Laying out a stretch of a DAG. A lane is a straight run of one device's events, so a fork starts another.

/** @import {Vertex} from "./types.js" */

/**
 * @typedef {object} Placed
 * @property {Vertex} vertex
 * @property {number} row From the newest.
 * @property {number} column
 * @property {number} device Its number, in order of appearance.
 * @property {Placed | undefined} previous Its device's event before it.
 * @property {Placed[]} after The latest that its author had seen: its parents, less those that another leads to.
 * @property {boolean} crossed It and another were each written without sight of the other.
 */

/** Up to this many, each lane has a column to itself. Beyond it, one takes over a column that has ended. */
const ROOMY = 6;

/**
 * @param {Vertex[]} vertices A stretch of the causal order, so every path between two of them lies inside it.
 * @returns {Placed[]} The newest first.
 */
export function layOut(vertices) {
  /** @type {Map<string, Placed>} */
  const placed = new Map();
  /** @type {Map<Placed, Set<Placed>>} */
  const ancestors = new Map();
  /** @type {Placed[]} The latest in each column. */
  const tips = [];
  const devices = [...new Set(vertices.map(({ device }) => device))];
  const followed = new Set(vertices.map(previousOf));

  for (const [at, vertex] of vertices.entries()) {
    const parents = vertex.parents.flatMap((id) => placed.get(id) ?? []);
    const previous = placed.get(previousOf(vertex) ?? "");
    const indirect = new Set(parents.flatMap((parent) => [...(ancestors.get(parent) ?? [])]));
    const ended = tips.length < ROOMY ? -1 : tips.findIndex((tip) => !followed.has(tip.vertex.id));
    const column = previous && tips[previous.column] === previous ? previous.column : ended < 0 ? tips.length : ended;
    const after = parents.filter((parent) => !indirect.has(parent));
    const here = {
      vertex,
      row: vertices.length - 1 - at,
      column,
      device: devices.indexOf(vertex.device),
      previous,
      after,
      crossed: false,
    };
    const seen = new Set([...parents, ...indirect]);
    for (const earlier of placed.values()) if (!seen.has(earlier)) earlier.crossed = here.crossed = true;
    ancestors.set(here, seen);
    placed.set(vertex.id, here);
    tips[column] = here;
  }
  return [...placed.values()].reverse();
}

/** @param {Vertex} vertex */
function previousOf({ seq, parents }) {
  return seq > 1 ? parents[0] : undefined;
}
