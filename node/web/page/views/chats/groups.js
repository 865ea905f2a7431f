// Making a group, and who is in one. Only its creator changes that; anyone else can leave.

import { call } from "../../api.js";
import { fill, h, text } from "../../dom.js";
import {
  ask,
  avatar,
  badge,
  button,
  callout,
  confirm,
  empty,
  field,
  go,
  href,
  live,
  personPicker,
  section,
} from "../../ui.js";

/** @import {Group, Member, Pane} from "./types.js" */

export async function newGroup() {
  /** @param {Record<string, any>} values */
  const onSubmit = async ({ name, members = [] }) =>
    go(href("chats", (await call("group.create", { name, members })).id));
  ask(
    "New group",
    { submit: "Create the group", onSubmit },
    field("Name", { name: "name", required: true, maxlength: 64 }),
    await personPicker("Members", { name: "members", multiple: true }),
    h("p", { class: "muted small" }, "Members see each other. Only you can add or remove them."),
  );
}

/** @param {Pane} pane */
export async function members({ root, who, signal }) {
  const body = root.appendChild(h("div", { class: "stack" }));
  const load = async () => {
    const [{ group }, { did }] = await Promise.all([call("message.page", { who, limit: 1 }), call("home.id")]);
    return { group, me: did };
  };
  const none = empty(
    "This is not a group",
    "To talk with several people at once, choose New group in the list of chats.",
  );
  await live(signal, load, ({ group, me }) => fill(body, group ? roster(group, me) : none), root);
}

/** @param {Group} group @param {string} me */
function roster(group, me) {
  const ours = group.creator === me;
  const rows = group.members.map((member) =>
    h(
      "li",
      null,
      avatar(member.name),
      h("span", { class: "grow" }, text(member.name), member.did === me && h("span", { class: "muted" }, " (you)")),
      member.did === group.creator
        ? badge("Made the group")
        : ours && button("Remove", () => remove(group, member), { kind: "quiet", label: `Remove ${member.name}` }),
    ),
  );
  const actions = ours
    ? button("Add people", () => add(group), { icon: "plus" })
    : group.member && button("Leave the group", () => leave(group), { kind: "danger" });
  const lead = ours ? "Only you can add or remove members." : "Only whoever made the group can add or remove members.";
  return [
    !group.member && callout("plain", "You are not in this group now. These were its members when you last heard."),
    section("Members", { lead, actions }, h("ul", { class: "rows" }, rows)),
  ];
}

/** @param {Group} group */
async function add(group) {
  ask(
    ["Add people to ", text(group.name)],
    { submit: "Add", onSubmit: ({ members = [] }) => call("group.add", { group: group.id, members }) },
    await personPicker("People", { name: "members", multiple: true, except: group.members.map(({ did }) => did) }),
    h("p", { class: "muted small" }, "They can read what is written from now on, and not what came before."),
  );
}

/** @param {Group} group @param {Member} member */
async function remove(group, { did, name }) {
  const words = "They keep what they have received, and get nothing more. You can add them again later.";
  if (await confirm(["Remove ", text(name), "?"], words, "Remove"))
    await call("group.remove", { group: group.id, members: [did] });
}

/** @param {Group} group */
async function leave(group) {
  const words = "You keep its messages so far. Only whoever made it can add you again.";
  if (await confirm(["Leave ", text(group.name), "?"], words, "Leave")) await call("group.leave", { group: group.id });
}
