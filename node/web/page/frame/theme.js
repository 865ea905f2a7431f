// Light or dark: the system's choice, unless one was made in this browser.

const KEPT = "passepartout.theme";

/** "system", "light" or "dark". */
export function theme() {
  return document.documentElement.dataset.theme ?? "system";
}

/** @param {string} choice */
export function setTheme(choice) {
  document.documentElement.dataset.theme = choice;
  try {
    localStorage.setItem(KEPT, choice);
  } catch {
    // Storage is off, so it lasts as long as the tab.
  }
}

/** Take up the choice that was kept, and any that another tab makes. */
export function followTheme() {
  addEventListener("storage", ({ key, newValue }) => key === KEPT && newValue && setTheme(newValue));
  try {
    document.documentElement.dataset.theme = localStorage.getItem(KEPT) ?? "system";
  } catch {
    // Storage is off.
  }
}
