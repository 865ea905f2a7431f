// All that is known of one message, and all that can be done with it.

import { call } from "../../api.js";
import { fill, h, text } from "../../dom.js";
import { button, callout, confirm, copyButton, dialog, facts, live, time, toast } from "../../ui.js";
import { prove } from "./proof.js";
import { stage, tick } from "./words.js";

/** @import {Message} from "./types.js" */
/** @typedef {{did: string, name: string, status: string, reason: string | null}} Progress */

/**
 * @param {Message} message
 * @param {(message: Message) => void} reply
 */
export async function details(message, reply) {
  const { id, outgoing, notarized } = message;
  const delivery = h("div", { class: "stack optional" });
  const instead = (/** @type {(message: Message) => unknown} */ action) => () => {
    element.close();
    return action(message);
  };
  const element = dialog(
    "Message",
    facts([
      ["From", outgoing ? "You" : text(message.name)],
      ["Written", [time(message.time), outgoing ? "" : ", by their clock"]],
      notarized !== null && ["Time", notarized ? "Witnessed by your relay" : "Waiting for your relay to witness it"],
    ]),
    !message.provable && callout("plain", "It came from an app that does not sign messages, so it cannot be proved."),
    delivery,
    h(
      "div",
      { class: "row" },
      button("Reply", instead(reply), { icon: "reply" }),
      message.provable && button("Make a proof", instead(prove), { icon: "proof" }),
      message.text && !message.clipped && copyButton(message.text),
      message.text !== null && button("Erase", instead(forget), { kind: "danger", icon: "trash" }),
    ),
  );
  if (!outgoing) return;
  const open = new AbortController();
  element.addEventListener("close", () => open.abort());
  await live(
    open.signal,
    () => call("message.trace", { id }),
    (all) => fill(delivery, deliveries(id, all)),
    delivery,
  );
}

/** @param {string} id @param {Progress[]} all */
function deliveries(id, all) {
  const rows = all.map(({ name, status, reason }) => {
    const why = h("p", { class: "muted small" }, stage(status).meaning, " ", reason && text(reason));
    return h("li", null, h("div", { class: "grow" }, h("strong", null, text(name)), why), tick(status));
  });
  const underWay = all.some(({ status }) => status === "queued" || status === "relayed");
  return [
    h("ul", { class: "rows", "aria-label": "Delivery" }, rows),
    underWay &&
      h(
        "div",
        null,
        button("Stop sending", () => call("message.cancel", { id })),
      ),
  ];
}

/** @param {Message} message */
async function forget({ id }) {
  const words =
    "Its text and files are erased from your devices for good. Anyone who has received it keeps their copy. " +
    "You can still prove who sent it, to whom and when, but no longer what it said.";
  if (!(await confirm("Erase this message?", words, "Erase"))) return;
  const { cancelled } = await call("message.forget", { id });
  toast(cancelled ? "Erased, and no longer being sent." : "Erased.");
}
