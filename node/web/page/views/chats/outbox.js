// What has been written and is not yet with the node. It outlives the view, and its words outlive a reload.
// They are kept for the tab alone, since the browser's lasting storage is not encrypted as the node's is.

import { call, Failure, upload } from "../../api.js";

/** @typedef {{id: string, name: string, text: string | null}} Answered */
/** @typedef {{text: string, files: File[], reply: Answered | null, notarize: boolean}} Draft */

/**
 * @typedef {object} Letter
 * @property {string} key Trying again with the same one cannot send it twice.
 * @property {Draft} draft
 * @property {boolean} lost Its files did not survive a reload.
 * @property {number} sent Bytes of its files.
 * @property {unknown} [error]
 * @property {AbortController} [stop]
 */

/** The node sends it on by itself, so nothing is gained by waiting for its relay. */
const HAND_OVER_SECONDS = 0.001;

/** @type {Map<string, Outbox>} */
const outboxes = new Map();

addEventListener("beforeunload", (event) => {
  const uploading = [...outboxes.values()].some(({ letters }) =>
    letters.some((each) => each.stop && each.draft.files.length),
  );
  if (uploading) event.preventDefault();
});

/** @param {string} who */
export function outboxFor(who) {
  const outbox = outboxes.get(who) ?? new Outbox(who);
  outboxes.set(who, outbox);
  return outbox;
}

/** @returns {Draft} */
function blank() {
  return { text: "", files: [], reply: null, notarize: false };
}

/** It tells of each "change" to its letters. */
class Outbox extends EventTarget {
  draft = blank();
  /** @type {Letter[]} */
  letters = [];
  /** @type {() => Promise<void>} Put a sent letter in its thread, so that it is never in neither place. */
  show = async () => {};
  /** @type {Promise<unknown>} Letters go in the order in which they became ready. */
  #turn = Promise.resolve();
  #who;

  /** @param {string} who */
  constructor(who) {
    super();
    this.#who = who;
    try {
      const { draft, letters } = JSON.parse(sessionStorage.getItem(this.#place) ?? "");
      this.draft = { ...blank(), ...draft };
      this.letters = letters.map((/** @type {Letter} */ each) => ({ ...each, error: interrupted(each.lost) }));
    } catch {
      // Nothing was kept, or storage is off.
    }
  }

  keep() {
    const bare = (/** @type {Draft} */ draft) => ({ ...draft, files: [] });
    const letters = this.letters.map(({ key, draft, lost }) => ({
      key,
      draft: bare(draft),
      lost: lost || draft.files.length > 0,
    }));
    try {
      if (!this.draft.text && !this.draft.reply && !letters.length) sessionStorage.removeItem(this.#place);
      else sessionStorage.setItem(this.#place, JSON.stringify({ draft: bare(this.draft), letters }));
    } catch {
      // Storage is off or full, so it lasts until a reload.
    }
  }

  /** Send the draft, and begin another. */
  post() {
    const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
    const letter = { key, draft: this.draft, lost: false, sent: 0 };
    this.letters.push(letter);
    this.draft = blank();
    this.send(letter);
  }

  /** @param {Letter} letter */
  async send(letter) {
    const { signal } = (letter.stop = new AbortController());
    const { text, reply, notarize } = letter.draft;
    letter.error = undefined;
    this.#changed();
    try {
      const files = await this.#upload(letter, signal);
      const message = {
        who: this.#who,
        text,
        files,
        reply_to: reply?.id,
        notarize,
        key: letter.key,
        timeout: HAND_OVER_SECONDS,
      };
      await (this.#turn = this.#turn.catch(() => {}).then(() => call("message.send", message, signal)));
      await this.show();
      this.drop(letter);
    } catch (error) {
      Object.assign(letter, { error, stop: undefined });
      this.#changed();
    }
  }

  /** @param {Letter} letter */
  drop(letter) {
    letter.stop?.abort();
    this.letters = this.letters.filter((each) => each !== letter);
    this.#changed();
  }

  /** @param {Letter} letter @param {AbortSignal} signal */
  async #upload(letter, signal) {
    const uploaded = [];
    let before = 0;
    for (const file of letter.draft.files) {
      const progress = (/** @type {number} */ sent) => {
        letter.sent = before + sent;
        this.dispatchEvent(new Event("change"));
      };
      uploaded.push(await upload(file, progress, signal));
      before += file.size;
    }
    return uploaded;
  }

  get #place() {
    return `passepartout.draft.1.${this.#who}`;
  }

  #changed() {
    this.keep();
    this.dispatchEvent(new Event("change"));
  }
}

/** @param {boolean} lost */
function interrupted(lost) {
  const hint = lost
    ? "If it is not above, choose Edit and attach its files again."
    : "Try again: it cannot be sent twice.";
  return new Failure({ code: "interrupted", message: "The page was closed before this was known to be sent.", hint });
}
