// The node's HTTP API. Nothing else in the page uses the network or sees the token.

const API = "/api/v1";
const KEPT = "passepartout.token";
const LINK = /^#token=([\w-]+)$/;
const INLINE = 4 << 20; // bytes under which a file travels inside its message
const SVG = "http://www.w3.org/2000/svg";

/** @typedef {string | {base64: string}} JsonBytes */
/** @typedef {{upload: string, size: number}} Uploaded */
/** @typedef {{name: string, type: string, data: JsonBytes}} InlineFile */
/** @typedef {InlineFile & {uploaded: Uploaded, sha256: string}} UploadedFile */
/** @typedef {"online" | "offline" | "signed-out"} Status */
/** @typedef {(sent: number, total: number) => void} OnProgress */

/** What the node refused, or could not do. `code` is "offline" if it did not answer. */
export class Failure extends Error {
  /** @param {{code: string, message: string, hint?: string}} error */
  constructor({ code, message, hint = "" }) {
    super(message);
    this.code = code;
    this.hint = hint;
  }
}

const events = new EventTarget();
const tabs = new BroadcastChannel("passepartout");
/** @type {Status} */
let status = "online";
let watching = false;
let resign = new AbortController();

// A link's token replaces the one that is kept only once the node has taken it, so a bad link signs nobody out.
let offered = LINK.exec(location.hash)?.[1];
let token = offered ?? kept();
if (offered) history.replaceState(null, "", `${location.pathname}#/`);

/** @param {string} [value] To keep from now on. */
function kept(value) {
  try {
    if (value !== undefined) localStorage.setItem(KEPT, value);
    return localStorage.getItem(KEPT) ?? "";
  } catch {
    return ""; // storage is off, so a token lasts as long as its tab
  }
}

addEventListener("hashchange", (event) => {
  if (!LINK.test(location.hash)) return;
  event.stopImmediatePropagation();
  location.reload();
});
addEventListener("storage", ({ key }) => {
  if (key !== KEPT) return;
  token = kept();
  if (status === "signed-out" && token) location.reload();
  else if (!token) become("signed-out");
});
tabs.addEventListener("message", ({ data }) => (data === "change" ? changed() : become(data)));

/** @param {Status} now */
function become(now) {
  if (now === status) return;
  status = now;
  events.dispatchEvent(new Event("status"));
}

function changed() {
  become("online");
  events.dispatchEvent(new Event("change"));
}

function offline() {
  const hint = "Check that it is still running, and try again.";
  return new Failure({ code: "offline", message: "Your node does not answer.", hint });
}

/** The result in a response, or its failure thrown. @param {number} code @param {any} body */
function outcome(code, body) {
  if (code === 200) return body;
  if (code === 401) become("signed-out");
  throw body?.error ? new Failure(body.error) : offline(); // a proxy's own error page
}

/** @param {string} path @param {RequestInit} options @returns {Promise<Response>} */
async function send(path, options) {
  const used = token;
  const headers = { Authorization: `Bearer ${used}`, "Content-Type": "application/json" };
  const response = await fetch(API + path, { ...options, headers });
  if (used === offered && (response.ok || response.status === 401)) {
    token = kept(response.ok ? used : undefined) || used;
    offered = undefined;
  }
  return response.status === 401 && token && token !== used ? send(path, options) : response;
}

/** @param {string} method @param {string} path @param {object} [args] @param {AbortSignal} [signal] */
async function request(method, path, args, signal) {
  if (!token) outcome(401, { error: { code: "unauthorized", message: "You are signed out." } });
  let response, body;
  try {
    response = await send(path, { method, body: JSON.stringify(args), signal });
    body = await response.json();
  } catch {
    signal?.throwIfAborted();
    throw offline();
  }
  return outcome(response.status, body);
}

/**
 * Do an action. Aborting `signal` cancels it.
 * @param {string} name @param {object} [args] @param {AbortSignal} [signal] @returns {Promise<any>}
 */
export function call(name, args = {}, signal) {
  return request("POST", `/actions/${name}`, args, signal);
}

/** @returns {Promise<{state: "new" | "locked" | "ready", principal: string, token: string}>} `token` is its id. */
export function session() {
  return request("GET", "/session");
}

/**
 * A step of the first run. When it has succeeded, the node is ready.
 * @param {"create" | "recover" | "unlock"} step @param {object} args @returns {Promise<any>}
 */
export function setup(step, args) {
  return request("POST", `/setup/${step}`, args);
}

/** End this browser's token. */
export async function signOut() {
  await request("DELETE", "/session");
  token = kept("");
  become("signed-out");
}

/**
 * Call `listener` after anything has changed, and after a lost connection comes back.
 * @param {() => void} listener @param {AbortSignal} [signal]
 */
export function onChange(listener, signal) {
  events.addEventListener("change", () => listener(), { signal });
  if (watching) return;
  watching = true;
  lead(!document.hidden);
  document.addEventListener("visibilitychange", () => document.hidden || lead(true));
}

/** @param {(status: Status) => void} listener @param {AbortSignal} [signal] */
export function onStatus(listener, signal) {
  events.addEventListener("status", () => listener(status), { signal });
}

/**
 * A browser allows six connections to one host, so one tab listens for all. The tab that is looked at takes
 * over, since a phone may put the others to sleep.
 * @param {boolean} steal
 */
