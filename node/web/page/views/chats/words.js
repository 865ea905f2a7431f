// How a message, its time and its progress are put into words.

import { h, text } from "../../dom.js";
import { href, icon } from "../../ui.js";

/** @typedef {{icon: string, word: string, meaning: string, failed?: boolean}} Stage */

/** @type {Record<string, Stage>} */
const STAGES = {
  queued: { icon: "clock", word: "Waiting", meaning: "It has not left your node yet, which keeps trying." },
  relayed: { icon: "check", word: "Sent", meaning: "It has left your node. No receipt has come back yet." },
  delivered: { icon: "checks", word: "Delivered", meaning: "Their node has signed for it. They may not have read it." },
  refused: {
    icon: "alert",
    word: "Refused",
    meaning: "It was turned down. Ask them why, or write it again.",
    failed: true,
  },
  expired: { icon: "alert", word: "Not delivered", meaning: "It was given up. Write it again to retry.", failed: true },
  cancelled: {
    icon: "close",
    word: "Stopped",
    meaning: "It is no longer being sent. A copy already on its way may arrive.",
  },
};

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const DATE = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "full" });

/** Only plain ASCII, so that what a link shows is where it goes. */
const WEB_ADDRESS = /(\bhttps?:\/\/[\w.-]+(?::\d+)?(?:[/?#](?:[\w!#$%&*+,./:;=?@~-]*[\w/=])?)?)(?![\w@]|[.:][\w@])/;

/** @param {string} status @returns {Stage} */
export function stage(status) {
  return STAGES[status] ?? { icon: "info", word: status, meaning: "" };
}

/** @param {string} status */
export function tick(status) {
  const { icon: sign, word, meaning, failed } = stage(status);
  return h("span", { class: `tick${failed ? " failed" : ""}`, title: meaning }, icon(sign), word);
}

/** @param {string} when */
export function clock(when) {
  return h("time", { datetime: when }, CLOCK.format(new Date(when)));
}

/** The time of day if it is today, and otherwise the date. @param {string} when */
export function briefly(when) {
  const format = day(when) === "Today" ? CLOCK : DATE;
  return h("time", { class: "muted small", datetime: when }, format.format(new Date(when)));
}

/** @param {string} when */
export function day(when) {
  const date = new Date(when);
  return date.toDateString() === new Date().toDateString() ? "Today" : DAY.format(date);
}

/** @param {{text: string | null}} message */
export function gist(message) {
  return message.text === null ? h("em", null, "Erased from your node") : text(message.text);
}

/** A right-to-left override could make a program's name read as a picture's. @param {{name: string}} file */
export function fileName({ name }) {
  return name.replace(/[\p{Bidi_Control}\p{Cc}]/gu, "\ufffd") || "Unnamed file";
}

/** Text with its web addresses as links. @param {string} words */
export function linked(words) {
  const link = (/** @type {string} */ url) =>
    h("a", { href: url, target: "_blank", rel: "noreferrer", dir: "ltr" }, url);
  return words.split(WEB_ADDRESS).map((part, at) => (at % 2 ? link(part) : part));
}

/** The address of a message in its chat. @param {string} who @param {string} id */
export function placeOf(who, id) {
  return `${href("chats", who)}?at=${id}`;
}
