// The page starts here.

import { h } from "./dom.js";
import { route } from "./frame/router.js";
import { applyTheme } from "./frame/theme.js";

applyTheme();
route(new AbortController().signal, h("div", { class: "banner" }));
