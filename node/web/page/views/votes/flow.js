// Where everyone's vote goes: pictures, grouped by where the weight ends up, and the same as a table.

import { fill, h, text } from "../../dom.js";
import { button, count, field, table } from "../../ui.js";
import { arrange, grow, pathOf } from "./forest.js";
import { graph } from "./graph.js";
import { SCOPES } from "./words.js";

/** @import {Spot, Tree} from "./forest.js" */
/** @import {End, Proposal, Stake} from "./gov.js" */
/** @typedef {{title: string, tone: string, counted: boolean, roots: Tree[]}} Basin Those whose weight ends alike. */

const NARROW = matchMedia("(max-width: 720px)");

/** @type {Record<End, string>} */
const LOST = {
  voted: "",
  silent: "no ballot",
  blocked: "no ballot",
  cycle: "in a circle",
  outsider: "trusts a non-member",
};

/**
 * @param {AbortSignal} signal
 * @param {string} me
 * @param {Proposal["method"]} [method] Of the proposal; none for delegations as they stand before any ballot.
 */
export function flow(signal, me, method) {
  /** @type {Set<string>} */
  const unfolded = new Set();
  /** @type {Stake[]} */
  let stakes = [];
  let forest = grow(stakes);
  let [followed, closeUp] = [me, ""];

  const nameOf = (/** @type {string | null} */ did) => forest.trees.get(did ?? "")?.stake.name ?? "a non-member";
  const chooser = field("Follow the vote of", { options: [], onchange: () => follow(chooser.control.value, "") });
  const [story, pictures] = [h("p", { class: "grow", role: "status" }), h("div", { class: "basins" })];
  const listed = table(
    "Where each vote goes",
    [
      { title: "Member", cell: (stake) => text(stake.name) },
      {
        title: "Trusts",
        cell: ({ trustee, scope }) =>
          scope && [text(trustee ? nameOf(trustee) : "nobody"), ` ${SCOPES[/** @type {"area"} */ (scope)]}`],
      },
      { title: "Carries", cell: (stake) => stake.weight, numeric: true },
      ...(method
        ? [{ title: "Counts as", cell: (/** @type {Stake} */ stake) => text(stake.choice ?? "not counted") }]
        : []),
    ],
    (stake) => stake.did,
  );
  const tabulate = () => listed.update(asTable.open ? stakes : []);
  const asTable = h("details", { ontoggle: tabulate }, h("summary", null, "Show as a table"), listed.element);

  /** @param {string} did @param {string} [root] The member whose trusters alone are shown. */
  function follow(did, root = closeUp) {
    [followed, closeUp] = [did, root];
    chooser.control.value = did;
    draw();
  }

  /** @param {Spot} spot */
  function pick({ key, people, deeper }) {
    if (people.length > 1) unfolded.add(key);
    follow(people.length > 1 ? followed : key, deeper ? key : closeUp);
    focusOn(people[0]?.did);
  }

  /** @param {string} [did] */
  function focusOn(did) {
    [...pictures.querySelectorAll("button")].find((each) => each.dataset.key === did)?.focus();
  }

  /** @param {Spot} spot */
  function note({ people: [stake, ...others], trustee, deeper }) {
    if (!stake || others.length) return text([stake, ...others.slice(0, 5)].map((each) => each?.name).join(", "));
    if (deeper) return "show who trusts them";
    if (trustee) return null;
    if (stake.trustee) return ["trusts ", text(nameOf(stake.trustee))];
    return method && method !== "yes-no" ? text(stake.choice ?? LOST[stake.end]) : null;
  }

  function draw() {
    const focused = /** @type {HTMLElement | null} */ (pictures.querySelector(":focus"))?.dataset.key;
    const path = pathOf(forest.trees, followed);
    const near = forest.trees.get(closeUp);
    const groups = near
      ? [{ title: `Who trusts ${near.stake.name}`, tone: "held", counted: false, roots: [near] }]
      : basins(forest.roots, method);
    const view = { members: stakes.length, columns: NARROW.matches ? 2 : 4, pinned: path, unfolded };
    const drawn = groups.map((basin) => ({ ...basin, layout: arrange(basin.roots, { ...view, name: basin.title }) }));
    const spots = drawn.flatMap(({ layout }) => layout.spots);
    const columns = spots.reduce((most, spot) => Math.max(most, spot.column + 1), 1);
    const heaviest = spots.reduce((most, spot) => Math.max(most, spot.weight), 1);
    const figures = drawn.map(({ title, tone, counted, roots, layout }) =>
      h(
        "figure",
        { class: `basin ${tone}` },
        h(
          "figcaption",
          null,
          h("strong", null, text(title)),
          " · ",
          count(
            roots.reduce((sum, root) => sum + root.weight, 0),
            "vote",
          ),
        ),
        graph(layout, { columns, heaviest, counted, path, me, note, pick }),
      ),
    );
    const reset = () => {
      unfolded.clear();
      follow(followed, "");
    };
    fill(pictures, figures, (near || unfolded.size > 0) && h("div", null, button("Back to the whole picture", reset)));
    if (focused)
      [...pictures.querySelectorAll("button")]
        .find((each) => each.dataset.key === focused)
        ?.focus({ preventScroll: true });
    const told = h(
      "p",
      null,
      journey(
        [...path].flatMap((did) => forest.trees.get(did)?.stake ?? []),
        Boolean(method),
      ),
    );
    if (told.textContent !== story.textContent) fill(story, [...told.childNodes]);
  }

  /** @param {Stake[]} fresh */
  function update(fresh) {
    const renamed = JSON.stringify(fresh.map(entry)) !== JSON.stringify(stakes.map(entry));
    forest = grow((stakes = fresh));
    if (!forest.trees.has(followed)) followed = stakes[0]?.did ?? "";
    if (renamed)
      fill(
        chooser.control,
        stakes.map(({ did, name }) => h("option", { value: did, selected: did === followed }, name)),
      );
    draw();
    tabulate();
  }

  NARROW.addEventListener("change", draw, { signal });
  return {
    element: h("div", { class: "card stack flow" }, h("div", { class: "follow" }, chooser, story), pictures, asTable),
    update,
  };
}

