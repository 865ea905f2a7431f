// The data model that JSON and DAG-CBOR are both read into, and checks of a value's shape.
//
// A whole number is a bigint and a float is a number, so `1` is never taken for `1.0`. A map is a Map, so no
// member's name means anything to JavaScript.

import { fromBase64, join, need, sha256, toBase32 } from "./bytes.js";

/** @import {Bytes} from "./bytes.js" */
/** @template T @typedef {(value: unknown, name: string) => T} Shape */

export class Cid {
  /** @param {Bytes} bytes */
  constructor(bytes) {
    this.bytes = bytes;
    this.text = `b${toBase32(bytes)}`;
  }

  /** Any well-formed CID can be held: a version, a codec, a hash function, a length, and that many bytes.
   * @param {Bytes} bytes */
  static read(bytes) {
    let at = 0;
    function varint() {
      const size = bytes.subarray(at, at + 9).findIndex((byte) => byte < 0x80) + 1;
      need(size === 1 || (size > 1 && bytes[at + size - 1] > 0), "a block has a malformed CID");
      return bytes.subarray(at, (at += size)).reduceRight((number, byte) => number * 128 + (byte & 127), 0);
    }
    if (bytes.length === 34 && bytes[0] === 0x12 && bytes[1] === 0x20) return new Cid(bytes); // version 0
    const [version, , , length] = [varint(), varint(), varint(), varint()];
    need(version === 1 && at + length === bytes.length && bytes.length <= 256, "a block has a malformed CID");
    return new Cid(bytes);
  }

  /** @param {Bytes} block */
  static async of(block) {
    return new Cid(join([0x01, 0x71, 0x12, 0x20], await sha256(block)));
  }
}

/** @type {Shape<unknown>} */
export const anything = (value) => value;

/** @type {Shape<string>} */
export const text = (value, name) => {
  need(typeof value === "string" && value.isWellFormed(), `${name} is not text`);
  return value;
};

/** @param {number} least @param {number} most @returns {Shape<string>} */
export const textOf = (least, most) => (value, name) => {
  const { length } = [...text(value, name)];
  need(length >= least && length <= most, `${name} is too short or too long`);
  return text(value, name);
};

/** @type {Shape<number>} */
export const count = (value, name) => {
  need(typeof value === "bigint" && value >= 0n && value < 2n ** 53n, `${name} is not a whole number in range`);
  return Number(value);
};

/** @type {Shape<Cid>} */
export const link = (value, name) => {
  need(value instanceof Cid, `${name} is not a CID`);
  return value;
};

/** @param {number} [size] @returns {Shape<Bytes>} */
export const binary = (size) => (value, name) => {
  need(value instanceof Uint8Array && value.length === (size ?? value.length), `${name} has the wrong bytes`);
  return /** @type {Bytes} */ (value);
};

/** @param {number} [size] @returns {Shape<Bytes>} */
export const base64 = (size) => (value, name) => binary(size)(fromBase64(text(value, name)), name);

/** @template T @param {Shape<T>} shape @returns {Shape<T | null>} */
export const orNull = (shape) => (value, name) => (value === null ? null : shape(value, name));

/** @template T @param {Shape<T>} shape @returns {Shape<T[]>} */
export const listOf =
  (shape, most = Infinity) =>
  (value, name) => {
    need(Array.isArray(value), `${name} is not a list`);
    need(value.length <= most, `${name} has more than ${most} items`);
    return value.map((item) => shape(item, `an item of ${name}`));
  };

/** @template T @param {Shape<T>} shape @returns {Shape<Map<string, T>>} */
export const mapOf = (shape) => (value, name) => {
  need(value instanceof Map, `${name} is not a map`);
  return new Map([...value].map(([key, member]) => [key, shape(member, `a member of ${name}`)]));
};

/** A map with these members, and unless it is `open` no others.
 * @template {Record<string, Shape<unknown>>} S
 * @param {S} shapes
 * @returns {Shape<{[K in keyof S]: ReturnType<S[K]>}>} */
export const record =
  (shapes, { open = false } = {}) =>
  (value, name) => {
    need(value instanceof Map, `${name} is not a map`);
    const members = Object.entries(shapes).map(([key, shape]) => {
      need(value.has(key), `${name} lacks “${key}”`);
      return [key, shape(value.get(key), `“${key}”`)];
    });
    need(open || value.size === members.length, `${name} has a member that does not belong`);
    return Object.fromEntries(members);
  };

/** @param {string[]} a @param {string[]} b */
export const sameTexts = (a, b) => a.length === b.length && a.every((each, at) => each === b[at]);
