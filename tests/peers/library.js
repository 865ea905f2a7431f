// What the driver and the agent share: didcomm-node's pack and unpack, and a loop over JSON lines.
"use strict";
const { createInterface } = require("node:readline");
const { FromPrior, Message } = require("didcomm-node");
const { resolver, secrets } = require("./dids.js");

const CIPHERS = {
  "A256CBC-HS512": "A256cbcHs512EcdhEsA256kw",
  A256GCM: "A256gcmEcdhEsA256kw",
  XC20P: "Xc20pEcdhEsA256kw",
};

// Gives the envelope, and the URL to post it to if the library wrapped it for a mediator.
async function pack({ message, prior, to, authcrypt, sign, hide_sender = false, enc = "XC20P", forward = false }) {
  const value = { typ: "application/didcomm-plain+json", ...message };
  if (prior) {
    [value.from_prior] = await new FromPrior({ iss: prior, sub: value.from }).pack(null, resolver, secrets);
  }
  const plaintext = new Message(value);
  if (!to && !sign) return [await plaintext.pack_plaintext(resolver)];
  if (!to) return [(await plaintext.pack_signed(value.from, resolver, secrets))[0]];
  const [sender, signer] = [authcrypt, sign].map((wanted) => (wanted ? value.from : null));
  const options = { forward, protect_sender: hide_sender, enc_alg_anon: CIPHERS[enc] };
  const [envelope, metadata] = await plaintext.pack_encrypted(to, sender, signer, resolver, secrets, options);
  return [envelope, metadata.messaging_service?.service_endpoint];
}

async function unpack({ envelope }) {
  const [message, metadata] = await Message.unpack(envelope, resolver, secrets, { unwrap_re_wrapping_forward: false });
  return {
    message: message.as_value(),
    encrypted: metadata.encrypted,
    authcrypted_by: metadata.encrypted_from_kid ?? null,
    signed_by: metadata.sign_from ?? null,
    prior_key: metadata.from_prior_issuer_kid ?? null,
  };
}

// `{"call", ...}` in, `{"result"}` or `{"error"}` out.
async function serve(calls) {
  for await (const line of createInterface({ input: process.stdin })) {
    const { call, ...request } = JSON.parse(line);
    try {
      console.log(JSON.stringify({ result: (await calls[call](request)) ?? null }));
    } catch (error) {
      console.log(JSON.stringify({ error: String(error) }));
    }
  }
}

module.exports = { pack, serve, unpack };