async function lead(steal) {
  resign.abort();
  const { signal } = (resign = new AbortController());
  try {
    await navigator.locks.request("changes", steal ? { steal } : { signal }, () => watch(signal));
  } catch (error) {
    if (signal.aborted) return;
    if (error instanceof DOMException && error.name === "AbortError") lead(false);
    else watch(signal); // there are no locks on plain HTTP, or with storage off
  }
}

/** @param {AbortSignal} signal */
async function watch(signal) {
  for (let pause = 250; token && status !== "signed-out"; pause = Math.min(2 * pause, 4000)) {
    try {
      const response = await send("/changes", { signal });
      if (response.status === 401) {
        tabs.postMessage("signed-out");
        return become("signed-out");
      }
      const reader = response.ok ? response.body?.getReader() : undefined;
      for (let read; (read = await reader?.read())?.value; pause = 250) {
        if (!new TextDecoder().decode(read.value).replace(/[:\n]/g, "")) continue; // a heartbeat
        tabs.postMessage("change");
        changed();
      }
      if (response.status >= 500) throw offline();
    } catch {
      if (signal.aborted) return;
      tabs.postMessage("offline");
      become("offline");
    }
    await new Promise((resume) => setTimeout(resume, pause));
  }
}

/**
 * Hand a file of any size to the node, for one action. The result is one of `message.send`'s `files`, and its
 * `uploaded` is what `store.put` and `sharing.write` take.
 * @param {File} file @param {OnProgress} [onProgress] @param {AbortSignal} [signal] @returns {Promise<UploadedFile>}
 */
export async function upload(file, onProgress, signal) {
  signal?.throwIfAborted();
  const sending = new XMLHttpRequest(); // fetch tells nothing of an upload's progress
  sending.open("POST", `${API}/uploads`);
  sending.setRequestHeader("Authorization", `Bearer ${token}`);
  sending.setRequestHeader("Content-Type", "application/octet-stream");
  sending.responseType = "json";
  sending.upload.onprogress = ({ loaded }) => onProgress?.(loaded, file.size);
  signal?.addEventListener("abort", () => sending.abort());
  await new Promise((resume) => {
    sending.onloadend = resume;
    sending.send(file);
  });
  signal?.throwIfAborted();
  if (!sending.status) await read(file.slice(0, 1)); // the fault may be the file's
  return { ...labels(file), data: "", ...outcome(sending.status, sending.response) };
}

/** A file with its bytes, as `gov.propose` takes it. @param {File} file @returns {Promise<InlineFile>} */
export async function inline(file) {
  return { ...labels(file), data: { base64: await read(file) } };
}

/**
 * A file for `message.send`. A small one travels inside the message, which any DIDComm agent can read.
 * @param {File} file @param {OnProgress} [onProgress] @param {AbortSignal} [signal] @returns {Promise<InlineFile>}
 */
export function attach(file, onProgress, signal) {
  return file.size < INLINE ? inline(file) : upload(file, onProgress, signal);
}

/** @param {File} file */
function labels(file) {
  return { name: file.name, type: file.type || "application/octet-stream" };
}

/** In base64. @param {Blob} blob @returns {Promise<string>} */
function read(blob) {
  const hint = "Choose it again. A folder cannot be sent, but the files in it can.";
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result).split(",")[1] ?? "");
    reader.onerror = () => reject(new Failure({ code: "unreadable", message: "That file cannot be read.", hint }));
    reader.readAsDataURL(blob.slice());
  });
}

/**
 * Have the browser save a file from the node. It resolves once the download has begun. Any kind takes a `name`.
 *
 *     attachment {id, number}    store {path, version?, who?}    proposal {proposal, number}    job {job}
 *
 * @param {"attachment" | "store" | "proposal" | "job"} kind @param {object} args @param {AbortSignal} [signal]
 */
export async function download(kind, args, signal) {
  const { url, name } = await request("POST", "/downloads", { kind, ...args }, signal);
  follow(url, name);
}

/** Have the browser save what the page holds. @param {string} name @param {BlobPart} content */
export function save(name, content) {
  const url = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  follow(url, name);
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}

/** @param {string} href @param {string} name */
function follow(href, name) {
  Object.assign(document.createElement("a"), { href, download: name }).click();
}

/** The bytes in an action's result. @param {JsonBytes} value */
export function bytes(value) {
  if (typeof value === "string") return new TextEncoder().encode(value);
  return Uint8Array.from(atob(value.base64), (each) => each.charCodeAt(0));
}

/** A QR code, dark on light in any theme. @param {string} text @param {string} [label] */
export async function qr(text, label = "QR code") {
  /** @type {{rows: string[]}} */
  const { rows } = await request("POST", "/qr", { text });
  const runs = rows.flatMap((row, y) =>
    [...row.matchAll(/1+/g)].map((run) => `M${run.index} ${y}h${run[0].length}v1h-${run[0].length}z`),
  );
  const side = rows.length + 8; // with the quiet zone
  const code = drawn("svg", { viewBox: `-4 -4 ${side} ${side}`, role: "img", "aria-label": label, class: "qr" });
  code.append(
    drawn("path", { fill: "#fff", d: `M-4 -4h${side}v${side}h-${side}z` }),
    drawn("path", { fill: "#000", d: runs.join(""), "shape-rendering": "crispEdges" }),
  );
  return code;
}

/** @param {string} tag @param {Record<string, string>} attributes */
function drawn(tag, attributes) {
  const element = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}
