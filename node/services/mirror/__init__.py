"""The mirror: an encrypted copy, at each of our relays, of all that a lost node needs. See docs/mirror.md.

It carries the same items as a letter between devices or an archive does, and knows nothing of their kinds.
"""

from datetime import datetime

from msgspec import Struct

from node.actions import Action, Service

NAMELESS = "me"  # what a recovered person is called if nothing tells

SCHEMA = (
    """
    CREATE TABLE mirrors (id INTEGER PRIMARY KEY, relay TEXT NOT NULL UNIQUE, standing BLOB NOT NULL);
    CREATE TABLE mirror_objects (mirror INTEGER NOT NULL, seq INTEGER NOT NULL, name TEXT NOT NULL,
        size INTEGER NOT NULL, author BLOB NOT NULL, mark TEXT NOT NULL, state TEXT NOT NULL,
        PRIMARY KEY (mirror, seq), UNIQUE (mirror, name)) WITHOUT ROWID;
    CREATE INDEX mirror_objects_by_state ON mirror_objects (mirror, state, name);
    CREATE TABLE mirror_items (mirror INTEGER NOT NULL, digest BLOB NOT NULL,
        PRIMARY KEY (mirror, digest)) WITHOUT ROWID;
    CREATE TABLE mirror_files (mirror INTEGER NOT NULL, holder BLOB NOT NULL, rank INTEGER NOT NULL,
        need INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (mirror, holder)) WITHOUT ROWID;
    CREATE TABLE mirror_epochs (id BLOB PRIMARY KEY, sealed BLOB NOT NULL);
    CREATE TABLE mirror_recovery (began REAL NOT NULL);
    """,
)

service = Service("mirror", __name__, SCHEMA)


class MirrorStatus(Struct):
    """One relay's mirror, as this device last saw it."""

    url: str
    updated: datetime | None = None  # when the relay took its newest object; None if it holds none
    size: int = 0
    quota: int = 0
    waiting: int = 0  # changes that are not in it yet
    waiting_bytes: int = 0  # of large files that are not in it yet
    full: bool = False  # the changes that wait do not fit
    left_out: int = 0  # files that did not fit
    left_out_bytes: int = 0
    damaged: int = 0  # objects that this device could not read
    revoked: bool = False  # the relay says that this device is revoked
    trouble: str | None = None  # why the last attempt failed
    offered: bool = True  # False where the relay keeps no mirrors


class Mirrors(Struct):
    on: bool
    relays: list[MirrorStatus]
    recovering: bool = False  # `recover` made this home, and has not finished


class CaughtUp(Struct):
    segments: int = 0
    items: int = 0
    troubles: list[str] = []


class Source(Struct):
    """A relay that holds a mirror, whether or not it is one of ours yet."""

    url: str
    did: str


class Restored(CaughtUp):
    dated: datetime | None = (
        None  # when its newest segment was written, by the clock of the device that signed it
    )
    overflowed: bool = False  # later changes did not fit in it
    missing_files: int = 0
    missing_bytes: int = 0
    unreached: int = 0  # relays that failed on the way
    other_relays: list[str] = []  # which the addresses of our other devices name


class Progress(Struct):
    done: int  # bytes
    total: int


@service.action("mirror.update", "upkeep", "updating:update")
class Mirror(Action[bool]):
    """Show our key log to each relay, and add to its mirror what is new.

    It works for a few seconds. If there is more to do it says so, and sets itself as a timer.
    """


@service.action("mirror.revisit", "upkeep", "updating:revisit")
class Revisit(Action[None]):
    """Look at the mirrors although nothing has changed, so that none expires or is lost unnoticed."""


@service.action("mirror.catch-up", "upkeep", "reading:catch_up")
class CatchUp(Action[CaughtUp]):
    """Merge what the mirrors hold that this device has not read. A relay that fails is reported, not raised."""


@service.action("mirror.restore", "admin", "restoring:restore")
class Restore(Action[Restored]):
    """Merge all that these mirrors hold, with the keys that the phrase opens. The phrase is not kept."""

    phrase: str
    sources: list[Source]


@service.action("mirror.recovery", "admin", "restoring:note_recovery")
class NoteRecovery(Action[None]):
    """Note that `recover` has begun, or finished."""

    finished: bool


@service.action("mirror.clear", "admin", "restoring:clear")
class ClearMirrors(Action[None]):
    """Take in all that each mirror holds, and empty it. `force` does so even if some of it cannot be read."""

    phrase: str
    force: bool = False


@service.action("mirror.status", "read", "status:status")
class GetMirrorStatus(Action[Mirrors]):
    """Say how old and how full each mirror is, and what is not in it."""

    files: bool = True  # also add up the files that have yet to go, which takes a look at each


@service.action("mirror.progress", "read", "status:progress")
class GetProgress(Action[Progress]):
    """Say how much of the mirrors this device has read."""

    PLUMBING = True
