// One proposal: reading it, voting on it and discussing it; and its result, on a tab of its own.

import { download } from "../../api.js";
import { fill, h, keyed, text } from "../../dom.js";
import {
  avatar,
  badge,
  button,
  callout,
  confirm,
  field,
  form,
  header,
  href,
  icon,
  link,
  live,
  section,
  size,
  tabs,
  time,
} from "../../ui.js";
import { booth } from "./ballot.js";
import { delegate, mineFor } from "./delegating.js";
import { gov } from "./gov.js";
import { resultPage } from "./result.js";
import { SCOPES, addressOf, cautions, dotted, stageBadge, takesBallots, timing } from "./words.js";

/** @import {Community, Delegated, Details, Explanation, Remark} from "./gov.js" */
/** @typedef {{id: string, state: string, widens: boolean, fault: string | null}} Offer */

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 * @param {Community} community
 * @param {Details} first
 * @param {string} part
 */
export async function proposal(root, signal, community, first, part) {
  const { id } = first;
  const counting = part === "result";
  const page = counting ? resultPage(signal, community, first) : readingPage(() => refresh(), community, first);
  const [title, about, actions, warnings] = [
    text(first.title),
    h("span"),
    h("div", { class: "row optional" }),
    h("div", { class: "optional" }),
  ];
  const withdraw = button(
    "Withdraw",
    async () => {
      if (
        !(await confirm(
          "Withdraw this proposal?",
          "Its ballots will count for nothing. This cannot be undone.",
          "Withdraw",
        ))
      )
        return;
      await gov("withdraw", { proposal: id });
      await refresh();
    },
    { kind: "danger" },
  );
  const amend = link("Amend", addressOf(first, "amend"), { icon: "edit" });
  const parts = [
    { label: "Proposal", href: addressOf(first), current: !counting },
    { label: "Result", href: addressOf(first, "result"), current: counting },
  ];
  const back = { href: href("votes", community.id), label: text(community.name) };
  fill(root, header(title, { lead: about, back, actions }), warnings, tabs("Proposal", parts), page.element);
  /** @type {() => Promise<void>} */
  const refresh = await live(
    signal,
    () => Promise.all([gov("show", { proposal: id }), page.load()]),
    (/** @type {[Details, any]} */ [now, loaded]) => {
      const mine = now.author.did === community.me;
      title.textContent = now.title;
      fill(
        about,
        stageBadge(now),
        " ",
        dotted(["by ", text(now.author.name)], now.area && text(now.area), now.revision > 0 && "amended", timing(now)),
      );
      fill(actions, mine && ["discussion", "waiting"].includes(now.status) && amend, mine && isLive(now) && withdraw);
      fill(warnings, cautions(now.warnings));
      page.update(now, loaded);
      gov("notices", { proposal: id }).catch(() => {}); // they stay among the news, which does no harm
    },
  );
}

/** @param {Details} proposal */
function isLive(proposal) {
  return proposal.status === "discussion" || takesBallots(proposal);
}

/** @param {() => unknown} refresh @param {Community} community @param {Details} first */
function readingPage(refresh, community, { id, gate_rule }) {
  const takesPart = community.standing !== "left";
  const [wording, proxy, said] = [
    h("div", { class: "card stack optional" }),
    h("div", { class: "stack proxy optional" }),
    h("ul", { class: "rows" }),
  ];
  const showWording = keyed(
    wording,
    () => id,
    (/** @type {Parameters<typeof matter>[0]} */ each) => matter(each, refresh),
  );
  const showComments = keyed(said, (/** @type {Remark} */ each) => each.id, remark);
  const voting = booth(refresh);
  const box = field("Your comment", {
    name: "text",
    multiline: true,
    rows: 2,
    required: true,
    maxlength: 32768,
    hideLabel: true,
    placeholder: "Say what you think. Every member can read it.",
  });

  /** @param {Record<string, any>} values */
  async function onSubmit({ text }) {
    await gov("comment", { proposal: id, text });
    if (box.control.value === text) box.control.value = "";
    await refresh();
  }

  return {
    element: h(
      "div",
      { class: "stack roomy" },
      wording,
      section("Your vote", null, h("div", { class: "card stack" }, voting.element, proxy)),
      section("Discussion", null, said, community.standing === "member" && form({ submit: "Comment", onSubmit }, box)),
    ),
    load: () =>
      Promise.all([
        gov("explain", { proposal: id }),
        gov("delegations", { community: community.id }),
        gate_rule ? gov("offers") : [],
      ]),
    /** @param {Details} now @param {[Explanation, Delegated[], Offer[]]} loaded */
    update(now, [explained, delegations, offers]) {
      const { text: words, changes, files } = now;
      const options = takesBallots(now) && now.eligible && takesPart ? [] : now.options;
      const offer = offers.find((each) => each.id === id);
      showWording(
        words || changes.length || files.length || options.length
          ? [{ id, words, changes, files, options, gate_rule, offer }]
          : [],
      );
      showComments(now.comments);
      voting.update(now, takesPart);
      const current = mineFor(delegations, community.me, { proposal: id });
      const change = () => delegate(community, { proposal: id }, current, refresh);
      const open = isLive(now) && now.eligible && takesPart;
      const whose = standIn(explained, now);
      const line = h(
        "div",
        { class: "row" },
        h("p", { class: "grow" }, whose),
        open && button("Delegate", change, { label: "Delegate this vote" }),
      );
      const fresh = h("div", null, !now.ballot && whose && [line, cautions(current?.warnings ?? [])]);
      if (fresh.textContent !== proxy.textContent) fill(proxy, [...fresh.childNodes]);
    },
  };
}

