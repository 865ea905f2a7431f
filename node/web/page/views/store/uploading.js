// Putting files in a folder: chosen, or dropped along with the folders that they are in.

import { upload } from "../../api.js";
import { fill, h, text } from "../../dom.js";
import { button, count, failure, size, toast } from "../../ui.js";
import { join } from "./paths.js";

/** @typedef {{path: string, file: File}} Chosen */
/** @typedef {(path: string, uploaded: import("../../api.js").Uploaded) => Promise<unknown>} Put */

const NAMED = 5; // failures

/** It outlives the view, so that one can look at something else meanwhile and find it again. */
export const uploads = h("div", { class: "stack optional" });

addEventListener("beforeunload", (event) => uploads.querySelector("progress") && event.preventDefault());

/**
 * Take what is dropped on an element, and give a button for choosing instead.
 * @param {HTMLElement} target
 * @param {string} folder
 * @param {Put} put
 * @param {{allowed?: boolean, done?: () => unknown}} [options]
 */
export function uploader(target, folder, put, { allowed = true, done } = {}) {
  const picker = h("input", { type: "file", multiple: true, hidden: true });
  picker.addEventListener("change", () => {
    send(
      [...(picker.files ?? [])].map((file) => ({ path: join(folder, file.name), file })),
      put,
    ).then(done);
    picker.value = "";
  });
  target.addEventListener("dragover", (event) => {
    if (!event.dataTransfer?.types.includes("Files")) return;
    event.preventDefault();
    event.dataTransfer.dropEffect = allowed ? "copy" : "none";
    target.classList.toggle("store-dropping", allowed);
  });
  target.addEventListener("dragleave", () => target.classList.remove("store-dropping"));
  target.addEventListener("drop", async (event) => {
    event.preventDefault();
    target.classList.remove("store-dropping");
    if (!allowed) return;
    try {
      await send(await dropped([...(event.dataTransfer?.items ?? [])], folder), put).then(done);
    } catch {
      toast("What you dropped cannot be read. Choose the files with Upload instead.", "bad");
    }
  });
  return allowed && [picker, button("Upload", () => picker.click(), { kind: "primary", icon: "upload" })];
}

/**
 * @param {DataTransferItem[]} items They can be read only until the first `await`.
 * @param {string} folder
 */
async function dropped(items, folder) {
  const found = items.map((item) => {
    const [entry, file] = [item.webkitGetAsEntry(), item.getAsFile()];
    return entry?.isDirectory ? walk(entry, folder) : file ? [{ path: join(folder, file.name), file }] : [];
  });
  return (await Promise.all(found)).flat();
}

/**
 * @param {FileSystemEntry} entry
 * @param {string} folder
 * @returns {Promise<Chosen[]>}
 */
async function walk(entry, folder) {
  const path = join(folder, entry.name);
  if (entry.isFile)
    return [{ path, file: await new Promise((...ends) => /** @type {FileSystemFileEntry} */ (entry).file(...ends)) }];
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  /** @type {Chosen[][]} */
  const found = [];
  for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length;) {
    for (const each of some) found.push(await walk(each, path));
  }
  return found.flat();
}

/**
 * One after another. A file that is refused does not stop the rest.
 * @param {Chosen[]} chosen
 * @param {Put} put
 */
async function send(chosen, put) {
  if (!chosen.length) return;
  const total = chosen.reduce((sum, { file }) => sum + file.size, 0);
  const stopping = new AbortController();
  const [words, bar] = [
    h("p", { class: "grow truncate" }),
    h("progress", { max: total || 1, value: 0, "aria-label": "Uploaded" }),
  ];
  const card = uploads.appendChild(h("div", { class: "card stack store-upload" }));
  fill(
    card,
    h(
      "div",
      { class: "spread" },
      words,
      button("Stop", () => stopping.abort()),
    ),
    bar,
  );

  /** @type {{name: string, error: unknown}[]} */
  const failed = [];
  let [sent, stored] = [0, 0];
  for (const [place, { path, file }] of chosen.entries()) {
    fill(
      words,
      chosen.length > 1 && `${place + 1} of ${chosen.length}: `,
      text(file.name),
      h("span", { class: "muted" }, ` ${size(file.size)}`),
    );
    try {
      const { uploaded } = await upload(file, (some) => (bar.value = sent + some), stopping.signal);
      await put(path, uploaded);
      stored++;
    } catch (error) {
      if (stopping.signal.aborted) break;
      failed.push({ name: file.name, error });
    }
    sent += file.size;
  }

  if (stored) toast(`${count(stored, "file")} stored.`);
  if (!failed.length) return card.remove();
  const title = h("strong", null, `${count(failed.length, "file")} could not be stored`);
  const causes = failed.slice(0, NAMED).map(({ name, error }) => [h("p", null, text(name)), failure(error)]);
  const others = failed.slice(NAMED).map(({ name }) => name);
  fill(
    card,
    h(
      "div",
      { class: "spread" },
      title,
      button("Dismiss", () => card.remove()),
    ),
    causes,
    others.length > 0 && h("p", null, "Also ", text(others.join(", "))),
  );
  if (!card.isConnected) toast([title.textContent, ". Open Files to see why."], "bad");
}
