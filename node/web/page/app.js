// The page starts here: it finds out how things stand, and shows the first screen that fits.

import { Failure, onStatus, session } from "./api.js";
import { leaveNotaries } from "./frame/notaries.js";
import { offlineBanner } from "./frame/offline.js";
import { alone, route, styles } from "./frame/router.js";
import { signedOut } from "./frame/signed-out.js";
import { followTheme } from "./frame/theme.js";
import { failure, header } from "./ui.js";

const signedIn = new AbortController();

async function start() {
  const { state, principal } = await session();
  if (principal !== "owner") return signedOut("That link is for a program, and cannot open this page.");
  if (state !== "ready") {
    const [{ welcome }] = await Promise.all([import("./views/welcome.js"), styles("welcome")]);
    await welcome(state);
  }
  await route(signedIn.signal, offlineBanner(signedIn.signal));
}

followTheme();
onStatus((status) => {
  if (status !== "signed-out") return;
  signedIn.abort();
  signedOut();
  sessionStorage.clear(); // views keep drafts there
  leaveNotaries([]);
});
start().catch((error) => {
  if (error instanceof Failure && error.code === "unauthorized") return;
  alone(
    header("This page cannot start"),
    failure(error, () => location.reload()),
  );
});
