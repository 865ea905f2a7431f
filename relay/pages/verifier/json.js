// JSON, read strictly. `JSON.parse` would keep the last of two members with one name, and round large numbers.

import { Fault, need } from "./bytes.js";

const SCALAR = /true|false|null|-?(?:0|[1-9]\d{0,99})(\.\d+)?([eE][+-]?\d+)?/y;

/** @param {string} source @param {number} deepest how many levels of lists and maps @returns {unknown} */
export function parseJson(source, deepest) {
  let at = 0;

  function peek() {
    while (at < source.length && " \t\n\r".includes(source[at])) at++;
    return source[at];
  }

  /** @param {string} mark */
  const take = (mark) => peek() === mark && ++at > 0;

  /** @param {string} mark */
  const expect = (mark) => need(take(mark), "it is not JSON, or is cut short");

  /** @returns {string} */
  function string() {
    expect('"');
    const start = at - 1;
    while (at < source.length && source[at] !== '"') at += source[at] === "\\" ? 2 : 1;
    try {
      return JSON.parse(source.slice(start, ++at));
    } catch {
      throw new Fault("it is not JSON, or is cut short");
    }
  }

  /** @param {string} end @param {() => void} item */
  function items(end, item) {
    if (take(end)) return;
    do item();
    while (take(","));
    expect(end);
  }

  /** @param {number} depth @returns {unknown} */
  function value(depth) {
    need(depth <= deepest || !"[{".includes(peek()), "it is nested too deeply");
    if (take("[")) {
      /** @type {unknown[]} */
      const list = [];
      items("]", () => list.push(value(depth + 1)));
      return list;
    }
    if (take("{")) {
      const map = new Map();
      items("}", () => {
        const key = string();
        need(!map.has(key), "it gives a member twice");
        expect(":");
        map.set(key, value(depth + 1));
      });
      return map;
    }
    if (peek() === '"') return string();
    SCALAR.lastIndex = at;
    const found = SCALAR.exec(source);
    need(found, "it is not JSON, or is cut short");
    at = SCALAR.lastIndex;
    const [token, fraction, exponent] = found;
    return /\d/.test(token) && !fraction && !exponent ? BigInt(token) : JSON.parse(token);
  }

  const whole = value(1);
  need(peek() === undefined, "something follows its end");
  return whole;
}
