// Settings, one tab to a module.

import { empty, header, href, link, tabs } from "../ui.js";
import { access } from "./settings/access.js";
import { checkup } from "./settings/checkup.js";
import { devices } from "./settings/devices.js";
import { relays } from "./settings/relays.js";
import { you } from "./settings/you.js";

const PARTS = [
  { name: "you", label: "You", show: you },
  { name: "relays", label: "Relays", show: relays },
  { name: "devices", label: "Devices", show: devices },
  { name: "access", label: "Access", show: access },
  { name: "checkup", label: "Check-up", show: checkup },
];

/**
 * @param {HTMLElement} root
 * @param {import("../frame/router.js").Visit} visit
 */
export default async function (root, { path: [wanted = "you"], signal }) {
  const links = PARTS.map(({ name, label }) => ({ label, href: href("settings", name), current: name === wanted }));
  root.append(header("Settings"), tabs("Settings", links));
  const part = PARTS.find(({ name }) => name === wanted);
  if (part) await part.show(root, signal);
  else
    root.append(
      empty("There is no such setting", "Choose one of the tabs above.", link("Go to the first", href("settings"))),
    );
}
