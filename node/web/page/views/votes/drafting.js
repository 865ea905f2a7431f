// Writing a proposal, and amending one.

import { Failure, inline } from "../../api.js";
import { fill, h, text } from "../../dom.js";
import { check, field, form, go, header, href, link } from "../../ui.js";
import { changeFields } from "./changes.js";
import { spanField } from "./charter.js";
import { gov } from "./gov.js";
import { DAY, addressOf, duration } from "./words.js";

/** @import {Community, Details} from "./gov.js" */

const [MAX_FILES, MAX_ATTACHED, MAX_TEXT] = [16, 16 << 20, 32768];

const KINDS = [
  ["yes-no", "Yes or no", "It passes if yes has the majority."],
  ["ranked", "Rank options", "Members put them in order. The best is found by comparing each pair."],
  ["approval", "Approve options", "Members tick all that they like. The most approved wins."],
  ["change", "Change the community", "Its rules, members or witnesses. It takes effect if it passes."],
];

/** @param {HTMLElement} root @param {Community} community */
export async function propose(root, community) {
  const { id, areas, min_duration } = community;
  const change = await changeFields(community);
  const options = h("fieldset", null, optionsField([]));
  const kinds = KINDS.map(([value, label, hint], place) =>
    check(label, { type: "radio", name: "kind", value, hint, checked: !place, onchange: () => reveal(value) }),
  );
  const discuss = spanField("Discussion first", 0, "You can amend it until the vote opens.");
  const length = spanField(
    "The vote lasts",
    Math.max(3 * DAY, min_duration),
    min_duration ? `At least ${duration(min_duration)}.` : undefined,
  );

  /** @param {string} [kind] */
  function reveal(kind) {
    options.hidden = options.disabled = kind !== "ranked" && kind !== "approval";
    change.element.hidden = change.element.disabled = kind !== "change";
  }

  /** @param {Record<string, any>} values */
  async function onSubmit(values) {
    const { title, text, kind, area } = values;
    const question =
      kind === "change"
        ? change.read(values)
        : { method: kind, options: options.disabled ? [] : lines(values.options) };
    const timing = { discuss: discuss.seconds(), length: Math.max(1, length.seconds()) };
    go(
      addressOf(
        await gov("propose", {
          community: id,
          title,
          text,
          area: area || null,
          files: await papers(values.files),
          ...question,
          ...timing,
        }),
      ),
    );
  }

  reveal();
  const back = href("votes", id);
  const sheet = form(
    { submit: "Propose", onSubmit, actions: link("Cancel", back, { kind: "quiet" }) },
    wordingFields({ title: "", text: "" }),
    filesField("Files"),
    h("fieldset", null, h("legend", null, "What members are asked"), h("div", { class: "answers two" }, kinds)),
    options,
    change.element,
    areas.length > 0 &&
      field("Area", { name: "area", options: [["", "None"], ...areas], hint: "It decides whose delegations apply." }),
    h("div", { class: "two" }, discuss, length),
  );
  fill(
    root,
    header("New proposal", { back: { href: back, label: text(community.name) } }),
    h("div", { class: "card draft" }, sheet),
  );
}

/** @param {HTMLElement} root @param {Details} proposal */
export function amend(root, proposal) {
  const back = addressOf(proposal);

  /** @param {Record<string, any>} values */
  async function onSubmit({ title, text, options, files, drop }) {
    const attached = files.length || drop ? await papers(files) : null;
    await gov("amend", {
      proposal: proposal.id,
      title,
      text,
      options: options === undefined ? null : lines(options),
      files: attached,
    });
    go(back);
  }

  const sheet = form(
    { submit: "Amend", onSubmit, actions: link("Cancel", back, { kind: "quiet" }) },
    wordingFields(proposal),
    proposal.options.length > 0 && optionsField(proposal.options),
    filesField(proposal.files.length ? "Replace the files" : "Files"),
    proposal.files.length > 0 && check("Remove the present files", { name: "drop" }),
  );
  const lead = "Every member is told, and anyone who has voted early must vote again.";
  fill(
    root,
    header("Amend the proposal", { lead, back: { href: back, label: text(proposal.title) } }),
    h("div", { class: "card draft" }, sheet),
  );
}

/** @param {{title: string, text: string}} wording */
function wordingFields({ title, text }) {
  return [
    field("Title", { name: "title", value: title, required: true, maxlength: 200 }),
    field("Description", { name: "text", value: text, multiline: true, rows: 6, maxlength: MAX_TEXT }),
  ];
}

/** @param {string[]} options */
function optionsField(options) {
  const hint = "One a line. Members can also choose to keep things as they are, so leave that out.";
  return field("Options", { name: "options", value: options.join("\n"), multiline: true, required: true, hint });
}

/** @param {string} label */
function filesField(label) {
  return field(label, { name: "files", type: "file", multiple: true, hint: `Up to ${MAX_FILES}, and 16 MB in all.` });
}

/** @param {string} typed */
function lines(typed) {
  return typed.split("\n").filter((line) => line.trim());
}

/** Checked here too, so that a huge file is never read into memory. @param {File[]} files */
function papers(files) {
  if (files.length > MAX_FILES || files.reduce((sum, file) => sum + file.size, 0) > MAX_ATTACHED) {
    const message = `A proposal has at most ${MAX_FILES} files, of 16 MB together.`;
    throw new Failure({ code: "papers_too_large", message, hint: "Share larger ones from Files instead." });
  }
  return Promise.all(files.map(inline));
}
