import { h } from "../dom.js";
import { icon } from "./icons.js";

const SECONDS = 5;
const MOST = 3;

const tray = h("div", { class: "toasts", role: "status" });

/**
 * Say briefly what happened. Bad news stays until it is dismissed or the view changes.
 * @param {import("../dom.js").Child} words
 * @param {string} [tone] "good" or "bad"
 */
export function toast(words, tone = "good") {
  const dismiss = () => element.remove();
  const close = h("button", { class: "button quiet square", "aria-label": "Dismiss", onclick: dismiss }, icon("close"));
  const element = h("div", { class: `toast ${tone}` }, h("div", { class: "grow" }, words), tone === "bad" && close);
  placeToasts();
  tray.append(element);
  if (tray.children.length > MOST) tray.firstElementChild?.remove();
  if (tone !== "bad") setTimeout(dismiss, SECONDS * 1000);
}

/** All that is outside an open dialog is inert, so the tray follows the topmost one. */
export function placeToasts() {
  const top = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body;
  if (tray.parentNode !== top) top.append(tray);
}

export function dismissFailures() {
  for (const each of tray.querySelectorAll(".toast.bad")) each.remove();
}
