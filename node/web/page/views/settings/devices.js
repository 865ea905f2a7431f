// The nodes that speak for one, and cutting off one that is lost.

import { call } from "../../api.js";
import { h, keyed, text } from "../../dom.js";
import { ask, badge, button, live, section, short, time, toast } from "../../ui.js";
import { withoutCommands } from "../../ui/failures.js";
import { sheetFields, sheetOf } from "../../ui/secrets.js";

/** @typedef {{id: string, revoked: boolean, this: boolean, added: string}} Device */

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 */
export async function devices(root, signal) {
  const rows = h("ul", { class: "rows", "aria-label": "Devices" });
  await live(
    signal,
    async () => (await call("home.id")).devices,
    keyed(rows, (each) => each.id, row),
  );
  const lead = "Each runs a node with your keys. To add one, start a node on it and choose “Use my recovery sheet”.";
  root.append(section("Your devices", { lead }, rows));
}

/** @param {Device} device */
function row(device) {
  const name = short(device.id);
  return h(
    "li",
    null,
    h(
      "div",
      { class: "grow" },
      h("p", { class: "mono", title: device.id }, name),
      h("p", { class: "muted small" }, "Added ", time(device.added)),
    ),
    device.this && badge("This one", "accent"),
    device.revoked && badge("Cut off"),
    !device.this &&
      !device.revoked &&
      button("Cut off", () => cutOff(device), { kind: "danger", label: `Cut off ${name}` }),
  );
}

/** @param {Device} device */
function cutOff(device) {
  /** @param {Record<string, any>} values */
  async function onSubmit(values) {
    const { warnings } = await call("device.revoke", { devices: [device.id], phrase: await sheetOf(values) });
    toast(["That device is cut off. ", text(withoutCommands(warnings.join(" ")))], warnings.length ? "bad" : "good");
  }

  const words =
    "Nobody will take anything more from it, or give it anything, and what it shared stops being shared. It keeps what it already holds. This cannot be undone.";
  ask("Cut off this device?", { submit: "Cut it off", danger: true, onSubmit }, h("p", null, words), sheetFields());
}
