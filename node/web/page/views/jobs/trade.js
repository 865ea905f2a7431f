// Who owes what, who offers their computer, and what this one has run for others.

import { call } from "../../api.js";
import { fill, h, text } from "../../dom.js";
import {
  ask,
  badge,
  button,
  callout,
  count,
  empty,
  field,
  href,
  link,
  live,
  personPicker,
  section,
  table,
  time,
  toast,
} from "../../ui.js";
import { listing, newestFirst } from "../../ui/listing.js";
import { credits, outcome } from "./words.js";

/** @type {Record<string, string>} */
const STAGES = { fetching: "Being fetched", queued: "In the queue" };

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 */
export function showBalances(root, signal) {
  const lead = "Credit is a tally between two people. What it is worth is for them to agree.";
  const whole = root.appendChild(
    section("Balances", { lead, actions: button("Give credit", () => giveCredit(), { icon: "plus" }) }),
  );
  const columns = [
    { title: "Person", cell: (/** @type {any} */ each) => h("strong", null, text(each.name)) },
    { title: "Balance", cell: balance },
    { title: "May owe you", cell: (/** @type {any} */ each) => credits(each.limit), numeric: true },
    {
      title: "",
      cell: (/** @type {any} */ each) =>
        button("Change", () => giveCredit(each), { label: `Change the limit of ${each.name}` }),
      numeric: true,
    },
  ];
  return listing(whole, signal, {
    load: async () => ({ items: await call("market.balance", {}) }),
    list: table("Balances", columns, (each) => each.did),
    nothing: empty("Nobody owes anything", "Give a contact credit, so that they can pay for jobs on this computer."),
  });
}

/** @param {any} account */
function balance({ balance: owed, reserved, pledged, unpaid }) {
  const notes = [
    reserved > 0 && `${credits(reserved)} set aside for their jobs`,
    pledged > 0 && `${credits(pledged)} set aside for yours`,
    unpaid > 0 && `${credits(unpaid)} of work never paid for`,
  ];
  const words = owed ? `${owed > 0 ? "Owes you" : "You owe"} ${credits(Math.abs(owed))}` : "Even";
  return h(
    "div",
    null,
    words,
    notes.map((note) => note && h("p", { class: "muted small" }, note)),
  );
}

/** @param {any} [account] */
async function giveCredit(account) {
  /** @param {Record<string, any>} values */
  async function onSubmit({ who = account.did, limit }) {
    const saved = await call("market.credit", { who, limit: Number(limit) });
    toast([text(saved.name), ` may owe you up to ${credits(saved.limit)}.`]);
  }
  const hint = "Saving also forgives any work of theirs that went unpaid.";
  ask(
    account ? ["Credit for ", text(account.name)] : "Give credit",
    { submit: "Save", onSubmit },
    !account && (await personPicker("To whom")),
    field("The most that they may owe you", {
      name: "limit",
      type: "number",
      min: 0,
      max: 1e15,
      required: true,
      value: account?.limit ?? 100_000,
      hint,
    }),
  );
}

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 */
export async function showOffers(root, signal) {
  const [ours, theirs] = [h("div"), h("div")];
  const offers = table(
    "Offers to you",
    [
      {
        title: "Provider",
        cell: (each) =>
          h(
            "div",
            null,
            h("strong", null, text(each.name)),
            each.obstacle && h("p", { class: "muted small" }, each.obstacle),
          ),
      },
      { title: "Price", cell: price },
      { title: "Record", cell: record },
      { title: "At once", cell: (each) => count(each.slots, "job"), numeric: true },
      { title: "You may spend", cell: (each) => credits(each.credit), numeric: true },
    ],
    (each) => each.did,
  );
  const nobody = empty(
    "Nobody offers you a computer",
    "Ask a contact to make an offer on this page of theirs, and to give you credit.",
  );

  /** @param {any[]} found */
  function render(found) {
    const others = found.filter((each) => !each.own);
    offers.update(others);
    fill(ours, ownOffer(found.find((each) => each.own)));
    fill(theirs, others.length ? offers.element : nobody);
  }

  root.append(section("This computer", null, ours), section("Offered to you", null, theirs));
  await live(signal, () => call("market.offers", {}), render);
}

/** @param {any} offer */
function price(offer) {
  return offer.price ? `${credits(offer.price)} per million fuel` : "Free";
}

/** @param {any} offer */
function record(offer) {
  const { right = 0, wrong = 0, silent = 0 } = offer.record ?? {};
  const counts = Object.entries({ right, wrong, unanswered: silent }).filter(([, jobs]) => jobs);
  return counts.map(([name, jobs]) => `${jobs.toLocaleString()} ${name}`).join(", ") || "No jobs yet";
}

/** @param {any} [offer] */
function ownOffer(offer) {
  async function withdraw() {
    await call("market.withdraw", {});
    toast("Your offer is withdrawn. Jobs already taken are finished.");
  }
  const words = offer
    ? `It runs ${count(offer.slots, "job")} at once for ${count(offer.reach, "person", "people")}. Price: ${price(offer).toLowerCase()}.`
    : "It runs no jobs for others.";
  const actions = offer
    ? [
        button("Change", () => makeOffer(offer), { label: "Change your offer" }),
        button("Withdraw", withdraw, { kind: "danger" }),
      ]
    : button("Offer this computer", () => makeOffer(), { kind: "primary" });
  return h("ul", { class: "rows" }, h("li", null, h("p", { class: "grow" }, words), actions));
}

/** @param {any} [offer] The one that it replaces, whose audience it keeps. */
function makeOffer(offer) {
  /** @param {Record<string, any>} values */
  const onSubmit = ({ price, slots }) =>
    call("market.offer", { price: Number(price), slots: slots ? Number(slots) : null, to: offer?.to ?? [] });
  const hint =
    "A million fuel is about a million steps of a program. At 0 nobody needs credit, and anyone it reaches can keep this computer busy.";
  ask(
    "Offer this computer",
    { submit: "Offer", onSubmit },
    callout(
      "plain",
      "It goes to ",
      offer?.to.length ? text(offer.to.join(", ")) : "all your contacts",
      ". Their jobs run in a sandbox, with no files and no network.",
    ),
    field("Credits per million fuel", {
      name: "price",
      type: "number",
      min: 0,
      max: 1e7,
      required: true,
      value: offer?.price ?? 1,
      hint,
    }),
    field("Jobs at once", {
      name: "slots",
      type: "number",
      min: 1,
      max: 64,
      value: offer?.slots,
      hint: "Leave it empty to use half of the cores.",
    }),
  );
}

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 */
export function showServed(root, signal) {
  const list = table(
    "Jobs run for others",
    [
      { title: "For", cell: (each) => h("strong", null, text(each.name)) },
      { title: "When", cell: (each) => time(each.time) },
      { title: "Outcome", cell: (each) => outcome({ status: each.status, state: STAGES[each.stage] ?? "Not run" }) },
      {
        title: "Payment",
        cell: (each) =>
          each.paid ? badge("Paid", "good") : each.stage === "settled" ? badge("Not paid", "warn") : badge("Open"),
      },
      { title: "Cost", cell: (each) => credits(each.cost), numeric: true },
    ],
    (each) => each.id,
  );
  return listing(root, signal, {
    load: (limit) => call("market.served", { limit }).then(newestFirst),
    list,
    nothing: empty(
      "Nobody has ordered a job lately",
      "Contacts can, once you offer this computer and give them credit.",
      link("See your offer", href("jobs", "offers")),
    ),
  });
}
