// Strict DAG-CBOR (docs/protocol.md, "Encoding").

import { compare, concatenate, Fault, join, need, same, toInteger, toText } from "./bytes.js";
import { Cid } from "./values.js";

/** @import {Bytes} from "./bytes.js" */

const CBOR_DEPTH = 64;
const CBOR_ITEMS = 262_144;
const [UNSIGNED, NEGATIVE, BYTES, TEXT, LIST, MAP, TAG, SIMPLE] = [0, 1, 2, 3, 4, 5, 6, 7];
const CONSTANTS = [false, true, null]; // the simple values from 20

/** Reads loosely and writes again: a block is strict if, and only if, that gives the same bytes.
 * @param {Bytes} block @returns {unknown} */
export function decode(block) {
  let [at, items] = [0, 0];

  /** @param {number} size */
  function take(size) {
    need(size <= block.length - at, "a block is cut short");
    return block.slice(at, (at += size));
  }

  /** @param {number} depth @returns {unknown} */
  function value(depth) {
    need(++items <= CBOR_ITEMS, "a block has too many items");
    const [first] = take(1);
    const [major, minor] = [first >> 5, first & 31];
    if (major === SIMPLE) {
      return minor === 27 ? new DataView(take(8).buffer).getFloat64(0) : CONSTANTS[minor - 20];
    }
    need(minor < 28, "a block is not strict DAG-CBOR");
    const number = minor < 24 ? BigInt(minor) : toInteger(take(1 << (minor - 24)));
    if (major === UNSIGNED) return number;
    if (major === NEGATIVE) return -1n - number;
    if (major === TAG) {
      need(block[at] >> 5 === BYTES, "a block has a malformed CID");
      const bytes = /** @type {Bytes} */ (value(depth));
      return Cid.read(bytes.slice(1));
    }
    const length = Number(number);
    need(length <= block.length - at, "a block is cut short");
    if (major === BYTES) return take(length);
    if (major === TEXT) return toText(take(length));
    need(depth < CBOR_DEPTH, "a block is nested too deeply");
    if (major === LIST) return Array.from({ length }, () => value(depth + 1));
    return new Map(Array.from({ length }, () => [value(depth + 1), value(depth + 1)]));
  }

  const whole = value(0);
  need(same(encode(whole), block), "a block is not strict DAG-CBOR");
  return whole;
}

/** @param {unknown} value @returns {Bytes} */
export function encode(value) {
  if (typeof value === "boolean" || value === null) return head(SIMPLE, 20 + CONSTANTS.indexOf(value));
  if (typeof value === "bigint") return value < 0n ? head(NEGATIVE, -1n - value) : head(UNSIGNED, value);
  if (typeof value === "number" && Number.isFinite(value)) {
    const bytes = Uint8Array.of(0xfb, 0, 0, 0, 0, 0, 0, 0, 0);
    new DataView(bytes.buffer).setFloat64(1, value);
    return bytes;
  }
  if (typeof value === "string" && value.isWellFormed()) return counted(TEXT, join(value));
  if (value instanceof Uint8Array) return counted(BYTES, value);
  if (value instanceof Cid) return join(head(TAG, 42), counted(BYTES, join([0], value.bytes)));
  if (Array.isArray(value)) return sequence(LIST, value.map(encode));
  if (value instanceof Map && [...value.keys()].every((key) => typeof key === "string")) {
    // An encoded key starts with its length, so this sorts by length and then by bytes.
    return sequence(MAP, [...value].map(([key, member]) => join(encode(key), encode(member))).sort(compare));
  }
  throw new Fault("a value cannot be written as DAG-CBOR");
}

/** @param {number} major @param {number | bigint} argument */
function head(major, argument) {
  const number = BigInt(argument);
  if (number < 24n) return Uint8Array.of((major << 5) | Number(number));
  const width = [8n, 16n, 32n, 64n].findIndex((bits) => number >> bits === 0n);
  need(width >= 0, "a number is too large");
  const bytes = new Uint8Array(8);
  new DataView(bytes.buffer).setBigUint64(0, number);
  return join([(major << 5) | (24 + width)], bytes.subarray(8 - (1 << width)));
}

/** @param {number} major @param {Uint8Array} bytes */
const counted = (major, bytes) => join(head(major, bytes.length), bytes);

/** @param {number} major @param {Bytes[]} items */
const sequence = (major, items) => concatenate([head(major, items.length), ...items]);
