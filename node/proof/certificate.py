"""A proof as a page to print, for someone who knows nothing of keys.

The page carries the proof, and that is all that a verifier reads of it. Its words are only a reading of the
proof, and say so: they are as easy to edit as any other page's.
"""

import html
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

import msgspec

from node.proof.credentials import Checked
from node.proof.format import embed
from node.proof.verify import Notarized, Signer, Verdict
from relay.pages import page, part, theirs

TITLE = "Certificate of a message"


def write(proof: bytes, verdict: Verdict, names: Mapping[str, str], relay: str | None = None) -> bytes:
    """`verdict` is on `proof`, and valid. `names` is what the maker calls people, and `relay` serves a verifier."""
    assert verdict.id
    reading = _Reading(verdict, names)
    rows = [
        _row("From", reading.sender()),
        _row("To", reading.recipients()),
        *(_row("Vouched", reading.credential(each)) for each in verdict.credentials),
        _row("When", reading.time()),
        _row("Received", reading.receipts()),
        _row("Content", reading.content(), "long"),
        _row("Message id", [_key(verdict.id)]),
    ]
    example = f", such as <code>{html.escape(relay.rstrip('/'))}/verify</code>" if relay else ""
    body = f"""<header>
<p class="brand">Passepartout</p>
<h1>{TITLE}</h1>
<p class="lead">{reading.summary()} Anyone could type these words: what counts is the signed proof inside this file.</p>
</header>
<dl class="claims">{"".join(rows)}</dl>
{part("limits.html")}
<section>
<h2>How to check it</h2>
<ol>
<li>Get this certificate as a file. Paper and PDF do not carry {embed(proof, "the proof")}.</li>
<li>Open the page <code>/verify</code> of any Passepartout relay{example}. Prefer one that no party to the matter
runs. At a terminal, <code>passepartout verify FILE</code> does the same.</li>
<li>Drop the file on that page, and compare what it says with what is written here.</li>
</ol>
</section>"""
    return page(TITLE, body).body


