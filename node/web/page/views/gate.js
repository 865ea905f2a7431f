// The gate: what waits for the owner's word, what was decided, and the rules.

import { h } from "../dom.js";
import { header, href, tabs } from "../ui.js";
import { showLog } from "./gate/log.js";
import { showRules } from "./gate/rules.js";
import { showWaiting } from "./gate/waiting.js";

const PARTS = [
  { name: "waiting", label: "Waiting", show: showWaiting },
  { name: "log", label: "Decisions", show: showLog },
  { name: "rules", label: "Rules", show: showRules },
];

/**
 * @param {HTMLElement} root
 * @param {import("../frame/router.js").Visit} visit
 */
export default async function (root, { path, signal }) {
  const open = PARTS.find((part) => part.name === path[0]) ?? PARTS[0];
  const links = PARTS.map((part) => ({ label: part.label, href: href("gate", part.name), current: part === open }));
  const body = h("div", { class: "stack" });
  const lead = "Everything done in your name passes here. What no rule settles waits for you.";
  root.append(header("Gate", { lead }), tabs("Parts of the gate", links), body);
  await open.show(body, signal);
}
