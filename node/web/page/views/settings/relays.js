// One's relays, and the state of the encrypted copy at each.

import { call } from "../../api.js";
import { h, keyed, text } from "../../dom.js";
import { ask, badge, button, confirm, count, empty, field, live, section, size, time } from "../../ui.js";

/**
 * @param {HTMLElement} root
 * @param {AbortSignal} signal
 */
export async function relays(root, signal) {
  const rows = h("ul", { class: "rows", "aria-label": "Relays" });
  const none = empty(
    "You have no relay",
    "Nobody can reach you until you add one. Ask your organiser for its address.",
  );
  const update = keyed(rows, (/** @type {any} */ each) => each.url, row);
  await live(signal, load, (found) => {
    update(found);
    none.hidden = found.length > 0;
  });
  const lead =
    "A relay holds your mail while you are away, and a copy of your history. It can read neither. With two, you are still reached when one is down.";
  root.append(section("Your relays", { lead, actions: button("Add a relay", add, { icon: "plus" }) }, rows, none));
}

async function load() {
  const [listed, mirrors] = await Promise.all([call("relay.list"), call("mirror.status")]);
  return listed.map((/** @type {any} */ relay) => ({
    ...relay,
    only: listed.length === 1,
    mirror: mirrors.on && mirrors.relays.find((/** @type {any} */ each) => each.url === relay.url && each.offered),
  }));
}

/** @param {any} relay */
function row({ url, notary_key: notary, only, mirror }) {
  const remove = async () => {
    const words = "Your contacts will be told. Mail that still comes there is collected for 30 days.";
    if (await confirm("Remove this relay?", words, "Remove")) await call("relay.remove", { url });
  };
  return h(
    "li",
    null,
    h(
      "div",
      { class: "grow" },
      h("p", { class: "row" }, h("strong", null, text(url)), notary && badge("Can time messages")),
      h("p", { class: "muted small" }, copyAt(mirror)),
    ),
    !only && button("Remove", remove, { label: `Remove ${url}` }),
  );
}

/** @param {any} mirror */
function copyAt(mirror) {
  if (!mirror) return "It keeps no copy of your history.";
  if (mirror.revoked) return [badge("Cut off", "bad"), " It says that this device no longer speaks for you."];
  if (mirror.full)
    return [badge("Full", "warn"), ` ${count(mirror.waiting, "change")} did not fit in your copy there.`];
  if (mirror.trouble) return [badge("Behind", "warn"), " ", text(mirror.trouble)];
  if (!mirror.updated) return "Your copy there is not written yet.";
  const lacking = mirror.left_out > 0 && ` ${count(mirror.left_out, "file")} did not fit.`;
  return [
    "Your copy was last updated ",
    time(mirror.updated),
    `, and takes ${size(mirror.size)} of ${size(mirror.quota)}.`,
    lacking,
  ];
}

function add() {
  const address = field("Relay address", { name: "url", required: true, inputmode: "url", placeholder: "https://" });
  ask("Add a relay", { submit: "Add", onSubmit: ({ url }) => call("relay.add", { url: url.trim() }) }, address);
}
