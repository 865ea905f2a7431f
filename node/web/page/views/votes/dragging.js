// Reordering a list's rows with a mouse, a pen or a finger. Rows only slide until the drop, which is the one change.

/**
 * A finger takes a row by its `.grip`, so that the rest of it still scrolls the page. Escape cancels.
 * @param {HTMLElement} list
 * @param {(from: number, to: number) => void} dropped
 */
export function sortable(list, dropped) {
  list.addEventListener("pointerdown", (event) => {
    const target = /** @type {Element} */ (event.target);
    const row = target.closest("li");
    const held = target.closest(".grip") || (event.pointerType === "mouse" && !target.closest("button"));
    if (row && held && event.isPrimary && event.button === 0) drag(list, row, event, dropped);
  });
}

/**
 * @param {HTMLElement} list
 * @param {HTMLElement} row
 * @param {PointerEvent} start
 * @param {(from: number, to: number) => void} dropped
 */
function drag(list, row, start, dropped) {
  const rows = /** @type {HTMLElement[]} */ ([...list.children]);
  const from = rows.indexOf(row);
  const step = row.offsetHeight + parseFloat(getComputedStyle(list).rowGap);
  const depth = (/** @type {number} */ y) => y - list.getBoundingClientRect().top;
  const grabbed = depth(start.clientY);
  const over = new AbortController();
  const { signal } = over;
  let [to, y] = [from, start.clientY];

  // Once a frame, and not once a move, so that a long list goes on scrolling under a pointer that rests at its edge.
  function follow() {
    if (signal.aborted || !row.isConnected) return over.abort();
    slide();
    row.scrollIntoView({ block: "nearest" });
    requestAnimationFrame(follow);
  }

  function slide() {
    const top = Math.min(Math.max(row.offsetTop + depth(y) - grabbed, 0), list.offsetHeight - row.offsetHeight);
    const passed = (/** @type {HTMLElement} */ other, /** @type {number} */ place) =>
      other.offsetTop + other.offsetHeight / 2 < (place < from ? top : top + row.offsetHeight);
    to = rows.filter((other, place) => other !== row && passed(other, place)).length;
    for (const [place, other] of rows.entries()) {
      const aside = place > from && place <= to ? -step : place < from && place >= to ? step : 0;
      other.style.setProperty("translate", `0 ${other === row ? top - row.offsetTop : aside}px`);
    }
  }

  /** @param {boolean} keep */
  function end(keep) {
    slide();
    over.abort();
    row.classList.remove("lifted");
    for (const each of rows) each.style.removeProperty("translate");
    if (keep && to !== from) dropped(from, to);
  }

  row.setPointerCapture(start.pointerId);
  row.classList.add("lifted");
  row.addEventListener("pointermove", (event) => (y = event.clientY), { signal });
  row.addEventListener("pointerup", () => end(true), { signal });
  row.addEventListener("pointercancel", () => end(false), { signal });
  document.addEventListener("keydown", (event) => event.key === "Escape" && end(false), { signal });
  follow();
}
