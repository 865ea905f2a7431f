// A verdict in plain words. Each claim stands apart, and says no more than was checked.

/** @import {Credential} from "./credentials.js" */
/** @import {Refusal, Shown} from "./proof.js" */
/** @import {Notarized} from "./stamps.js" */
/** @typedef {Node | string | null | false} Child */

const FAILING = {
  format: "Its form",
  from: "Who signed it",
  to: "To whom it was addressed",
  content: "What it said",
  time: "Its time",
  receipt: "That it was received",
  credential: "A name or claim in it",
};

const LAPSED = {
  void: "the key that signed it no longer speaks for them",
  early: "it is not in force yet",
  expired: "it has expired",
};

/** @param {string} tag with classes after dots @param {Child[]} children */
export function make(tag, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.classList.add(...classes);
  for (const child of children) if (child) element.append(child);
  return element;
}

/** Characters that would reorder or hide what is around them are spelled out.
 * @param {string} words */
const visible = (words) =>
  words.replace(
    /[\0-\x08\v\f\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (mark) => `[U+${mark.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}]`,
  );

/** Someone else's words. @param {string} words */
export const theirs = (words) => make("bdi", visible(words));

/** @param {string} words */
const key = (words) => make("code.key", visible(words));

/** @param {number} seconds */
function moment(seconds) {
  const date = new Date(seconds * 1000);
  const day = date.toLocaleDateString("en-GB", { dateStyle: "long", timeZone: "UTC" });
  return make("strong", `${day} at ${date.toISOString().slice(11, 19)} UTC`);
}

/** @param {Child[]} children */
const aside = (...children) => make("p.aside", ...children);

/** @param {Child[]} children */
const caution = (...children) => make("p.caution", ...children);

/** @param {string} term @param {"good" | "warn" | "plain"} tone @param {string} standing @param {Child[]} said */
const claim = (term, tone, standing, said) =>
  make("div", make("dt", term, " ", make(`span.badge.${tone}`, standing)), make("dd", ...said));

/** @param {"good" | "warn" | "bad"} tone @param {string} title @param {Child[]} children */
export const banner = (tone, title, ...children) => make(`div.banner.${tone}`, make("h2", title), ...children);

/** @param {Refusal["failed"]} failed */
export const refusal = ({ claim, reason }) =>
  banner(
    "bad",
    "This proof does not hold",
    make("p", `${FAILING[/** @type {keyof FAILING} */ (claim)]} fails the check: `, theirs(reason), "."),
    make("p", "Rely on nothing in it. It may have been damaged on its way, so ask for the file again."),
  );

/** @param {{revoked: boolean}} signer */
const revocation = ({ revoked }) =>
  revoked &&
  caution("Its owner has revoked the device that signed. The proof does not show whether that was before or after.");

/** @param {Notarized} time */
const notary = ({ trusted, notary }) => [
  aside(
    trusted ? "On the word of a notary whom you trust:" : "On the word of a notary whom you have not named as trusted:",
  ),
  key(notary),
];

/** @param {Shown} shown */
function timeClaim({ notarized, tsa, claimed_time }) {
  const claimed = aside("The sender's own clock said ", moment(claimed_time), ", which proves nothing.");
  const stamped =
    tsa &&
    caution(
      "A time-stamp authority is said to give ",
      moment(tsa.time),
      ". This page does not check its signature; ",
      make("code", "passepartout verify"),
      " does.",
    );
  if (!notarized) return claim("When", "plain", tsa ? "Not checked" : "Not shown", [stamped, claimed]);
  return claim("When", notarized.trusted ? "good" : "warn", notarized.trusted ? "Trusted notary" : "Unknown notary", [
    make(
      "p",
      notarized.trusted ? "It existed no later than " : "It is said to have existed no later than ",
      moment(notarized.time),
      ".",
    ),
    ...notary(notarized),
    !notarized.trusted &&
      caution(
        "Anyone can run a notary. Count this time only if you know the key: add it under “Notaries that you trust”.",
      ),
    stamped,
    claimed,
  ]);
}

/** @param {Shown} shown */
function receiptClaim({ receipts, to }) {
  if (!to || !receipts.length) {
    return claim("Received", "plain", "Not shown", [
      make("p", "The proof shows no receipt. The message may never have been sent."),
    ]);
  }
  const all = receipts.length === new Set(to).size;
  return claim("Received", all ? "good" : "warn", all ? "Proved" : `By ${receipts.length} of ${to.length}`, [
    ...receipts.flatMap(({ did, notarized, revoked }) => [
      make("p", `A device of ${to.length > 1 ? "this" : "the"} recipient signed for it.`),
      to.length > 1 && key(did),
      ...(notarized ? [aside("That was no later than ", moment(notarized.time), "."), ...notary(notarized)] : []),
      revocation({ revoked }),
    ]),
  ]);
}

/** @param {Shown} shown */
function contentClaim({ content, files, checkable, matched }) {
  if (!files && !matched.length) {
    const how = checkable
      ? "If you hold its text or one of its files, compare that below."
      : "Nothing can be compared with it.";
    return claim("Content", "plain", "Hidden", [make("p", `The proof hides what the message said. ${how}`)]);
  }
  return claim("Content", "good", files ? "Proved" : "Compared", [
    content === "" ? make("p", "The message has no text.") : content && make("blockquote", theirs(content)),
    ...(files ?? []).flatMap(({ name, size, sha256 }) => [
      make("p", "Attached: ", make("strong", theirs(name)), `, ${size.toLocaleString("en")} bytes, with the SHA-256`),
      key(sha256),
    ]),
    !files && aside("The rest of the message is hidden, and may say more."),
  ]);
}

/** @param {unknown} value */
const spelled = (value) =>
  JSON.stringify(value, (_, each) =>
    each instanceof Map ? Object.fromEntries(each) : typeof each === "bigint" ? `${each}` : each,
  );

/** @param {Credential} credential @param {Shown} shown */
function credentialClaim(credential, { from, to }) {
  const party = credential.subject === from ? "the sender" : to?.length === 1 ? "the recipient" : "this recipient";
  const which = party === "this recipient" && key(credential.subject);
  if (credential.status === "unchecked") {
    return claim("Vouched", "warn", "Not checked", [
      make(
        "p",
        "There is a credential of a kind that this page cannot check, so it shows none of it. ",
        make("code", "passepartout verify"),
        " can.",
      ),
    ]);
  }
  const { status, issuer, subject, name, claims, unchecked } = credential;
  const word = issuer === subject ? [aside("On their own word alone.")] : [aside("On the word of:"), key(issuer)];
  if (status !== "valid") {
    return claim("Vouched", "warn", "Lapsed", [
      make("p", `A credential about ${party} does not stand: ${LAPSED[status]}.`),
      which,
      ...word,
    ]);
  }
  const others = [...claims].filter(([term]) => term !== "name" || name === null);
  return claim("Vouched", "plain", "Someone's word", [
    name === null
      ? make("p", `This is said of ${party}:`)
      : make("p", `The name of ${party} is said to be “`, make("strong", theirs(name)), "”."),
    which,
    ...others.map(([term, value]) => make("p", theirs(term), ": ", theirs(spelled(value)))),
    ...word,
    ...unchecked.map((what) => caution(`Not checked: ${what}.`)),
  ]);
}

/** What a reader of the headline alone must still be told.
 * @param {Shown} shown */
export function reservations({ signer, receipts, notarized }) {
  return [
    [signer, ...receipts].some((each) => each.revoked) && "A device that signed has been revoked.",
    [notarized, ...receipts.map((each) => each.notarized)].some((time) => time?.trusted === false) &&
      "A time in it rests on a notary whom you have not named as trusted.",
  ].filter((each) => typeof each === "string");
}

/** @param {Shown} shown */
export const claimsOf = (shown) =>
  make(
    "dl.claims",
    claim("From", shown.signer.revoked ? "warn" : "good", shown.signer.revoked ? "Device revoked" : "Proved", [
      make("p", "It was signed by a device of whoever holds this identity:"),
      key(shown.from),
      revocation(shown.signer),
    ]),
    shown.to
      ? claim("To", "good", "Proved", [make("p", "It was addressed to:"), ...shown.to.map(key)])
      : claim("To", "plain", "Hidden", [make("p", "The proof does not say to whom.")]),
    ...shown.credentials.map((each) => credentialClaim(each, shown)),
    timeClaim(shown),
    receiptClaim(shown),
    contentClaim(shown),
    make("div", make("dt", "Message id"), make("dd", key(shown.id))),
  );
