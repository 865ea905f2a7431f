// The page: its inputs are its whole state, and every change to one checks again.

import { Fault, fromBase64Url, toHex } from "./bytes.js";
import { MAX_FILE, NotAProof, readProof } from "./file.js";
import { verifyProof } from "./proof.js";
import { readNotaryKey } from "./stamps.js";
import { banner, claimsOf, make, refusal, reservations, theirs } from "./words.js";

/** @import {Shown} from "./proof.js" */
/** @typedef {Partial<Record<(typeof PLACES)[number], Node | string>>} Findings */

/** The verdict may be out of sight, so each input has its own short answer beside it. */
const PLACES = /** @type {const} */ (["verdict", "claims", "compared", "trusted"]);
const PATIENCE = 300; // milliseconds for which an earlier verdict may stay while new files are read
const MAX_DOCUMENT = 1 << 30; // WebCrypto hashes only what is whole in memory

/** @param {string} id */
const byId = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @type {WeakMap<File, Promise<ArrayBuffer>>} */
const hashes = new WeakMap();
let latest = 0;

/** @param {File} file */
async function bytesOf(file) {
  if (file.size > MAX_FILE) throw new NotAProof("it is too large");
  return new Uint8Array(await file.arrayBuffer());
}

/** @param {File} file */
async function fingerprint(file) {
  if (file.size > MAX_DOCUMENT)
    throw new RangeError("a document over 1 GiB is too large for a browser; use passepartout verify --file");
  const hash = hashes.get(file) ?? file.arrayBuffer().then((data) => crypto.subtle.digest("SHA-256", data));
  hashes.set(file, hash);
  return { name: file.name, sha256: toHex(new Uint8Array(await hash)) };
}

