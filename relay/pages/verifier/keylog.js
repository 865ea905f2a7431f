// Which devices speak for a person (docs/protocol.md, "The key log").

import { compare, fromDidKey, need, same } from "./bytes.js";
import { isAscending, openSigned } from "./signed.js";
import { base64, binary, count, link, listOf, orNull, record, sameTexts, text } from "./values.js";

/** @import {Bytes} from "./bytes.js" */
/** @import {Cid} from "./values.js" */
/** @typedef {ReturnType<typeof ENTRY> & {block: Bytes, cid: Cid, root: Bytes, height: number, ancestors: Set<Entry>}} Entry */
/** @typedef {{entries: Entry[], standing: Entry[], contested: boolean}} KeyLog */

const MAX_ENTRIES = 256;
const MAX_LOG = 128 << 10;
const MAX_CHANGES = 32;
const MAX_VOID = 16;

const ENTRY = record({
  did: text,
  parents: listOf(link),
  time: count,
  add: listOf(record({ sign: binary(32), agree: binary(32) }), MAX_CHANGES),
  revoke: listOf(binary(32), MAX_CHANGES),
  recovery: orNull(binary(32)),
  successor: orNull(binary(32)),
});

export const KEYS = record({ heads: listOf(text), entries: listOf(base64()) });

/** @param {Entry} a @param {Entry} b */
const byCid = (a, b) => compare(a.cid.bytes, b.cid.bytes);

/** @param {string} did */
export function ed25519Of(did) {
  const bytes = fromDidKey(did);
  need(bytes.length === 34 && bytes[0] === 0xed && bytes[1] === 0x01, "an identifier is not of an Ed25519 key");
  return bytes.slice(2);
}

/** Check the entries, in whatever order they come, and work out which of them stand.
 * @param {string} did @param {Bytes[]} blocks @returns {Promise<KeyLog>} */
export async function readKeyLog(did, blocks) {
  const size = blocks.reduce((sum, block) => sum + block.length, 0);
  need(size > 0 && blocks.length <= MAX_ENTRIES && size <= MAX_LOG, "the key log is empty or too large");
  const first = ed25519Of(did);
  const opened = await Promise.all(blocks.map((block) => openSigned(block, "key", ENTRY)));
  const byName = new Map(opened.map((each) => [each.cid.text, each]));
  /** @type {Map<string, Entry>} */
  const placed = new Map();

  /** @param {Cid} cid @returns {Entry} */
  function place(cid) {
    const [known, signed] = [placed.get(cid.text), byName.get(cid.text)];
    if (known) return known;
    need(signed, "the key log lacks an entry that another builds on");
    const {
      block,
      keys: [root, second],
      body,
    } = signed;
    need(body.did === did, "the key log is someone else's");
    need(isAscending(body.parents), "an entry's parents are out of order");
    need(body.successor ? second && same(second, body.successor) : !second, "an entry has the wrong signers");
    const parents = body.parents.map(place);
    const ancestors = new Set(parents.flatMap((parent) => [parent, ...parent.ancestors]));
    const entitled = same(root, first) || [...ancestors].some((each) => each.successor && same(each.successor, root));
    need(entitled, "an entry of the key log is signed by a key that is not its owner's");
    const entry = {
      ...body,
      block,
      cid,
      root,
      ancestors,
      height: 1 + Math.max(0, ...parents.map((each) => each.height)),
    };
    placed.set(cid.text, entry);
    return entry;
  }

  const entries = opened.map((each) => place(each.cid));
  return { entries, ...follow(first, [...placed.values()]) };
}

/** Rule 2: follow the hand-overs from one root to the next.
 * @param {Bytes} root @param {Entry[]} entries @returns {Omit<KeyLog, "entries">} */
function follow(root, entries) {
  const own = entries.filter((entry) => same(entry.root, root));
  const handOvers = own.filter((entry) => entry.successor);
  const earliest = handOvers.filter((entry) => !handOvers.some((other) => entry.ancestors.has(other)));
  const standing = own.filter((entry) => earliest.every((handOver) => handOver.ancestors.has(entry)));
  const [only] = earliest;
  if (earliest.length > 1 || !only?.successor) return { standing, contested: earliest.length > 1 };
  const later = follow(
    only.successor,
    entries.filter((entry) => entry.ancestors.has(only)),
  );
  return { standing: [...standing, only, ...later.standing], contested: later.contested };
}

/** Rule 3. @param {KeyLog} log @param {Bytes} device */
export function stateOf({ standing }, device) {
  if (!standing.some((entry) => adds(entry, device))) return "void";
  return standing.some((entry) => entry.revoke.some((key) => same(key, device))) ? "revoked" : "live";
}

/** @param {Entry} entry @param {Bytes} device */
export const adds = (entry, device) => entry.add.some(({ sign }) => same(sign, device));

/** The union of two copies, less any rival of a hand-over that the first has followed.
 * @param {string} did @param {KeyLog} held @param {KeyLog} other */
export function mergeKeyLogs(did, held, other) {
  const news = other.entries.filter((entry) => !held.entries.some((each) => byCid(each, entry) === 0));
  const followed = held.standing.filter((entry) => entry.successor);
  /** @param {Entry} entry */
  const defies = (entry) => followed.some((ours) => ![...entry.ancestors].some((each) => byCid(each, ours) === 0));
  const rivals = news.filter((entry) => entry.successor && defies(entry));
  const kept = news.filter((entry) => !rivals.some((rival) => rival === entry || entry.ancestors.has(rival)));
  return readKeyLog(
    did,
    [...held.entries, ...kept].map((entry) => entry.block),
  );
}

/** Check that a device is a person's, by the key log that a proof shows.
 * @param {string} did @param {ReturnType<typeof KEYS>} shown @param {Bytes} device */
export async function checkSigner(did, shown, device) {
  const log = await readKeyLog(did, shown.entries);
  const { entries, standing } = log;
  const ordered = entries
    .slice(1)
    .every((entry, at) => (entries[at].height - entry.height || byCid(entries[at], entry)) < 0);
  need(ordered, "the key log is not in its proper order");
  need(!log.contested, "the key log is contested: two keys each claim to have taken over");
  const heads = standing.filter((entry) => !standing.some((other) => other.ancestors.has(entry)));
  need(
    sameTexts(
      heads.sort(byCid).map((entry) => entry.cid.text),
      shown.heads,
    ),
    "the key log has other heads",
  );
  const needed = new Set(heads.flatMap((head) => [head, ...head.ancestors]));
  need(entries.length - needed.size <= MAX_VOID, "the key log has too many entries that do not stand");
  const state = stateOf(log, device);
  need(state !== "void", "the device that signed is not in its owner's key log");
  return { log, signer: { did, key_log: shown.heads, revoked: state === "revoked" } };
}
