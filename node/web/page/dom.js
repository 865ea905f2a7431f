// Building elements. A string becomes a text node and nothing else, so no one's words can become markup.

/** @typedef {Node | string | number | false | null | undefined | readonly unknown[]} Child A list is of children. */
/** @typedef {Record<string, any> | null} Props */

/** Live state, which an attribute would only give a default for. */
const PROPERTIES = new Set(["value", "checked", "selected", "indeterminate"]);
const FOCUSABLE = "a[href], button, input, select, textarea, summary, [tabindex]";

/**
 * An HTML element. `onNAME` props listen; `style` is an object; `false` and `null` leave an attribute out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Props} [props]
 * @param {...Child} children
 */
export function h(tag, props, ...children) {
  return dress(document.createElement(tag), props, children);
}

/**
 * @template {keyof SVGElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Props} [props]
 * @param {...Child} children
 */
export function svg(tag, props, ...children) {
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), props, children);
}

/**
 * Someone else's words, kept from turning the text around them right to left, or from reading backwards themselves.
 * @param {string | null | undefined} words
 */
export function text(words) {
  return h("bdi", null, words?.replace(/[\u202d\u202e]/g, "\ufffd"));
}

/**
 * Replace what an element holds. If that takes the focus away, it goes to the control now in the same place.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {...Child} children
 */
export function fill(parent, ...children) {
  keepingFocus(parent, () => arrange(parent, nodes(children)));
  return parent;
}

/**
 * Keep a container's children in step with a list. A row is made again only when its data changed, so the
 * others keep their focus, selection and scroll.
 * @template Item
 * @param {Element} container
 * @param {(item: Item) => unknown} key
 * @param {(item: Item) => Element} render
 * @returns {(items: readonly Item[]) => void}
 */
export function keyed(container, key, render) {
  /** @type {Map<unknown, {data: string, element: Element}>} */
  let rows = new Map();
  return (items) => {
    const before = rows;
    rows = new Map();
    for (const item of items) {
      const data = JSON.stringify(item);
      const old = before.get(key(item));
      const row = old?.data === data ? old : { data, element: render(item) };
      if (old && row !== old) swap(old.element, row.element);
      rows.set(key(item), row);
    }
    const wanted = [...rows.values()].map((row) => row.element);
    keepingFocus(container, () => arrange(container, wanted));
  };
}

/**
 * @template {HTMLElement | SVGElement} Made
 * @param {Made} element
 * @param {Props | undefined} props
 * @param {Child[]} children
 */
function dress(element, props, children) {
  for (const node of nodes(children)) element.append(node);
  for (const [name, value] of Object.entries(props ?? {})) {
    if (value === null || value === undefined) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style")
      for (const [key, each] of Object.entries(value)) element.style.setProperty(key, `${each}`);
    else if (PROPERTIES.has(name)) Object.assign(element, { [name]: value });
    else if (name.startsWith("aria-")) element.setAttribute(name, `${value}`);
    else if (value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

/**
 * @param {readonly any[]} children
 * @returns {Node[]}
 */
function nodes(children) {
  return children
    .flat(Infinity)
    .filter((child) => child !== false && child !== null && child !== undefined && child !== "")
    .map((child) => (child instanceof Node ? child : new Text(`${child}`)));
}

/**
 * Make these the children, leaving alone those that are already in place.
 * @param {Element} parent
 * @param {Node[]} wanted
 */
function arrange(parent, wanted) {
  const staying = new Set(wanted);
  for (const child of [...parent.childNodes]) if (!staying.has(child)) child.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {Element} old
 * @param {Element} fresh
 */
function swap(old, fresh) {
  const place = controls(old).findIndex((each) => each === document.activeElement);
  old.replaceWith(fresh);
  if (place >= 0) focusAt(fresh, place);
}

/**
 * @param {Element} parent
 * @param {() => void} change
 */
function keepingFocus(parent, change) {
  const focused = document.activeElement;
  if (!(focused instanceof HTMLElement) || focused === parent || !parent.contains(focused)) return change();
  const place = controls(parent).indexOf(focused);
  change();
  if (document.activeElement === focused) return;
  if (focused.isConnected) focused.focus({ preventScroll: true });
  else focusAt(parent, place);
}

/**
 * @param {Element} within
 * @param {number} place
 */
function focusAt(within, place) {
  const found = controls(within);
  (found[place] ?? found.at(-1) ?? within.closest("main"))?.focus({ preventScroll: true });
}

/** @param {Element} within */
function controls(within) {
  const inside = /** @type {HTMLElement[]} */ ([within, ...within.querySelectorAll(FOCUSABLE)]);
  return inside.filter((each) => each.matches(FOCUSABLE));
}