class _Reading:
    """Each claim of a verdict, as paragraphs of HTML."""

    def __init__(self, verdict: Verdict, names: Mapping[str, str]) -> None:
        assert verdict.signer
        self._verdict, self._signer, self._names = verdict, verdict.signer, names
        self._to = [verdict.to] if isinstance(verdict.to, str) else verdict.to

    def summary(self) -> str:
        done = "signed"
        if self._to:
            recipients = "the recipient" if len(self._to) == 1 else f"{len(self._to):,} recipients"
            done = f"signed and addressed to {recipients} below"
        revoked = any(each.revoked for each in (self._signer, *self._verdict.receipts))
        doubt = " A device that signed has been revoked." * revoked
        return f"A message was {done}{', who received it' if self._verdict.received else ''}.{doubt}"

    def sender(self) -> Iterator[str]:
        yield "<p>It was signed by a device of whoever holds this identity:</p>"
        yield self._person(self._signer.did)
        yield from _revocation(self._signer)

    def recipients(self) -> Iterator[str]:
        if self._to is None:
            yield "<p>Hidden. The proof does not say to whom.</p>"
        else:
            yield "<p>It was addressed to:</p>"
            yield from map(self._person, self._to)

    def credential(self, checked: Checked) -> Iterator[str]:
        assert checked.issuer
        assert checked.subject
        parties = {self._verdict.to: "the recipient"} if isinstance(self._verdict.to, str) else {}
        party = (parties | {self._signer.did: "the sender"}).get(checked.subject)
        about = party or "this recipient"
        if not checked.valid:
            yield _caution(f"A credential about {about} does not stand: {theirs(checked.reason or '')}.")
        elif checked.name is None:
            yield f"<p>This is said of {about}:</p>"
        else:
            yield f"<p>The name of {about} is said to be “<strong>{theirs(checked.name)}</strong>”.</p>"
        if not party:
            yield _key(checked.subject)
        for term, value in (checked.claims or {}).items():
            if checked.valid and (term != "name" or checked.name is None):
                yield f"<p>{theirs(term)}: {theirs(msgspec.json.encode(value).decode())}</p>"
        if checked.issuer == checked.subject:
            yield _aside("On their own word alone.")
        else:
            yield _aside("On the word of:") + self._person(checked.issuer)
        yield from (_caution(f"Not checked: {what}.") for what in checked.unchecked)

    def time(self) -> Iterator[str]:
        notarized, stamped = self._verdict.notarized, self._verdict.tsa
        if notarized:
            yield f"<p>This notary says that it existed no later than {_moment(notarized.time)}:</p>"
            yield _key(notarized.notary)
            if others := [key for key in notarized.witnesses if key != notarized.notary]:
                yield _aside("These also signed, each at a time of its own:") + "".join(map(_key, others))
            yield _aside("Anyone can run a notary. Count the time only if you know who holds such a key.")
        if stamped:
            authority = f"“{theirs(stamped.authority)}”"
            yield f"<p>A time stamp in the name of {authority} gives {_moment(stamped.time)}.</p>"
            yield _aside("It counts only once it is checked against that authority's own certificate.")
        if not notarized and not stamped:
            yield "<p>Not proved. The proof shows no notary's time.</p>"
        assert self._verdict.claimed_time
        yield _aside(
            f"The sender's own clock said {_date(self._verdict.claimed_time)}, which proves nothing."
        )

    def receipts(self) -> Iterator[str]:
        receipts, recipients = self._verdict.receipts, len(self._to or ())
        if not receipts:
            yield "<p>The proof shows no receipt, so the message may never have been sent.</p>"
        elif not self._verdict.received:
            yield _caution(f"Only by {len(receipts):,} of the {recipients:,} recipients.")
        for receipt in receipts:
            by = f", no later than {_moment(receipt.notarized.time)}" if receipt.notarized else ""
            yield f"<p>A device of {'this' if recipients > 1 else 'the'} recipient signed for it{by}.</p>"
            if recipients > 1:
                yield self._person(receipt.did)
            if receipt.notarized:
                yield self._notary(receipt.notarized)
            yield from _revocation(receipt)

    def content(self) -> Iterator[str]:
        verdict = self._verdict
        if verdict.files is None:
            testable = " Whoever holds its text or one of its files can test that against the proof."
            yield f"<p>Hidden. The proof does not say what the message said.{testable * verdict.checkable}</p>"
        elif verdict.content:
            yield f"<blockquote>{theirs(verdict.content)}</blockquote>"
        else:
            yield "<p>The message has no text.</p>"
        for file in verdict.files or ():
            yield f"<p>Attached: <strong>{theirs(file.name)}</strong>, {file.size:,} bytes, with the SHA-256</p>"
            yield _key(file.sha256)

    def _person(self, did: str) -> str:
        if did not in self._names:
            return _key(did)
        name = f"“<strong>{theirs(self._names[did])}</strong>”"
        return _key(did) + _aside(f"The certificate's maker calls them {name}, which is not proved.")

    def _notary(self, time: Notarized) -> str:
        if self._verdict.notarized and time.notary == self._verdict.notarized.notary:
            return _aside("That time is on the word of the same notary.")
        return _aside("That time is on the word of this notary:") + _key(time.notary)


def _row(term: str, said: Iterable[str], kind: str = "") -> str:
    return f'\n<div class="{kind}"><dt>{term}</dt><dd>{"".join(said)}</dd></div>'


def _revocation(signer: Signer) -> Iterator[str]:
    if signer.revoked:
        yield _caution(
            "Its owner has revoked that device. The proof does not show whether before or after it signed."
        )


def _key(text: str) -> str:
    return f'<code class="key">{theirs(text)}</code>'


def _aside(said: str) -> str:
    return f'<p class="aside">{said}</p>'


def _caution(said: str) -> str:
    return f'<p class="caution">{said}</p>'


def _moment(time: datetime) -> str:
    return f"<strong>{_date(time)}</strong>"


def _date(time: datetime) -> str:
    return f"{time.day} {time:%B %Y at %H:%M:%S} UTC"
