// A scrolling list whose rows come and go at both ends, while the reader's place and the keyboard's stay put.

const AT_END = 24; // pixels
const NEAR = 600;
const CONTROLS = "a[href], button";

export class Viewport {
  /** @type {string | undefined} The one row that Tab stops in. Arrow keys move it. */
  #active;

  /**
   * @param {HTMLElement} scroller
   * @param {HTMLElement} list Each of its children has a `data-id`.
   */
  constructor(scroller, list) {
    this.scroller = scroller;
    this.list = list;
    scroller.addEventListener("scroll", () => this.#rove());
    list.addEventListener("keydown", (event) => this.#step(event));
    list.addEventListener("focusin", ({ target }) => {
      this.#active = this.#rows.find((row) => row.contains(/** @type {Node} */ (target)))?.dataset.id;
      this.#rove();
    });
  }

  get atEnd() {
    return this.#below < AT_END;
  }

  get nearEnd() {
    return this.#below < NEAR;
  }

  get nearStart() {
    return this.scroller.scrollTop < NEAR;
  }

  /** The id of the row in the middle of the view. */
  get middle() {
    return this.#central?.dataset.id;
  }

  /** The ids of the rows that are in view or above it. */
  get passed() {
    const { bottom } = this.scroller.getBoundingClientRect();
    return this.#rows.filter((row) => row.getBoundingClientRect().top < bottom).map((row) => row.dataset.id);
  }

  /** Change the rows, and keep what is being read where it is. @param {() => void} change */
  steady(change) {
    const id = this.middle;
    const before = this.#row(id)?.getBoundingClientRect().bottom;
    change();
    const after = this.#row(id)?.getBoundingClientRect().bottom;
    if (before !== undefined && after !== undefined && after !== before) this.scroller.scrollTop += after - before;
    this.#rove();
  }

  toEnd() {
    this.scroller.scrollTop = this.scroller.scrollHeight;
  }

  /** Bring a row to the upper part of the view. @param {string} id */
  show(id) {
    const [row, view] = [this.#row(id), this.scroller.getBoundingClientRect()];
    if (row) this.scroller.scrollTop += row.getBoundingClientRect().top - view.top - view.height / 4;
    return row;
  }

  get #rows() {
    return /** @type {HTMLElement[]} */ ([...this.list.children]);
  }

  get #below() {
    return this.scroller.scrollHeight - this.scroller.scrollTop - this.scroller.clientHeight;
  }

  /** @param {string | undefined} id */
  #row(id) {
    return this.#rows.find((row) => row.dataset.id === id);
  }

  get #central() {
    const { top, height } = this.scroller.getBoundingClientRect();
    return this.#rows.find((row) => row.getBoundingClientRect().bottom > top + height / 2) ?? this.#rows.at(-1);
  }

  #rove() {
    const focused = this.list.contains(document.activeElement) && this.#row(this.#active);
    const active = focused || (this.atEnd ? this.#rows.at(-1) : this.#central);
    for (const row of this.#rows) {
      const stop = row === active ? "0" : "-1";
      if (row.getAttribute("tabindex") === stop) continue;
      for (const each of [row, ...row.querySelectorAll(CONTROLS)]) each.setAttribute("tabindex", stop);
    }
  }

  /** @param {KeyboardEvent} event */
  #step(event) {
    const row = this.#row(this.#active);
    const next = { ArrowUp: row?.previousElementSibling, ArrowDown: row?.nextElementSibling }[event.key];
    if (!(next instanceof HTMLElement) || event.shiftKey || event.altKey) return;
    event.preventDefault();
    next.focus({ preventScroll: true });
    next.scrollIntoView({ block: "nearest" });
  }
}
