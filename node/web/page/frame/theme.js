// Light or dark: the system's choice, unless one was made in this browser.

const KEY = "passepartout.theme";

export function theme() {
  return localStorage.getItem(KEY) ?? "system";
}

/** @param {string} choice "system", "light" or "dark" */
export function setTheme(choice) {
  localStorage.setItem(KEY, choice);
  applyTheme();
}

export function applyTheme() {
  document.documentElement.dataset.theme = theme();
}
