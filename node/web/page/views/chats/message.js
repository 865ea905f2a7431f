// One message in a thread.

import { call, download } from "../../api.js";
import { h, text } from "../../dom.js";
import { button, dialog, icon, size } from "../../ui.js";
import { details } from "./details.js";
import { prove } from "./proof.js";
import { clock, day, fileName, gist, linked, stage, tick } from "./words.js";

/** @import {Message} from "./types.js" */
/** @typedef {Message & {day: string | null, fresh: boolean, leads: boolean}} Row */
/** @typedef {{reply: (message: Message) => void, visit: (id: string) => unknown}} Actions */

/**
 * Each with what it shows because of its neighbour. Being read changes nothing, so it remakes no row.
 * @param {Message[]} messages
 * @param {string | null} fresh
 * @returns {Row[]}
 */
export function rowsOf(messages, fresh) {
  const days = messages.map((message) => day(message.time));
  return messages.map((message, at) => {
    const newDay = days[at] === days[at - 1] ? null : (days[at] ?? null);
    const leads = Boolean(newDay) || message.id === fresh || message.from !== messages[at - 1]?.from;
    return { ...message, unread: false, day: newDay, fresh: message.id === fresh, leads };
  });
}

/**
 * @param {Row} message
 * @param {Actions} actions
 */
export function messageRow(message, actions) {
  const { id, outgoing, leads } = message;
  const named = message.group && leads && !outgoing;
  const bubble = h(
    "div",
    { class: "bubble" },
    h("p", { class: named ? "sender" : "sr-only" }, outgoing ? "You" : text(message.name)),
    message.reply_to !== null && quote(message, actions),
    words(message),
    files(message),
    footer(message),
  );
  return h(
    "li",
    { class: `message ${outgoing ? "ours" : "theirs"}${leads ? " leads" : ""}`, "data-id": id },
    message.day && h("p", { class: "divider" }, message.day),
    message.fresh && h("p", { class: "divider fresh" }, "New messages"),
    h("div", { class: "message-line" }, bubble, tools(message, actions)),
  );
}

/** @param {Message} message @param {Actions} actions */
function quote({ quoted }, { visit }) {
  if (!quoted) return h("p", { class: "quote" }, h("em", null, "Answers a message that you do not have"));
  return h(
    "button",
    { type: "button", class: "quote", onclick: () => visit(quoted.id) },
    h("span", { class: "sr-only" }, "In answer to "),
    h("strong", { class: "truncate" }, quoted.outgoing ? "You" : text(quoted.name)),
    h("span", { class: "truncate" }, gist(quoted)),
  );
}

/** @param {Message} message */
function words(message) {
  if (message.text === null) return h("p", { class: "muted" }, gist(message));
  const readAll = async () => {
    const whole = await call("message.show", { id: message.id });
    dialog(["From ", text(whole.name)], h("p", { class: "prose", tabindex: 0 }, whole.text)).classList.add("wide");
  };
  if (message.clipped) return [h("p", { class: "prose" }, message.text, "…"), button("Read all of it", readAll)];
  return message.text && h("p", { class: "prose" }, linked(message.text));
}

/** @param {Message} message */
function files({ id, files, coming }) {
  const each = files.map((file, number) => {
    const name = fileName(file);
    const label = [
      h("span", { class: "file-name", dir: "ltr" }, name),
      h("span", { class: "muted small" }, size(file.size)),
    ];
    if (coming) return h("p", { class: "file" }, icon("file"), h("span", null, label));
    return button([h("span", { class: "sr-only" }, "Download "), label], () => download("attachment", { id, number }), {
      icon: "download",
    });
  });
  return each.length > 0 && h("div", { class: "files" }, each, coming && arrival(id, coming));
}

/** @param {string} id @param {NonNullable<Message["coming"]>} coming */
function arrival(id, { have, size: whole, fetching, trouble }) {
  const fetch = () => call("message.fetch", { id });
  const say = (/** @type {import("../../dom.js").Child} */ what) => h("p", { class: "muted small" }, what);
  if (trouble)
    return [say([text(trouble), " If it fails again, ask for it to be sent anew."]), button("Try again", fetch)];
  if (!fetching)
    return [say("This is large, so it waits until you ask."), button(`Fetch ${size(whole - have)}`, fetch)];
  return [
    h("progress", { max: whole, value: have, "aria-label": "Arriving" }),
    say(`${size(have)} of ${size(whole)} has come. The rest comes while its sender is online.`),
  ];
}

/** @param {Message} message */
function footer({ time, outgoing, status, reason, notarized }) {
  const witnessed = h(
    "span",
    { title: "A proof can show by when your relay saw that this existed." },
    icon("proof"),
    "Witnessed",
  );
  const stuck = outgoing && (stage(status).failed || (status === "queued" && reason));
  return [
    h("p", { class: "message-facts" }, clock(time), notarized && witnessed, outgoing && tick(status)),
    stuck && h("p", { class: "muted small" }, stage(status).meaning),
  ];
}

/** @param {Message} message @param {Actions} actions */
function tools(message, { reply }) {
  const look = (/** @type {string} */ sign) => ({ kind: /** @type {const} */ ("quiet"), icon: sign, hideLabel: true });
  return h(
    "div",
    { class: "message-tools" },
    button("Reply", () => reply(message), look("reply")),
    message.provable && button("Make a proof", () => prove(message), look("proof")),
    button("Details", () => details(message, reply), look("more")),
  );
}
