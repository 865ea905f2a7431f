import { onStatus, session } from "../api.js";
import { fill, h } from "../dom.js";
import { callout } from "../ui.js";

const ASK_EVERY_MS = 3000;

/**
 * Says so for as long as the node does not answer. What is on the page stays there meanwhile.
 * @param {AbortSignal} signal
 */
export function offlineBanner(signal) {
  const element = h("div", { class: "banner", role: "status" });
  /** @type {number | undefined} */
  let asking;

  /** A node that comes back locked tells of no change, and needs the first screen again. */
  async function lookForLock() {
    const found = await session().catch(() => null);
    if (found && found.state !== "ready") location.reload();
  }

  onStatus((status) => {
    clearInterval(asking);
    if (status !== "offline") return void fill(element);
    const advice = "Check that it is running. This page will carry on by itself when it is back.";
    fill(element, callout("warn", h("strong", null, "Your node does not answer."), " ", advice));
    asking = setInterval(lookForLock, ASK_EVERY_MS);
  }, signal);
  signal.addEventListener("abort", () => clearInterval(asking));
  return element;
}
