// The compute market: one's own jobs as they run, and what is owed and offered.

import { h } from "../dom.js";
import { header, href, tabs } from "../ui.js";
import { showJob } from "./jobs/job.js";
import { showRun, showRuns } from "./jobs/runs.js";
import { showBalances, showOffers, showServed } from "./jobs/trade.js";

const PARTS = [
  { name: "runs", label: "Yours", show: showRuns },
  { name: "balances", label: "Balances", show: showBalances },
  { name: "offers", label: "Offers", show: showOffers },
  { name: "served", label: "For others", show: showServed },
];

/**
 * @param {HTMLElement} root
 * @param {import("../frame/router.js").Visit} visit
 */
export default async function (root, { path: [name, run, job], query, signal }) {
  if (job) return showJob(root, signal, run, job);
  if (run) return showRun(root, signal, run, query);
  const open = PARTS.find((part) => part.name === name) ?? PARTS[0];
  const links = PARTS.map((part) => ({ label: part.label, href: href("jobs", part.name), current: part === open }));
  const body = h("div", { class: "stack" });
  const lead = "Programs run on your contacts' computers, checked against each other and paid in credit.";
  root.append(header("Jobs", { lead }), tabs("Parts of the market", links), body);
  await open.show(body, signal);
}
