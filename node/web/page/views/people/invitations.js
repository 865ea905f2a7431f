// Invitations that can still be used.

import { call } from "../../api.js";
import { h, keyed, text } from "../../dom.js";
import { button, confirm, count, section, time, toast } from "../../ui.js";

/** @typedef {{id: string, name: string | null, left: number, expires: string}} Open */

export function openInvitations() {
  const rows = h("ul", { class: "rows", "aria-label": "Open invitations" });
  const listed = section("Open invitations", { lead: "Links to a community are under its Members." }, rows);
  const show = keyed(rows, (each) => each.id, row);
  return {
    elements: [listed, h("div", null, button("Cancel my open invitations", cancelAll, { kind: "quiet" }))],
    load: async () => (await call("contact.invitations")).items,
    /** @param {Open[]} open */
    update(open) {
      show(open);
      listed.hidden = !open.length;
    },
  };
}

/** @param {Open} invitation */
function row({ id, name, left, expires }) {
  async function cancel() {
    await call("contact.uninvite", { invitation: id });
    toast("That invitation is cancelled.");
  }
  const words = h(
    "div",
    { class: "grow" },
    h("p", null, h("strong", null, "For ", name ? text(name) : "whoever has the link")),
    h("p", { class: "muted small" }, `Admits ${count(left, "more person", "more people")}, until `, time(expires)),
  );
  return h("li", null, words, button("Cancel", cancel, { label: `Cancel the invitation for ${name ?? "anyone"}` }));
}

async function cancelAll() {
  const words =
    "Links that you have given out, to communities too, will admit nobody more. Those who have joined stay.";
  if (!(await confirm("Cancel your open invitations?", words, "Cancel them all"))) return;
  const cancelled = await call("contact.uninvite", { invitation: null });
  toast(cancelled ? `Cancelled ${count(cancelled, "invitation")}.` : "You had no open invitation.");
}