/** The keys among whatever was pasted, which may be all that a relay says of itself. */
async function trustedKeys() {
  const pasted = byId("trust").value;
  const candidates = pasted.split(/[\s"',]+/).filter((word) => word.includes("+"));
  const read = await Promise.allSettled(candidates.map(readNotaryKey));
  const keys = read.flatMap((each) => (each.status === "fulfilled" ? [each.value.spelled] : []));
  const wrong = keys.length < Math.max(candidates.length, pasted.trim() ? 1 : 0);
  byId("trust-error").textContent = wrong
    ? "That is not a whole notary key. One looks like passepartout/Um8U…+5276d9ce+AQFO…"
    : "";
  byId("trust").ariaInvalid = String(wrong);
  return keys;
}

/** @param {Shown} shown @param {boolean} certificate */
function approval(shown, certificate) {
  const doubts = reservations(shown);
  const whole = !shown.tsa && shown.credentials.every((each) => each.status !== "unchecked");
  const matches = shown.matched.map((name, at) =>
    at === 0 && byId("text").value
      ? make("p.match", "The text that you gave is exactly the message's.")
      : make("p.match", "“", theirs(name), "” is exactly a file that was attached."),
  );
  return banner(
    whole ? "good" : "warn",
    whole ? "This proof is genuine" : "This proof holds as far as this page can check",
    make("p", ["What it shows is below.", ...doubts].join(" ")),
    ...matches,
    certificate &&
      make(
        "p",
        "Only the proof inside the certificate was checked. Anyone can edit a certificate's words, so compare them with these.",
      ),
  );
}

/** A text box turns each CR LF into LF, so a text that was written with those is tried with them too.
 * @param {Uint8Array<ArrayBuffer>} data @param {NonNullable<Parameters<typeof verifyProof>[1]>} held */
async function compareHeld(data, held) {
  const typed = await verifyProof(data, held);
  if (typed.valid || !held.text?.includes("\n")) return typed;
  const other = await verifyProof(data, { ...held, text: held.text.replaceAll("\n", "\r\n") });
  return other.valid ? other : typed;
}

/** @param {File} file @param {string[]} trust @returns {Promise<Findings>} */
async function report(file, trust) {
  const data = await bytesOf(file);
  const alone = await verifyProof(data, { trust });
  if (!alone.valid) return { verdict: refusal(alone.failed) };
  const text = byId("text").value || undefined;
  const files = [];
  for (const held of byId("documents").files ?? []) files.push(await fingerprint(held));
  const shown = text || files.length ? await compareHeld(data, { trust, text, files }) : alone;
  const trusted =
    trust.length && alone.notarized
      ? `Its time ${alone.notarized.trusted ? "rests" : "does not rest"} on a notary named here.`
      : "";
  if (shown.valid) {
    const verdict = approval(shown, readProof(data).certificate);
    return { verdict, claims: claimsOf(shown), compared: shown.matched.length ? "It matches." : "", trusted };
  }
  const [verdict, compared] = alone.checkable
    ? [
        banner(
          "bad",
          "What you hold does not match",
          make(
            "p",
            "The proof itself holds, but ",
            theirs(shown.failed.reason),
            ". One changed letter or space is enough.",
          ),
        ),
        "No match.",
      ]
    : [
        banner(
          "warn",
          "What you hold cannot be compared",
          make("p", "The proof itself holds, but it hides the content. Ask for one that lets you test it."),
        ),
        "This proof allows no comparison.",
      ];
  return { verdict, claims: claimsOf(alone), compared, trusted };
}

/** @param {unknown} error */
function trouble(error) {
  const reason = theirs(error instanceof Error ? error.message.replace(/\.$/, "") : String(error));
  return error instanceof NotAProof
    ? banner(
        "warn",
        "That is not a proof of a message",
        make(
          "p",
          "It cannot be read as one: ",
          reason,
          ". Choose the .json proof or the .html certificate that you were given, or ask for it again.",
        ),
      )
    : banner(
        "warn",
        "The check could not be finished",
        make("p", "Nothing was decided: ", reason, ". Choose the files again."),
      );
}

/** @param {Findings} findings */
function show(findings) {
  for (const place of PLACES) byId(place).replaceChildren(findings[place] ?? "");
}

async function check() {
  const turn = ++latest;
  const slow = setTimeout(() => turn === latest && show({ verdict: make("p", "Checking…") }), PATIENCE);
  const [file] = byId("proof").files ?? [];
  const trust = await trustedKeys();
  const findings = file ? await report(file, trust).catch((error) => ({ verdict: trouble(error) })) : {};
  clearTimeout(slow);
  if (turn === latest) show(findings);
}

/** @param {string} id @param {File[]} files */
function choose(id, files) {
  const chosen = new DataTransfer();
  for (const file of files) chosen.items.add(file);
  byId(id).files = chosen.files;
}

/** @param {File} file */
const isProof = (file) =>
  bytesOf(file)
    .then(readProof)
    .then(Boolean, () => false);

/** Of the files dropped anywhere, the first proof is the proof and the others are documents.
 * @param {DragEvent} event */
async function drop(event) {
  const files = [...(event.dataTransfer?.files ?? [])];
  if (!files.length || event.target === byId("documents")) return;
  event.preventDefault();
  const proofs = await Promise.all(files.map(isProof));
  const proof = files[proofs.indexOf(true)] ?? (byId("proof").files?.length ? null : files[0]);
  const documents = files.filter((file) => file !== proof);
  if (proof) choose("proof", [proof]);
  if (documents.length) choose("documents", documents);
  await check();
}

/** A node's page hands a proof over in the fragment, which no server sees. Trust is never taken from a link. */
async function takeLink() {
  const given = new URLSearchParams(location.hash.slice(1)).get("proof");
  if (given === null) return check();
  history.replaceState(null, "", location.href.split("#")[0]);
  try {
    choose("proof", [new File([fromBase64Url(given)], "proof.json")]);
  } catch (error) {
    if (!(error instanceof Fault)) throw error;
    choose("proof", [new File([given], "proof.json")]);
  }
  await check();
}

/** A node's page leaves its relays' keys for the verifier at its own origin. Files on a disk may share one storage,
 * in which a false certificate could leave keys too. */
function ownNotaries() {
  try {
    return (location.protocol.startsWith("http") && localStorage.getItem("passepartout.notaries")) || "";
  } catch {
    return ""; // storage is off
  }
}

async function canVerify() {
  try {
    await crypto.subtle.generateKey("Ed25519", false, ["sign", "verify"]);
    return true;
  } catch {
    return false;
  }
}

Object.assign(globalThis, { verifyProof }); // for a reader at the console
byId("keep").hidden = location.protocol === "file:";
if (await canVerify()) {
  byId("checking").hidden = false;
  byId("trust").defaultValue = ownNotaries();
  byId("own").hidden = !byId("trust").defaultValue;
  addEventListener("input", check);
  addEventListener("reset", () => setTimeout(check));
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", drop);
  addEventListener("hashchange", takeLink);
  await takeLink();
} else {
  byId(isSecureContext ? "old-browser" : "insecure").hidden = false;
}
