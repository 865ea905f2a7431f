import { fill, h } from "../dom.js";
import { working } from "./buttons.js";
import { failure } from "./failures.js";
import { toast } from "./toasts.js";

/** @import {Child} from "../dom.js" */
/** @typedef {string | [value: string, label: string] | {value: string, label: string}} Option */

/**
 * @typedef {object} Submission
 * @property {string} submit The words on the button.
 * @property {(values: Record<string, any>, form: HTMLFormElement) => unknown} onSubmit
 * @property {boolean} [danger]
 * @property {Child} [actions] More buttons, beside that one.
 */

let fields = 0;

/**
 * A labelled input; a text area if `multiline`; a menu if it has `options`. Other props go to the control,
 * which is the result's `control`.
 * @param {Child} label
 * @param {{hint?: Child, multiline?: boolean, options?: Option[], hideLabel?: boolean, [prop: string]: any}} [props]
 */
export function field(label, { hint, multiline, options, hideLabel, ...props } = {}) {
  const id = `field-${++fields}`;
  const shared = { id, "aria-describedby": hint ? `${id}-hint` : null, autocomplete: "off", ...props };
  const control = options
    ? h("select", shared, options.map(option))
    : h(multiline ? "textarea" : "input", { dir: "auto", rows: multiline && 4, ...shared });
  const element = h(
    "div",
    { class: "field" },
    h("label", { for: control.id, class: hideLabel && "sr-only" }, label),
    control,
    hint && h("p", { id: `${id}-hint`, class: "muted small" }, hint),
  );
  return Object.assign(element, { control });
}

/**
 * A checkbox, or a radio button if its `type` says so.
 * @param {Child} label
 * @param {{hint?: Child, [prop: string]: any}} [props]
 */
export function check(label, { hint, ...props } = {}) {
  const id = `field-${++fields}`;
  const control = h("input", { id, type: "checkbox", "aria-describedby": hint ? `${id}-hint` : null, ...props });
  const element = h(
    "div",
    { class: "check" },
    control,
    h("label", { for: control.id }, label),
    hint && h("p", { id: `${id}-hint`, class: "muted small" }, hint),
  );
  return Object.assign(element, { control });
}

/**
 * A form that keeps what was typed, and shows the cause, when it fails.
 * @param {Submission} submission
 * @param {...Child} children
 */
export function form({ submit, onSubmit, danger, actions }, ...children) {
  const trouble = h("div", { class: "optional" });
  const send = h("button", { class: `button ${danger ? "danger solid" : "primary"}` }, submit);
  const element = h("form", { class: "stack" }, children, trouble, h("div", { class: "row" }, send, actions));
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    fill(trouble);
    working(
      send,
      () => onSubmit(values(element), element),
      // Its dialog may have been closed meanwhile.
      (error) => (element.isConnected ? fill(trouble, failure(error)) : toast(failure(error), "bad")),
    );
  });
  return element;
}

/**
 * By name. A checkbox with no `value` gives a boolean, those with one a list; a file input gives a list of files.
 * @param {HTMLFormElement} element
 */
function values(element) {
  /** @type {Record<string, any>} */
  const found = {};
  for (const control of /** @type {Iterable<HTMLInputElement>} */ (element.elements)) {
    const { name, type, value, checked } = control;
    if (!name || control.disabled) continue;
    if (type === "file") found[name] = [...(control.files ?? [])];
    else if (type === "checkbox" && !control.hasAttribute("value")) found[name] = checked;
    else if (type === "checkbox") found[name] = [...(found[name] ?? []), ...(checked ? [value] : [])];
    else if (type !== "radio" || checked) found[name] = value;
  }
  return found;
}

/** @param {Option} given */
function option(given) {
  const [value, label] =
    typeof given === "string" ? [given, given] : Array.isArray(given) ? given : [given.value, given.label];
  return h("option", { value }, label);
}
