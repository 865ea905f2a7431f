"""`prove`, `verify` and `verifier`."""

import contextlib
import functools
import hashlib
import os
import shlex
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import click
import msgspec

from dag import files
from dag.checkpoint import NotaryKey
from dag.errors import Invalid
from governance import export
from identity.credential import MAX_SIZE as MAX_CREDENTIAL
from node.cli import proof_words, session, shell
from node.cli.credential import known_log
from node.cli.gov_counts import verify_result
from node.cli.market_evidence import verify_evidence
from node.client import Client
from node.content import MAX_TEXT
from node.errors import BadInput, NodeError, file_trouble
from node.home import Home
from node.market import evidence
from node.proof import verify as checking
from node.proof.format import FORMAT, MAX_CERTIFICATE, MAX_SIZE, is_certificate, is_page, unwrap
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
@click.option(
    "--html",
    is_flag=True,
    help="Write a certificate: a page to print, which carries the proof. A FILE.html gets one anyway.",
)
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
    html = html or output.suffix.lower() in (".html", ".htm")
    showing = (bool(reveal), checkable, "recipient" in hide)
    proof = session.call(Prove(message, *showing, notarize, tsa, given, html, "names" in hide))
    if not _write(output, proof, "a proof", _is_proof):
        return
    verdict = checking.verify(proof)

    def render(_: object) -> Iterator[str]:
        yield f"Wrote {output}. It shows:"
        yield from proof_words.claims(verdict, {}, judge_trust=False)
        if not verdict.notarized and not verdict.tsa:
            yield "Add --notarize to have it timed now."
        if not verdict.checkable:
            yield "Add --checkable to let whoever holds the text or a file test that it is what was sent."
        if html and "names" not in hide:
            yield "It also says what you call these people; `--hide names` leaves that out."
        trust = f" --trust '{verdict.notarized.notary}'" if verdict.notarized else ""
        yield f"Anyone can check it with: passepartout verify {shlex.quote(str(output))}{trust}"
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
    check = functools.partial(
        checking.verify,
        data,
        trust=[*(_notary_key(key) for key in trust if key not in authorities), *own_notaries],
        authorities=list(authorities.values()),
        known=known_log,
    )
    verdict = check(
        text=None if content is None else session.message_text(content, MAX_TEXT),
        files=[(str(path), _sha256(path)) for path in paths],
        require=required,
    )
    if not verdict.failed:
        lines = [
            "The proof is valid.",
            *proof_words.claims(verdict, names),
            *proof_words.how_to_trust(verdict),
        ]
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
    said, hint = proof_words.failure(verdict.failed, check(), content)
    error = {"code": "invalid_proof", "message": shell.plain(said), "hint": shell.plain(hint)}
    shell.emit({**msgspec.to_builtins(verdict), "error": error}, lambda _: map(shell.one_line, (said, hint)))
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
        raise BadInput(
            f"--trust: {error}.",
            "Give the whole `notary_key` that a relay shows at its own URL. `verify` itself uses no network.",
        ) from None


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
