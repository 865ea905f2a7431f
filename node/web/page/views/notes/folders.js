// Which folders of notes the memex reads.

import { call } from "../../api.js";
import { fill, h, keyed, text } from "../../dom.js";
import { ask, button, callout, confirm, count, field, form, header, href, icon, toast } from "../../ui.js";
import { listing } from "../../ui/listing.js";

const NAMED = 20; // files that gave trouble

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 */
export async function showFolders(root, signal) {
  const report = h("div", { role: "status", class: "optional" });
  const element = h("ul", { class: "rows" });
  const check = button("Check the files", async () => fill(report, indexed(await call("memex.index", {}))));
  const add = button(
    "Add a folder",
    () =>
      ask(
        "Add a folder",
        adding(() => refresh()),
        fields(),
      ),
    { kind: "primary", icon: "plus" },
  );
  root.append(
    header("Folders of notes", { back: { href: href("notes"), label: "Notes" }, actions: [check, add] }),
    report,
  );
  /** @type {() => Promise<void>} */
  const refresh = await listing(root, signal, {
    load: async () => ({ items: await call("memex.roots", {}) }),
    list: { element, update: keyed(element, (/** @type {any} */ each) => each.folder, row) },
    nothing: firstFolder(() => refresh()),
  });
}

/**
 * What stands in for the notes until there are some.
 * @param {() => unknown} added
 */
export function firstFolder(added) {
  const words =
    "Name a folder of Org files (.org), and you can search and read them here. They stay where they are, and are sent nowhere.";
  return h(
    "div",
    { class: "card stack" },
    h("h2", null, "Add your first folder"),
    h("p", { class: "muted" }, words),
    form(adding(added), fields()),
  );
}

function fields() {
  return [
    field("Folder", {
      name: "folder",
      required: true,
      spellcheck: "false",
      placeholder: "~/org",
      hint: "Its whole path, on the computer where your node runs.",
    }),
    field("Folders to leave out", {
      name: "exclude",
      placeholder: "journal, private",
      hint: "Optional, with commas between. What is left out is never indexed.",
    }),
    field("Tags to leave out", {
      name: "tags",
      placeholder: "secret",
      hint: "Optional. A note with one of these is left out, with all beneath it.",
    }),
  ];
}

/** @param {() => unknown} added */
function adding(added) {
  const several = (/** @type {string} */ typed) =>
    typed
      .split(",")
      .map((each) => each.trim())
      .filter(Boolean);
  /** @param {Record<string, any>} values */
  async function onSubmit({ folder, exclude, tags }) {
    const done = await call("memex.add", {
      folder: folder.trim(),
      exclude: several(exclude),
      exclude_tags: several(tags),
    });
    await added();
    toast(`The memex now reads ${count(done.indexed.files, "file")}.`);
    if (done.unused.length)
      toast(["Nothing was left out for ", text(done.unused.join(", ")), ". Check the spelling."], "bad");
  }
  return { submit: "Add the folder", onSubmit };
}

/** @param {{folder: string, exclude: string[], exclude_tags: string[]}} root */
function row({ folder, exclude, exclude_tags: tags }) {
  async function remove() {
    const words = [
      "The files in ",
      text(folder),
      " are left alone, and are no longer searched. What you left out is forgotten.",
    ];
    if (await confirm("Stop reading this folder?", words, "Stop reading")) await call("memex.remove", { folder });
  }
  const without = [...exclude, ...tags.map((tag) => `the tag ${tag}`)].join(", ");
  const about = h(
    "div",
    { class: "grow" },
    text(folder),
    without && h("p", { class: "muted small" }, "Leaves out ", text(without)),
  );
  return h("li", null, icon("folder"), about, button("Remove", remove, { label: `Remove ${folder}` }));
}

/** @param {any} report */
function indexed({ files, headings, skipped, warnings }) {
  const troubles = [...skipped, ...warnings];
  const named = troubles
    .slice(0, NAMED)
    .map(({ file, line, reason }) => h("li", null, text(file), line && `, line ${line}`, ": ", text(reason)));
  return callout(
    troubles.length ? "warn" : "good",
    h(
      "p",
      null,
      `${count(files, "file")} with ${count(headings, "heading")}. `,
      troubles.length ? "These need a look in your editor:" : "None gave trouble.",
    ),
    h(
      "ul",
      { class: "optional small" },
      named,
      troubles.length > NAMED && h("li", null, `and ${troubles.length - NAMED} more`),
    ),
  );
}
