// The verifier at /verify can ask the node nothing, so the keys of one's own relays are left where it looks.

const KEPT = "passepartout.notaries";

/** @param {{notary_key: string | null}[]} relays */
export function leaveNotaries(relays) {
  try {
    localStorage.setItem(KEPT, relays.flatMap((relay) => relay.notary_key ?? []).join("\n"));
  } catch {
    // storage is off, so they have to be pasted
  }
}
