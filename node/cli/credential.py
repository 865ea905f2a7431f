"""`credential issue` and `credential verify`."""

import contextlib
import functools
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import msgspec

from dag import files
from identity.credential import MAX_SIZE
from identity.keylog import KeyLog
from node import names, units
from node.cli import session, shell
from node.client import Client
from node.errors import BadInput, NodeError, file_trouble
from node.home import Home
from node.proof import credentials
from node.proof.credentials import Checked
from node.services.contacts import ListContacts
from node.services.credentials import Issue, ReadKeyLog


@click.command(cls=shell.Group)
def credential() -> None:
    """Vouch for someone's name or other facts, in a W3C verifiable credential; or check one."""


@credential.command()
@click.argument("who")
@click.option("--name", help="Their name. With no other claim, it defaults to what you call them.")
@click.option("--claim", "claims", multiple=True, metavar="KEY=VALUE", help="Something else. Repeatable.")
@click.option("--type", "types", multiple=True, metavar="TYPE", help="Its kind, like MembershipCredential.")
@click.option(
    "--expires", default="1y", show_default=True, metavar="WHEN", help="A duration, a date or never."
)
@click.option("-o", "--output", type=Path, metavar="FILE", help="Where to write it [standard output].")
def issue(
    who: str, name: str | None, claims: Sequence[str], types: Sequence[str], expires: str, output: Path | None
) -> None:
    """Sign a credential about WHO: a contact, a DID, or `me`. It is void if this device is ever revoked."""
    ends = None if expires.strip().lower() == "never" else units.moment(expires, time.time())
    issued = session.call(Issue(who, name, _pairs(claims), list(types), ends, forever=ends is None))
    if output is None or str(output) == "-":
        shell.emit(issued, lambda _: issued.credential)
        return
    try:
        if output.is_file() and output.stat().st_size and not _is_credential(output):
            hint = "Choose another name: only a credential is replaced."
            raise BadInput(f"{output} exists, and is not a credential.", hint)
        files.replace(output, f"{issued.credential}\n".encode())
    except OSError as error:
        raise file_trouble(error, f"write {output}") from None

    def render(_: object) -> Iterator[str]:
        yield f"Wrote {output}. Whoever holds it can read, and show others, that you say:"
        until = units.show_moment(issued.expires) if issued.expires else "this device is revoked"
        rows = [("About", issued.subject), *claim_rows(issued.claims), ("Until", until)]
        yield from (f"  {line}" for line in shell.table(rows))
        yield f"Anyone can check it with: passepartout credential verify {output} --issuer {issued.issuer}"

    shell.emit({**msgspec.to_builtins(issued), "file": str(output)}, render)


@credential.command()
@click.argument("file")
@click.option("--issuer", metavar="DID", help="Fail unless this person, key or contact issued it.")
def verify(file: str, issuer: str | None) -> None:
    """Check a credential. It needs no home and no network; if you have a home, revocations that it knows count."""
    data, contacts = session.read_file(file, MAX_SIZE), _contacts()
    checked = credentials.verify(data, issuer=_issuer(issuer, contacts), known=known_log)
    called = {did: "you" if name is None else f"your contact {name}" for did, name in contacts.items()}
    details = [f"  {line}" for line in shell.table(_rows(checked, called))] if checked.issuer else []
    if checked.valid:
        shell.emit(checked, lambda _: ["The credential is valid: its issuer did say this.", *details])
        return
    said = shell.one_line(f"The credential is NOT valid: {checked.reason}.")
    error = {"code": "invalid_credential", "message": shell.plain(said), "hint": "Rely on nothing in it."}
    shell.emit({**msgspec.to_builtins(checked), "error": error}, lambda _: [said, *details])
    raise click.exceptions.Exit(1)


@functools.cache
def known_log(did: str) -> KeyLog | None:
    """Someone's key log as the verifier's home holds it, if there is a home."""
    try:
        blocks = session.call(ReadKeyLog(did)) if Home(shell.chosen_home()).exists() else []
    except NodeError as error:
        shell.note(f"Your home was not asked whether the issuer's device is revoked. {error.message}")
        return None
    return KeyLog.load(blocks) if blocks else None


def claim_rows(claims: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Keys and values are quoted, so that none can pass for a line of ours."""
    return [("Claim", f"{quoted(key)}: {quoted(value)}") for key, value in claims.items()]


def quoted(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def _rows(checked: Checked, called: Mapping[str, str]) -> list[tuple[str, str]]:
    def who(did: str) -> str:
        return f"{did} ({called[did]})" if did in called else did

    assert checked.issuer
    stranger = "" if checked.issuer in called else " (nobody that you know: anyone can make a DID)"
    rows = [("Issuer", who(checked.issuer) + (stranger if called else ""))]
    if checked.device:
        source = "your home's key log and its own" if checked.issuer_known else "the key log that it carries"
        rows.append(("Device", f"{checked.device}, {'not ' * (checked.status == 'void')}live by {source}"))
    rows.append(("Subject", who(checked.subject) if checked.subject else "not named"))
    rows += [("Type", ", ".join(checked.types)), *claim_rows(checked.claims or {})]
    if checked.issued:
        rows.append(("From", f"{checked.issued:%Y-%m-%d %H:%M:%S} UTC, says the issuer"))
    rows.append(("Until", f"{checked.expires:%Y-%m-%d %H:%M:%S} UTC" if checked.expires else "no expiry"))
    later = (
        ["whether that device has been revoked since"] if checked.device and not checked.issuer_known else []
    )
    return rows + [("Not checked", what) for what in later + checked.unchecked]


def _contacts() -> dict[str, str | None]:
    """The names of the verifier's contacts, and None for themselves, if they have a usable home."""

    async def read(client: Client) -> dict[str, str | None]:
        listed = (await client.call(ListContacts())).items
        return {**{c.did: c.name for c in listed if c.state == "contact"}, (await client.id()).did: None}

    with contextlib.suppress(NodeError):
        if Home(shell.chosen_home()).exists():
            return session.run(read)
    return {}


def _issuer(given: str | None, contacts: Mapping[str, str | None]) -> str | None:
    if given is None or given.strip().startswith("did:"):
        return given and given.strip()
    for did, name in contacts.items():
        if names.fold(given) == names.fold(name or "me"):
            return did
    raise BadInput(
        f"--issuer: {given[:100]!r} is neither a DID nor a contact.", "Give the issuer's whole DID."
    )


def _pairs(claims: Sequence[str]) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for claim in claims:
        key, equals, value = claim.partition("=")
        if not equals:
            raise BadInput(f"The claim {claim[:70]!r} has no value.", "Write it like --claim role=treasurer.")
        if key.strip() in pairs:
            raise BadInput(f"The claim {key[:70]!r} is given twice.", "Give each once.")
        pairs[key.strip()] = value
    return pairs


def _is_credential(path: Path) -> bool:
    try:
        return credentials.verify(session.read_file(path, MAX_SIZE)).issuer is not None
    except BadInput:
        return False
