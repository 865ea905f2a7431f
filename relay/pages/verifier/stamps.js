// A notary's word on a time (docs/notary.md, "The notary").

import { fromBase64, join, need, same, sha256, toHex, toInteger } from "./bytes.js";
import { isSignedBy } from "./signed.js";
import { base64, listOf, record, text } from "./values.js";

/** @import {Bytes} from "./bytes.js" */
/** @import {Cid, Shape} from "./values.js" */
/** @typedef {{time: number, trusted: boolean, notary: string, witnesses: string[]}} Notarized */

const [LOG, COSIGNER] = [0x01, 0x04];
const MAX_NOTE = 16_384;
const MAX_SIZE = 2n ** 63n - 1n; // leaves
export const YEAR_10000 = 253_402_300_800;

/** A log may be larger than a `number` can count. @type {Shape<bigint>} */
const place = (value, name) => {
  need(typeof value === "bigint" && value >= 0n, `${name} is not a whole number in range`);
  return value;
};

export const TIME = record({
  salt: base64(32),
  stamp: record({ index: place, path: listOf(base64(32), 64), checkpoint: text, keys: listOf(text, 16) }),
});

/** @param {Bytes} salt @param {Cid} cid */
export const leafOf = (salt, cid) => sha256("passepartout/1/notary\n", salt, cid.bytes);

/** @param {string} spelled */
export async function readNotaryKey(spelled) {
  const [, name, id, encoded] = /^([^+\p{Z}\p{Cc}\p{Cs}]{1,255})\+([0-9a-f]{8})\+(.{44})$/u.exec(spelled) ?? [];
  need(name, "a notary's key is malformed");
  const bytes = fromBase64(encoded);
  const key = bytes.slice(1);
  /** @param {number} type */
  const idAs = async (type) => (await sha256(name, "\n", [type], key)).slice(0, 4);
  need(bytes.length === 33 && bytes[0] === LOG && toHex(await idAs(LOG)) === id, "a notary's key is malformed");
  return { spelled, name, key, idAs };
}

/** What follows the key's id in a signature line.
 * @param {string} line @param {Awaited<ReturnType<typeof readNotaryKey>>} notary @param {number} type */
async function payloadOf(line, notary, type) {
  const start = `— ${notary.name} `;
  need(line.startsWith(start), "the stamp is signed under another name");
  const payload = fromBase64(line.slice(start.length));
  need(same(payload.slice(0, 4), await notary.idAs(type)), "the stamp is signed by another key");
  return payload.slice(4);
}

/** The root that an audit path leads to (RFC 6962), or null if it is not of the right length.
 * @param {Bytes} leaf @param {bigint} index @param {bigint} size @param {Bytes[]} path */
async function rootOf(leaf, index, size, path) {
  if (index >= size || size > MAX_SIZE) return null;
  let [hash, used] = [await sha256([0], leaf), 0];
  for (let last = size - 1n; last > 0n; index >>= 1n, last >>= 1n) {
    const onTheRight = index % 2n === 1n;
    if (!onTheRight && index === last) continue; // it has no sibling at this level
    const sibling = path[used++];
    if (!sibling) return null;
    hash = await (onTheRight ? sha256([1], sibling, hash) : sha256([1], hash, sibling));
  }
  return used === path.length ? hash : null;
}

/** @param {ReturnType<typeof TIME>} time @param {Cid} cid @param {string[]} trust @returns {Promise<Notarized>} */
export async function checkTime({ salt, stamp }, cid, trust) {
  const notaries = await Promise.all(stamp.keys.map(readNotaryKey));
  const distinct = new Set(notaries.map(({ key }) => toHex(key))).size;
  need(distinct > 0 && distinct === notaries.length, "the stamp has no key, or one twice");
  need([...stamp.checkpoint].length <= MAX_NOTE, "the stamp is too long");

  const [origin, size, root, gap, signature, ...cosignatures] = stamp.checkpoint.split("\n");
  const whole = gap === "" && cosignatures.pop() === "" && cosignatures.length === notaries.length;
  need(
    whole && /^[^\0-\x1f]{1,512}$/u.test(origin) && /^(0|[1-9]\d{0,18})$/.test(size),
    "the stamp's checkpoint is malformed",
  );
  const [log] = notaries;
  need(origin === log.name || origin.startsWith(`${log.name}/`), "the stamp is from another notary's log");
  const body = `${origin}\n${size}\n${root}\n`;
  need(await isSignedBy(log.key, await payloadOf(signature, log, LOG), join(body)), "the notary's signature is false");

  const said = [];
  for (const [at, notary] of notaries.entries()) {
    const payload = await payloadOf(cosignatures[at], notary, COSIGNER);
    const time = Number(toInteger(payload.slice(0, 8)));
    const message = join(`cosignature/v1\ntime ${time}\n`, body);
    need(
      time > 0 && time < YEAR_10000 && (await isSignedBy(notary.key, payload.slice(8), message)),
      "a signature on the time is false",
    );
    said.push({ time, trusted: trust.includes(notary.spelled), notary: notary.spelled });
  }

  const reached = await rootOf(await leafOf(salt, cid), stamp.index, BigInt(size), stamp.path);
  need(reached && same(reached, fromBase64(root)), "the stamp is for something else");
  const [best = said[0]] = said.filter((each) => each.trusted).sort((a, b) => a.time - b.time);
  return { ...best, witnesses: stamp.keys };
}
