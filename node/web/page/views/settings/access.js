// Who can use this node: browsers, as the owner, and programs, as agents.

import { call, session, signOut } from "../../api.js";
import { h, keyed, text } from "../../dom.js";
import {
  ask,
  badge,
  button,
  callout,
  confirm,
  copyable,
  dialog,
  empty,
  field,
  handOver,
  live,
  section,
  time,
} from "../../ui.js";

/** @typedef {{id: string, principal: string, created: string, used: string | null, expires: string | null}} Token */

const DAY_MS = 86_400_000;

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 */
export async function access(root, signal) {
  const { token: ours } = await session();
  const browsers = h("ul", { class: "rows", "aria-label": "Browsers" });
  const programs = h("ul", { class: "rows", "aria-label": "Programs" });
  const none = empty("No program has a token", "Make one when an assistant or a script should use your node.");
  const showBrowsers = keyed(
    browsers,
    (each) => each.id,
    (/** @type {Token} */ each) => browser(each, each.id === ours),
  );
  const showPrograms = keyed(programs, (each) => each.id, program);

  await live(
    signal,
    () => call("web.token.list"),
    (/** @type {{items: Token[]}} */ { items }) => {
      showBrowsers(items.filter((each) => each.principal === "owner"));
      showPrograms(items.filter((each) => each.principal !== "owner"));
      none.hidden = programs.hasChildNodes();
    },
  );
  root.append(
    section(
      "Browsers",
      { lead: "Each of these links can do all that you can.", actions: button("Open in another browser", newLink) },
      browsers,
    ),
    section(
      "Programs",
      {
        lead: "A program can do only what the gate permits it.",
        actions: button("Make a token", newToken, { icon: "key" }),
      },
      programs,
      none,
    ),
  );
}

/**
 * @param {Token} token
 * @param {boolean} ours
 */
function browser(token, ours) {
  const leave = async () =>
    (await confirm(
      "Sign out?",
      "You will need a new link to open this page again. Your node keeps running.",
      "Sign out",
    )) && signOut();
  const end = ours ? button("Sign out", leave) : revoker(token, `link ${token.id}`);
  return row(token, [h("strong", null, `Link ${token.id}`), ours && badge("This browser", "accent")], end);
}

/** @param {Token} token */
function program(token) {
  const name = token.principal.replace(/^agent:/, "");
  return row(token, h("strong", null, text(name)), revoker(token, name));
}

/**
 * @param {Token} token
 * @param {import("../../dom.js").Child} title
 * @param {HTMLElement} action
 */
function row({ created, used, expires }, title, action) {
  const dates = [
    "Made ",
    time(created),
    used ? [" · last used ", time(used)] : " · never used",
    expires && [" · ends ", time(expires)],
  ];
  return h(
    "li",
    null,
    h("div", { class: "grow" }, h("p", { class: "row" }, title), h("p", { class: "muted small" }, dates)),
    action,
  );
}

/**
 * @param {Token} token
 * @param {string} name
 */
function revoker({ id }, name) {
  const revoke = async () =>
    (await confirm(["Revoke ", text(name), "?"], "It stops working at once.", "Revoke")) &&
    call("web.token.revoke", { id });
  return button("Revoke", revoke, { kind: "danger", label: `Revoke ${name}` });
}

async function newLink() {
  const { url } = await call("web.link");
  const local = /^(127\.|localhost$|\[::1\]$)/.test(new URL(url).hostname);
  dialog(
    "Open in another browser",
    callout("warn", "Whoever has this link can act as you. Give it to nobody."),
    local
      ? [copyable("Your link", url), h("p", { class: "muted small" }, "It works only on this computer.")]
      : await handOver("Your link", url),
  );
}

function newToken() {
  /** @param {Record<string, string>} values */
  async function onSubmit({ agent, days }) {
    const life = days ? { expires: new Date(Date.now() + Number(days) * DAY_MS).toISOString() } : { forever: true };
    const { token } = await call("web.token.add", { agent: agent.trim(), ...life });
    asking.close();
    dialog(
      "Your new token",
      h("p", null, "Give it to the program now. It is shown only this once."),
      copyable("Token", token),
    );
  }

  const asking = ask(
    "Make a token",
    { submit: "Make it", onSubmit },
    field("The program's name", {
      name: "agent",
      required: true,
      autocapitalize: "none",
      hint: "One word. The gate knows it by this name.",
    }),
    field("Good for", {
      name: "days",
      value: "90",
      options: [
        ["1", "A day"],
        ["90", "90 days"],
        ["365", "A year"],
        ["", "Until I revoke it"],
      ],
    }),
  );
}
