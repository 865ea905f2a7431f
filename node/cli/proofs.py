"""`prove`, `verify` and `verifier`."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import click
import msgspec

from dag import files
from dag.checkpoint import NotaryKey
from dag.errors import Invalid
from governance import export
from identity.credential import MAX_SIZE as MAX_CREDENTIAL
from node import units
from node.cli import session, shell
from node.cli.credential import claim_rows, known_log, quoted
from node.cli.gov_counts import verify_result
from node.cli.market_evidence import verify_evidence
from node.client import Client
from node.content import MAX_TEXT
from node.errors import BadInput, NodeError, file_trouble
from node.home import Home
from node.market import evidence
from node.proof import verify as checking
from node.proof.credentials import Checked
from node.proof.format import FORMAT, MAX_CERTIFICATE, MAX_SIZE, is_certificate, is_page, unwrap
from node.proof.verify import Notarized, Stamped, Verdict
from node.services.contacts import ListContacts
from node.services.messaging import Prove
from node.services.post import ListRelays


@click.command(cls=shell.Command)
@click.argument("message", metavar="ID")
@click.option(
    "--reveal", type=click.Choice(["content"]), help="Show the text, and the files' names and hashes."
)
@click.option("--checkable", is_flag=True, help="Hide the content, but let whoever holds it test it.")
@click.option(
    "--hide",
    multiple=True,
    type=click.Choice(["recipient", "names"]),
    help="Leave out the recipient and their receipt; or from a certificate, what you call people. Repeatable.",
)
@click.option("--notarize", is_flag=True, help="Have it timed now, if it was not when it was sent.")
@click.option("--tsa", metavar="URL", help="Add a time stamp from this RFC 3161 authority.")
@click.option(
    "--credential",
    "credentials",
    multiple=True,
    metavar="FILE",
    help="Name the sender or a recipient by this credential, all of which is shown. Repeatable.",
)
@click.option("--html", is_flag=True, help="Write a certificate: a page to print, which carries the proof.")
@click.option("-o", "--output", required=True, type=Path, metavar="FILE", help="Where to write it, or -.")
def prove(
    message: str,
    reveal: str | None,
    checkable: bool,
    hide: Sequence[str],
    notarize: bool,
    tsa: str | None,
    credentials: Sequence[str],
    output: Path,
    html: bool = False,
) -> None:
    """Write a proof that anyone can check. It shows sender, recipient and time, and hides the content."""
    given = [session.read_file(path, MAX_CREDENTIAL) for path in credentials]
    showing = (bool(reveal), checkable, "recipient" in hide)
    proof = session.call(Prove(message, *showing, notarize, tsa, given, html, "names" in hide))
    if not _write(output, proof, "a proof", _is_proof):
        return
    verdict = checking.verify(proof)

    def render(_: object) -> Iterator[str]:
        yield f"Wrote {output}. It shows:"
        yield from _claims(verdict, {}, judge_trust=False)
        if not verdict.notarized and not verdict.tsa:
            yield "Add --notarize to have it timed now."
        if html and "names" not in hide:
            yield "It also says what you call these people; `--hide names` leaves that out."
        trust = f" --trust '{verdict.notarized.notary}'" if verdict.notarized else ""
        yield f"Anyone can check it with: passepartout verify {output}{trust}"
        yield "Or in a browser, by dropping it on the page /verify of any relay."

    shows = msgspec.json.decode(unwrap(proof))["shows"]
    shell.emit({"file": str(output), "id": verdict.id, "shows": shows}, render)


@click.command(cls=shell.Command)
@click.option("-o", "--output", required=True, type=Path, metavar="FILE", help="Where to write it, or -.")
def verifier(output: Path) -> None:
    """Write the page that checks proofs in a browser. It is one file, and needs no network."""
    from relay import pages

    page = pages.verifier().body
    title = page[: page.index(b"</title>")]
    if _write(output, page, "a verifier", lambda old: old.startswith(title)):
        written = {"file": str(output), "sha256": hashlib.sha256(page).hexdigest()}
        shell.emit(written, lambda _: f"Wrote {output}. Open it in a browser, and drop a proof on it.")


@click.command(cls=shell.Command)
@click.argument("proof", metavar="FILE")
@click.option("--content", metavar="TEXT", help="Test that this was the text (- for standard input).")
@click.option(
    "--file",
    "paths",
    multiple=True,
    type=Path,
    metavar="FILE",
    help="Test that this was attached, or is part of the job.",
)
@click.option(
    "--trust",
    multiple=True,
    metavar="NOTARY_KEY",
    help="Believe this notary's clock, or for a file of certificates that RFC 3161 authority's. Repeatable.",
)
@click.option(
    "--require", multiple=True, metavar="time,receipt", help="Fail without a trusted time, or a receipt."
)
@click.option("--community", metavar="ID", help="For a vote's result: fail unless it is this community's.")
@click.option("--html", type=Path, metavar="FILE", help="If a message's proof holds, write its certificate.")
def verify(
    proof: str,
    content: str | None,
    paths: Sequence[Path],
    trust: Sequence[str],
    require: Sequence[str],
    community: str | None,
    html: Path | None = None,
) -> None:
    """Check a proof or its certificate, a vote's result from `gov export`, or evidence from `market prove`.

    It needs no home and no network; if you have a home, your own relays are trusted.
    """
    required = {word.strip().lower() for words in require for word in words.split(",")}
    if not required <= {"time", "receipt"}:
        raise BadInput("--require takes time, receipt or both.", "Write it like --require time,receipt.")
    authorities = {path: _certificates(path) for path in trust if os.path.isfile(path)}  # noqa: PTH113 (never raises)
    data = session.read_file(proof, MAX_SIZE, _larger_limit)
    if evidence.is_evidence(data):
        if content is not None or trust or require or html or community is not None:
            raise BadInput(
                "A job's receipt or fraud proof takes no option but --file.", "Leave out the others."
            )
        verify_evidence(data, paths, _from_home()[1])
        return
    if export.is_export(data) or community is not None:
        if content is not None or paths or trust or require or html:
            raise BadInput("A vote's result takes no option but --community.", "Leave out the others.")
        verify_result(data, community)
        return
    own_notaries, names = _from_home()
    verdict = checking.verify(
        data,
        text=None if content is None else session.message_text(content, MAX_TEXT),
        files=[(str(path), _sha256(path)) for path in paths],
        trust=[*(_notary_key(key) for key in trust if key not in authorities), *own_notaries],
        authorities=list(authorities.values()),
        require=required,
        known=known_log,
    )
    if not verdict.failed:
        lines = ["The proof is valid.", *_claims(verdict, names)]
        if is_page(data):
            lines.append("Only the proof inside the certificate was checked: compare its words with these.")
        if html:
            from node.proof import certificate

            if not _write(
                html, certificate.write(unwrap(data), verdict, {}), "a certificate", is_certificate
            ):
                return
            lines.append(f"Wrote {html}.")
        shell.emit(verdict, lambda _: lines)
        return
    said = f"The proof is NOT valid. The claim `{verdict.failed.claim}` fails: {verdict.failed.reason}."
    error = {"code": "invalid_proof", "message": shell.plain(said), "hint": "Rely on nothing in it."}
    shell.emit({**msgspec.to_builtins(verdict), "error": error}, lambda _: shell.one_line(said))
    raise click.exceptions.Exit(1)


def _larger_limit(start: bytes) -> int:
    if evidence.is_evidence(start):
        return evidence.MAX_SIZE
    if is_page(start):
        return MAX_CERTIFICATE
    return export.MAX_SIZE if export.is_export(start) else 0


def _is_proof(data: bytes) -> bool:
    return FORMAT.encode() in data[:200] or is_certificate(data)


def _write(output: Path, data: bytes, kind: str, is_of_kind: Callable[[bytes], bool]) -> bool:
    """Replace no file but one of the same kind. False if it went to standard output, where no more may be said."""
    if str(output) == "-":
        click.echo(data, nl=False)
        return False
    try:
        if output.exists() and not output.is_file():  # a pipe or a device, which must not be replaced
            output.write_bytes(data)
            return True
        with contextlib.suppress(FileNotFoundError), output.open("rb") as file:
            if (old := file.read(MAX_CERTIFICATE)) and not is_of_kind(old):
                hint = f"Choose another name: only {kind} is replaced."
                raise BadInput(f"{output} exists, and is not {kind}.", hint)
        files.replace(output, data)
    except OSError as error:
        raise file_trouble(error, f"write {output}") from None
    return True


def _from_home() -> tuple[list[str], dict[str, str]]:
    """The keys of the verifier's own relays and the names of their contacts, if they have a usable home."""

    async def read(client: Client) -> tuple[list[str], dict[str, str]]:
        relays, contacts = await client.call(ListRelays()), (await client.call(ListContacts())).items
        names = {c.did: f"your contact {c.name}" for c in contacts if c.state == "contact"} | {
            (await client.id()).did: "you"
        }
        return [relay.notary_key for relay in relays if relay.notary_key], names

    with contextlib.suppress(NodeError):
        if Home(shell.chosen_home()).exists():
            return session.run(read)
    return [], {}


def _notary_key(text: str) -> str:
    try:
        return str(NotaryKey.parse(text.strip().strip("\"'")))
    except Invalid as error:
        raise BadInput(f"--trust: {error}.", "A relay gives its `notary_key` at its own URL.") from None


def _certificates(path: str) -> bytes:
    from node.proof import tsa

    try:
        tsa.certificates(data := session.read_file(path, MAX_SIZE))
    except Invalid as error:
        raise BadInput(f"--trust {path}: {error}.", "Give the authority's root certificate.") from None
    return data


def _sha256(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise file_trouble(error, f"read {path}") from None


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


def _claims(verdict: Verdict, names: dict[str, str], *, judge_trust: bool = True) -> Iterator[str]:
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
        ("Caution", f"the device that signed for {who(s.did)} has been revoked") for s in signers if s.revoked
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
