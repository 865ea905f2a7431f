// The gate's decisions, newest first. It holds still while it is read: looking at the page is itself logged.

import { call } from "../../api.js";
import { fill, h, text } from "../../dom.js";
import { badge, button, callout, count, empty, facts, field, table, time } from "../../ui.js";
import { asker, deed, factsOf } from "./words.js";

const PAGE = 50;

/** @type {Record<string, {label: string, wanted: object}>} */
const FILTERS = {
  notable: { label: "All but routine", wanted: { routine: false } },
  denied: { label: "Only refusals", wanted: { denied: true } },
  all: { label: "Everything", wanted: {} },
};

/** @type {Record<string, string>} */
const LAYERS = {
  default: "No rule covers it",
  oracle: "The model's judgement",
  approval: "Your word",
  envelope: "An approved range",
  error: "It could not be judged",
  retention: "Older entries were pruned",
};

/** @param {HTMLElement} root */
export async function showLog(root) {
  /** @type {any[]} */
  let shown = [];
  let asked = 0;
  const options = Object.entries(FILTERS).map(([value, { label }]) => ({ value, label }));
  const filter = field("Show", { options, hideLabel: true, onchange: () => latest.click() });
  const latest = button("Refresh", () => load([]));
  const older = h(
    "div",
    { class: "row" },
    button("Show older", () => load(shown)),
  );
  const [verdict, body] = [h("div", { role: "status", class: "optional" }), h("div", { class: "stack" })];
  const decisions = table("Decisions", COLUMNS, (each) => each.seq);

  /** @param {any[]} newer */
  async function load(newer) {
    const [turn, chosen] = [++asked, filter.control.value];
    const found = await call("gate.log", { limit: PAGE, before: newer.at(-1)?.seq, ...FILTERS[chosen].wanted });
    if (turn !== asked) return;
    if (chosen !== filter.control.value) return load([]);
    shown = [...newer, ...found.items.reverse()];
    decisions.update(shown);
    const nothing = empty("No such decisions", "Choose “Everything” above to see the routine ones too.");
    fill(body, shown.length ? decisions.element : nothing, found.cut && older);
  }

  const verify = button("Check the log", async () => fill(verdict, checked(await call("gate.verify", {}))), {
    icon: "proof",
  });
  root.append(h("div", { class: "row" }, filter, latest, verify), verdict, body);
  await load([]);
}

/** @type {Parameters<typeof table<any>>[1]} */
const COLUMNS = [
  { title: "When", cell: (each) => time(each.time) },
  { title: "Who", cell: asker },
  {
    title: "Asked to",
    cell: (each) =>
      h(
        "details",
        { class: "gate-fold" },
        h("summary", null, deed(each.action)),
        facts([["action", each.action], ...factsOf(each.facts), each.rule && ["rule", text(each.rule)]]),
      ),
  },
  {
    title: "Answer",
    cell: (each) => (each.decision === "permit" ? badge("Allowed", "good") : badge("Refused", "bad")),
  },
  {
    title: "Why",
    cell: (each) => h("span", { class: "muted" }, text(each.reason ?? LAYERS[each.layer] ?? `The rule ${each.rule}`)),
  },
];

/** @param {{valid: boolean, entries: number, head: string}} check */
function checked({ valid, entries, head }) {
  if (!valid) {
    const advice = "Something other than the node has written to its files, so do not rely on the later ones.";
    return callout("bad", `The log was changed after its first ${count(entries, "entry", "entries")}. ${advice}`);
  }
  return callout(
    "good",
    h("p", null, `The chain of ${count(entries, "entry", "entries")} is unbroken.`),
    h(
      "p",
      { class: "small" },
      "Someone who can write to this computer could still replace all of it. It now ends in ",
      h("code", null, head),
    ),
  );
}
