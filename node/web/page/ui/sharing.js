import { Failure, qr } from "../api.js";
import { h } from "../dom.js";
import { copyButton } from "./buttons.js";
import { field } from "./forms.js";

/** @import {Child} from "../dom.js" */

/**
 * Something to be copied exactly. Focusing it selects all of it.
 * @param {string} label
 * @param {string} value
 */
export function copyable(label, value) {
  const box = field(label, {
    value,
    readonly: true,
    class: "mono",
    dir: "ltr",
    onfocus: () => box.control instanceof HTMLInputElement && box.control.select(),
  });
  return h("div", { class: "copyable" }, box, copyButton(value, "Copy", { label: `Copy ${label.toLowerCase()}` }));
}

/**
 * A link to hand to someone: as a QR code, if it fits in one, and as text.
 * @param {string} label
 * @param {string} url
 * @returns {Promise<Child>}
 */
export async function handOver(label, url) {
  const code = await qr(url, `${label} as a QR code`).catch((error) => {
    if (!(error instanceof Failure && error.code === "too_large")) throw error;
    return h("p", { class: "muted" }, "This link is too long for a QR code. Copy it instead.");
  });
  return [code, copyable(label, url)];
}
