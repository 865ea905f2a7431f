// Where to draw each member in a picture of delegations. No DOM here.
//
// Everyone has at most one trustee, so once each cycle is cut, delegations form trees whose roots are where
// weight stops. Crowds are folded so that the picture stays small, and its weights still add up to everyone.

/** @import {Stake} from "./gov.js" */

/** @typedef {{stake: Stake, weight: number, trusters: Tree[]}} Tree */

/**
 * @typedef {object} Spot One member, or a crowd that is folded into one place.
 * @property {string} key
 * @property {Stake[]} people
 * @property {number} weight
 * @property {number} column 0 for a root, and one more for each delegation away from it.
 * @property {number} row Halfway between the first and the last of its trusters.
 * @property {Spot | null} trustee
 * @property {boolean} deeper It has trusters for whom there was no column.
 */

/** Side by side, at most this many before the rest fold. */
const MOST = 12;

/** A member who carries no more than one in this many of all votes is light, and folds with others who are. */
const LIGHT = 40;

/**
 * @param {Stake[]} stakes
 * @returns {{roots: Tree[], trees: Map<string, Tree>}} The heaviest roots first; and every member's tree, by DID.
 */
export function grow(stakes) {
  /** @type {Map<string, Tree>} */
  const trees = new Map(stakes.map((stake) => [stake.did, { stake, weight: 1, trusters: [] }]));
  const trusteeOf = (/** @type {Tree} */ tree) => trees.get(tree.stake.trustee ?? "");
  const roots = new Set([...trees.values()].filter((tree) => !trusteeOf(tree)));
  /** @type {Map<Tree, Tree>} */
  const reachedFrom = new Map();
  for (const start of trees.values()) {
    /** @type {Tree | undefined} */
    let at = start;
    for (; at && !reachedFrom.has(at); at = trusteeOf(at)) reachedFrom.set(at, start);
    if (at && reachedFrom.get(at) === start) roots.add(at); // the walk met itself
  }
  for (const tree of trees.values()) if (!roots.has(tree)) trusteeOf(tree)?.trusters.push(tree);
  const downwards = [...roots];
  for (const tree of downwards) for (const truster of tree.trusters) downwards.push(truster);
  for (const tree of downwards.reverse()) {
    tree.trusters.sort(heaviestFirst);
    for (const truster of tree.trusters) tree.weight += truster.weight;
  }
  return { roots: [...roots].sort(heaviestFirst), trees };
}

/**
 * The members through whom a vote passes, from its owner on.
 * @param {Map<string, Tree>} trees
 * @param {string} did
 */
export function pathOf(trees, did) {
  /** @type {Set<string>} */
  const path = new Set();
  for (let at = trees.get(did); at && !path.has(at.stake.did); at = trees.get(at.stake.trustee ?? ""))
    path.add(at.stake.did);
  return path;
}

/**
 * @param {Tree[]} roots
 * @param {{name: string, members: number, columns: number, pinned: Set<string>, unfolded: Set<string>}} view
 *   `name` keys the roots' crowd. Those `pinned` never fold, nor do the crowds whose keys are `unfolded`.
 */
export function arrange(roots, { name, members, columns, pinned, unfolded }) {
  /** @type {Spot[]} */
  const spots = [];
  let rows = 0;

  /**
   * @param {Tree[]} peers
   * @param {Spot | null} trustee
   * @returns {number} The row halfway down them.
   */
  function place(peers, trustee) {
    const column = trustee ? trustee.column + 1 : 0;
    const key = `crowd ${trustee?.key ?? name}`;
    const crowd = unfolded.has(key) ? [] : crowdOf(peers, pinned, members);
    const folded = new Set(crowd);
    const placed = peers
      .filter((tree) => !folded.has(tree))
      .map(({ stake, weight, trusters }) => {
        const deeper = trusters.length > 0 && column === columns - 1;
        const spot = { key: stake.did, people: [stake], weight, column, row: 0, trustee, deeper };
        spots.push(spot);
        return (spot.row = trusters.length && !deeper ? place(trusters, spot) : rows++);
      });
    if (crowd.length) {
      const weight = crowd.reduce((sum, tree) => sum + tree.weight, 0);
      spots.push({ key, people: crowd.map((tree) => tree.stake), weight, column, row: rows, trustee, deeper: false });
      placed.push(rows++);
    }
    return ((placed[0] ?? 0) + (placed.at(-1) ?? 0)) / 2;
  }

  place(roots, null);
  return { spots, rows };
}

/** @param {Tree[]} peers @param {Set<string>} pinned @param {number} members */
function crowdOf(peers, pinned, members) {
  const isLight = (/** @type {Tree} */ tree) => tree.weight <= Math.max(1, members / LIGHT);
  const many = peers.filter(isLight).length > (members > LIGHT ? 1 : 3);
  const crowd = peers.filter(
    (tree, place) => !pinned.has(tree.stake.did) && (place >= MOST || (many && isLight(tree))),
  );
  return crowd.length > 1 ? crowd : [];
}

/** @param {Tree} one @param {Tree} other */
function heaviestFirst(one, other) {
  return other.weight - one.weight;
}
