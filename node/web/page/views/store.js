// The store: one's own files, who may use them and who has, and what others share.

import { h } from "../dom.js";
import { header, tabs } from "../ui.js";
import { showFile } from "./store/file.js";
import { showFolder } from "./store/folder.js";
import { showGiven, showShared } from "./store/grants.js";
import { showTheirs } from "./store/theirs.js";
import { showVisits } from "./store/visits.js";

/** Every route under `#/store` is a path, so the parts are told apart by the query. */
const PARTS = [
  { route: "#/store", label: "Yours", show: showFolder },
  { route: "#/store?part=shared", label: "From others", show: showShared },
  { route: "#/store?part=given", label: "Shared", show: showGiven },
  { route: "#/store?part=visits", label: "Activity", show: showVisits },
];

/**
 * @param {HTMLElement} root
 * @param {import("../frame/router.js").Visit} visit
 */
export default async function (root, { path: segments, query, signal }) {
  const [path, owner] = [`/${segments.join("/")}`, query.get("from")];
  if (query.has("file")) return showFile(root, signal, path);
  const wanted = `#/store?part=${owner ? "shared" : query.get("part")}`;
  const open = PARTS.find((part) => part.route === wanted) ?? PARTS[0];
  const links = PARTS.map(({ route, label }) => ({ href: route, label, current: route === open.route }));
  const body = h("div", { class: "stack" });
  const lead = "Encrypted, with their history, and private until you share them.";
  root.append(header("Files", { lead }), tabs("Parts of the store", links), body);
  await (owner ? showTheirs(body, signal, owner, path) : open.show(body, signal, path));
}
