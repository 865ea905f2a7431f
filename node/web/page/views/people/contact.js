// What can be done about one person.

import { call } from "../../api.js";
import { h, text } from "../../dom.js";
import { button, confirm, copyable, count, dialog, field, form, toast } from "../../ui.js";

/** @typedef {{name: string, did: string, state: "contact" | "request" | "blocked", since: string}} Contact */

/** @param {Contact} contact */
export function details(contact) {
  const closing = (/** @type {(contact: Contact) => Promise<boolean>} */ part) => async () =>
    (await part(contact)) && open.close();
  const rename = async (/** @type {Record<string, string>} */ { name }) => {
    await call("contact.rename", { who: contact.did, name });
    open.close();
  };
  const name = { name: "name", value: contact.name, required: true, maxlength: 64, hint: "Only you see this name." };
  const open = dialog(
    text(contact.name),
    form({ submit: "Rename", onSubmit: rename }, field("What you call them", name)),
    h("hr"),
    copyable("Identifier", contact.did),
    h(
      "p",
      { class: "muted small" },
      "To be sure who this is, compare it with the one in their Settings, in person or by phone.",
    ),
    h("hr"),
    h(
      "div",
      { class: "row" },
      button("Remove", closing(remove), { kind: "danger" }),
      button("Block", closing(block), { kind: "danger" }),
    ),
  );
}

/** @param {Contact} contact */
export async function accept(contact) {
  const { name } = await call("contact.accept", { who: contact.did });
  toast([text(name), " is now your contact."]);
}

/** @param {Contact} contact */
export function block(contact) {
  return part(
    contact,
    "Block",
    "contact.block",
    "Whatever they send will be dropped, and they will not be told. You can unblock them later.",
  );
}

/** @param {Contact} contact */
function remove(contact) {
  return part(contact, "Remove", "contact.remove", "They become a stranger again. Your messages with them are kept.");
}

/**
 * @param {Contact} contact
 * @param {string} verb
 * @param {string} action
 * @param {string} consequence
 * @returns {Promise<boolean>} Whether it was done.
 */
async function part(contact, verb, action, consequence) {
  if (!(await confirm([`${verb} `, text(contact.name), "?"], consequence, verb))) return false;
  const { name, state, cancelled } = await call(action, { who: contact.did });
  toast([
    text(name),
    ` is ${state}.`,
    cancelled ? ` ${count(cancelled, "undelivered message")} will not be sent.` : "",
  ]);
  return true;
}
