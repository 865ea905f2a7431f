// One job: its outcome, each provider's verdict, its output and its log.

import { bytes, call, download, save } from "../../api.js";
import { fill, h, text } from "../../dom.js";
import { badge, button, callout, facts, header, href, live, section, size, table, time } from "../../ui.js";
import { checkedBy, credits, meaning, outcome } from "./words.js";

const SHOWN = 20_000; // bytes of output

/** By verdict, or else by stage. @type {Record<string, [words: string, tone: string]>} */
const VERDICTS = {
  right: ["Right", "good"],
  wrong: ["Wrong", "bad"],
  false: ["Broke their commitment", "bad"],
  silent: ["No answer", "warn"],
  inconclusive: ["Inconclusive", "warn"],
  declined: ["Declined", "plain"],
  cancelled: ["Cancelled", "plain"],
  ordered: ["Ordered", "accent"],
};

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 * @param {string} run
 * @param {string} id
 */
export async function showJob(root, signal, run, id) {
  /** What a job wrote never changes once it is done. @type {{output: string | null, log: string} | undefined} */
  let written;
  const [title, actions, body] = [
    h("span", null, "Job"),
    h("div", { class: "row" }),
    h("div", { class: "stack job-parts" }),
  ];

  async function load() {
    const [job] = (await call("market.jobs", { id })).items;
    if (job.state === "done") written ??= await writtenBy(job);
    return { job, ...written };
  }

  /** @param {{job: any, output?: string | null, log?: string}} found */
  function render({ job, output, log }) {
    const isOpen = job.state === "waiting" || job.state === "running";
    const wasCheated = job.orders.some((/** @type {any} */ order) => order.verdict === "wrong");
    fill(title, text(job.name || "Job"));
    fill(
      actions,
      isOpen && button("Cancel", () => call("market.cancel", { id })),
      job.providers.length > 0 && evidence("Save the receipt", id, false),
    );
    fill(
      body,
      h("div", { class: "card" }, summary(job)),
      wasCheated &&
        callout(
          "bad",
          h(
            "p",
            null,
            "A provider signed a wrong result, and was not paid. The proof shows the program and its input.",
          ),
          evidence("Save the proof", id, true),
        ),
      job.orders.length > 0 && section("Providers", null, orders(job.orders)),
      job.output_size > 0 && outputOf(job, output),
      log && section("Log", null, verbatim(log, "Log")),
    );
  }

  root.append(header(title, { back: { href: href("jobs", "runs", run), label: "The whole run" }, actions }), body);
  await live(signal, load, render);
}

/** @param {any} job */
async function writtenBy({ id }) {
  const [output, log] = await Promise.all([
    call("market.output", { job: id, size: SHOWN }),
    call("market.logs", { job: id }),
  ]);
  const words = new TextDecoder().decode(bytes(output), { stream: true }); // it may be cut inside a character
  return { output: /[\0\ufffd]/.test(words) ? null : words, log: new TextDecoder().decode(bytes(log)) };
}

/** @param {any} job */
function summary(job) {
  const answer = checkedBy(job);
  return facts([
    ["Outcome", [outcome(job), " ", meaning(job)]],
    job.detail && ["Detail", text(job.detail)],
    answer && ["Answer", answer],
    ["Cost", credits(job.cost)],
    job.fuel > 0 && ["Fuel", job.fuel.toLocaleString()],
    ["Ordered", time(job.time)],
  ]);
}

/** @param {any[]} placed */
function orders(placed) {
  const verdict = (/** @type {any} */ order) => {
    const [words, tone] = VERDICTS[order.verdict ?? order.stage] ?? ["Answered, and being checked", "accent"];
    return h("span", null, badge(words, tone), " ", h("span", { class: "muted small" }, text(order.reason)));
  };
  const shown = table(
    "Providers",
    [
      { title: "Provider", cell: (order) => h("strong", null, text(order.name)) },
      { title: "Verdict", cell: verdict },
      { title: "Paid", cell: (order) => credits(order.cost), numeric: true },
    ],
    (order) => placed.indexOf(order),
  );
  shown.update(placed);
  return shown.element;
}

/**
 * @param {any} job
 * @param {string | null} [words]
 */
function outputOf({ id, name, output_size: total }, words) {
  const lead =
    size(total) +
    (!words ? ", which is not text" : total > SHOWN ? `, of which the first ${size(SHOWN)} are shown` : "");
  const actions = button("Download", () => download("job", { job: id, name: name.split("/").at(-1) || "output" }), {
    icon: "download",
    label: "Download the output",
  });
  return section("Output", { lead, actions }, words && verbatim(words, "Output"));
}

/**
 * @param {string} words
 * @param {string} label
 */
function verbatim(words, label) {
  return h("pre", { class: "job-text", tabindex: 0, role: "group", "aria-label": label }, words);
}

/**
 * @param {string} label
 * @param {string} job
 * @param {boolean} fraud
 */
function evidence(label, job, fraud) {
  const name = `job-${job.slice(-10)}.${fraud ? "proof" : "receipt"}`;
  return button(label, async () => save(name, bytes(await call("market.prove", { job, fraud }))), { icon: "proof" });
}
