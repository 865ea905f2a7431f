// One file: what it holds, its versions, and who has read it.

import { call, download } from "../../api.js";
import { fill, h, text } from "../../dom.js";
import { badge, button, callout, confirm, go, header, live, section, size, table, time, toast } from "../../ui.js";
import { remove } from "./folder.js";
import { holders, share, sharedWith } from "./grants.js";
import { folderRoute, nameOf, parentOf } from "./paths.js";
import { preview } from "./preview.js";
import { visitsTable } from "./visits.js";

const STEP = 20; // versions, and requests

/** @type {Record<string, string>} */
const CHANGES = { put: "Saved", remove: "Removed", purge: "Erased" };

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 * @param {string} path
 */
export async function showFile(root, signal, path) {
  let limit = STEP;
  /** @type {{version: string, words: string | null} | undefined} */
  let previewed;
  const parent = parentOf(path);
  const leave = () => go(folderRoute(parent), { replace: true });
  const [lead, actions, body] = [h("span"), h("div", { class: "row" }), h("div", { class: "stack store-file" })];
  const content = h("pre", { class: "store-text", tabindex: 0, role: "group", "aria-label": "Content", dir: "auto" });
  const versions = table("Versions", COLUMNS, (each) => each.version);
  const visits = visitsTable();
  const more = button("Show older", () => {
    limit *= 2;
    return refresh();
  });
  const history = section("History", { actions: more }, versions.element);
  const [readers, nobody] = [h("div"), h("p", { class: "muted" }, "Nobody else has asked for it.")];
  const audit = section("Who read it", null, readers);
  const whenThere = [
    button("Download", () => download("store", { path }), { kind: "primary", icon: "download" }),
    button("Share", () => share(path, false), { icon: "people" }),
    button("Remove", () => remove(path, false, leave), { kind: "danger", icon: "trash" }),
  ];
  const whenGone = button("Erase the history", async () => (await erase(path)) && leave(), {
    kind: "danger",
    icon: "trash",
  });

  async function load() {
    const [past, entry, others, asked] = await Promise.all([
      call("store.history", { path, limit }),
      call("store.list", { prefix: path, limit: 1 }).then((page) =>
        page.entries[0]?.path === path ? page.entries[0] : null,
      ),
      holders(path),
      call("sharing.audit", { prefix: path, limit: STEP }),
    ]);
    const shown = past.items.find((/** @type {any} */ each) => each.version === entry?.version);
    if (shown?.complete && previewed?.version !== shown.version)
      previewed = { version: shown.version, words: await preview(shown) };
    const words = entry && previewed?.version === entry.version ? previewed?.words : null;
    return { past, entry, words, isComing: shown?.complete === false, others, asked: asked.items };
  }

  /** @param {Awaited<ReturnType<typeof load>>} found */
  function render({ past, entry, words, isComing, others, asked }) {
    const standing = (/** @type {any} */ each) =>
      each.current && entry?.conflict ? "rival" : each.version === entry?.version ? "shown" : "past";
    versions.update(
      past.items
        .map((/** @type {any} */ each) => ({
          ...each,
          standing: standing(each),
          isShown: each.version === entry?.version,
        }))
        .reverse(),
    );
    visits.update([...asked].reverse());
    more.hidden = !past.cut;
    if (words && content.textContent !== words) content.textContent = words;
    fill(lead, entry ? [size(entry.size), " · ", time(entry.time)] : "Removed");
    fill(actions, entry ? whenThere : past.items.some((/** @type {any} */ each) => each.cid) && whenGone);
    fill(readers, asked.length ? visits.element : nobody);
    fill(
      body,
      !entry && callout("plain", "This file has been removed. Any version that was not erased can be restored below."),
      entry?.conflict &&
        callout(
          "warn",
          "Two of your devices changed this file at the same time. Compare the versions below, and keep one.",
        ),
      isComing && callout("plain", "Its content is still to come from another device of yours. Switch that one on."),
      sharedWith(others),
      words
        ? content
        : entry?.size > 0 &&
            !isComing &&
            h("p", { class: "muted" }, "Only short texts are shown here. Download it to open it."),
      history,
      audit,
    );
  }

  const back = { href: folderRoute(parent), label: parent === "/" ? "All files" : text(nameOf(parent)) };
  root.append(header(text(nameOf(path)), { lead, back, actions }), body);
  const refresh = await live(signal, load, render);
}

/** @type {Parameters<typeof table<any>>[1]} */
const COLUMNS = [
  {
    title: "When",
    cell: ({ time: when, standing, isShown }) => [
      time(when),
      " ",
      standing === "shown" && badge("Current", "good"),
      standing === "rival" && badge(isShown ? "In conflict, shown for now" : "In conflict", "warn"),
    ],
  },
  { title: "Change", cell: (each) => h("span", null, `${CHANGES[each.change]} by `, text(each.name)) },
  { title: "Size", cell: (each) => (each.cid ? size(each.size) : each.change === "put" && "Erased"), numeric: true },
  { title: "", cell: choices, numeric: true },
];

/** @param {any} each A version. */
function choices({ path, version, cid, standing }) {
  async function keep() {
    await call("store.resolve", { path, keep: version });
    toast("That is now the current version.");
  }
  return [
    standing === "rival"
      ? button("Keep this one", keep)
      : standing === "past" && cid && button("Restore", keep, { kind: "quiet" }),
    cid &&
      button("Download this version", () => download("store", { path, version }), {
        kind: "quiet",
        icon: "download",
        hideLabel: true,
      }),
  ];
}

/** @param {string} path */
async function erase(path) {
  const words = "No version can be restored afterwards. Copies that others fetched, and your backups, remain.";
  return (await confirm("Erase this file's history?", words, "Erase")) && call("store.remove", { path, purge: true });
}
