// Finding a proof in a file: its own, or a certificate (docs/protocol.md, "The file").

import { Fault, fromBase64, need } from "./bytes.js";
import { parseJson } from "./json.js";

/** @import {Bytes} from "./bytes.js" */

const MAX_PROOF = 16 << 20;
const PROOF_DEPTH = 64;
export const MAX_FILE = 48 << 20; // a certificate holds its proof in base64, and its words besides
const EMBEDDED = '<a download="proof.json" href="data:application/json;base64,';

/** The file is no proof at all, which is not to say that it is a false one. */
export class NotAProof extends Error {}

/** @param {Bytes} data @param {boolean} fatal whether to refuse what is not text */
function textOfFile(data, fatal) {
  const [a, b] = data;
  const little = (a === 0xff && b === 0xfe) || (a !== 0 && b === 0);
  const big = (a === 0xfe && b === 0xff) || a === 0;
  try {
    return new TextDecoder(little ? "utf-16le" : big ? "utf-16be" : "utf-8", { fatal }).decode(data);
  } catch {
    throw new Fault("it is not text");
  }
}

/** The members of the proof. A certificate's own words are not read.
 * @param {Bytes} data */
export function readProof(data) {
  try {
    need(data.length > 0, "it is empty");
    need(data.length <= MAX_FILE, "it is too large");
    const page = textOfFile(data, false);
    const certificate = /^\s*</.test(page);
    if (certificate) {
      const [, embedded, another] = page.split(EMBEDDED, 3);
      need(embedded && another === undefined, "it is a web page that does not hold exactly one proof");
      need(embedded.includes('"'), "it is cut short");
      data = fromBase64(embedded.slice(0, embedded.indexOf('"')));
    }
    need(data.length <= MAX_PROOF, "it is too large");
    const source = textOfFile(data, true);
    const members = parseJson(/^```\w*\s([^]*)```$/.exec(source.trim())?.[1] ?? source, PROOF_DEPTH); // as pasted from a chat
    need(members instanceof Map && (members.has("format") || members.has("shows")), "it is some other kind of file");
    return { members: /** @type {Map<string, unknown>} */ (members), certificate };
  } catch (error) {
    throw error instanceof Fault ? new NotAProof(error.message) : error;
  }
}
