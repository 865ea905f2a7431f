"""Writing an archive, through any client. Memory holds a page or a few chunks, however much there is."""

import contextlib
import hashlib
import sqlite3
from collections.abc import Callable, Iterator
from datetime import datetime

from msgspec import Struct

from dag import car, signed
from dag.blob import CHUNK
from dag.cid import CID
from identity.keylog import KeyLog
from node.archive.envelope import Encrypting
from node.archive.format import Ending, Head, named
from node.client import Client
from node.errors import HomeTrouble, disk_full
from node.services.archive import Begin, End, Lack, ReadBlocks, ReadPage
from node.units import when

BATCH_BYTES, BATCH_BLOCKS = 4 << 20, 64
MAX_LACKS = 1_000  # that are listed
SCALE = 10_000

Progress = Callable[[int], object]  # is told how much is done, out of `SCALE`

_PAGES = SCALE // 10  # their share of the bar


class Exported(Struct):
    did: str
    time: datetime
    encrypted: bool
    items: int = 0
    size: int = 0
    lacking: int = 0  # messages and files that could not be read whole
    lacks: list[Lack] = []


async def export(
    client: Client,
    put: Callable[[bytes], object],
    *,
    encrypted: bool = True,
    progress: Progress = lambda _: None,
) -> Exported:
    """Hand `put` an archive of all that there was when it began; or, unless `encrypted`, its bare CAR."""
    begun = await client.call(Begin())
    head = signed.load(begun.head, Head)
    log = KeyLog.load(head.body.log)
    result, digest, lacking = Exported(log.did, when(head.body.time), encrypted), hashlib.sha256(), set[str]()

    def counted(data: bytes) -> None:
        result.size += len(data)
        put(data)

    def add(cid: CID, block: bytes) -> None:
        digest.update(cid.raw)
        write(car.section(cid, block))

    def report(lack: Lack) -> None:
        if lack.what not in lacking and len(lacking) < MAX_LACKS:
            result.lacks.append(lack)
        lacking.add(lack.what)

    if encrypted and not log.recovery:
        hint = (
            "`passepartout rotate` gives it one. Until then, `export --car` writes an archive in the clear."
        )
        raise HomeTrouble("Your key log has no recovery key to encrypt to.", hint, code="no_recovery_key")
    envelope = Encrypting(counted, log.did, log.recovery) if encrypted and log.recovery else None
    write = envelope.write if envelope else counted
    write(car.header([head.cid]))
    add(head.cid, head.block)

    with _list_of_blocks() as listed:
        after = 0
        while after < begun.changes:
            page = await client.call(ReadPage(after))
            add(CID.of(page.block), page.block)
            rows = ((each.name, each.handle, each.size, each.holder) for each in page.held)
            listed.executemany("INSERT OR IGNORE INTO held VALUES (?, ?, ?, ?)", rows)
            for lack in page.lacks:
                report(lack)
            after, result.items = page.upto if page.upto > after else begun.changes, result.items + page.items
            progress(_PAGES * min(after, begun.changes) // begun.changes)

        query = "SELECT total(size) FROM (SELECT DISTINCT name, size FROM held WHERE size <= ?)"
        done, (total,) = 0, listed.execute(query, (CHUNK,)).fetchone()
        for batch in _batches(listed):
            for name, block in zip(batch, await client.call(ReadBlocks(list(batch.values()))), strict=True):
                if block.data is not None:
                    add(CID(block.cid), block.data)
                    done += len(block.data)
                    continue
                for (holder,) in listed.execute("SELECT holder FROM held WHERE name = ?", (name,)):
                    report(Lack(named(holder), block.trouble or ""))
            progress(_PAGES + int((SCALE - _PAGES) * min(1, done / (total or 1))))

    ending = await client.call(End(digest.digest()))
    if signed.load(ending, Ending).key != head.key:
        raise HomeTrouble("This home's device key changed during the export.", "Run it again.")
    add(CID.of(ending), ending)
    if envelope:
        envelope.finish()
    progress(SCALE)
    result.lacking = len(lacking)
    return result


@contextlib.contextmanager
def _list_of_blocks() -> Iterator[sqlite3.Connection]:
    """A nameless database, which moves to a temporary file if it outgrows its cache."""
    with contextlib.closing(sqlite3.connect("")) as db:
        try:
            db.execute("CREATE TABLE held (name, handle, size, holder, PRIMARY KEY (name, holder))")
            yield db
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname == "SQLITE_FULL":
                raise disk_full() from None
            raise HomeTrouble(
                f"Cannot use a temporary file: {error}.", "Set TMPDIR to a folder of yours."
            ) from None


def _batches(listed: sqlite3.Connection) -> Iterator[dict[bytes, bytes]]:
    """The handles of the blocks by their names, each once, and in the archive's order."""
    batch, weight = dict[bytes, bytes](), 0
    for name, handle, size in listed.execute(
        "SELECT name, handle, max(size) FROM held GROUP BY name ORDER BY 3 DESC"
    ):
        batch[name], weight = handle, weight + min(size, CHUNK)
        if weight >= BATCH_BYTES or len(batch) == BATCH_BLOCKS:
            yield batch
            batch, weight = {}, 0
    if batch:
        yield batch
