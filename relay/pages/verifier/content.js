// What a message's commitments are opened to (docs/protocol.md, "Commitments").

import { need, same, sha256 } from "./bytes.js";
import { encode } from "./cbor.js";
import { anything, base64, count, listOf, mapOf, record, sameTexts, text, textOf } from "./values.js";

/** @import {Bytes} from "./bytes.js" */
/** @typedef {Map<string, Bytes>} Commitments */
/** @typedef {Map<string, {salt: Bytes, digest: Bytes}>} Digests */
/** @typedef {{text?: string, files?: {name: string, sha256: string}[]}} Held */

export const SHOWN = record({ salt: base64(32), value: anything });
export const CHECKABLE = mapOf(record({ salt: base64(32), digest: base64(32) }));
const FILE = record({ name: textOf(0, 255), type: textOf(0, 255), size: count }, { open: true });

/** @param {Bytes} salt @param {unknown} value */
const digestOf = (salt, value) => sha256("passepartout/1/value\n", encode([salt, value]));

/** @param {string} field */
const isTestable = (field) => field === "text" || field.startsWith("data/");

/** @param {Map<string, ReturnType<typeof SHOWN>>} shown */
async function digestsOf(shown) {
  /** @type {Digests} */
  const digests = new Map();
  for (const [field, { salt, value }] of shown) digests.set(field, { salt, digest: await digestOf(salt, value) });
  return digests;
}

/** Check that these are the digests of exactly the wanted fields.
 * @param {Commitments} commitments @param {Digests} digests @param {(field: string) => boolean} wanted */
async function checkDigests(commitments, digests, wanted) {
  const fields = [...commitments.keys()].filter(wanted);
  need(sameTexts(fields.sort(), [...digests.keys()].sort()), "it leaves out a part of the message, or adds one");
  for (const [field, { salt, digest }] of digests) {
    const commitment = await sha256("passepartout/1/commitment\n", encode([field, salt, digest]));
    need(same(commitment, commitments.get(field) ?? new Uint8Array()), "it is not what the sender signed");
  }
}

/** @param {Commitments} commitments @param {ReturnType<typeof SHOWN>} shown */
export async function openRecipients(commitments, shown) {
  await checkDigests(commitments, await digestsOf(new Map([["to", shown]])), (field) => field === "to");
  return listOf(text)(shown.value, "the list of recipients");
}

/** @param {Commitments} commitments @param {Map<string, ReturnType<typeof SHOWN>>} shown */
export async function openContent(commitments, shown) {
  const digests = await digestsOf(shown);
  await checkDigests(commitments, digests, (field) => field !== "to");
  const files = [...shown.keys()]
    .filter((field) => field.startsWith("data/"))
    .map((_, n) => ({
      ...FILE(shown.get(`file/${n}`)?.value, "an attachment"),
      sha256: text(shown.get(`data/${n}`)?.value, "an attachment's hash"),
    }));
  return { digests, text: text(shown.get("text")?.value, "the text"), files };
}

/** @param {Commitments} commitments @param {Digests} digests */
export async function openCheckable(commitments, digests) {
  await checkDigests(commitments, digests, isTestable);
  return digests;
}

/** Test what someone holds against the digests, and give the name of each thing.
 * @param {Digests | null} digests @param {Held} held */
export async function matchHeld(digests, held) {
  /** @param {string} prefix @param {string} value */
  async function holds(prefix, value) {
    need(digests?.size, "this proof hides the content, so nothing can be tested against it");
    for (const [field, { salt, digest }] of digests) {
      if (field.startsWith(prefix) && same(await digestOf(salt, value), digest)) return true;
    }
    return false;
  }

  const matched = [];
  if (held.text !== undefined) {
    need(await holds("text", held.text), "the text that you gave is not the message's");
    matched.push("text");
  }
  for (const file of held.files ?? []) {
    need(await holds("data/", file.sha256), `“${file.name}” is not one of the message's files`);
    matched.push(file.name);
  }
  return matched;
}
