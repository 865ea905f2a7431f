// A stock DIDComm agent on didcomm-node alone, which knows the standard protocols and nothing of Passepartout.
// It lives behind a mediator, speaks HTTP to loopback only, and is driven by JSON lines.
"use strict";
const { randomUUID } = require("node:crypto");
const { create, resolver } = require("./dids.js");
const { pack, serve, unpack } = require("./library.js");

const ORG = "https://didcomm.org/";
const LOOPBACK = ["127.0.0.1", "localhost", "[::1]"];

let mediator; // {url, did, version, routingDid}
let account; // the DID that only the mediator sees
let did; // the DID that everyone else sees
let prior = null; // the DID before the last rotation

const compose = (type, from, to, body, headers) => ({
  id: randomUUID(),
  type: ORG + type,
  from,
  to: [to],
  created_time: Math.floor(Date.now() / 1000),
  body,
  ...headers,
});

async function http(url, body) {
  if (!LOOPBACK.includes(new URL(url).hostname)) throw new Error(`${url} is not on loopback`);
  const post = body && { method: "POST", body, headers: { "content-type": "application/didcomm-encrypted+json" } };
  const response = await fetch(url, { ...post, redirect: "error" });
  const text = await response.text();
  if (!response.ok) throw new Error(`HTTP ${response.status}: ${text}`);
  return text;
}

// One round trip with the mediator, which must answer in our thread with one of the `expected` types.
async function ask(protocol, type, body, ...expected) {
  const message = compose(`${protocol}/${type}`, account, mediator.did, body, { return_route: "all" });
  const [envelope] = await pack({ message, to: mediator.did, authcrypt: true });
  const { message: answer, authcrypted_by } = await unpack({ envelope: await http(mediator.url, envelope) });
  const fits = answer.thid === message.id && expected.some((name) => answer.type === `${ORG}${protocol}/${name}`);
  if (!fits || !authcrypted_by?.startsWith(`${mediator.did}#`)) {
    throw new Error(`the mediator answered ${type} with ${JSON.stringify(answer)}`);
  }
  return answer;
}

async function register() {
  const fresh = create({ uri: mediator.routingDid });
  const update = mediator.version === "2.0" ? "keylist-update" : "recipient-update";
  const updates = [{ recipient_did: fresh, action: "add" }];
  const { body } = await ask(`coordinate-mediation/${mediator.version}`, update, { updates }, `${update}-response`);
  if (body.updated[0].result !== "success") throw new Error(`not registered: ${JSON.stringify(body)}`);
  return fresh;
}

async function mediate({ url, version }) {
  mediator = { url, version, did: JSON.parse(await http(url)).did };
  account = create();
  const { body } = await ask(`coordinate-mediation/${version}`, "mediate-request", {}, "mediate-grant");
  mediator.routingDid = version === "2.0" ? body.routing_did : body.routing_did[0];
  return (did = await register());
}

async function rotate() {
  [prior, did] = [did, await register()];
  return did;
}

// Authcrypt, or with `signed` anoncrypt around a signature. The library finds the route and wraps the forwards.
async function post(type, to, body, headers, signed = false) {
  const message = compose(type, did, to, body, headers);
  const [envelope, url] = await pack({ message, prior, to, authcrypt: !signed, sign: signed, forward: true });
  await http(url ?? (await resolver.resolve(to)).service[0].serviceEndpoint.uri, envelope);
  return message.id;
}

const send = ({ to, text, signed, headers }) =>
  post("basicmessage/2.0/message", to, { content: text }, { lang: "en", ...headers }, signed);

const ping = ({ to }) => post("trust-ping/2.0/ping", to, { response_requested: true });

function invite() {
  const id = randomUUID();
  const invitation = { id, type: `${ORG}out-of-band/2.0/invitation`, from: did, body: { accept: ["didcomm/v2"] } };
  const url = new URL(mediator.url);
  url.searchParams.set("_oob", Buffer.from(JSON.stringify(invitation)).toString("base64url"));
  return { id, url };
}

async function join({ url, text, signed }) {
  const invitation = JSON.parse(Buffer.from(new URL(url).searchParams.get("_oob"), "base64url"));
  if (invitation.type !== `${ORG}out-of-band/2.0/invitation`) throw new Error("not an out-of-band 2.0 invitation");
  await send({ to: invitation.from, text, signed, headers: { pthid: invitation.id } });
  return invitation.from;
}

// Open all waiting mail, answer the pings in it, and acknowledge it.
async function pickup() {
  const mail = [];
  for (;;) {
    const { attachments } = await ask("messagepickup/3.0", "delivery-request", { limit: 10 }, "delivery", "status");
    if (!attachments?.length) return mail;
    for (const { data } of attachments) {
      const envelope = data.json ? JSON.stringify(data.json) : Buffer.from(data.base64, "base64url").toString();
      const opened = await unpack({ envelope });
      const { id, type, from, body } = opened.message;
      if (type === `${ORG}trust-ping/2.0/ping` && body.response_requested !== false) {
        await post("trust-ping/2.0/ping-response", from, {}, { thid: id });
      }
      mail.push(opened);
    }
    await ask("messagepickup/3.0", "messages-received", { message_id_list: attachments.map(({ id }) => id) }, "status");
  }
}

async function waiting() {
  return (await ask("messagepickup/3.0", "status-request", {}, "status")).body.message_count;
}

serve({ mediate, rotate, send, ping, invite, join, pickup, waiting });
