// Showing the view that the address names. A view is `views/NAME.js` with `views/NAME.css`.

import { Failure, onStatus } from "../api.js";
import { h } from "../dom.js";
import { empty, failure, go, header, href, link } from "../ui.js";
import { closeDialogs } from "../ui/dialogs.js";
import { here } from "../ui/routes.js";
import { dismissFailures } from "../ui/toasts.js";
import { brand, navigation, PLACES } from "./navigation.js";

/**
 * What a view is given, beside the element to fill. `signal` aborts when the view is left.
 * @typedef {{path: string[], query: URLSearchParams, signal: AbortSignal}} Visit
 */

/** @type {Map<string, Promise<unknown>>} */
const sheets = new Map();

/**
 * Put up the frame, and follow the address until `signal` aborts.
 * @param {AbortSignal} signal
 * @param {Element} banner
 */
export function route(signal, banner) {
  const main = h("main", { tabindex: -1 });
  const skip = h("a", { class: "skip button", href: "#", onclick: skipNavigation }, "Skip to content");
  let waiting = 0;
  const side = navigation(signal, (total) => entitle((waiting = total)));
  let visit = new AbortController();

  /** @param {Event} event */
  function skipNavigation(event) {
    event.preventDefault();
    focusHeading();
  }

  /** @param {Event} [moved] */
  async function show(moved) {
    const { view, path, query } = here();
    if (!view) return go(href("chats"), { replace: true });
    visit.abort();
    const { signal: stay } = (visit = new AbortController());
    closeDialogs();
    dismissFailures();
    side.mark(view);
    const known = PLACES.some((place) => place.view === view);
    const root = h("div", { class: known ? `view view-${view}` : "view" });
    main.replaceChildren(root);
    main.scrollTop = 0;
    const before = document.activeElement;
    if (known) await open(view, root, { path, query, signal: stay }, show);
    else
      root.append(
        header("Not found"),
        empty("There is no such page", "The address may be mistyped.", link("Go to your chats", href("chats"))),
      );
    if (stay.aborted) return;
    entitle(waiting);
    // Unless the view, or the person, has put the focus somewhere already.
    if (moved && document.activeElement === before) focusHeading();
  }

  document.body.replaceChildren(h("div", { class: "frame" }, skip, side.element, banner, main));
  addEventListener("hashchange", show, { signal });
  signal.addEventListener("abort", () => visit.abort());
  return show();
}

/**
 * Show a screen with no frame around it, in place of whatever was there.
 * @param {...import("../dom.js").Child} children
 */
export function alone(...children) {
  document.body.replaceChildren(h("main", { class: "alone", tabindex: -1 }, brand(), children));
  entitle(0);
  focusHeading();
}

/**
 * @param {string} view
 * @param {HTMLElement} root
 * @param {Visit} visit
 * @param {() => unknown} retry
 */
async function open(view, root, visit, retry) {
  /** A browser never asks again for a module that it failed to fetch, until the page is reloaded. */
  const unfetched = (/** @type {unknown} */ error) => {
    if (!(error instanceof TypeError)) throw error;
    retry = () => location.reload();
    onStatus((status) => status === "online" && retry(), visit.signal);
    throw new Failure({
      code: "offline",
      message: "This part of the page did not load.",
      hint: "It will when your node answers.",
    });
  };
  root.ariaBusy = "true";
  try {
    const [module] = await Promise.all([import(`../views/${view}.js`).catch(unfetched), styles(view)]);
    if (!visit.signal.aborted) await module.default(root, visit);
  } catch (error) {
    if (visit.signal.aborted) return;
    root.classList.remove("fill");
    const place = PLACES.find((each) => each.view === view);
    const back = place && visit.path.length ? { href: href(view), label: place.label } : undefined;
    root.replaceChildren(header("This cannot be shown", { back }), failure(error, retry));
  } finally {
    root.ariaBusy = null;
  }
}

/** @param {string} view */
export function styles(view) {
  const load = (/** @type {(value: unknown) => void} */ done) =>
    document.head.append(h("link", { rel: "stylesheet", href: `views/${view}.css`, onload: done, onerror: done }));
  if (!sheets.has(view)) sheets.set(view, new Promise(load));
  return sheets.get(view);
}

/** So that a screen reader says where one has come to, and Tab goes on from there. */
export function focusHeading() {
  const headings = [...document.querySelectorAll("h1")];
  const target = headings.find((each) => each.checkVisibility()) ?? document.querySelector("main");
  target?.setAttribute("tabindex", "-1");
  target?.focus({ preventScroll: true });
}

/** @param {number} waiting */
function entitle(waiting) {
  const heading = document.querySelector("main h1")?.textContent;
  document.title = `${waiting ? `(${waiting}) ` : ""}${heading ? `${heading} · ` : ""}Passepartout`;
}
