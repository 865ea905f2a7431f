// Times, sizes and counts as people say them.

import { h } from "../dom.js";

/**
 * A moment in the reader's time zone, with no more of the date than is needed. Its tooltip has all of it.
 * @param {number | string | Date} when Seconds since 1970, or ISO 8601.
 */
export function time(when) {
  const date = new Date(typeof when === "number" ? when * 1000 : when);
  if (Number.isNaN(date.getTime())) return h("span", null, "an unknown time");
  const now = new Date();
  const today = date.toDateString() === now.toDateString();
  const format = today ? CLOCK : date.getFullYear() === now.getFullYear() ? THIS_YEAR : OTHER_YEAR;
  return h("time", { datetime: date.toISOString(), title: IN_FULL.format(date) }, format.format(date));
}

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const THIS_YEAR = new Intl.DateTimeFormat(undefined, {
  month: "short",
  day: "numeric",
  hour: "numeric",
  minute: "2-digit",
});
const OTHER_YEAR = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const IN_FULL = new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" });

/** @param {number} bytes */
export function size(bytes) {
  if (bytes < 1000) return count(bytes, "byte");
  const power = Math.min(4, Math.floor(Math.log10(bytes * 1.0005) / 3));
  const amount = (bytes / 1000 ** power).toLocaleString(undefined, { maximumSignificantDigits: 3 });
  return `${amount} ${["kB", "MB", "GB", "TB"][power - 1]}`;
}

/**
 * Such as "1 vote" or "2 votes".
 * @param {number} number
 * @param {string} one
 * @param {string} [many]
 */
export function count(number, one, many = `${one}s`) {
  return `${number.toLocaleString()} ${number === 1 ? one : many}`;
}

/**
 * Enough of a long identifier to tell it from others at a glance.
 * @param {string} id
 */
export function short(id) {
  return id.length > 24 ? `${id.slice(0, 12)}…${id.slice(-6)}` : id;
}
