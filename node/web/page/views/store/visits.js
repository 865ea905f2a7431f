// The audit: who asked what of our store, and what came of it.

import { call } from "../../api.js";
import { h, text } from "../../dom.js";
import { badge, check, count, empty, link, section, short, size, table, time } from "../../ui.js";
import { listing, newestFirst } from "../../ui/listing.js";

/** @type {Record<string, string>} */
const OPERATIONS = { list: "List", get: "Read", fetch: "Download", put: "Write", remove: "Remove" };

/** @type {Record<string, [words: string, tone: string]>} */
const OUTCOMES = {
  done: ["Done", "good"],
  receiving: ["Arriving", "accent"],
  denied: ["Not allowed", "bad"],
  refused: ["Refused", "warn"],
  not_found: ["Not there", "plain"],
  is_folder: ["A folder", "plain"],
};

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 */
export async function showVisits(root, signal) {
  const denied = check("Only what was not allowed", { onchange: () => refresh() });
  root.append(section("Who read what", { actions: denied }));
  const refresh = await listing(root, signal, {
    load: (limit) =>
      call("sharing.audit", { limit, denied: /** @type {HTMLInputElement} */ (denied.control).checked }).then(
        newestFirst,
      ),
    list: visitsTable(),
    nothing: empty(
      "No such requests",
      "Once you share something, each time that anyone lists, reads or changes it is noted here.",
      link("Go to your files", "#/store"),
    ),
  });
}

export function visitsTable() {
  return table(
    "Requests",
    [
      {
        title: "Who",
        cell: ({ did, name }) => (did === "stranger" ? "A stranger" : text(name === did ? short(did) : name)),
      },
      {
        title: "Asked to",
        cell: ({ operation, path }) =>
          h("span", null, Object.hasOwn(OPERATIONS, operation) ? OPERATIONS[operation] : "Use", " ", text(path)),
      },
      { title: "When", cell: (visit) => time(visit.time) },
      { title: "Outcome", cell: outcome },
    ],
    (visit) => JSON.stringify(visit),
  );
}

/** @param {any} visit */
function outcome({ outcome: name, operation, reason, size: amount }) {
  const measured =
    amount !== null && (operation === "list" || operation === "remove" ? count(amount, "file") : size(amount));
  const [words, tone] = OUTCOMES[name] ?? [name, "plain"];
  return h(
    "span",
    null,
    badge(words, tone),
    " ",
    h("span", { class: "muted small" }, reason ? text(reason) : measured),
  );
}
