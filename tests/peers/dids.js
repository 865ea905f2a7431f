// Keys and DIDs for the Node.js peers, written apart from Passepartout's so that each checks the other.
// didcomm-node refuses `Multikey` and relative key ids, so documents are given to it as JWKs with absolute ids.
"use strict";
const { ECDH, generateKeyPairSync } = require("node:crypto");

const BASE58 = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
const CODECS = { Ed25519: "ed01", X25519: "ec01", "P-256": "8024", secp256k1: "e701" };
const GROUPS = { "P-256": "prime256v1", secp256k1: "secp256k1" };

const hex = (base64url) => Buffer.from(base64url, "base64url").toString("hex");
const base64url = (hex) => Buffer.from(hex, "hex").toString("base64url");

function generate(crv) {
  const [type, namedCurve] = crv in GROUPS ? ["ec", GROUPS[crv]] : [crv.toLowerCase()];
  return generateKeyPairSync(type, { namedCurve, privateKeyEncoding: { format: "jwk" } }).privateKey;
}

function multibase({ crv, x, y }) {
  const point = y ? ECDH.convertKey(`04${hex(x)}${hex(y)}`, GROUPS[crv], "hex", "hex", "compressed") : hex(x);
  let text = "";
  for (let rest = BigInt(`0x${CODECS[crv]}${point}`); rest; rest /= 58n) text = BASE58[rest % 58n] + text;
  return `z${text}`;
}

function publicJwk(multibase) {
  const digits = [...multibase.slice(1)].map((digit) => BigInt(BASE58.indexOf(digit)));
  const data = digits.reduce((sum, digit) => sum * 58n + digit).toString(16);
  const crv = Object.keys(CODECS).find((name) => data.startsWith(CODECS[name]));
  if (!(crv in GROUPS)) return { kty: "OKP", crv, x: base64url(data.slice(4)) };
  const xy = ECDH.convertKey(data.slice(4), GROUPS[crv], "hex", "hex", "uncompressed").slice(2);
  return { kty: "EC", crv, x: base64url(xy.slice(0, 64)), y: base64url(xy.slice(64)) };
}

function resolve(did) {
  const parts = did.split(".").slice(1);
  const keys = did.startsWith("did:key:")
    ? [{ purposes: "VE", id: `${did}#${did.slice(8)}`, key: did.slice(8) }]
    : parts
        .filter((part) => part[0] !== "S")
        .map((part, index) => ({ purposes: part[0], id: `${did}#key-${index + 1}`, key: part.slice(1) }));
  const usedFor = (purpose) => keys.filter(({ purposes }) => purposes.includes(purpose)).map(({ id }) => id);
  return {
    id: did,
    authentication: usedFor("V"),
    keyAgreement: usedFor("E"),
    verificationMethod: keys.map(({ id, key }) => ({
      id,
      type: "JsonWebKey2020",
      controller: did,
      publicKeyJwk: publicJwk(key),
    })),
    service: parts
      .filter((part) => part[0] === "S")
      .map((part) => JSON.parse(Buffer.from(part.slice(1), "base64url")).s)
      .map(({ uri, a, r = [] }, index) => ({
        id: `${did}#service-${index}`,
        type: "DIDCommMessaging",
        serviceEndpoint: { uri, accept: a, routingKeys: r },
      })),
  };
}

const held = new Map();

function create({ signing = "Ed25519", agreement = "X25519", uri = null, routing_keys = [] } = {}) {
  const jwks = [generate(agreement), generate(signing)]; // in the other order from Passepartout's
  let did = `did:peer:2.E${multibase(jwks[0])}.V${multibase(jwks[1])}`;
  if (uri) {
    const service = { t: "dm", s: { uri, a: ["didcomm/v2"], r: routing_keys } };
    did += `.S${Buffer.from(JSON.stringify(service)).toString("base64url")}`;
  }
  jwks.forEach((privateKeyJwk, index) => {
    const id = `${did}#key-${index + 1}`;
    held.set(id, { id, type: "JsonWebKey2020", privateKeyJwk });
  });
  return did;
}

module.exports = {
  create,
  resolver: { resolve: async (did) => resolve(did) },
  secrets: {
    get_secret: async (id) => held.get(id) ?? null,
    find_secrets: async (ids) => ids.filter((id) => held.has(id)),
  },
};
