"""Bringing an identity back from its phrase and its mirrors.

1. The root finds the mirrors, and their key logs merge.
2. A home is made with a new device, of which nobody has heard until the home is in place.
3. The mirrors are read into it.
4. It joins the relays, tells everyone, and asks them for what the mirrors lacked.

Each step can be done again, and a home of the same identity skips the second. So a rerun finishes whatever
stopped, with the same device.
"""

import asyncio
import contextlib
import functools
import shutil
from collections.abc import AsyncIterator, Callable, Sequence
from datetime import datetime

from msgspec import Struct

from identity.did import device_id, did_key
from identity.keylog import KeyLog
from identity.phrase import Sheet
from node import finding, names
from node.client import Client
from node.context import OWNER
from node.creation import enrolling
from node.errors import BadInput, Denied, HomeTrouble, NodeError, NotFound, Unreachable
from node.finding import Answer, bare
from node.home import DRAFT, Home
from node.root import read_sheet
from node.runtime import World
from node.services.devices import Resume, RevokeDevices
from node.services.mirror import NAMELESS, GetProgress, NoteRecovery, Progress, Restore, Restored
from node.services.post import PATIENCE, AddRelay, Sync

_LOOK_EVERY = 0.25  # seconds, at the progress
_AGAIN = "Nothing is lost: run the same command again."


class Recovery(Struct):
    did: str
    address: str
    name: str
    mirror_date: datetime | None  # None if there was no mirror, or nothing in it
    contacts: int
    overflowed: bool  # the mirror was full, and later changes were not in it
    missing_files: int
    missing_bytes: int
    other_devices: list[str]  # that are still live
    revoked: list[str]
    warnings: list[str]


async def recover(
    home: Home,
    text: str,
    relays: Sequence[str] = (),
    *,
    name: str | None = None,
    revoke_others: bool = False,
    empty: bool = False,
    watch: Callable[[Progress], None] | None = None,
) -> Recovery:
    """`text` is the sheet or the bare words. With `empty`, a device is enrolled even if no mirror is found."""
    sheet, world = read_sheet(text), World()
    name = names.checked(name) if name is not None else _name_on(sheet)
    named = list({bare(each): each for each in (*sheet.relays, *relays)}.values())
    if not named and not empty:
        hint = "Add --relay URL, with a relay that you used. Your contacts' nodes know it, as part of your address."
        raise BadInput("The words alone do not say which relay holds your mirror.", hint, code="no_relay")
    if resuming := home.exists():
        await _require_ours(home, text)
    answers = await finding.ask_all(named, sheet.phrase.root, world)
    log = _merged_log(answers, sheet, needed=not empty)
    if not resuming:
        name = name if name or any(answer.log for answer in answers) else NAMELESS
        async with enrolling(Home(home.folder), sheet.phrase, log, name, world) as node:
            await node.dispatch(OWNER, NoteRecovery(finished=False))
    for draft in home.folder.glob(f"{DRAFT}*"):  # of a run that was killed
        shutil.rmtree(draft, ignore_errors=True)

    async with Client.open(home.folder, home.passphrase) as client:
        await _require_live(client, log)
        sources = list({answer.source.did: answer.source for answer in answers if answer.source}.values())
        async with _watching(client, watch):
            restored = await client.call(Restore(text, sources))
        if sources and restored.unreached == len(sources):
            raise Unreachable(restored.troubles[0], _AGAIN)
        warnings = [*restored.troubles, *_passed_over(answers, restored), *await _join(client, answers)]
        await client.call(Resume())
        await client.call(Sync(patience=PATIENCE))
        others = [each.id for each in (await client.id()).devices if not each.this and not each.revoked]
        if revoke_others and others:
            warnings += (await client.call(RevokeDevices([], text))).warnings
        await client.call(NoteRecovery(finished=True))
        me, contacts = await client.id(), await client.contacts()
    return Recovery(
        did=me.did,
        address=me.address,
        name=me.name,
        mirror_date=restored.dated,
        contacts=sum(contact.state == "contact" for contact in contacts),
        overflowed=restored.overflowed,
        missing_files=restored.missing_files,
        missing_bytes=restored.missing_bytes,
        other_devices=[] if revoke_others else others,
        revoked=others if revoke_others else [],
        warnings=warnings,
    )