/** @param {Stake} stake */
const entry = ({ did, name }) => [did, name];

/**
 * @param {Tree[]} roots
 * @param {Proposal["method"]} [method]
 * @returns {Basin[]}
 */
function basins(roots, method) {
  const isLost = (/** @type {Stake} */ { end }) => end === "cycle" || end === "outsider";
  /** @type {[title: string, tone: string, holds: (stake: Stake) => boolean][]} */
  const kinds = !method
    ? [
        ["Held by a delegate", "held", (stake) => !isLost(stake) && stake.weight > 1],
        ["Lost, unless someone on the way votes", "no", isLost],
        ["Not delegated", "none", (stake) => !isLost(stake) && stake.weight === 1],
      ]
    : [
        ["Yes", "yes", ({ choice }) => method === "yes-no" && choice === "yes"],
        ["No", "no", ({ choice }) => method === "yes-no" && choice === "no"],
        ["Abstained", "held", ({ choice }) => method === "yes-no" && choice === "abstain"],
        ["Reached a ballot", "yes", ({ end }) => method !== "yes-no" && end === "voted"],
        ["Reached no ballot", "none", ({ end }) => end !== "voted"],
      ];
  return kinds
    .map(([title, tone, holds]) => ({ title, tone, roots: roots.filter((root) => holds(root.stake)) }))
    .filter((basin) => basin.roots.length)
    .map((basin) => ({ ...basin, counted: basin.roots[0]?.stake.end === "voted" }));
}

/**
 * One vote's way, in words.
 * @param {Stake[]} path
 * @param {boolean} onProposal
 */
function journey(path, onProposal) {
  const last = path.at(-1);
  if (!last) return [];
  const shown =
    path.length > 7 ? [...path.slice(0, 3), { name: count(path.length - 6, "more", "more") }, ...path.slice(-3)] : path;
  const chain = shown.flatMap(({ name }, place) => (place ? [" → ", text(name)] : [text(name)]));
  const who = path.length > 1 ? ", who" : "";
  if (last.end === "voted")
    return [chain, `${who} voted with a weight of ${last.weight}: `, h("strong", null, text(last.choice))];
  if (last.end === "cycle") return [chain, ", and round in a circle. It counts only if one of them votes."];
  if (last.end === "outsider")
    return [chain, `${who} trusts someone who is not a member. It counts only if one of them votes.`];
  return [
    chain,
    onProposal ? `${who} has cast no ballot, so it is not counted.` : `${who} holds ${count(last.weight, "vote")}.`,
  ];
}
