// Line drawings on a 24-unit grid. They decorate: the words beside them carry the meaning.

import { svg } from "../dom.js";

const RING = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";
const SHEET = "M6 3h8l5 5v13H6zM14 3v5h5";
const SHIELD = "M12 3l8 3v6c0 4.5-3.3 7.7-8 9-4.7-1.3-8-4.5-8-9V6z";

/** @type {Record<string, string>} */
const DRAWINGS = {
  alert: "M12 4l9 16H3zM12 10v4M12 17v.1",
  back: "M15 5l-7 7 7 7",
  chat: "M6 4h12a2 2 0 0 1 2 2v9a2 2 0 0 1-2 2H9l-5 4V6a2 2 0 0 1 2-2z",
  check: "M5 12.5l4.5 4.5L19 7",
  checks: "M2 12.5L6.5 17 16 7M12 16l1 1 9-10",
  clip: "M19 11l-7.5 7.5a4.5 4.5 0 0 1-6.4-6.4L13 4.3a3 3 0 0 1 4.3 4.2l-7.8 7.7a1.4 1.4 0 0 1-2-2l7-7",
  clock: `${RING}M12 7v5l3 2`,
  close: "M6 6l12 12M18 6L6 18",
  copy: "M9 9h11v11H9zM5 15H4V4h11v1",
  down: "M5 9l7 7 7-7",
  download: "M12 4v11M7 11l5 5 5-5M5 20h14",
  edit: "M4 20l1-4L16 5l3 3L8 19zM14 7l3 3",
  file: SHEET,
  folder: "M3 6a1 1 0 0 1 1-1h5l2 3h9a1 1 0 0 1 1 1v9a1 1 0 0 1-1 1H4a1 1 0 0 1-1-1z",
  gate: SHIELD,
  graph:
    "M7 8v8M17 11c0 4-10 1-10 5M7 4a2 2 0 1 0 0 4 2 2 0 0 0 0-4zM7 16a2 2 0 1 0 0 4 2 2 0 0 0 0-4zM17 7a2 2 0 1 0 0 4 2 2 0 0 0 0-4z",
  grip: "M9 6v.1M15 6v.1M9 12v.1M15 12v.1M9 18v.1M15 18v.1",
  info: `${RING}M12 11v5M12 8v.1`,
  jobs: "M3 12h4l3-7 4 14 3-7h4",
  key: "M8 11a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM11 12l8-8M16 7l3 3",
  link: "M9.5 14.5l5-5M11 7l1.5-1.5a4.2 4.2 0 0 1 6 6L17 13M13 17l-1.5 1.5a4.2 4.2 0 0 1-6-6L7 11",
  lock: "M5 11h14v9H5zM8 11V8a4 4 0 0 1 8 0v3",
  more: "M5 11a1 1 0 1 0 0 2 1 1 0 0 0 0-2zM12 11a1 1 0 1 0 0 2 1 1 0 0 0 0-2zM19 11a1 1 0 1 0 0 2 1 1 0 0 0 0-2z",
  next: "M9 5l7 7-7 7",
  notes: `${SHEET}M9 13h7M9 17h5`,
  people:
    "M9 4a3.5 3.5 0 1 0 0 7 3.5 3.5 0 0 0 0-7zM2.5 20a6.5 6 0 0 1 13 0M16 4.3a3.5 3.5 0 0 1 0 6.4M18 14.6a6 6 0 0 1 3.5 5.4",
  plus: "M12 5v14M5 12h14",
  proof: `${SHIELD}M8.5 12l2.5 2.5 4.5-5`,
  reply: "M9 6l-5 5 5 5M4 11h10a6 6 0 0 1 6 6v1",
  search: "M10.5 4a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM15.5 15.5L20 20",
  send: "M4 4l17 8-17 8 3-8zM7 12h6",
  settings: "M4 7h9M17 7h3M4 17h3M11 17h9M15 5a2 2 0 1 0 0 4 2 2 0 0 0 0-4zM9 15a2 2 0 1 0 0 4 2 2 0 0 0 0-4z",
  share: "M12 15V4M8 8l4-4 4 4M5 13v7h14v-7",
  trash: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  up: "M5 15l7-7 7 7",
  upload: "M12 16V5M7 9l5-5 5 5M5 20h14",
  vote: "M7 14V4h10v10M4 14h16v6H4zM10 9l1.5 1.5L14 7.5",
};

/** @param {string} name */
export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 24 24", "aria-hidden": true }, svg("path", { d: DRAWINGS[name] }));
}