/**
 * What becomes of my vote if I cast no ballot.
 * @param {Explanation} explained
 * @param {Details} proposal
 */
function standIn({ hops: [hop], voter, choice, end }, proposal) {
  if (voter)
    return [
      text(voter.name),
      " voted for you: ",
      h("strong", null, text(choice)),
      isLive(proposal) && ". Your own ballot would override that.",
    ];
  if (!isLive(proposal) || !proposal.eligible) return null;
  if (!hop?.trustee) return "You can let a member whom you trust vote for you.";
  const circle = end === "cycle" && " That goes round in a circle, so one of you has to vote.";
  return ["You trust ", text(hop.trustee.name), ` ${SCOPES[hop.scope]}. No ballot carries your vote yet.`, circle];
}

/**
 * @param {Pick<Details, "id" | "changes" | "files" | "options" | "gate_rule"> & {words: string, offer?: Offer}} matter
 * @param {() => unknown} refresh
 */
function matter({ id, words, changes, files, options, gate_rule, offer }, refresh) {
  const listed = (/** @type {string} */ title, /** @type {string[]} */ lines) =>
    lines.length > 0 &&
    h(
      "div",
      null,
      h("h2", { class: "small muted" }, title),
      h(
        "ul",
        null,
        lines.map((line) => h("li", null, text(line))),
      ),
    );
  const papers = files.map(({ name, size: bytes }, number) =>
    button(
      [text(name), " ", h("span", { class: "muted" }, size(bytes))],
      () => download("proposal", { proposal: id, number }),
      { icon: "download" },
    ),
  );
  return h(
    "div",
    { class: "stack" },
    words && h("p", { class: "prose" }, words),
    listed("Options", options),
    listed("If it passes", changes),
    gate_rule && h("pre", null, gate_rule),
    offer && offered(offer, refresh),
    files.length > 0 && h("div", { class: "row" }, papers),
  );
}

/** @param {Offer} offer @param {() => unknown} refresh */
function offered({ id, state, widens, fault }, refresh) {
  if (state !== "pending") return h("p", null, icon("gate"), ` You have ${state} this rule.`);
  const decide = (/** @type {boolean} */ adopt) => async () => {
    await gov("adopt", { proposal: id, adopt });
    await refresh();
  };
  const words = fault
    ? ["It cannot be adopted: ", text(fault)]
    : ["It does nothing until you adopt it.", widens && " It permits something, so read it with care."];
  const choices = h(
    "div",
    { class: "row" },
    !fault && button("Adopt the rule", decide(true)),
    button("Decline", decide(false)),
  );
  return callout(
    widens || fault ? "warn" : "accent",
    h("div", { class: "stack" }, h("p", null, "The community has passed this rule for your gate. ", words), choices),
  );
}

/** @param {Remark} remark */
function remark({ author, time: when, text: words, revoked }) {
  const by = h(
    "p",
    { class: "small" },
    h("strong", null, text(author.name)),
    " ",
    h("span", { class: "muted" }, time(when)),
    " ",
    revoked && badge("From a device since revoked", "warn"),
  );
  return h(
    "li",
    { class: "remark" },
    avatar(author.name),
    h("div", { class: "grow" }, by, h("p", { class: "prose" }, words)),
  );
}
