import { call } from "../api.js";
import { h, text } from "../dom.js";
import { check, field } from "./forms.js";

/** More than this many, and the list gets a box to search it. */
const AT_A_GLANCE = 8;

/**
 * A field for choosing among one's contacts. Its value is a DID, or a list of them if `multiple`.
 * @param {string} label
 * @param {{name?: string, multiple?: boolean, except?: string[], required?: boolean}} [options]
 */
export async function personPicker(label, { name = "who", multiple = false, except = [], required = true } = {}) {
  const people = (await contacts()).filter((each) => each.state === "contact" && !except.includes(each.did));
  const choices = people.map((each) =>
    check(text(each.name), {
      name,
      value: each.did,
      type: multiple ? "checkbox" : "radio",
      required: required && !multiple,
    }),
  );
  const find = field("Find a person", { type: "search", hideLabel: true, placeholder: "Find a person" });
  find.addEventListener("input", () => {
    const wanted = find.control.value.toLowerCase();
    for (const each of choices)
      each.hidden = !each.control.checked && !each.textContent?.toLowerCase().includes(wanted);
  });
  const nobody = h(
    "p",
    { class: "muted" },
    "There is nobody to choose. ",
    h("a", { href: "#/people" }, "Invite someone first."),
  );
  return h(
    "fieldset",
    null,
    h("legend", null, label),
    people.length > AT_A_GLANCE && find,
    people.length ? h("div", { class: "choices" }, choices) : nobody,
  );
}

/** @returns {Promise<any[]>} Everyone in the contact book, by name. */
export async function contacts() {
  const { items } = await call("contact.list", {});
  return items.sort((/** @type {any} */ a, /** @type {any} */ b) => a.name.localeCompare(b.name));
}
