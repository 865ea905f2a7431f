// Runs: each a sweep of jobs or a single one, with its progress.

import { call } from "../../api.js";
import { fill, h, keyed, text } from "../../dom.js";
import {
  button,
  confirm,
  count,
  empty,
  facts,
  go,
  header,
  href,
  link,
  live,
  table,
  tabs,
  time,
  toast,
} from "../../ui.js";
import { listing, newestFirst } from "../../ui/listing.js";
import { checkedBy, credits, outcome } from "./words.js";

const PAGE = 100; // jobs

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 */
export function showRuns(root, signal) {
  const element = h("ul", { class: "rows" });
  return listing(root, signal, {
    load: (limit) => call("market.batches", { limit }).then(newestFirst),
    list: { element, update: keyed(element, (/** @type {any} */ run) => run.id, row) },
    nothing: empty(
      "You have run no jobs",
      "A job that a program or an agent starts on this node appears here as it runs. Meanwhile you can lend this computer to others.",
      link("See the offers", href("jobs", "offers")),
    ),
  });
}

/** @param {any} run */
function row(run) {
  const title = h("a", { href: href("jobs", "runs", run.id), class: "run-name" }, nameOf(run));
  const about = h("span", { class: "muted small" }, credits(run.cost), " · ", time(run.time));
  return h(
    "li",
    null,
    h("div", { class: "grow run-summary" }, h("div", { class: "spread" }, title, about), progress(run)),
  );
}

/** @param {any} run */
export function nameOf(run) {
  return run.label ? text(run.label) : `Run ${run.id.slice(-10)}`;
}

/** @param {any} run */
function progress({ total, done, failed, stopped, running, waiting }) {
  const parts = Object.entries({ done: done - failed, failed, stopped, running, waiting }).filter(([, jobs]) => jobs);
  const others = parts.filter(([name]) => name !== "done").map(([name, jobs]) => `${jobs.toLocaleString()} ${name}`);
  const words = [`${(done - failed).toLocaleString()} of ${total.toLocaleString()} done`, ...others].join(", ");
  const told = {
    role: "progressbar",
    "aria-label": "Jobs ended",
    "aria-valuemax": total,
    "aria-valuenow": done + stopped,
  };
  return [
    h(
      "div",
      { class: "run-bar", ...told },
      parts.map(([name, jobs]) => h("span", { class: `run-${name}`, style: { "flex-grow": jobs } })),
    ),
    h("p", { class: "muted small" }, words),
  ];
}

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 * @param {string} id
 * @param {URLSearchParams} query
 */
export async function showRun(root, signal, id, query) {
  const troubled = query.has("troubled");
  const skip = Math.min(Math.max(0, Number.parseInt(query.get("skip") ?? "", 10) || 0), 1e9);
  const page = (/** @type {number} */ from) => `${href("jobs", "runs", id)}?${troubled ? "troubled&" : ""}skip=${from}`;
  const [title, actions] = [h("span", null, "Run"), h("div", { class: "row" })];
  const [summary, body] = [h("div", { class: "card run-summary optional" }), h("div", { class: "stack" })];
  const [cancel, forget] = [
    button("Cancel the rest", () => cancelRun(id)),
    button("Erase", () => eraseRun(id), { kind: "danger" }),
  ];
  const filters = tabs("Which jobs", [
    { label: "All jobs", href: href("jobs", "runs", id), current: !troubled },
    { label: "Failed or stopped", href: `${href("jobs", "runs", id)}?troubled`, current: troubled },
  ]);
  const jobs = table(
    "Jobs",
    [
      {
        title: "Input",
        cell: (job) => h("a", { href: href("jobs", "runs", id, job.id) }, text(job.name || "No name")),
      },
      { title: "Outcome", cell: outcome },
      { title: "Answer", cell: checkedBy },
      { title: "Cost", cell: (job) => credits(job.cost), numeric: true },
    ],
    (job) => `${job.id} ${job.name}`,
  );

  /** @param {any[]} found */
  function render([
    {
      items: [run],
    },
    { items, cut },
  ]) {
    fill(title, nameOf(run));
    fill(actions, run.running + run.waiting ? cancel : forget);
    fill(summary, progress(run), terms(run));
    jobs.update(items);
    const pages = [
      skip > 0 && link("Previous", page(Math.max(0, skip - PAGE))),
      cut && link("Next", page(skip + PAGE)),
    ];
    const place =
      (skip > 0 || cut) &&
      items.length > 0 &&
      `Jobs ${(skip + 1).toLocaleString()} to ${(skip + items.length).toLocaleString()}`;
    fill(
      body,
      filters,
      items.length ? jobs.element : empty("No such jobs", "Choose “All jobs” to see the others."),
      h("div", { class: "row optional" }, pages, place && h("span", { class: "muted small" }, place)),
    );
  }

  const load = () =>
    Promise.all([call("market.batches", { batch: id }), call("market.jobs", { id, limit: PAGE, skip, troubled })]);
  root.append(header(title, { back: { href: href("jobs"), label: "Jobs" }, actions }), summary, body);
  await live(signal, load, render);
}

/** @param {any} run */
function terms({ time: started, cost, reserved, max_cost: budget, awaited, total }) {
  return facts([
    ["Started", h("span", null, time(started), `, with ${count(total, "job")}`)],
    ["Spent", credits(cost) + (budget === null ? "" : ` of at most ${budget.toLocaleString()}`)],
    reserved > 0 && ["Set aside", `${credits(reserved)}, for the jobs under way`],
    awaited.length > 0 && [
      "Waiting for",
      awaited.map((/** @type {string} */ name, /** @type {number} */ place) => [place ? ", " : "", text(name)]),
    ],
  ]);
}

/** @param {string} id */
async function cancelRun(id) {
  if (
    !(await confirm(
      "Cancel the rest of this run?",
      "Jobs that have not ended are stopped. What is done is kept.",
      "Cancel the jobs",
    ))
  )
    return;
  await call("market.cancel", { id });
  toast("The rest of the run is cancelled.");
}

/** @param {string} id */
async function eraseRun(id) {
  if (
    !(await confirm(
      "Erase this run?",
      "Its outputs and logs leave this node for good. What was paid stays paid.",
      "Erase",
    ))
  )
    return;
  await call("market.cancel", { id, forget: true });
  go(href("jobs"), { replace: true });
}
