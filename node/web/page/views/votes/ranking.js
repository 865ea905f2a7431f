// The control in which options are put in order: by dragging, by its buttons, or with the arrow keys.

import { fill, h, text } from "../../dom.js";
import { button, icon } from "../../ui.js";
import { sortable } from "./dragging.js";
import { gradesOf, moved, orderOf, tieToggled, tierOf } from "./order.js";
import { STATUS_QUO } from "./words.js";

/** @import {Order} from "./order.js" */

const HOW =
  "Put the best first: drag a row, or use the arrow keys on its handle. “=” makes it equal to the one above. " +
  `Put what you oppose below “${STATUS_QUO}”.`;

/**
 * @param {string[]} options
 * @param {number[]} [grades] Those of the ballot that stands.
 */
export function ranking(options, grades) {
  const names = [STATUS_QUO, ...options];
  const list = h("ol", { class: "ranking", "aria-label": "Your ranking" });
  const spoken = h("p", { class: "sr-only", role: "status" });
  const rows = names.map(row);
  let order = orderOf(options.length, grades);

  /** @param {string} name @param {number} entry */
  function row(name, entry) {
    const step = (/** @type {number} */ by) => change(moved(order, entry, order.flat().indexOf(entry) + by), entry);
    const toggle = () => change(tieToggled(order, entry), entry);
    /** @type {Record<string, () => void>} */
    const keys = {
      ArrowUp: () => step(-1),
      ArrowDown: () => step(1),
      Home: () => step(-names.length),
      End: () => step(names.length),
      "=": toggle,
    };
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
      const act = keys[event.key];
      if (!act || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      if (!list.querySelector(".lifted")) act();
    };
    const handle = { type: "button", class: "button quiet square grip", "aria-describedby": "how-to-rank" };
    const place = h("span", { class: "place" });
    const tie = button("=", toggle, { kind: "quiet", label: `${name}: equal to the one above` });
    tie.classList.add("square");
    tie.title = "Equal to the one above";
    const element = h(
      "li",
      { class: entry ? null : "status-quo", onkeydown },
      h("button", { ...handle, "aria-label": `Move ${name}` }, icon("grip")),
      place,
      h("span", { class: "grow" }, text(name)),
      tie,
      button("Up", () => step(-1), { kind: "quiet", icon: "up", hideLabel: true, label: `${name}: up` }),
      button("Down", () => step(1), { kind: "quiet", icon: "down", hideLabel: true, label: `${name}: down` }),
    );
    return { element, place, tie };
  }

  function show() {
    const shown = order.flatMap((tier, rank) =>
      tier.flatMap((entry, at) => {
        const { element, place, tie } = /** @type {ReturnType<typeof row>} */ (rows[entry]);
        place.textContent = `${rank + 1}`;
        tie.ariaPressed = `${at > 0}`;
        tie.ariaDisabled = `${rank === 0 && at === 0}`;
        element.classList.toggle("tied", at > 0);
        element.classList.toggle("opposed", rank > tierOf(order, 0));
        return element;
      }),
    );
    fill(list, shown);
  }

  /** @param {Order} next @param {number} entry */
  function change(next, entry) {
    order = next;
    show();
    rows[entry]?.element.scrollIntoView({ block: "nearest" });
    const rank = tierOf(order, entry);
    const equals = (order[rank] ?? []).filter((each) => each !== entry).map((each) => names[each]);
    const beside = equals.length ? `, equal to ${equals.join(" and ")}` : "";
    spoken.textContent = `${names[entry]} is in place ${rank + 1} of ${order.length}${beside}.`;
    list.dispatchEvent(new Event("input", { bubbles: true }));
  }

  sortable(list, (from, to) => {
    const entry = order.flat()[from] ?? 0;
    change(moved(order, entry, to), entry);
  });
  show();
  const element = h("div", { class: "field" }, h("p", { id: "how-to-rank", class: "muted small" }, HOW), list, spoken);
  return { element, grades: () => gradesOf(order) };
}
