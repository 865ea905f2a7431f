// A proof, claim by claim (docs/protocol.md, "Proofs"). This is a second implementation of that page, and shares
// no code with `node.proof`.

import { checkAuthority, TSA } from "./authority.js";
import { Fault, need } from "./bytes.js";
import { CHECKABLE, matchHeld, openCheckable, openContent, openRecipients, SHOWN } from "./content.js";
import { checkCredentials, VOUCHED } from "./credentials.js";
import { readProof } from "./file.js";
import { checkSigner, KEYS } from "./keylog.js";
import { isAscending, openSigned } from "./signed.js";
import { checkTime, TIME, YEAR_10000 } from "./stamps.js";
import {
  anything,
  base64,
  binary,
  count,
  link,
  listOf,
  mapOf,
  orNull,
  record,
  sameTexts,
  text,
  textOf,
} from "./values.js";

/** @import {Bytes} from "./bytes.js" */
/** @import {Held} from "./content.js" */
/** @import {KeyLog} from "./keylog.js" */
/** @import {Cid, Shape} from "./values.js" */
/** @typedef {Held & {trust?: string[]}} Options */
/** @typedef {Awaited<ReturnType<typeof checkClaims>>} Shown */
/** @typedef {{valid: false, failed: {claim: string, reason: string}}} Refusal */

/** The claim that rests on each member of the file, and on each first word in `shows`. */
const CLAIMS = new Map(
  Object.entries({
    from: "from",
    to: "to",
    content: "content",
    checkable: "content",
    time: "time",
    tsa: "time",
    receipts: "receipt",
    receipt: "receipt",
    credentials: "credential",
    credential: "credential",
  }),
);

const FROM = record({ did: text, id: text, event: base64(), key_log: KEYS });
const RECEIPTS = listOf(record({ by: text, receipt: base64(), key_log: KEYS, time: orNull(TIME) }), 1000);
const RECEIPT = record({ event: link, by: text, time: count });
const EVENT = record({
  topic: link,
  author: text,
  seq: count,
  prev: orNull(link),
  heads: listOf(link, 64),
  kind: textOf(1, 64),
  time: count,
  body: record({ fields: mapOf(binary(32)) }, { open: true }),
});

/** Check a proof. The verdict has the names that `passepartout verify --json` gives, with times in seconds and
 * `to` always a list. Throws `NotAProof` for any other file.
 * @param {Bytes} data @param {Options} options @returns {Promise<Shown | Refusal>} */
export async function verifyProof(data, options = {}) {
  const { members } = readProof(data);
  let claim = "format";
  const turnTo = (/** @type {string} */ part) => (claim = CLAIMS.get(part) ?? "format");
  try {
    return await checkClaims(checkForm(members, turnTo), options, turnTo);
  } catch (error) {
    if (error instanceof Fault) return { valid: false, failed: { claim, reason: error.message } };
    throw error;
  }
}

/** @param {Map<string, unknown>} members @param {(part: string) => void} turnTo */
function checkForm(members, turnTo) {
  const unread = new Set(members.keys());

  /** @template T @param {string} name @param {Shape<T>} shape */
  function member(name, shape) {
    turnTo(name);
    need(unread.delete(name), `it lacks “${name}”`);
    return shape(members.get(name), `“${name}”`);
  }

  need(member("format", anything) === "passepartout-proof", "it is not in the format of a proof");
  need(member("version", anything) === 1n, "it is of a version that this page does not know");
  const shows = member("shows", listOf(anything));
  need(
    shows.every((label) => typeof label === "string"),
    "“shows” is not a list of texts",
  );
  const parts = {
    from: member("from", FROM),
    to: member("to", orNull(SHOWN)),
    content: member("content", orNull(mapOf(SHOWN))),
    checkable: member("checkable", orNull(CHECKABLE)),
    time: member("time", orNull(TIME)),
    tsa: member("tsa", orNull(TSA)),
  };
  const receipts = member("receipts", RECEIPTS);
  const credentials = unread.has("credentials") ? member("credentials", listOf(VOUCHED, 16)) : null;
  need(credentials?.length !== 0, "its list of credentials is empty");
  turnTo([...unread][0]);
  need(unread.size === 0, "it has a member that does not belong");

  const present = [
    ...Object.entries(parts).flatMap(([name, part]) => (part ? [name] : [])),
    ...receipts.flatMap(({ time }, at) => [`receipt ${at + 1}`, ...(time ? [`receipt ${at + 1} time`] : [])]),
    ...new Set(credentials?.map(({ sha256 }) => `credential ${sha256.slice(0, 16)}`)),
  ];
  const stated = new Set(shows);
  const odd = [...shows.filter((label) => !present.includes(label)), ...present.filter((label) => !stated.has(label))];
  turnTo(odd.sort()[0]?.split(" ")[0]);
  need(sameTexts(shows, present), "its parts are not those that it says it shows");
  return { ...parts, receipts, credentials: credentials ?? [] };
}

