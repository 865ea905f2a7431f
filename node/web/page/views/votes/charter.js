// A community's rules: choosing them at its founding, reading them, and leaving.

import { fill, h, text } from "../../dom.js";
import { ask, button, confirm, facts, field, go, href, link, personPicker, section, toast } from "../../ui.js";
import { gov } from "./gov.js";
import { DAY, HOUR, UNITS, cautions, duration, named, share } from "./words.js";

/** @import {Community} from "./gov.js" */
/** @typedef {Pick<Community, "areas" | "min_duration" | "turnout" | "majority" | "amendment_majority" | "admission">} Rules */

/** @type {Rules} */
const USUAL = {
  areas: [],
  min_duration: DAY,
  turnout: "0",
  majority: "1/2",
  amendment_majority: "2/3",
  admission: "founder",
};

/** @type {Record<string, string>} */
const ADMISSIONS = { founder: "The founder invites them", vote: "Only by a vote" };

/**
 * A length of time, as a number and a unit.
 * @param {string} label
 * @param {number} seconds
 * @param {string} [hint]
 */
export function spanField(label, seconds, hint) {
  const [unit] = UNITS.find(([length]) => seconds % length === 0) ?? [HOUR];
  const amount = field(label, {
    type: "number",
    min: 0,
    max: 1e6,
    step: "any",
    required: true,
    value: seconds / unit,
    hint,
  });
  const units = UNITS.map(([length, name]) => h("option", { value: length, selected: length === unit }, `${name}s`));
  const menu = h("select", { "aria-label": `Unit: ${label}` }, units);
  const pair = h("div", { class: "votes-span" });
  amount.control.replaceWith(pair);
  pair.append(amount.control, menu);
  return Object.assign(amount, { seconds: () => Math.round(Number(amount.control.value) * Number(menu.value)) });
}

/**
 * Fields for the rules. `read` gives each as it was typed, but the shortest vote in seconds.
 * @param {Rules} rules
 */
export function ruleFields(rules) {
  const shortest = spanField("Shortest vote", rules.min_duration);
  const typed = {
    areas: field("Areas", {
      value: rules.areas.join(", "),
      hint: "Such as “money, garden”. A member can trust someone different in each.",
    }),
    turnout: field("Turnout needed", {
      value: share(rules.turnout),
      required: true,
      hint: "The share of members whose vote must reach a ballot.",
    }),
    majority: field("Majority", {
      value: share(rules.majority),
      required: true,
      hint: "What a proposal must exceed, such as 50% or 2/3.",
    }),
    amendment_majority: field("Majority to change the rules", {
      value: share(rules.amendment_majority),
      required: true,
    }),
    admission: field("New members", { options: Object.entries(ADMISSIONS), value: rules.admission }),
  };
  const { areas, ...rest } = typed;
  /** @returns {Record<string, string>} */
  const read = () => ({
    ...Object.fromEntries(Object.entries(typed).map(([rule, { control }]) => [rule, control.value])),
    min_duration: `${shortest.seconds()}`,
  });
  return { areas, others: [shortest, ...Object.values(rest)], read };
}

export async function found() {
  const { areas, others, read } = ruleFields(USUAL);
  const contacts = await personPicker("Start with these contacts", {
    name: "members",
    multiple: true,
    required: false,
  });
  /** @param {Record<string, any>} values */
  async function onSubmit({ name, members = [] }) {
    const { areas: listed = "", min_duration, ...rules } = read();
    const made = await gov("create", {
      name,
      members,
      ...rules,
      areas: listed.split(",").map((area) => area.trim()),
      min_duration: Number(min_duration),
    });
    go(href("votes", made.id, "members"));
  }
  ask(
    "New community",
    { submit: "Create", onSubmit },
    field("Name", { name: "name", required: true, maxlength: 64 }),
    areas,
    contacts.querySelector("input") && contacts,
    h("details", null, h("summary", null, "Rules"), h("div", { class: "stack" }, others)),
    h(
      "p",
      { class: "muted small" },
      "You can invite people next. This device is the first witness, so votes open and become final while it is online.",
    ),
  );
}

/** @param {() => unknown} refresh */
export function rulesPage(refresh) {
  const element = h("div", { class: "stack roomy" });

  /** @param {Community} community */
  async function leave({ id, name, standing }) {
    const undo = standing === "left";
    const words =
      "You will hear nothing more of it, and cannot vote. You stay on its roll until a vote removes you, and can come back.";
    if (!undo && !(await confirm(["Leave ", text(name), "?"], words, "Leave"))) return;
    const { warnings } = await gov("leave", { community: id, undo });
    if (!undo && warnings.length) toast(cautions(warnings), "bad");
    await refresh();
  }

  /** @param {Community} community */
  function update(community) {
    const { standing, witnesses, quorum } = community;
    const change = standing === "member" && link("Propose a change", href("votes", community.id, "propose"));
    const rules = facts([
      ["Founder", text(community.founder.name)],
      ["Areas", text(community.areas.join(", ") || "None")],
      ["Shortest vote", duration(community.min_duration)],
      ["Turnout needed", share(community.turnout)],
      ["To pass", `More than ${share(community.majority)}`],
      ["To change the rules", `More than ${share(community.amendment_majority)}`],
      ["New members", ADMISSIONS[community.admission]],
      ["Witnesses", [named(witnesses, 25), witnesses.length > 1 && `; ${quorum} of them make a result final`]],
      ["Identifier", h("span", { class: "mono" }, community.id)],
    ]);
    const door =
      standing === "left"
        ? button("Take part again", () => leave(community))
        : button("Leave this community", () => leave(community), { kind: "danger" });
    fill(
      element,
      section(
        "Rules",
        { lead: "Only a vote changes them.", actions: change },
        h("div", { class: "card" }, rules),
        cautions(community.warnings),
      ),
      standing !== "removed" && h("div", null, door),
    );
  }

  return { element, load: async () => null, update };
}
