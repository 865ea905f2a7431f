// A request to the gate, in words. Whoever asked wrote its details, and may want them misread.

import { h, text } from "../../dom.js";
import { short } from "../../ui.js";

/** @type {Record<string, string>} */
const DEEDS = {
  "shell.run": "run a command",
  "file.read": "read a file on this computer",
  "file.write": "write a file on this computer",
  "net.fetch": "open a web address",
  "net.connect": "connect to another computer",
  "tool.use": "use a tool",
  "home.id": "see who you are",
  "home.status": "see the node's status",
  "config.set": "change a setting",
  "contact.list": "list your contacts",
  "contact.invite": "invite someone",
  "contact.join": "accept an invitation",
  "contact.request": "become a contact",
  "contact.accept": "accept a contact",
  "contact.remove": "remove a contact",
  "message.send": "send a message",
  "message.receive": "deliver a message",
  "message.receipt": "confirm a delivery",
  "message.inbox": "read your inbox",
  "message.log": "read a conversation",
  "message.show": "read a message",
  "message.forget": "erase a message",
  "proof.make": "make a proof",
  "group.create": "start a group",
  "store.list": "list your store",
  "store.folder": "list a folder of your store",
  "store.stat": "look up a file in your store",
  "store.read": "read a file in your store",
  "store.put": "write to your store",
  "store.remove": "remove something from your store",
  "transfer.upload": "upload a file",
  "sharing.grant": "share part of your store",
  "sharing.revoke": "stop sharing",
  "sharing.request": "ask something of your store",
  "sharing.access": "use your store",
  "gov.propose": "make a proposal",
  "gov.comment": "comment on a proposal",
  "gov.vote": "cast a vote",
  "gov.delegate": "delegate a vote",
  "market.run": "order a job",
  "market.admit": "run a job on this computer",
  "memex.search": "search your notes",
  "memex.context": "search and read your notes",
  "memex.read": "read a note",
  "gate.approve": "allow a request",
  "gate.reject": "reject a request",
  "gate.rule.add": "add a rule",
  "gate.rule.remove": "remove a rule",
};

/** @type {Record<string, string>} */
const ROLES = { owner: "You", system: "This node", stranger: "A stranger" };

/** Line ends change what a shell does, and the others draw nothing or reorder what follows them. */
const UNSEEN = /([\p{Cc}\p{Cf}\p{Zl}\p{Zp}])/u;

/** @param {string} action */
export function deed(action) {
  return Object.hasOwn(DEEDS, action) ? DEEDS[action] : `use ${action}`;
}

/**
 * By the principal, which the node worked out: a contact may well be named "owner".
 * @param {{principal: string, name: string}} who
 */
export function asker({ principal, name }) {
  if (principal.startsWith("agent:")) return h("span", null, "Agent ", text(principal.slice("agent:".length)));
  return Object.hasOwn(ROLES, principal) ? ROLES[principal] : text(name === principal ? short(name) : name);
}

/**
 * Text in which every character can be seen, in the order in which a program will read it.
 * @param {unknown} value
 */
export function exactly(value) {
  const parts = (typeof value === "string" ? value : JSON.stringify(value)).split(UNSEEN);
  return h(
    "bdo",
    { class: "gate-exactly", dir: "ltr" },
    parts.map((part, place) => (place % 2 ? unseen(part) : part)),
  );
}

/** @param {string} character */
function unseen(character) {
  if (character === "\n") return [h("mark", null, "↵"), "\n"];
  return h("mark", null, `U+${character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}`);
}

/**
 * What the gate judged, as terms and values.
 * @param {Record<string, unknown>} judged
 */
export function factsOf(judged) {
  return Object.entries(judged)
    .filter(([name]) => name !== "effect")
    .map(([name, value]) => [name, exactly(value)]);
}