/** @param {ReturnType<typeof checkForm>} proof @param {Options} options @param {(part: string) => void} turnTo */
async function checkClaims(proof, { trust = [], ...held }, turnTo) {
  turnTo("from");
  const { cid, commitments, claimed_time, signer, log } = await checkSender(proof.from);
  const logs = new Map([[signer.did, log]]);

  turnTo("to");
  const to = proof.to && (await openRecipients(commitments, proof.to));

  turnTo("content");
  const content = proof.content && (await openContent(commitments, proof.content));
  const digests = proof.checkable ? await openCheckable(commitments, proof.checkable) : (content?.digests ?? null);
  const matched = await matchHeld(digests, held);

  turnTo("time");
  const notarized = proof.time && (await checkTime(proof.time, cid, trust));

  turnTo("receipt");
  const receipts = await checkReceipts(proof.receipts, cid, to ?? [], trust, logs);

  turnTo("tsa");
  const tsa = proof.tsa && (await checkAuthority(proof.tsa, cid));

  turnTo("credential");
  const credentials = await checkCredentials(proof.credentials, [signer.did, ...(to ?? [])], logs, Date.now() / 1000);

  return {
    valid: /** @type {const} */ (true),
    id: cid.text,
    from: signer.did,
    to,
    content: content?.text ?? held.text ?? null,
    files: content?.files ?? null,
    checkable: Boolean(digests?.size),
    matched,
    claimed_time,
    notarized,
    tsa,
    signer,
    receipts,
    credentials,
  };
}

/** @param {ReturnType<typeof FROM>} sender */
async function checkSender({ did, id, event, key_log }) {
  const { cid, keys, body } = await openSigned(event, "event", EVENT);
  const { author, kind, seq, prev, heads } = body;
  need(cid.text === id, "the message has another id");
  need(author === did, "the message is by someone else");
  need(kind === "message", "what was signed is not a message");
  need(seq >= 1 && (seq === 1) === (prev === null), "the message has no proper place in its conversation");
  need(isAscending(heads) && !heads.some((head) => head.text === prev?.text), "the message's parents are malformed");
  return {
    cid,
    commitments: body.body.fields,
    claimed_time: Math.min(body.time, YEAR_10000 - 1),
    ...(await checkSigner(did, key_log, keys[0])),
  };
}

/** @param {ReturnType<typeof RECEIPTS>} given @param {Cid} event @param {string[]} recipients
 * @param {string[]} trust @param {Map<string, KeyLog>} logs gains each recipient's */
async function checkReceipts(given, event, recipients, trust, logs) {
  const awaited = new Set(recipients);
  const receipts = [];
  for (const { by, receipt, key_log, time } of given) {
    const { cid, keys, body } = await openSigned(receipt, "receipt", RECEIPT);
    need(body.event.text === event.text && body.by === by, "a receipt is for another message, or by someone else");
    need(awaited.delete(by), "a receipt is repeated, or is not by a recipient whom the proof shows");
    const { signer, log } = await checkSigner(by, key_log, keys[0]);
    logs.set(by, log);
    receipts.push({ ...signer, notarized: time && (await checkTime(time, cid, trust)) });
  }
  return receipts;
}
