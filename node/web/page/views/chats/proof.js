// Making a proof of a message: choosing what it gives away, and taking it off the page.

import { bytes, call, Failure, save } from "../../api.js";
import { h, text } from "../../dom.js";
import { ask, button, callout, check, dialog, link } from "../../ui.js";

/** @import {Message} from "./types.js" */

/** The largest proof that is handed to the verifier in its address. */
const MAX_IN_LINK = 750_000;

/** @type {[value: string, label: string, hint: string][]} */
const CONTENT = [
  ["hidden", "Keep it secret", "The proof says that there was a message, and nothing of its words or files."],
  [
    "checkable",
    "Let a copy be checked",
    "Whoever has the text or a file can confirm it. A short text could be guessed.",
  ],
  ["shown", "Show it", "Anyone with the proof reads the text and the names of the files."],
];

/** @param {Message} message */
export function prove(message) {
  const erased = message.text === null;
  const choices = CONTENT.map(([value, label, hint], at) =>
    check(label, { type: "radio", name: "content", value, hint, checked: !at, disabled: erased && at > 0 }),
  );
  const unsigned = "Not everyone has signed for it yet. For them, the proof shows only that it was addressed to them.";
  ask(
    "Make a proof",
    { submit: "Make the proof", onSubmit: (chosen) => make(message, chosen) },
    h(
      "p",
      null,
      "Anyone can check, with no account, that this message was signed under ",
      message.outgoing ? "your identifier" : ["the identifier of ", text(message.name)],
      ". They must learn in some other way whose that is.",
    ),
    message.outgoing && message.status !== "delivered" && callout("warn", unsigned),
    h("fieldset", null, h("legend", null, erased ? "What it said (you have erased it)" : "What it says"), choices),
    h(
      "fieldset",
      null,
      h("legend", null, "What else the proof shows"),
      check("Who it was sent to", {
        name: "recipient",
        checked: true,
        hint: "With their signature that they received it.",
      }),
      check("A witnessed time", {
        name: "time",
        checked: true,
        hint: "Your relay vouches that it existed by now, without seeing it.",
      }),
      check("The names that you use for them", {
        name: "names",
        checked: true,
        hint: "As labels on the certificate. Names are not proved.",
      }),
    ),
  );
}

/** @param {Message} message @param {Record<string, any>} chosen */
async function make({ id }, chosen) {
  const wanted = {
    id,
    reveal_content: chosen.content === "shown",
    checkable: chosen.content === "checkable",
    hide_recipient: !chosen.recipient,
    notarize: chosen.time,
  };
  const proof = bytes(
    await call("proof.make", wanted).catch((error) => Promise.reject(chosen.time ? untimed(error) : error)),
  );
  const certificate = bytes(await call("proof.make", { ...wanted, html: true, hide_names: !chosen.names }));
  const name = id.slice(8, 18);
  const verify = Object.assign(link("Check it now", verifierWith(proof), { icon: "proof" }), { target: "_blank" });
  dialog(
    "Your proof is ready",
    h(
      "p",
      null,
      "Give the certificate to whoever must be convinced. It says in plain words what is proved and what is not, prints on paper, and carries the proof inside it.",
    ),
    h(
      "div",
      { class: "row" },
      button("Save the certificate", () => save(`certificate-${name}.html`, certificate), {
        kind: "primary",
        icon: "download",
      }),
      verify,
    ),
    h(
      "p",
      { class: "muted small" },
      "They check it on the verifier page of any relay, or of their own node. The bare proof holds the same evidence, without the words.",
    ),
    h(
      "div",
      null,
      button("Save the bare proof", () => save(`proof-${name}.json`, proof), { icon: "download" }),
    ),
  );
}

/** Say how to go on without a relay. @param {any} error */
function untimed(error) {
  if (!["no_notary", "unreachable", "timeout"].includes(error?.code)) return error;
  return new Failure({
    code: "untimed",
    message: error.message,
    hint: "Try again later, or untick “A witnessed time”.",
  });
}

/** @param {Uint8Array} proof */
function verifierWith(proof) {
  if (proof.length > MAX_IN_LINK) return "/verify";
  const base64 = btoa(Array.from(proof, (byte) => String.fromCharCode(byte)).join(""));
  return `/verify#proof=${base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "")}`;
}
