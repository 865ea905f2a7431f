// Where one is on the page: `#/VIEW/PART/PART?query`.

/**
 * The address of a view. Each part is escaped, so any name can be one.
 * @param {...(string | number)} parts
 */
export function href(...parts) {
  return `#/${parts.map((part) => encodeURIComponent(part).replaceAll("%3A", ":")).join("/")}`;
}

/**
 * @param {string} hash
 * @param {{replace?: boolean}} [options] `replace` leaves no step for Back.
 */
export function go(hash, { replace = false } = {}) {
  if (replace) location.replace(hash);
  else location.hash = hash;
}

export function here() {
  const [route = "", ...query] = location.hash.replace(/^#\/?/, "").split("?");
  const [view = "", ...path] = route.split("/").filter(Boolean).map(unescaped);
  return { view, path, query: new URLSearchParams(query.join("?")) };
}

/** @param {string} part */
function unescaped(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part; // typed by hand, with a stray percent sign
  }
}
