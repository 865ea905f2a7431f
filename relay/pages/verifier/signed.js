// Ed25519 as libsodium judges it, and the signed wrapper (docs/protocol.md, "The signed wrapper").

import { compare, join, need, toInteger } from "./bytes.js";
import { decode, encode } from "./cbor.js";
import { anything, binary, Cid, count, listOf, record, text } from "./values.js";

/** @import {Bytes} from "./bytes.js" */
/** @import {Shape} from "./values.js" */

const MAX_BLOCK = 256 << 10;
const FIELD = 2n ** 255n - 19n;
const ORDER = 2n ** 252n + 27742317777372353535851937790883648493n;
const EIGHTH = 2707385501144840649318225287225658788936804267575313519463743609750303402022n;
const SMALL_ORDER = [0n, 1n, FIELD - 1n, EIGHTH, FIELD - EIGHTH]; // the y of each such point

/** @param {Bytes} bytes */
const littleEndian = (bytes) => toInteger(bytes.slice().reverse());

/** @param {Bytes} point */
function isStrong(point) {
  const y = BigInt.asUintN(255, littleEndian(point));
  return y < FIELD && !SMALL_ORDER.includes(y);
}

/** Browsers differ on weak points, under which anyone can sign anything, so those are refused first.
 * @param {Bytes} key @param {Bytes} signature @param {Bytes} message */
export async function isSignedBy(key, signature, message) {
  if (key.length !== 32 || signature.length !== 64) return false;
  if (!isStrong(key) || !isStrong(signature.slice(0, 32)) || littleEndian(signature.slice(32)) >= ORDER) return false;
  const imported = await crypto.subtle.importKey("raw", key, "Ed25519", false, ["verify"]).catch(() => null);
  return imported !== null && crypto.subtle.verify("Ed25519", imported, signature, message);
}

const CONTENT = record({ v: count, type: text, keys: listOf(binary(32), 2), body: anything });

/** Check a block's signatures, and then read its body.
 * @template T @param {Bytes} block @param {string} type @param {Shape<T>} shape */
export async function openSigned(block, type, shape) {
  const name = `the signed ${type}`;
  need(block.length <= MAX_BLOCK, `${name} is too large`);
  const parts = listOf(anything, 2)(decode(block), name);
  const { v, type: stated, keys, body } = CONTENT(parts[0], name);
  const signatures = listOf(binary(64))(parts[1], "the list of signatures");
  need(v === 1 && stated === type, `${name} is of another type or version`);
  need(keys.length === signatures.length, `${name} lacks a signature`);
  need(keys.length === 1 || (keys.length === 2 && type === "key"), `${name} has the wrong number of signers`);
  const message = join(`passepartout/1/${type}\n`, encode(parts[0]));
  for (const [at, key] of keys.entries()) {
    need(await isSignedBy(key, signatures[at], message), `the signature on the ${type} is false`);
  }
  return { block, cid: await Cid.of(block), keys, body: shape(body, name) };
}

/** @param {Cid[]} cids */
export const isAscending = (cids) => cids.every((cid, at) => at === 0 || compare(cids[at - 1].bytes, cid.bytes) < 0);