def _name_on(sheet: Sheet) -> str:
    """Empty if it has none that will do; the mirror then tells."""
    try:
        return names.checked(sheet.name or "")
    except BadInput:
        return ""


async def _require_ours(home: Home, text: str) -> None:
    async with Client.open(home.folder, home.passphrase) as client:
        try:
            await client.call(Restore(text, []))
        except BadInput as error:
            hint = "It has not been touched. To recover, name an empty folder with --home."
            message = f"There is already an identity in {home.folder}. {error.message}"
            raise HomeTrouble(message, hint, code="home_exists") from None


async def _require_live(client: Client, log: KeyLog) -> None:
    gone = {device_id(key) for key in log.devices if not log.is_live(key)}
    if any(device.this and device.id in gone for device in (await client.id()).devices):
        hint = "To recover, name an empty folder with --home."
        raise HomeTrouble(
            "This home's device has been revoked, and cannot be used again.", hint, code="home_exists"
        )


def _merged_log(answers: list[Answer], sheet: Sheet, *, needed: bool) -> KeyLog:
    for answer in answers:
        if answer.replaced:
            message = f"That phrase cannot be used: {bare(answer.named)} says that `rotate` has replaced it."
            raise BadInput(message, "Give this identity's newest recovery sheet.", code="bad_phrase")
    if logs := [answer.log for answer in answers if answer.log]:
        if {log.did for log in logs} != {sheet.did or logs[0].did}:
            message = "The mirror that these words open belongs to another DID than the sheet or another relay names."
            raise BadInput(message, "Check the sheet's DID line, or give the bare words and one --relay.")
        return functools.reduce(KeyLog.merge, logs)
    for answer in answers:
        if answer.fault:
            hint = "Try again when it is back, or name another relay that you used with --relay."
            raise Unreachable(f"Cannot look for your mirror at {bare(answer.named)}: {answer.fault}.", hint)
    first = did_key(sheet.phrase.root.public)
    possible = sheet.did in (None, first)  # after a hand-over, only the key log ties the words to the DID
    if needed or not possible:
        hint = "Name another relay that you used with --relay."
        hint += (
            " With an archive, use `passepartout import`; with another device, `passepartout device link`."
        )
        hint += " Or add --empty to take your DID back with no contacts or history." * possible
        places = ", ".join(bare(answer.named) for answer in answers) or "any relay"
        raise NotFound(f"There is no mirror for this phrase at {places}.", hint, code="no_mirror")
    return KeyLog(first).extend(sheet.phrase.root, 0, recovery=sheet.phrase.recovery.public)


def _passed_over(answers: list[Answer], restored: Restored) -> list[str]:
    asked = {finding.endpoint(answer.named).rstrip("/") for answer in answers}
    asked |= {url for answer in answers if answer.source for url in finding.urls_of(answer.source)}
    return [
        *(
            f"{bare(each.named)} was left out: {each.fault}. Run this command again when it is back."
            for each in answers
            if each.fault
        ),
        *(
            f"You also used the relay {url}. To read its mirror too, run this command again with --relay {url}"
            for url in dict.fromkeys(restored.other_relays)
            if url.rstrip("/") not in asked
        ),
    ]


async def _join(client: Client, answers: list[Answer]) -> list[str]:
    """Open a mailbox at each relay that answers. It is an error only if none takes us."""
    failures: list[NodeError] = []
    for answer in (reached := [answer for answer in answers if not answer.fault]):
        try:
            await client.call(AddRelay(answer.named))
        except (Denied, Unreachable, BadInput) as error:
            failures.append(error)
    if failures and len(failures) == len(reached):
        failures[0].hint = f"Your data is back, but you have no mailbox yet. {failures[0].hint} {_AGAIN}"
        raise failures[0]
    return [f"{error.message} {error.hint}" for error in failures]


@contextlib.asynccontextmanager
async def _watching(client: Client, watch: Callable[[Progress], None] | None) -> AsyncIterator[None]:
    async def look() -> None:
        with contextlib.suppress(NodeError):  # the work itself reports it
            while watch:
                await asyncio.sleep(_LOOK_EVERY)
                watch(await client.call(GetProgress()))

    looking = asyncio.create_task(look())
    try:
        yield
    finally:
        looking.cancel()
        await asyncio.wait([looking])
