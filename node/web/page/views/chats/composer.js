// Where a message is written, or the reason why none can be.

import { fill, h, text } from "../../dom.js";
import { button, callout, href, icon, size, toast } from "../../ui.js";
import { outboxFor } from "./outbox.js";
import { fileName, gist } from "./words.js";

/** @import {Draft} from "./outbox.js" */
/** @import {Message, Page} from "./types.js" */

const MAX_FILES = 64;
const QUOTED = 160; // characters kept of the message that is being answered

/**
 * @param {string} who
 * @param {HTMLElement} zone Where files can be dropped.
 * @param {() => unknown} posted
 */
export function composer(who, zone, posted) {
  const outbox = outboxFor(who);
  const input = h("textarea", { "aria-label": "Message", placeholder: "Write a message", rows: 1, dir: "auto" });
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  const extras = h("div", { class: "composer-extras optional" });
  const attach = button("Attach files", () => picker.click(), { kind: "quiet", icon: "clip", hideLabel: true });
  const toggle = () => change({ notarize: !outbox.draft.notarize });
  const witness = button("Have the time witnessed", toggle, { kind: "quiet", icon: "clock", hideLabel: true });
  const send = h("button", { class: "button primary square", "aria-label": "Send", title: "Send" }, icon("send"));
  const form = h(
    "form",
    { hidden: true },
    extras,
    h("div", { class: "composer-line" }, attach, witness, input, send),
    picker,
  );
  const closed = h("div", { class: "optional" });

  /** @param {Partial<Draft>} changes */
  function change(changes) {
    const { text: words, files, reply, notarize } = Object.assign(outbox.draft, changes);
    const without = (/** @type {Partial<Draft>} */ rest) => () => {
      input.focus();
      change(rest);
    };
    outbox.keep();
    if (input.value !== words) input.value = words;
    witness.ariaPressed = `${notarize}`;
    fill(
      extras,
      reply && chip("reply", [text(reply.name), ": ", gist(reply)], "Do not reply", without({ reply: null })),
      notarize && chip("clock", "Your relay will witness the time", "Do not witness it", without({ notarize: false })),
      files.map((file) => {
        const others = without({ files: files.filter((each) => each !== file) });
        return chip("file", [text(fileName(file)), ` · ${size(file.size)}`], `Remove ${fileName(file)}`, others);
      }),
    );
  }

  /** @param {Iterable<File>} more */
  function add(more) {
    const files = [...outbox.draft.files, ...more];
    if (files.length > MAX_FILES) toast(`A message holds ${MAX_FILES} files at most. Send the rest in another.`, "bad");
    change({ files: files.slice(0, MAX_FILES) });
    input.focus();
  }

  form.addEventListener("submit", (event) => {
    event.preventDefault();
    input.focus();
    if (!outbox.draft.text.trim() && !outbox.draft.files.length) return;
    outbox.post();
    change({});
    posted();
  });
  input.addEventListener("input", () => {
    outbox.draft.text = input.value.toWellFormed();
    outbox.keep();
  });
  input.addEventListener("keydown", (event) => {
    if (event.isComposing) return;
    if (event.key === "Escape") change({ reply: null });
    if (event.key !== "Enter" || event.shiftKey || matchMedia("(pointer: coarse)").matches) return;
    event.preventDefault();
    form.requestSubmit();
  });
  input.addEventListener(
    "paste",
    ({ clipboardData: pasted }) => pasted && !pasted.getData("text") && add(pasted.files),
  );
  picker.addEventListener("change", () => {
    add(picker.files ?? []);
    picker.value = "";
  });
  takeDrops(zone, (files) => !form.hidden && add(files));
  change({});

  return {
    element: h("div", { class: "composer" }, form, closed),
    focus: () => input.focus(),

    /** @param {Page} page */
    allow(page) {
      const reason = whyClosed(page);
      form.hidden = Boolean(reason);
      fill(closed, reason && callout("plain", reason));
    },

    /** @param {Message} message */
    replyTo({ id, name, outgoing, text: words, files }) {
      const start = words === "" ? files.map((file) => file.name).join(", ") : words;
      change({ reply: { id, name: outgoing ? "You" : name, text: start && start.slice(0, QUOTED) } });
      input.focus();
    },

    /** Put back what was not sent, before whatever has been written since. @param {Draft} draft */
    restore(draft) {
      const since = { ...outbox.draft };
      change({ ...draft, text: [draft.text, since.text].filter(Boolean).join("\n") });
      add(since.files);
    },
  };
}

/**
 * @param {string} sign
 * @param {import("../../dom.js").Child} words
 * @param {string} undoing
 * @param {() => void} undo
 */
function chip(sign, words, undoing, undo) {
  const remove = button(undoing, undo, { kind: "quiet", icon: "close", hideLabel: true });
  return h("div", { class: "composer-chip" }, icon(sign), h("span", { class: "truncate" }, words), remove);
}

/** @param {HTMLElement} zone @param {(files: FileList) => unknown} take */
function takeDrops(zone, take) {
  for (const type of /** @type {const} */ (["dragover", "dragleave", "drop"])) {
    zone.addEventListener(type, (event) => {
      if (!event.dataTransfer?.types.includes("Files")) return;
      event.preventDefault();
      zone.classList.toggle("dropping", type === "dragover");
      if (type === "drop") take(event.dataTransfer.files);
    });
  }
}

/** @param {Page} page */
function whyClosed({ chat, group }) {
  if (group)
    return !group.member && "You are not in this group now. To write here again, ask whoever made it to add you.";
  const people = h("a", { href: href("people") }, "People");
  if (chat.state === "blocked") return ["You have blocked them. To write again, unblock them under ", people, "."];
  return (
    chat.state !== "contact" && ["They are not one of your contacts. To write to them, add them under ", people, "."]
  );
}
