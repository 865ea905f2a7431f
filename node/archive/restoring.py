"""Importing an archive: check all of it, make a home if there is none, and merge.

The home is made before anything is merged, and a merge can be repeated. So an import that was stopped at any
point leaves either no home or a sound one, and running it again finishes it with the same device.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import BinaryIO

from msgspec import Struct

from identity.did import device_id
from identity.keylog import KeyLog
from node import creation, names, root
from node.archive.format import kind_of
from node.archive.reading import Archive
from node.archive.writing import MAX_LACKS, SCALE, Progress
from node.client import Client
from node.errors import BadInput, Denied, Unreachable
from node.home import Home
from node.runtime import World
from node.services.archive import Block, CountUnfinished, MergePage, OfferBlocks
from node.services.credentials import ReadKeyLog
from node.services.devices import Resume
from node.services.post import PATIENCE, AddRelay, ListRelays, Sync
from node.units import when

_CHECKING = SCALE // 4  # its share of the bar


class Imported(Struct):
    did: str
    address: str
    time: datetime  # when the archive was written, by the clock of the device that wrote it
    device: str  # that one
    created: bool  # the home was made, with a new device
    items: int
    changed: int = 0  # items that were new here, or had something new
    blocks: int = 0  # that were lacking or damaged here
    refused: int = 0  # items that could not be merged
    faults: list[str] = []  # why
    unfinished: int = 0  # messages and files whose content is still not all here
    relays: list[str] = []
    warnings: list[str] = []


async def restore(
    home: Home,
    file: BinaryIO,
    phrase: str | None,
    relays: Sequence[str] = (),
    progress: Progress = lambda _: None,
    world: World | None = None,
) -> Imported:
    """`relays` are added; a home that has none, and is given none, gets those that the archive names."""
    sheet = None if phrase is None else root.read_sheet(phrase)
    if home.exists():
        async with Client.open(home.folder, home.passphrase) as client:
            return await restore_into(client, file, phrase, relays, progress)

    creation.require_vacant(home)
    archive = Archive(file, sheet)
    if phrase is None:
        hint = "Give your recovery sheet with --phrase-file."
        raise BadInput("There is no home yet, and making one takes the phrase.", hint, code="bad_phrase")
    owner = root.current_sheet(phrase, archive.log).phrase
    result = _check(archive, None, progress)
    async with creation.enrolling(
        home, owner, archive.log, names.tidy(archive.head.body.name), world
    ) as node:
        await _add_relays(Client._of(node), archive, relays, result)
    result.created = True
    async with Client.open(home.folder, home.passphrase) as client:
        await _merge(client, archive, result, progress)
        return await _resume(client, result)


async def restore_into(
    client: Client,
    file: BinaryIO,
    phrase: str | None,
    relays: Sequence[str] = (),
    progress: Progress = lambda _: None,
) -> Imported:
    """Merge into an open home. The phrase only decrypts, so it may be one that `rotate` has replaced."""
    did = (await client.id()).did
    archive = Archive(file, None if phrase is None else root.read_sheet(phrase), did)
    result = _check(archive, KeyLog.load(await client.call(ReadKeyLog(did))), progress)
    await _merge(client, archive, result, progress)
    await _add_relays(client, archive, relays, result)
    return await _resume(client, result)


def _check(archive: Archive, known: KeyLog | None, progress: Progress) -> Imported:
    live = archive.signer_is_live(known)
    archive.check(lambda offset: progress(_CHECKING * offset // archive.size))
    device = device_id(archive.head.key)
    result = Imported(archive.log.did, "", when(archive.head.body.time), device, False, archive.items)
    if not live:
        result.warnings.append(
            "The device that wrote this archive has been revoked. If the file is not one that you kept "
            "yourself, look over `passepartout contacts`: whoever has that device could have written it."
        )
    return result


async def _merge(client: Client, archive: Archive, result: Imported, progress: Progress) -> None:
    def advance(offset: int) -> None:
        progress(_CHECKING + (SCALE - _CHECKING) * offset // archive.size)

    for batch in archive.checked(advance):
        if kind_of(*batch[0]) == "page":
            merged = await client.call(MergePage(batch[0][1]))
            result.changed = min(result.items, result.changed + merged.changed)
            result.refused += len(merged.faults)
            result.faults = list(dict.fromkeys(result.faults + merged.faults))[:MAX_LACKS]
        else:
            result.blocks += await client.call(OfferBlocks([Block(cid.raw, data) for cid, data in batch]))
    result.unfinished = await client.call(CountUnfinished())


async def _add_relays(client: Client, archive: Archive, given: Sequence[str], result: Imported) -> None:
    """One that is gone costs a warning, never the data."""
    listed = [relay.url for relay in await client.call(ListRelays())]
    for url in given or ([] if listed else archive.head.body.relays):
        try:
            if url not in listed:
                await client.call(AddRelay(url))
        except (Unreachable, Denied) as error:
            result.warnings.append(error.message)


async def _resume(client: Client, result: Imported) -> Imported:
    try:
        await client.call(Resume())
        await client.call(Sync(patience=PATIENCE))
    except Unreachable as error:
        result.warnings.append(f"Your contacts will be told at a later `sync`. {error.message}")
    result.address = (await client.id()).address
    result.relays = [relay.url for relay in await client.call(ListRelays())]
    return result
