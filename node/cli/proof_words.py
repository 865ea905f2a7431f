"""A verdict on a message's proof, in words."""

import os
import shlex
from collections.abc import Callable, Iterator

from node import units
from node.cli import shell
from node.cli.credential import claim_rows, quoted
from node.proof.credentials import Checked
from node.proof.verify import Failure, Notarized, Stamped, Verdict


def failure(failed: Failure, by_itself: Verdict, content: str | None) -> tuple[str, str]:
    """What failed, and what follows. `by_itself` is the verdict when nothing more is asked of the proof."""
    why = f"The claim `{failed.claim}` fails: {failed.reason}."
    if not by_itself.valid:
        return f"The proof is NOT valid. {why}", "Rely on nothing in it."
    if failed.claim == "time":
        advice = next(how_to_trust(by_itself), "Ask for one made with --notarize, or --trust its authority.")
    elif failed.claim == "receipt":
        advice = "Ask for one that shows the recipient, made after the message was delivered."
    elif content and os.path.isfile(content):  # noqa: PTH113 (never raises)
        advice = f"--content takes the text itself. For a document, use --file {shlex.quote(content)}"
    elif by_itself.checkable:
        advice = "One changed byte is enough, as when a document is saved again."
    else:
        advice = "It says nothing for or against what you hold."
    return f"What you asked is NOT proved. {why}", f"The proof itself is intact. {advice}"


def how_to_trust(verdict: Verdict) -> Iterator[str]:
    """The key is the proof's own word, so the reader is sent to a relay to compare it."""
    if verdict.notarized and not verdict.notarized.trusted:
        key = shlex.quote(verdict.notarized.notary)
        yield f"If a relay that you trust shows this `notary_key` at its URL, add: --trust {key}"


def _vouched(checked: Checked, verdict: Verdict, who: Callable[[str], str]) -> list[tuple[str, str]]:
    assert checked.issuer
    assert checked.subject
    role = "the sender" if checked.subject == verdict.sender else "the recipient"
    about = role if checked.subject in (verdict.sender, verdict.to) else checked.subject
    own = checked.issuer == checked.subject
    word = "their own word alone" if own else f"the word of {who(checked.issuer)}"
    if not checked.valid:
        return [("Caution", f"a credential about {about}, on {word}, does not stand: {checked.reason}")]
    said = f"{about} is called {quoted(checked.name)}" if checked.name else f"about {about}"
    others = {
        key: value for key, value in (checked.claims or {}).items() if key != "name" or not checked.name
    }
    rows = [("Name" if checked.name else "Vouched", f"{said}, on {word}"), *claim_rows(others)]
    return rows + [("Not checked", what) for what in checked.unchecked]


def claims(verdict: Verdict, names: dict[str, str], *, judge_trust: bool = True) -> Iterator[str]:
    def who(did: str) -> str:
        return f"{did} ({names[did]})" if did in names else did

    def timed(time: Notarized | Stamped) -> str:
        source = time.notary.partition("+")[0] if isinstance(time, Notarized) else time.authority
        trust = " (trusted)" if time.trusted else " (NOT trusted: name it with --trust)"
        return f"no later than {time.time:%Y-%m-%d %H:%M:%S} UTC, says {source}" + (
            trust if judge_trust else ""
        )

    assert verdict.signer
    to = [verdict.to] if isinstance(verdict.to, str) else verdict.to
    signers = [verdict.signer, *verdict.receipts]
    rows = [("From", who(verdict.signer.did))]
    rows += [("To", "hidden")] if to is None else [("To", who(did)) for did in to]
    rows += [row for each in verdict.credentials for row in _vouched(each, verdict, who)]
    for receipt in verdict.receipts:
        when = f", {timed(receipt.notarized)}" if receipt.notarized else ""
        rows.append(("Received", ("yes" if verdict.to == receipt.did else f"by {who(receipt.did)}") + when))
    if not verdict.receipts:
        rows.append(
            ("Received", "not shown" + (": it was addressed so, but may never have been sent" if to else ""))
        )
    claimed = f"not proved; the sender claims {verdict.claimed_time:%Y-%m-%d %H:%M:%S} UTC"
    times = [timed(time) for time in (verdict.notarized, verdict.tsa) if time]
    rows += [("Time", said) for said in times or [claimed]]
    rows += [("Key log", f"{', '.join(s.key_log)} of {s.did[:20]}...") for s in signers]
    rows += [
        (
            "Caution",
            f"the device that signed for {who(s.did)} has been revoked; whether before or after is not shown",
        )
        for s in signers
        if s.revoked
    ]
    rows += [("Matches", "the text that you gave" if match == "text" else match) for match in verdict.matched]
    rows += [
        ("File", f"{f.name} ({units.show_size(f.size)}, SHA-256 {f.sha256})") for f in verdict.files or []
    ]
    hidden = "hidden; test it with --content or --file" if verdict.checkable else "hidden"
    rows.append(("Content", hidden if verdict.content is None else ""))
    yield from (f"  {line}" for line in shell.table(rows))
    if verdict.content is not None:
        yield from (f"  | {line}" for line in verdict.content.split("\n"))
