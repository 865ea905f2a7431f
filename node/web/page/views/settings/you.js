// Who one is, and one's preferences.

import { call } from "../../api.js";
import { fill, h, text } from "../../dom.js";
import { setTheme, theme } from "../../frame/theme.js";
import { ask, avatar, button, check, confirm, copyable, failure, live, section, toast } from "../../ui.js";
import { passphraseFields, repeated } from "../../ui/secrets.js";

const SWITCHES = [
  { key: "requests", label: "Let strangers ask to connect", hint: "They wait under People until you accept them." },
  {
    key: "notarize",
    label: "Have my relay time every message",
    hint: "A proof can then show when it was sent on more than your own word.",
  },
  {
    key: "mirror",
    label: "Keep an encrypted copy at my relays",
    hint: "Your recovery sheet brings it back if this computer is lost.",
  },
];

const THEMES = { system: "As my system", light: "Light", dark: "Dark" };

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 */
export async function you(root, signal) {
  const me = await call("home.id");
  const switches = SWITCHES.map(({ key, label, hint }) => check(label, { name: key, hint, onchange: flip }));
  const themes = Object.entries(THEMES).map(([value, label]) =>
    check(label, { type: "radio", name: "theme", value, checked: value === theme(), onchange: () => setTheme(value) }),
  );
  const lock = h("div", { class: "card stack" });

  const load = async () => ({ settings: await call("config.list"), locked: (await call("home.status")).passphrase });
  const refresh = await live(signal, load, ({ settings, locked }) => {
    for (const { control } of switches)
      control.checked = settings.some((/** @type {any} */ each) => each.key === control.name && each.value === "true");
    fill(
      lock,
      passphrase(locked, () => refresh()),
    );
  });
  root.append(
    h(
      "div",
      { class: "card stack" },
      h("p", { class: "me" }, avatar(me.name), h("strong", null, text(me.name))),
      copyable("Your identifier", me.did),
      h(
        "p",
        { class: "muted small" },
        "Names can be claimed by anyone; this cannot. It is no secret, and your proofs carry it.",
      ),
    ),
    section(
      "Preferences",
      null,
      h(
        "div",
        { class: "card stack" },
        switches,
        h("hr"),
        h("fieldset", { class: "themes" }, h("legend", null, "Colours"), themes),
      ),
    ),
    section("Passphrase", null, lock),
  );
}

/** @param {{target: HTMLInputElement}} event */
async function flip({ target: box }) {
  const wanted = box.checked;
  try {
    await call("config.set", { key: box.name, value: `${wanted}` });
    toast("Saved.");
  } catch (error) {
    box.checked = !wanted;
    toast(failure(error), "bad");
  }
}

/**
 * @param {boolean} locked
 * @param {() => unknown} refresh The keys are files, so a change to them is not announced.
 */
function passphrase(locked, refresh) {
  async function set(/** @type {string | null} */ passphrase) {
    await call("home.passphrase", { passphrase });
    await refresh();
  }
  const verb = locked ? "Change the passphrase" : "Set a passphrase";
  const choose = () =>
    ask(verb, { submit: "Save", onSubmit: (values) => set(repeated(values)) }, passphraseFields(true));
  const drop = async () =>
    (await confirm(
      "Remove the passphrase?",
      "Whoever can read this computer's disk could then act as you.",
      "Remove it",
    )) && set(null);
  return [
    h(
      "p",
      null,
      locked
        ? "A passphrase protects your keys."
        : "You have none, so your keys are as safe as the disk that they are on.",
    ),
    h(
      "div",
      { class: "row" },
      button(verb, choose),
      locked && button("Remove the passphrase", drop, { kind: "danger" }),
    ),
  ];
}
