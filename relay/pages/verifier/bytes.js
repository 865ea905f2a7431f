// Bytes, their spellings as text, and the one kind of error that a false proof raises.

/** @typedef {Uint8Array<ArrayBuffer>} Bytes */

/** Something in the proof does not hold. The message says what. */
export class Fault extends Error {}

/** @type {(condition: unknown, otherwise: string) => asserts condition} */
export const need = (condition, otherwise) => {
  if (!condition) throw new Fault(otherwise);
};

/** The protocol's `‖`. Text counts as its UTF-8.
 * @param {(Uint8Array | number[] | string)[]} parts */
export const join = (...parts) =>
  concatenate(parts.map((part) => (typeof part === "string" ? new TextEncoder().encode(part) : part)));

/** @param {ArrayLike<number>[]} pieces */
export function concatenate(pieces) {
  const whole = new Uint8Array(pieces.reduce((size, piece) => size + piece.length, 0));
  let at = 0;
  for (const piece of pieces) {
    whole.set(piece, at);
    at += piece.length;
  }
  return whole;
}

/** @param {Uint8Array} a @param {Uint8Array} b */
export function compare(a, b) {
  const at = a.findIndex((byte, index) => byte !== b[index]);
  return at < 0 || at >= b.length ? a.length - b.length : a[at] - b[at];
}

/** @param {Uint8Array} a @param {Uint8Array} b */
export const same = (a, b) => compare(a, b) === 0;

/** @param {(Uint8Array | number[] | string)[]} parts */
export const sha256 = async (...parts) => new Uint8Array(await crypto.subtle.digest("SHA-256", join(...parts)));

/** @param {Uint8Array} bytes */
export const toHex = (bytes) => Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join("");

/** Big-endian. @param {Uint8Array} bytes */
export const toInteger = (bytes) => BigInt(`0x0${toHex(bytes)}`);

/** @param {Uint8Array} bytes */
export function toText(bytes) {
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    throw new Fault("a text is not UTF-8");
  }
}

/** Only the one spelling is taken: `atob` alone would skip spaces and spare bits.
 * @param {string} text */
export function fromBase64(text) {
  need(text.length % 4 === 0 && !/[^A-Za-z0-9+/]/.test(text.replace(/==?$/, "")), "some bytes are not in base64");
  const binary = atob(text);
  need(btoa(binary) === text, "some bytes are not in canonical base64");
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = binary.charCodeAt(at);
  return bytes;
}

/** @param {string} text */
export function fromBase64Url(text) {
  need(!/[^\w-]/.test(text), "some bytes are not in base64url");
  return fromBase64(text.replaceAll("-", "+").replaceAll("_", "/") + "=".repeat(-text.length & 3));
}

/** @param {Uint8Array} bytes */
export function toBase32(bytes) {
  const bits = Array.from(bytes, (byte) => byte.toString(2).padStart(8, "0")).join("");
  return bits.replace(/.{1,5}/g, (five) => "abcdefghijklmnopqrstuvwxyz234567"[parseInt(five.padEnd(5, "0"), 2)]);
}

/** The bytes in a `did:key`: a multicodec prefix, which never starts with zero, and a public key.
 * @param {string} did */
export function fromDidKey(did) {
  const digits = /^did:key:z([2-9A-HJ-NP-Za-km-z][1-9A-HJ-NP-Za-km-z]{0,1023})$/.exec(did)?.[1];
  need(digits, "an identifier is not a did:key");
  let number = 0n;
  for (const digit of digits) {
    number = number * 58n + BigInt("123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz".indexOf(digit));
  }
  const bytes = [];
  for (; number; number >>= 8n) bytes.unshift(Number(number & 255n));
  return new Uint8Array(bytes);
}
