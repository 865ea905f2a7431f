// A small file or record as text. Nothing stored is ever rendered: a page or a picture is shown as its source, or not at all.

import { call } from "../../api.js";

const MOST = 200_000; // bytes
const JSON_TOKEN = /"(?:[^"\\]|\\.)*"|[{[]\s*[}\]]|[{}[\],:]|[^\s"{}[\],:]+/g;

/**
 * @param {{path: string, version: string, size: number, type: string, complete: boolean}} version
 * @returns {Promise<string | null>} Nothing, if it is large or is not text.
 */
export async function preview({ path, version, size, type, complete }) {
  if (!complete || !size || size > MOST) return null;
  const content = await call("store.read", { path, version, size });
  if (typeof content !== "string" || content.includes("\0")) return null;
  return type === "application/json" && !content.trim().includes("\n") ? indented(content) : content;
}

/**
 * Token by token, since parsing would round large numbers and drop repeated keys.
 * @param {string} json
 */
function indented(json) {
  let depth = 0;
  const line = () => `\n${"  ".repeat(depth)}`;
  const spaced = (json.match(JSON_TOKEN) ?? []).map((token) => {
    if (token === "{" || token === "[") {
      depth++;
      return token + line();
    }
    if (token === "}" || token === "]") {
      depth--;
      return line() + token;
    }
    return token === "," ? `,${line()}` : token === ":" ? ": " : token;
  });
  return spaced.join("");
}
