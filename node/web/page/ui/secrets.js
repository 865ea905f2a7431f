// Fields for a recovery sheet and for a new passphrase.

import { Failure } from "../api.js";
import { field } from "./forms.js";

const MAX_SHEET = 64_000; // bytes

export function sheetFields() {
  return [
    field("Recovery sheet", { name: "file", type: "file", accept: ".txt,text/plain" }),
    field("Or its 24 words", { name: "words", multiline: true, rows: 3, spellcheck: "false", autocapitalize: "none" }),
  ];
}

/**
 * The text that `sheetFields` were given.
 * @param {Record<string, any>} values
 * @returns {Promise<string>}
 */
export async function sheetOf({ file: [file], words }) {
  if (words.trim()) return words;
  if (file && file.size <= MAX_SHEET) return file.text();
  const message = file ? "That file is too large to be a recovery sheet." : "The recovery sheet is needed.";
  throw new Failure({ code: "bad_input", message, hint: "Choose its file, or type its words." });
}

/** @param {boolean} [required] */
export function passphraseFields(required = false) {
  const secret = { type: "password", autocomplete: "new-password", maxlength: 1024, required };
  return [
    field("Passphrase", {
      name: "passphrase",
      hint: "You will be asked for it each time your node starts.",
      ...secret,
    }),
    field("The same again", { name: "again", ...secret }),
  ];
}

/**
 * The passphrase that `passphraseFields` were given twice.
 * @param {Record<string, string>} values
 */
export function repeated({ passphrase, again }) {
  if (passphrase === again) return passphrase;
  throw new Failure({ code: "bad_input", message: "The two passphrases differ.", hint: "Type them again." });
}
