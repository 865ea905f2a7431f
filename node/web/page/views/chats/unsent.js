// Below the thread: what is on its way to the node, or could not get there.

import { fill, h, keyed, text } from "../../dom.js";
import { button, explain, size } from "../../ui.js";
import { outboxFor } from "./outbox.js";
import { fileName } from "./words.js";

/** @import {Draft, Letter} from "./outbox.js" */

/**
 * @param {string} who
 * @param {AbortSignal} signal
 * @param {{edit: (draft: Draft) => void, sent: () => Promise<void>}} actions
 */
export function unsent(who, signal, { edit, sent }) {
  const outbox = outboxFor(who);
  const element = h("ul", { class: "optional", "aria-label": "Not sent yet" });
  /** @type {WeakMap<Letter, () => void>} Progress is drawn in place, or its button could not be pressed. */
  const meters = new WeakMap();

  /** @param {Letter} letter */
  function row(letter) {
    const { text: words, files } = letter.draft;
    const names = files.map((file) => h("p", { class: "file-name" }, text(fileName(file))));
    const state = letter.error
      ? failed(letter)
      : files.length
        ? uploading(letter)
        : h("p", { class: "message-facts" }, "Sending…");
    const bubble = h(
      "div",
      { class: `bubble${letter.error ? " failed" : ""}` },
      words && h("p", { class: "prose" }, words),
      names,
      state,
    );
    return h("li", { class: "message ours" }, h("div", { class: "message-line" }, bubble));
  }

  /** @param {Letter} letter */
  function uploading(letter) {
    const whole = letter.draft.files.reduce((sum, file) => sum + file.size, 0);
    const [bar, amount] = [
      h("progress", { max: whole || 1, "aria-label": "Sending" }),
      h("span", { class: "muted small" }),
    ];
    meters.set(letter, () => {
      bar.value = letter.sent;
      fill(amount, `${size(letter.sent)} of ${size(whole)}`);
    });
    return [
      bar,
      h(
        "div",
        { class: "spread" },
        amount,
        button("Cancel", () => takeBack(letter)),
      ),
    ];
  }

  /** @param {Letter} letter */
  function failed(letter) {
    const { message, hint } = explain(letter.error);
    return [
      h("p", { class: "small", role: "alert" }, h("strong", null, text(message)), " ", text(hint)),
      h(
        "div",
        { class: "row" },
        !letter.lost && button("Try again", () => outbox.send(letter)),
        button("Edit", () => takeBack(letter)),
        button("Discard", () => outbox.drop(letter), { kind: "danger" }),
      ),
    ];
  }

  /** @param {Letter} letter */
  function takeBack(letter) {
    outbox.drop(letter);
    edit(letter.draft);
  }

  /** @typedef {{key: string, failed: boolean, letter: () => Letter}} Item */
  const update = keyed(
    element,
    (/** @type {Item} */ item) => item.key,
    (item) => row(item.letter()),
  );
  function render() {
    update(outbox.letters.map((letter) => ({ key: letter.key, failed: Boolean(letter.error), letter: () => letter })));
    for (const letter of outbox.letters) meters.get(letter)?.();
  }

  outbox.addEventListener("change", render, { signal });
  outbox.show = sent;
  render();
  return element;
}
