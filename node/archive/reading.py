"""Opening an archive and checking the whole of it. Nothing here changes a home."""

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterator
from typing import BinaryIO

from dag import car, signed
from dag.cid import CID
from dag.errors import Invalid
from identity.did import did_key
from identity.keylog import KeyLog
from identity.phrase import Sheet
from node.archive import envelope
from node.archive.format import Ending, Head, count_items, kind_of
from node.errors import BadInput

BATCH = 4 << 20  # bytes that go into the home in one transaction
BLOCK_WEIGHT = 4 << 10  # counted for each block besides its bytes

_CHANGED = "it changed while it was being read"


class Archive:
    """An archive whose head is signed by a device of `log`. The rest is good only once `check` has returned."""

    def __init__(self, file: BinaryIO, sheet: Sheet | None, did: str | None = None) -> None:
        """`did` is the identity that it must be of, if that is known."""
        if not file.seekable():
            raise BadInput(
                "An archive is read twice, so it cannot come from a pipe.", "Save it as a file first."
            )
        self._file = file
        self.size = file.seek(0, os.SEEK_END)
        self.items = 0
        self._milestones: list[bytes] = []
        file.seek(0)
        if not is_archive(start := file.read(64)):
            problem = "is not an archive" if start else "is empty"
            raise BadInput(
                f"That file {problem}.", "Give one that `passepartout export` wrote.", code="bad_archive"
            )
        self.encrypted = start.startswith(envelope.NAME)
        with _refusing():
            self._source = _unlocked(envelope.Envelope(file), sheet, did) if self.encrypted else self._bare
            roots, blocks = car.read(self._source())
            cid, block = next(blocks, (None, b""))
            if roots != [cid]:
                raise Invalid("its root is not its first block")
            self.head = signed.verify(block, Head)
            self.log = KeyLog.verify(self.head.body.log)
            if self.head.key not in self.log.devices:
                raise Invalid("it is not signed by a device of the identity that it names")
        if did and self.log.did != did:
            raise _anothers()

    def _bare(self) -> BinaryIO:
        self._file.seek(0)
        return self._file

    def signer_is_live(self, known: KeyLog | None) -> bool:
        """Refuses a device that never spoke for the identity, going by the newest key log that there is."""
        with _refusing():
            log = known.merge(self.log) if known else self.log
            if (
                log.contested
                or self.head.key not in log.devices
                or log.devices[self.head.key].state == "void"
            ):
                raise Invalid("the device that signed it was added with a phrase that had been replaced")
        return log.is_live(self.head.key)

    def check(self, progress: Callable[[int], object]) -> None:
        """Every block against its CID, and all the CIDs against the signature. `progress` is told the offset."""
        self._milestones, self.items = [], 0
        for batch, digest in self._batches(progress):
            self._milestones.append(digest)
            with _refusing():
                self.items += sum(count_items(block) for cid, block in batch if kind_of(cid, block) == "page")

    def checked(self, progress: Callable[[int], object]) -> Iterator[list[tuple[CID, bytes]]]:
        """What `check` saw, a page or some blocks at a time, even if someone has since written to the file."""
        milestones = iter(self._milestones)
        for batch, digest in self._batches(progress):
            with _refusing():
                if digest != next(milestones, None):
                    raise Invalid(_CHANGED)
            yield batch

    def _batches(self, progress: Callable[[int], object]) -> Iterator[tuple[list[tuple[CID, bytes]], bytes]]:
        """Each with the hash of all the CIDs up to its end."""
        with _refusing():
            blocks, digest = car.read(self._source())[1], hashlib.sha256(self.head.cid.raw)
            if next(blocks, (None,))[0] != self.head.cid:
                raise Invalid(_CHANGED)
            batch, weight, in_pages = list[tuple[CID, bytes]](), 0, True
            for cid, block in blocks:
                if (kind := kind_of(cid, block)) == "signed":
                    break
                if not (in_pages := in_pages and kind == "page") and kind == "page":
                    raise Invalid("a page comes after the blocks")
                digest.update(cid.raw)
                batch.append((cid, block))
                if in_pages or (weight := weight + len(block) + BLOCK_WEIGHT) >= BATCH:
                    yield batch, digest.digest()
                    batch, weight = [], 0
                    progress(self._file.tell())
            else:
                raise Invalid("it is cut short")
            ending = signed.verify(block, Ending)
            if (ending.key, ending.body.digest) != (self.head.key, digest.digest()):
                raise Invalid("its blocks are not those that its device signed")
            if next(blocks, None):
                raise Invalid("it goes on after its end")
            if batch:
                yield batch, digest.digest()
            progress(self.size)


def is_archive(start: bytes) -> bool:
    """By its first bytes: encrypted, or a CAR."""
    return start.startswith(envelope.NAME) or start[1:].startswith(b"\xa2\x65roots")


def _unlocked(locked: envelope.Envelope, sheet: Sheet | None, did: str | None) -> Callable[[], car.Source]:
    if not sheet:
        raise BadInput(
            "That archive is encrypted.", "Give your recovery sheet with --phrase-file.", code="bad_phrase"
        )
    if key := locked.key(sheet.phrase.recovery):
        return lambda: locked.opened(key)
    if did and not locked.is_of(did):
        raise _anothers()
    if not any(locked.is_of(each) for each in (did, sheet.did, did_key(sheet.phrase.root.public)) if each):
        raise BadInput(
            "That phrase does not open the archive: it is another identity's, or of before or after a `rotate`.",
            "Give the sheet that was current for that identity when the archive was written.",
            code="other_identity",
        )
    hint = "Give the sheet that was current when it was written: `rotate` does not change older archives."
    if not did:
        hint += (
            " If that is an old one, first make the home with `passepartout recover` and your newest sheet."
        )
    raise BadInput(
        "The archive is this identity's, but that phrase does not open it.", hint, code="bad_phrase"
    )


def _anothers() -> BadInput:
    hint = "Nothing was changed. Import it into a home of its own: name a new folder with --home."
    return BadInput("That archive is of another identity than this home.", hint, code="other_identity")


@contextlib.contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        hint = "Use another copy of it, or export again."
        raise BadInput(f"That archive cannot be used: {error}.", hint, code="bad_archive") from None
