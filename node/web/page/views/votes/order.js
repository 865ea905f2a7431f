// A ranked ballot while it is being filled in: tiers of equals, best first. Options are numbered from 1, and
// 0 is the status quo.

/** @typedef {number[][]} Order */

/**
 * The order that a ballot's grades stand for. One that abstains, or none at all, gives the author's order.
 * @param {number} options
 * @param {number[]} [grades]
 * @returns {Order}
 */
export function orderOf(options, grades = []) {
  const entries = [...Array.from({ length: options }, (_, place) => place + 1), 0];
  if (!grades.some(Boolean)) return entries.map((entry) => [entry]);
  const gradeOf = (/** @type {number} */ entry) => grades[entry - 1] ?? 0;
  const levels = [...new Set(entries.map(gradeOf))].sort((a, b) => b - a);
  return levels.map((level) => entries.filter((entry) => gradeOf(entry) === level));
}

/** @param {Order} order */
export function gradesOf(order) {
  return Array.from({ length: order.flat().length - 1 }, (_, place) => tierOf(order, 0) - tierOf(order, place + 1));
}

/** @param {Order} order @param {number} entry */
export function tierOf(order, entry) {
  return order.findIndex((tier) => tier.includes(entry));
}

/**
 * Put an entry in another row. It stands alone there, unless it lands between two equals.
 * @param {Order} order @param {number} entry @param {number} row
 * @returns {Order}
 */
export function moved(order, entry, row) {
  const rest = order.map((tier) => tier.filter((each) => each !== entry)).filter((tier) => tier.length);
  let above = Math.max(0, row);
  for (const [place, tier] of rest.entries()) {
    if (above === 0) return rest.toSpliced(place, 0, [entry]);
    if (above < tier.length) return rest.with(place, tier.toSpliced(above, 0, entry));
    above -= tier.length;
  }
  return [...rest, [entry]];
}

/**
 * Make an entry equal to the one in the row above, or part the two if they are.
 * @param {Order} order @param {number} entry
 * @returns {Order}
 */
export function tieToggled(order, entry) {
  const place = tierOf(order, entry);
  const [tier = [], above] = [order[place], order[place - 1]];
  const at = tier.indexOf(entry);
  if (at > 0) return order.toSpliced(place, 1, tier.slice(0, at), tier.slice(at));
  return above ? order.toSpliced(place - 1, 2, [...above, ...tier]) : order;
}
