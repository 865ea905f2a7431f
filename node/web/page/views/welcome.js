// The first run: make an identity, bring one back, or unlock it.

import { call, Failure, save, setup } from "../api.js";
import { h, text } from "../dom.js";
import { alone } from "../frame/router.js";
import { button, callout, check, field, form, go, header } from "../ui.js";
import { explain, withoutCommands } from "../ui/failures.js";
import { passphraseFields, repeated, sheetFields, sheetOf } from "../ui/secrets.js";
import { invitationField, onward, outcome } from "./people/inviting.js";

/** @typedef {() => void} Done */

/**
 * Resolves when the node is ready, and the person has seen all that they must.
 * @param {"new" | "locked"} state
 * @returns {Promise<void>}
 */
export function welcome(state) {
  return new Promise((done) => (state === "locked" ? unlock : create)(done));
}

/** @param {Done} done */
function create(done) {
  /** @param {Record<string, string>} values */
  async function onSubmit(values) {
    const [invitation, relay] = [values.invitation.trim() || undefined, values.relay.trim() || undefined];
    if (!invitation && !relay) {
      const hint = "Paste an invitation, or give a relay's address. Your organiser has both.";
      throw new Failure({ code: "bad_input", message: "Nobody could reach you yet.", hint });
    }
    keepSheet(
      await setup("create", { name: values.name, invitation, relay, passphrase: repeated(values) || undefined }),
      done,
    );
  }

  const relay = field("Relay address", {
    name: "relay",
    inputmode: "url",
    placeholder: "https://",
    hint: "A relay holds your mail while you are away. It cannot read it.",
  });
  alone(
    header("Welcome", {
      lead: "Talk, share files and vote with people you trust. Your keys and your history stay with your own node.",
    }),
    card(
      form(
        { submit: "Create my identity", onSubmit },
        field("Your name", {
          name: "name",
          required: true,
          maxlength: 64,
          autocomplete: "name",
          hint: "Your contacts will see it.",
        }),
        invitationField({ name: "invitation", rows: 3 }),
        h("details", null, h("summary", null, "I have no invitation"), relay),
        h(
          "details",
          null,
          h("summary", null, "Protect it with a passphrase"),
          h("div", { class: "stack" }, passphraseFields()),
        ),
      ),
    ),
    h(
      "p",
      { class: "row muted" },
      "Been here before?",
      button("Use my recovery sheet", () => recover(done)),
    ),
  );
}

/**
 * @param {{sheet: string, recovery_file: string, joined?: import("./people/inviting.js").Joined, trouble?: unknown}} made
 * @param {Done} done
 */
function keepSheet({ sheet, recovery_file: copy, joined, trouble }, done) {
  const shown = new AbortController();
  addEventListener("beforeunload", (event) => event.preventDefault(), { signal: shown.signal });

  /** @param {Record<string, any>} values */
  async function onSubmit({ erase }) {
    if (erase) await call("home.sheet.delete", { phrase: sheet });
    shown.abort();
    if (joined) go(onward(joined)[1], { replace: true });
    else go("#/people", { replace: true });
    done();
  }

  alone(
    header("Keep your recovery sheet", {
      lead: "If this computer is lost, only these words bring your identity back. Whoever reads them can become you. This page shows them once.",
    }),
    legible(sheet),
    h(
      "div",
      { class: "stack unprinted" },
      h(
        "div",
        { class: "row" },
        button("Print", () => print()),
        button("Download", () => save("passepartout-recovery.txt", sheet), { icon: "download" }),
      ),
      joined && outcome(joined),
      Boolean(trouble) &&
        callout(
          "warn",
          "Your identity is made, but not all went well. ",
          text(explain(trouble).message),
          " You can join from People.",
        ),
      form(
        { submit: "Continue", onSubmit },
        check("I have put the sheet somewhere safe", { name: "kept", required: true }),
        check("Delete the copy on my node's computer", {
          name: "erase",
          hint: `Do, once yours is safe: no passphrase protects it. It lies at ${copy}.`,
        }),
      ),
    ),
  );
}

/**
 * The sheet, with its words in a list that keeps each beside its number at any width.
 * @param {string} sheet
 */
function legible(sheet) {
  const start = sheet.lastIndexOf("\nWords:");
  const words = [...sheet.slice(start).matchAll(/\d+\. (\S+)/g)].map((match) => h("li", null, match[1]));
  const about = sheet.match(/^(Name|DID|Relay): .*/gm) ?? [];
  return h(
    "section",
    { class: "card stack sheet", "aria-label": "Recovery sheet" },
    h("ol", { class: "mono", translate: "no" }, words),
    h(
      "div",
      { class: "muted small" },
      about.map((line) => h("p", null, line)),
    ),
  );
}

/** @param {Done} done */
function recover(done) {
  /** @param {Record<string, any>} values */
  async function onSubmit(values) {
    const { revoke_others, empty } = values;
    const asked = { sheet: await sheetOf(values), relay: values.relay.trim() || undefined, revoke_others, empty };
    const back = await setup("recover", asked).catch((error) => {
      if (error.code !== "no_relay") throw error;
      throw new Failure({
        code: "bad_input",
        message: error.message,
        hint: "Give the address of a relay that you used.",
      });
    });
    alone(
      header(["Welcome back, ", text(back.name)], {
        lead: "Your identity is on this node, with what your relay had kept for you.",
      }),
      (back.warnings ?? [])
        .map(withoutCommands)
        .filter(Boolean)
        .map((/** @type {string} */ each) => callout("warn", text(each))),
      back.other_devices?.length > 0 &&
        callout("plain", "If your old computer was lost or stolen, cut it off under Settings, Devices."),
      h("div", null, button("Continue", done, { kind: "primary" })),
    );
  }

  alone(
    header("Bring back your identity", {
      lead: "Your contacts and history come back from the encrypted copy at your relay.",
    }),
    card(
      form(
        { submit: "Recover", onSubmit, actions: button("Back", () => create(done), { kind: "quiet" }) },
        sheetFields(),
        field("Relay address", {
          name: "relay",
          inputmode: "url",
          placeholder: "https://",
          hint: "Needed only if you typed the words alone.",
        }),
        check("Cut off my other devices", { name: "revoke_others", hint: "Do this if one was lost or stolen." }),
        check("Go on even if no copy is found", {
          name: "empty",
          hint: "You would have your identity, with no contacts or history.",
        }),
      ),
    ),
  );
}

/** @param {Done} done */
function unlock(done) {
  const passphrase = field("Passphrase", {
    name: "passphrase",
    type: "password",
    required: true,
    autocomplete: "current-password",
  });
  alone(
    header("Unlock your node", { lead: "It sends and receives nothing until you do." }),
    card(form({ submit: "Unlock", onSubmit: (values) => setup("unlock", values).then(done) }, passphrase)),
    h(
      "p",
      { class: "muted" },
      "If the passphrase is lost, your recovery sheet brings your identity back on a new node.",
    ),
  );
  passphrase.control.focus();
}

/** @param {HTMLElement} content */
function card(content) {
  return h("div", { class: "card welcome-card" }, content);
}
