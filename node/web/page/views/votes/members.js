// Who is in a community, and inviting more.

import { Failure, bytes, inline, save } from "../../api.js";
import { h, keyed, text } from "../../dom.js";
import {
  ask,
  avatar,
  badge,
  button,
  confirm,
  count,
  dialog,
  field,
  handOver,
  personPicker,
  section,
  time,
  toast,
} from "../../ui.js";
import { gov, membersOf } from "./gov.js";
import { dotted } from "./words.js";

/** @import {Community, Member, Seat} from "./gov.js" */

/** The most rows that a list shows at once. The search box reaches the rest. */
const SHOWN = 200;
const MAX_LIST = 16e6;

/** @type {Record<string, [words: string, tone: string]>} */
const SEATS = {
  invited: ["Invited", "accent"],
  expired: ["Link expired", "plain"],
  joining: ["Being admitted", "good"],
};

/** @param {() => unknown} refresh @param {Community} community */
export function membersPage(refresh, community) {
  const { id, me } = community;
  /** @type {[Member[], Seat[]]} */
  let [members, seats] = [[], []];
  const [roll, awaited] = [h("ul", { class: "rows" }), h("ul", { class: "rows" })];
  const showMembers = keyed(roll, (/** @type {Member} */ each) => each.did, member);
  const showSeats = keyed(awaited, (/** @type {Seat} */ each) => `${each.name} ${each.key} ${each.url}`, seat);
  const find = field("Find a member", { type: "search", hideLabel: true, placeholder: "Find a member", oninput: show });
  const cut = h("p", { class: "muted small optional", role: "status" });
  const actions = h(
    "div",
    { class: "row" },
    button("Add contacts", admit),
    button("Invite people", () => invite(community, refresh), { icon: "people" }),
  );
  const lead = h("span");
  const invited = section(
    "Invited",
    { lead: "Send each person their own link: whoever uses it first takes that seat." },
    awaited,
  );
  actions.hidden = invited.hidden = find.hidden = true;

  /** @param {Member} member */
  function member({ did, name, witness }) {
    const marks = [
      did === me && badge("You", "accent"),
      did === community.founder.did && badge("Founder"),
      witness && badge("Witness"),
    ];
    return h(
      "li",
      null,
      avatar(name),
      h("span", { class: "grow" }, text(name)),
      h("div", { class: "row optional" }, marks),
    );
  }

  /** @param {Seat} offered */
  function seat(offered) {
    const { name, key, state, expires } = offered;
    const cancel = async () => {
      if (
        !(await confirm(
          ["Cancel the link for ", text(name), "?"],
          "It will admit nobody. You can invite them again.",
          "Cancel the link",
        ))
      )
        return;
      await gov("uninvite", { community: id, guest: key || name });
      await refresh();
    };
    const renew = async () => {
      await gov("invite", { community: id, guests: [{ name, key }] });
      await refresh();
    };
    const about = h(
      "p",
      { class: "muted small" },
      dotted(key && text(key), state === "invited" && ["until ", time(expires)]),
    );
    return h(
      "li",
      null,
      h("div", { class: "grow" }, text(name), about),
      badge(...(SEATS[state] ?? [state])),
      state === "invited" && button("Link", () => showLink(offered), { icon: "link", label: `Link for ${name}` }),
      state === "invited" &&
        button("Cancel", cancel, {
          kind: "quiet",
          icon: "close",
          hideLabel: true,
          label: `Cancel the link for ${name}`,
        }),
      state === "expired" && button("Invite again", renew, { label: `Invite again: ${name}` }),
    );
  }

  async function admit() {
    const except = members.map(({ did }) => did);
    /** @param {Record<string, any>} values */
    const onSubmit = async ({ chosen = [] }) => {
      if (!chosen.length)
        throw new Failure({
          code: "bad_input",
          message: "Nobody is ticked.",
          hint: "Tick those whom you want to add.",
        });
      await gov("admit", { community: id, members: chosen });
      toast("They are members once the witnesses have certified it.");
    };
    ask(
      "Add contacts",
      { submit: "Add", onSubmit },
      await personPicker("Who", { name: "chosen", multiple: true, except }),
    );
  }

  function show() {
    const wanted = find.control.value.trim().toLowerCase();
    const matches = (/** @type {{name: string}} */ { name }) => name.toLowerCase().includes(wanted);
    const [present, waiting] = [members.filter(matches), seats.filter(matches)];
    showMembers(present.slice(0, SHOWN));
    showSeats(waiting.slice(0, SHOWN));
    invited.hidden = !waiting.length;
    find.hidden = !wanted && members.length + seats.length <= 12;
    const tooMany = Math.max(present.length, waiting.length) > SHOWN;
    cut.textContent = tooMany
      ? `Only the first ${SHOWN} are shown. Type a name to find the others.`
      : present.length + waiting.length
        ? ""
        : "Nobody has that name.";
  }

  return {
    element: h("div", { class: "stack roomy" }, section("Members", { lead, actions }, find, cut, roll), invited),
    load: () => Promise.all([membersOf(id), gov("seats", { community: id })]),
    /** @param {Community} now @param {[Member[], Seat[]]} loaded */
    update(now, [everyone, offered]) {
      [members, seats] = [everyone, offered.filter(({ state }) => state in SEATS)];
      actions.hidden = !now.may_admit;
      lead.textContent = now.may_admit
        ? "One member, one vote."
        : "To bring someone in, propose a change to the community.";
      show();
    },
  };
}

