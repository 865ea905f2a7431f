// Handing something to another person or program.

import { Failure, qr } from "../api.js";
import { h } from "../dom.js";
import { button, copyButton } from "./buttons.js";
import { field } from "./forms.js";

/** Up to this many characters, such as a DID, are shown whole, so that they can be compared by eye. */
const READABLE = 120;

/**
 * Something to be copied exactly. Focusing it selects all of it.
 * @param {string} label
 * @param {string} value
 */
export function copyable(label, value) {
  const whole = value.length <= READABLE && { multiline: true, rows: 2 };
  const onfocus = (/** @type {{target: HTMLInputElement}} */ { target }) => target.select();
  const box = field(label, { value, readonly: true, class: "mono", dir: "ltr", onfocus, ...whole });
  return h("div", { class: "copyable" }, box, copyButton(value, "Copy", { label: `Copy ${label.toLowerCase()}` }));
}

/**
 * A link to hand to someone: as a QR code, if it fits in one, and as text.
 * @param {string} label
 * @param {string} url
 */
export async function handOver(label, url) {
  return [await scannable(label, url), copyable(label, url)];
}

/**
 * A camera reads a dense code better from a whole screen.
 * @param {string} label
 * @param {string} url
 */
async function scannable(label, url) {
  try {
    const code = await qr(url, `${label} as a QR code`);
    const stage = h(
      "div",
      { class: "qr-stage", onclick: () => document.fullscreenElement && document.exitFullscreen() },
      code,
    );
    const enlarge = button("Show it larger", () => stage.requestFullscreen(), { kind: "quiet", icon: "search" });
    return h("div", { class: "scannable" }, stage, document.fullscreenEnabled && enlarge);
  } catch (error) {
    if (!(error instanceof Failure && error.code === "too_large")) throw error;
    return h("p", { class: "muted" }, "This link is too long for a QR code. Copy it instead.");
  }
}
