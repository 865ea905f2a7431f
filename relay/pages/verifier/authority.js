// An RFC 3161 time stamp: what it is for, and the time in it. Who signed it is not checked, and the page says so.

import { need, same, sha256, toHex, toInteger, toText } from "./bytes.js";
import { leafOf } from "./stamps.js";
import { base64, record, text } from "./values.js";

/** @import {Bytes} from "./bytes.js" */
/** @import {Cid} from "./values.js" */

const [INTEGER, OCTETS, OID, GENERALIZED_TIME, SEQUENCE, EXPLICIT] = [0x02, 0x04, 0x06, 0x18, 0x30, 0xa0];
const SHA256_OID = "608648016503040201";
const MALFORMED = "the authority's stamp is malformed";

export const TSA = record({ salt: base64(32), reply: base64(), sha256: text });

/** Walk down DER. Each step is the place of an element among its siblings, and the tag that it must have.
 * @param {Bytes} der @param {[number, number][]} steps */
function descend(der, ...steps) {
  for (const [place, tag] of steps) {
    let [at, start, end] = [0, 0, 0];
    for (let passed = 0; passed <= place; passed++) {
      at = end;
      need(at + 2 <= der.length, MALFORMED);
      const long = der[at + 1] >= 0x80;
      start = at + 2 + (long ? der[at + 1] - 0x80 : 0);
      end = start + (long ? Number(toInteger(der.subarray(at + 2, start))) : der[at + 1]);
    }
    need(der[at] === tag && end <= der.length, MALFORMED);
    der = der.subarray(start, end);
  }
  return der;
}

/** @param {ReturnType<typeof TSA>} stamp @param {Cid} cid */
export async function checkAuthority({ salt, reply, sha256: hash }, cid) {
  need(toHex(await sha256(reply)) === hash, "the authority's stamp was changed");
  const response = descend(reply, [0, SEQUENCE]);
  need(toInteger(descend(response, [0, SEQUENCE], [0, INTEGER])) === 0n, "the authority refused to give a stamp");
  const signedData = descend(response, [1, SEQUENCE], [1, EXPLICIT], [0, SEQUENCE]);
  const info = descend(signedData, [2, SEQUENCE], [1, EXPLICIT], [0, OCTETS], [0, SEQUENCE]);
  const imprint = descend(info, [2, SEQUENCE]);
  need(toHex(descend(imprint, [0, SEQUENCE], [0, OID])) === SHA256_OID, "the authority's stamp uses another hash");
  need(
    same(descend(imprint, [1, OCTETS]), await sha256(await leafOf(salt, cid))),
    "the authority's stamp is for something else",
  );
  const written = toText(descend(info, [4, GENERALIZED_TIME]));
  const time = Date.parse(written.replace(/^(\d{4})(\d\d)(\d\d)(\d\d)(\d\d)(\d\d(?:\.\d+)?)Z$/, "$1-$2-$3T$4:$5:$6Z"));
  need(Number.isFinite(time), MALFORMED);
  return { time: Math.floor(time / 1000), trusted: false };
}
