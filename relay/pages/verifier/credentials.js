// Someone's signed word about the sender or a recipient (docs/credentials.md).
//
// WebCrypto has neither secp256k1 nor JSON-LD, so a credential that needs one is `unchecked`: nothing in it is read.

import { Fault, fromBase64Url, fromDidKey, join, need, same, sha256, toHex, toText } from "./bytes.js";
import { parseJson } from "./json.js";
import { adds, mergeKeyLogs, readKeyLog, stateOf } from "./keylog.js";
import { isSignedBy } from "./signed.js";
import { YEAR_10000 } from "./stamps.js";
import { anything, base64, listOf, mapOf, orNull, record, text } from "./values.js";

/** @import {Bytes} from "./bytes.js" */
/** @import {KeyLog} from "./keylog.js" */
/** @typedef {Map<string, unknown>} Members */
/** @typedef {{status: "unchecked", subject: string} | Awaited<ReturnType<typeof judge>>} Credential */

const MAX_CREDENTIAL = 512 << 10;
const CREDENTIAL_DEPTH = 32;
const SKEW = 300; // seconds by which an issuer's clock may be ahead
const [MODEL_1, MODEL_2] = ["https://www.w3.org/2018/credentials/v1", "https://www.w3.org/ns/credentials/v2"];
const [ED25519, SECP256K1] = ["ed01", "e701"]; // how a did:key starts

/** @type {Record<string, {alg: string, namedCurve: string, hash: string} | undefined>} */
const CURVES = {
  8024: { alg: "ES256", namedCurve: "P-256", hash: "SHA-256" },
  8124: { alg: "ES384", namedCurve: "P-384", hash: "SHA-384" },
  8224: { alg: "ES512", namedCurve: "P-521", hash: "SHA-512" },
};

const CONDITIONS = {
  credentialStatus: "whether its issuer's status list has withdrawn it",
  credentialSchema: "whether it fits the schema that it names",
  termsOfUse: "its terms of use",
};

const MEMBERS = mapOf(anything);
const EVIDENCE = record({ person: text, entries: listOf(base64()) }, { open: true });
export const VOUCHED = record({ about: text, credential: text, sha256: text });

/** The data model lets one value stand for a list of one.
 * @param {unknown} value @returns {unknown[]} */
const listed = (value) => (Array.isArray(value) ? value : value === undefined || value === null ? [] : [value]);

/** @param {unknown} value */
const idOf = (value) => orNull(text)((value instanceof Map ? value.get("id") : value) ?? null, "an identifier");

/** Where the JWT and the credential in it both name a party, they must agree.
 * @param {unknown} outer @param {unknown} inner */
function agreed(outer, inner) {
  const named = new Set([idOf(outer), idOf(inner)].filter((each) => each !== null));
  need(named.size === 1, "a credential names no issuer or subject, or two");
  return [...named][0];
}

/** RFC 3339, in UTC unless it says otherwise. `Date.parse` alone would take the 30th of February.
 * @param {unknown} value */
function secondsOf(value) {
  const date = text(value, "a date").toUpperCase();
  const day = date.slice(0, 10);
  const isDay = /^\d{4}-\d\d-\d\d$/.test(day) && new Date(day).toJSON()?.startsWith(day);
  return isDay ? Date.parse(date.replace(/[T ][\d:.]+$/, "$&Z")) / 1000 : NaN;
}

/** The JWT's claims and the credential's dates that are there, in seconds.
 * @param {Members} payload @param {string} claim @param {Members} document @param {string[]} members */
function timesOf(payload, claim, document, members) {
  const times = members.filter((member) => document.has(member)).map((member) => secondsOf(document.get(member)));
  const stated = payload.get(claim);
  if (stated !== undefined) times.push(typeof stated === "bigint" || typeof stated === "number" ? Number(stated) : NaN);
  need(
    times.every((time) => time >= -62_135_596_800 && time < YEAR_10000),
    "a credential has a malformed date",
  );
  return times;
}

/** Check a JWT's signature, under the key that its issuer's DID holds. Null if that cannot be done here.
 * @param {string} token */