/** @param {Community} community @param {() => unknown} refresh */
function invite(community, refresh) {
  /** @param {Record<string, any>} values */
  async function onSubmit({ rows, sheet: [file] }) {
    if (Boolean(file) === Boolean(rows.trim())) {
      throw new Failure({
        code: "bad_input",
        message: file ? "There are both names and a file." : "Nobody is listed.",
        hint: "Type some names, or else choose a file.",
      });
    }
    if (file?.size > MAX_LIST)
      throw new Failure({
        code: "list_too_large",
        message: "That file is too large to be a member list.",
        hint: "Choose a CSV file of up to 16 MB.",
      });
    const roster = await gov("invite-list", {
      community: community.id,
      table: file ? (await inline(file)).data : rows,
      bare: !file,
    });
    await refresh();
    await handOut(community, roster);
  }
  const hint = "One a line, with an e-mail address if you like. Or paste a spreadsheet’s rows with their headings.";
  ask(
    "Invite people",
    { submit: "Make links", onSubmit },
    field("Names", { name: "rows", multiline: true, rows: 6, hint }),
    field("Or a member list", {
      name: "sheet",
      type: "file",
      accept: ".csv,.tsv,.txt,text/csv",
      hint: "A CSV file with a “Name” column. Nobody gets a second seat if you use it again.",
    }),
  );
}

/** @param {Community} community @param {{seats: Seat[], table: import("../../api.js").JsonBytes}} roster */
async function handOut({ name }, { seats, table }) {
  const links = seats.filter(({ state }) => state === "invited");
  if (seats.length === 1 && links[0]) return showLink(links[0]);
  const others = seats.length - links.length;
  dialog(
    `${count(links.length, "link is", "links are")} ready`,
    others > 0 && h("p", null, `${count(others, "person", "people")} on the list already had a seat.`),
    h(
      "p",
      null,
      "Download the list with a link in each row, for a mail merge. Or close this, and copy the links one at a time.",
    ),
    h(
      "div",
      null,
      button("Download the list", () => save(`${name} links.csv`, bytes(table)), { kind: "primary", icon: "download" }),
    ),
  );
}

/** @param {Seat} seat */
async function showLink({ name, url, expires }) {
  dialog(
    ["Link for ", text(name)],
    h("p", null, "Send it to them alone: whoever uses it first takes the seat. It works until ", time(expires), "."),
    await handOver("Invitation link", url),
  );
}
