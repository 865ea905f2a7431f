// A list that keeps up with the node, says what to do while it is empty, and grows on request.

import { fill, h } from "../dom.js";
import { button } from "./buttons.js";
import { live } from "./live.js";

const STEP = 50;

/**
 * @template Item
 * @param {Element} where It is added at the end of this.
 * @param {AbortSignal} signal
 * @param {object} parts
 * @param {(limit: number) => Promise<{items: Item[], cut?: boolean}>} parts.load
 * @param {{element: Element, update: (items: Item[]) => void}} parts.list Such as a `table`.
 * @param {import("../dom.js").Child} parts.nothing
 */
export async function listing(where, signal, { load, list, nothing }) {
  let limit = STEP;
  const body = where.appendChild(h("div", { class: "stack optional" }));
  const grow = () => {
    limit *= 2;
    return refresh();
  };
  const more = h("div", { class: "row" }, button("Show more", grow));
  /** @param {{items: Item[], cut?: boolean}} found */
  const render = ({ items, cut }) => {
    list.update(items);
    fill(body, items.length ? list.element : nothing, cut && more);
  };
  const refresh = await live(signal, () => load(limit), render);
  return refresh;
}

/**
 * The node lists oldest first, as suits a terminal.
 * @param {{items: any[], cut: boolean}} found
 */
export function newestFirst({ items, cut }) {
  return { items: [...items].reverse(), cut };
}
