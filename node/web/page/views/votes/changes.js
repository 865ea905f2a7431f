// The fields of a proposal that changes the community itself.

import { Failure } from "../../api.js";
import { h, text } from "../../dom.js";
import { check, field, personPicker } from "../../ui.js";
import { ruleFields } from "./charter.js";
import { membersOf } from "./gov.js";

/** @import {Community, Member} from "./gov.js" */

/**
 * One kind of change shows at a time. `read` takes the form's values, and gives arguments for `gov.propose`.
 * @param {Community} community
 */
export async function changeFields(community) {
  const members = await membersOf(community.id);
  const rules = ruleFields(community);
  const before = rules.read();
  const changedRules = () =>
    Object.entries(rules.read())
      .filter(([rule, value]) => value !== before[rule])
      .map(([rule, value]) => [rule, rule === "min_duration" ? `${value}s` : value]);
  const contacts = await personPicker("Contacts to add", {
    name: "add",
    multiple: true,
    except: members.map(({ did }) => did),
  });
  const witnessing = "Five can do without any one of them. Votes that are open when this passes become void.";

  /** @type {[label: string, fields: any[], read: (values: Record<string, any>) => object | false][]} */
  const kinds = [
    [
      "Change the rules",
      [rules.areas, rules.others],
      () => changedRules().length > 0 && { settings: Object.fromEntries(changedRules()) },
    ],
    ["Add members", [contacts], ({ add }) => add?.length > 0 && { add }],
    [
      "Remove members",
      [roll("Members to remove", "remove", members, () => false)],
      ({ remove }) => remove.length > 0 && { remove },
    ],
    [
      "Let me invite people",
      [field("How many", { name: "seats", type: "number", min: 1, value: 1, required: true })],
      ({ seats }) => ({ settings: { seats } }),
    ],
    [
      "Choose the witnesses",
      [
        roll("All the witnesses", "witnesses", members, ({ witness }) => witness),
        h("p", { class: "muted small" }, witnessing),
      ],
      ({ witnesses }) => witnesses.length > 0 && { witnesses },
    ],
    [
      "Offer a rule for members’ gates",
      [
        field("The rule", {
          name: "gate_rule",
          multiline: true,
          required: true,
          class: "mono",
          hint: "In the gate’s language. Each member decides whether to adopt it.",
        }),
      ],
      ({ gate_rule }) => ({ gate_rule }),
    ],
  ];
  const panels = kinds.map(([, fields]) => h("fieldset", { class: "stack" }, fields));
  const which = field("The change", {
    options: kinds.map(([label], value) => ({ value: `${value}`, label })),
    onchange: reveal,
  });

  function reveal() {
    for (const [place, panel] of panels.entries()) panel.hidden = panel.disabled = `${place}` !== which.control.value;
  }

  /** @param {Record<string, any>} values */
  function read(values) {
    const change = kinds[Number(which.control.value)]?.[2](values);
    if (!change)
      throw new Failure({
        code: "bad_input",
        message: "That would change nothing.",
        hint: "Fill in what is to be different.",
      });
    return change;
  }

  reveal();
  return { element: h("fieldset", { class: "stack" }, which, panels), read };
}

/** @param {string} legend @param {string} name @param {Member[]} members @param {(member: Member) => boolean} ticked */
function roll(legend, name, members, ticked) {
  const boxes = members.map((member) => check(text(member.name), { name, value: member.did, checked: ticked(member) }));
  return h("fieldset", null, h("legend", null, legend), h("div", { class: "choices" }, boxes));
}
