// Communities and their votes.
//
//     #/votes                                     what is new, and my communities
//     #/votes/COMMUNITY[/members|delegation|rules|propose]
//     #/votes/COMMUNITY/proposal/ID[/result|amend]

import { fill } from "../dom.js";
import { empty, header, href, link } from "../ui.js";
import { community } from "./votes/community.js";
import { amend, propose } from "./votes/drafting.js";
import { gov } from "./votes/gov.js";
import { overview } from "./votes/overview.js";
import { proposal } from "./votes/proposal.js";

/**
 * @param {HTMLElement} root
 * @param {{path: string[], signal: AbortSignal}} route
 */
export default async function (root, { path: [id, part = "", motion, page = ""], signal }) {
  try {
    if (!id) return await overview(root, signal);
    if (part === "proposal" && motion) {
      const details = await gov("show", { proposal: motion });
      const [home] = await gov("communities", { community: details.community });
      return await (page === "amend" ? amend(root, details) : proposal(root, signal, home, details, page));
    }
    const [found] = await gov("communities", { community: id });
    await (part === "propose" ? propose(root, found) : community(root, signal, found, part));
  } catch (error) {
    if (!["unknown_community", "unknown_proposal"].includes(/** @type {any} */ (error)?.code)) throw error;
    const words = "It may not have reached you yet, or it belongs to a community that you are not in.";
    fill(
      root,
      header("Not found"),
      empty("There is no such community or proposal here", words, link("See your votes", href("votes"))),
    );
  }
}
