import { Failure } from "../api.js";
import { h } from "../dom.js";
import { field, form, header } from "../ui.js";
import { alone } from "./router.js";

/** @param {string} [why] */
export function signedOut(why = "This page opens with a private link, and this browser has none that still works.") {
  const ways = [
    "In a browser where you are signed in, go to Settings, then Access, and choose “Open in another browser”.",
    ["Or ask whoever set up your node to run ", h("code", null, "passepartout web"), ", which makes a new one."],
  ];
  alone(
    header("You are signed out", { lead: why }),
    h(
      "div",
      { class: "card stack" },
      form({ submit: "Sign in", onSubmit }, field("Your link", { name: "link", required: true, spellcheck: "false" })),
    ),
    h(
      "section",
      { class: "section" },
      h("h2", null, "To get a link"),
      ways.map((way) => h("p", { class: "muted" }, way)),
    ),
  );
}

/** @param {Record<string, string>} values */
function onSubmit({ link }) {
  const token = /ppt\d+_\w+/.exec(link.replace(/\s/g, ""))?.[0];
  const hint = "Paste all of it. It has “#token=” in the middle.";
  if (!token) throw new Failure({ code: "bad_input", message: "That is not a link to this page.", hint });
  location.hash = `#token=${token}`;
}