async function openToken(token) {
  const parts = token.split(".").map(fromBase64Url);
  need(parts.length === 3 && token.length <= MAX_CREDENTIAL, "a credential is malformed");
  const [header, payload] = parts
    .slice(0, 2)
    .map((part) => MEMBERS(parseJson(toText(part), CREDENTIAL_DEPTH), "a credential"));
  const plain = /^(application\/)?(jwt|vc\+(ld\+(json\+)?)?jwt)$/i.test(
    text(header.has("typ") ? header.get("typ") : "jwt", "“typ”"),
  );
  need(plain && !header.has("crit") && !payload.has("vp"), "a credential is not a plain JWT credential");
  const document = payload.has("vc") ? MEMBERS(payload.get("vc"), "“vc”") : payload;
  const signer = agreed(payload.get("iss"), document.get("issuer"));
  need(!document.has("issuer") || idOf(document.get("issuer")) === signer, "a credential names no issuer");
  const fragment = signer.replace("did:key:", "#");
  const kid = text(header.has("kid") ? header.get("kid") : signer, "“kid”");
  need([signer, signer + fragment, fragment].includes(kid), "a credential names a key that is not its issuer's");

  const bytes = fromDidKey(signer);
  const [kind, key] = [toHex(bytes.slice(0, 2)), bytes.slice(2)];
  const [alg, curve, message] = [header.get("alg"), CURVES[kind], join(token.slice(0, token.lastIndexOf(".")))];
  if (kind === SECP256K1 && alg === "ES256K") return null;
  let good = kind === ED25519 && (alg === "EdDSA" || alg === "Ed25519") && (await isSignedBy(key, parts[2], message));
  if (curve && alg === curve.alg) {
    const algorithm = { name: "ECDSA", ...curve };
    const imported = await crypto.subtle.importKey("raw", key, algorithm, false, ["verify"]).catch(() => null);
    if (!imported) return null; // not every browser reads a compressed point
    good = await crypto.subtle.verify(algorithm, imported, parts[2], message);
  }
  need(good, "the signature on a credential is false");
  return { payload, document, signer, key };
}

/** On whose word a credential stands, and whether its key still speaks for them.
 * @param {Members} document @param {string} signer @param {Bytes} key @param {Map<string, KeyLog>} logs */
async function issuerOf(document, signer, key, logs) {
  const [given, another] = listed(document.get("evidence")).filter(
    (each) => each instanceof Map && listed(each.get("type")).includes("PassepartoutKeyLog"),
  );
  if (!given) {
    const successor = logs.get(signer)?.standing.findLast((entry) => entry.successor)?.successor;
    return { issuer: signer, stands: same(successor ?? key, key) };
  }
  const { person, entries } = EVIDENCE(given, "a credential's key log");
  const [carried, held] = [await readKeyLog(person, entries), logs.get(person)];
  need(!another && carried.entries.some((entry) => adds(entry, key)), "a credential's key is not its issuer's device");
  try {
    const copies = held ? [carried, await mergeKeyLogs(person, held, carried)] : [carried];
    return { issuer: person, stands: copies.every((log) => !log.contested && stateOf(log, key) === "live") };
  } catch (error) {
    if (error instanceof Fault) return { issuer: person, stands: false }; // no honest log outgrows its limits so
    throw error;
  }
}

/** @param {NonNullable<Awaited<ReturnType<typeof openToken>>>} token
 * @param {Map<string, KeyLog>} logs @param {number} now */
async function judge({ payload, document, signer, key }, logs, now) {
  const [model] = listed(document.get("@context"));
  const types = listOf(text)(listed(document.get("type")), "a credential's type");
  const known = (model === MODEL_1 || model === MODEL_2) && types.includes("VerifiableCredential");
  need(known, "a credential is not in the W3C's form");
  orNull(text)((document.has("id") ? document.get("id") : payload.get("jti")) ?? null, "a credential's id");
  const subjects = document.has("credentialSubject") ? listed(document.get("credentialSubject")) : [new Map()];
  const [claims] = listOf(MEMBERS)(subjects, "a credential's subject");
  need(subjects.length === 1, "a credential is not about exactly one person");
  const subject = agreed(payload.get("sub"), claims);
  claims.delete("id");

  const starts = timesOf(payload, "nbf", document, ["issuanceDate", "validFrom"]);
  if (payload.has("vc") && !payload.has("nbf") && !document.has("issuanceDate")) {
    starts.push(...timesOf(payload, "iat", document, []));
  }
  need(model === MODEL_2 || starts.length, "a credential has no date of issue");
  const ends = timesOf(payload, "exp", document, ["expirationDate", "validUntil"]);
  const { issuer, stands } = await issuerOf(document, signer, key, logs);
  const dated = now + SKEW < Math.max(...starts) ? "early" : now >= Math.min(...ends) ? "expired" : "valid";
  /** @type {"valid" | "void" | "early" | "expired"} */
  const status = stands ? dated : "void";

  const unchecked = Object.entries(CONDITIONS).flatMap(([member, what]) => (document.has(member) ? [what] : []));
  if (payload.has("aud")) unchecked.push("whether you are the audience that it names");
  const name = claims.get("name");
  return { status, issuer, subject, name: typeof name === "string" ? name : null, claims, unchecked };
}

/** @param {ReturnType<typeof VOUCHED>[]} given @param {string[]} parties those whom the proof shows
 * @param {Map<string, KeyLog>} logs those that it carries @param {number} now */
export async function checkCredentials(given, parties, logs, now) {
  need(new Set(given.map((each) => each.sha256)).size === given.length, "a credential is given twice");
  /** @type {Credential[]} */
  const credentials = [];
  for (const { about, credential, sha256: hash } of given) {
    need(toHex(await sha256(credential)) === hash, "a credential was changed");
    const token = credential.startsWith("{") ? null : await openToken(credential);
    /** @type {Credential} */
    const found = token ? await judge(token, logs, now) : { status: "unchecked", subject: about };
    need(
      found.subject === about && parties.includes(about),
      "a credential is about someone whom the proof does not show",
    );
    credentials.push(found);
  }
  return credentials;
}
