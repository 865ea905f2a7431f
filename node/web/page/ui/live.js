import { onChange } from "../api.js";
import { failure } from "./failures.js";

/** However busy the node is, a view rests this long between two loads. */
const REST_MS = 150;

/**
 * Load and show something now, and again whenever the node changes, until `signal` aborts.
 *
 * Loads never overlap, `render` is not called for data that it has already shown, and a hidden tab waits until
 * it is looked at. A failure is shown at the top of `where`, above what was last rendered, until a load succeeds.
 * @template Data
 * @param {AbortSignal} signal
 * @param {() => Promise<Data>} load
 * @param {(data: Data) => unknown} render
 * @param {Element | null} [where]
 * @returns {Promise<() => Promise<void>>} After the first load: a way to load again at once.
 */
export async function live(signal, load, render, where = document.querySelector(".view")) {
  /** @type {string | undefined | null} */
  let shown = null;
  /** @type {Element | undefined} */
  let trouble;
  let last = Promise.resolve();
  let due = false;

  async function once() {
    if (signal.aborted) return;
    try {
      const data = await load();
      if (signal.aborted) return;
      trouble?.remove();
      const seen = JSON.stringify(data, (_, value) =>
        value instanceof Map || value instanceof Set ? [...value] : value,
      );
      if (seen !== shown) await render(data);
      shown = seen;
    } catch (error) {
      // The frame's banner already says when the node is away, and it reloads on its return.
      if (signal.aborted || (shown !== null && /** @type {any} */ (error)?.code === "offline")) return;
      const fresh = failure(error, refresh);
      if (trouble?.isConnected && trouble.textContent === fresh.textContent) return;
      trouble?.remove();
      trouble = fresh;
      const top = where?.querySelector(":scope > .view-header");
      if (top) top.after(trouble);
      else where?.prepend(trouble);
    }
  }

  function refresh() {
    return (last = last.then(once));
  }

  async function changed() {
    if (due) return;
    due = true;
    await last;
    await new Promise((resolve) => setTimeout(resolve, REST_MS));
    if (document.hidden)
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true, signal }));
    due = false;
    await refresh();
  }

  onChange(changed, signal);
  await refresh();
  return refresh;
}
