"""The personal data store: paths that hold JSON records or files, with their history.

`change` says what one write signs, `versions` how writes merge, and `shelf` what can be
done in one transaction. The actions here are the owner's; `sharing` puts the same shelf behind grants.
"""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Literal

from msgspec import Meta, Struct, field

from node.actions import Action, Facts, Limit, Listing, Moment, Service
from node.ids import short as short
from node.services.transfer import PIECE, Uploaded

if TYPE_CHECKING:
    from node.context import Context

RECORD, FILE = "application/json", "application/octet-stream"  # the types of content
VERSION = "store.version"  # the kind of item
PAGE = 1_000  # entries

SCHEMA = (
    """
    CREATE TABLE store_versions (id INTEGER PRIMARY KEY, name TEXT NOT NULL, version BLOB NOT NULL,
        event BLOB NOT NULL, depth INTEGER NOT NULL, time INTEGER NOT NULL, is_replaced INTEGER NOT NULL,
        is_erased INTEGER NOT NULL, standing INTEGER NOT NULL, in_conflict INTEGER NOT NULL, sealed BLOB NOT NULL,
        UNIQUE (name, version, event));
    CREATE INDEX store_heads ON store_versions (name, standing, time) WHERE standing > 0;
    CREATE INDEX store_conflicts ON store_versions (name) WHERE in_conflict;
    CREATE TABLE store_awaited (name TEXT NOT NULL, version BLOB NOT NULL, is_erased INTEGER NOT NULL,
        PRIMARY KEY (name, version)) WITHOUT ROWID;
    CREATE TABLE store_early (event BLOB PRIMARY KEY, needs BLOB NOT NULL, block BLOB NOT NULL);
    CREATE INDEX store_early_by_need ON store_early (needs);
    """,
)

service = Service("store", __name__, SCHEMA)
service.keep(VERSION, "keeping:Keeper")

Offset = Annotated[int, Meta(ge=0, lt=2**53)]


class Entry(Struct):
    """What a path holds."""

    path: str
    cid: str  # of the content, as a `dag.blob`
    size: Offset
    time: datetime  # as the device that wrote it claimed
    version: str
    type: str = FILE
    conflict: bool = False  # another device wrote something else at the same time


class Page(Struct):
    entries: list[Entry]
    after: str | None = None  # where to go on from, if there may be more


class Folder(Struct):
    """One page of what lies directly in a folder."""

    folders: list[str]
    entries: list[Entry]
    removed: list[str]  # paths that hold nothing now, but have a history
    after: str | None = None  # where to go on from, if there is more


class Version(Struct):
    path: str
    cid: str | None  # None for a removal, and once purged
    size: int | None
    time: datetime
    version: str
    type: str | None
    change: Literal["put", "remove", "purge"]
    writer: str  # a DID: the owner's, or that of the peer who asked
    name: str  # what we call the writer
    device: str  # the did:key of the owner's device that signed it
    replaces: list[str]
    current: bool  # nothing replaces it
    complete: bool  # none of its content is still to come to this device


class Conflict(Struct):
    path: str
    schema: bool  # it is about the prefix's schema
    versions: list[Version]  # the one in force is first


class Written(Struct):
    path: str
    cid: str | None  # None if what was kept is a removal
    size: int = 0
    type: str = FILE
    version: str | None = None
    status: Literal["stored", "unchanged", "removed", "queued"] = "stored"


class Removed(Struct):
    path: str
    paths: int  # how many it changed
    status: Literal["removed", "purged", "queued"] = "removed"


class Schema(Struct):
    prefix: str
    version: str
    time: datetime
    text: str


class SchemaSet(Struct):
    prefix: str
    status: Literal["stored", "unchanged", "removed"]
    failing: list[str] = []  # some of the paths that were there already and do not meet it


@service.action("store.put", "write", "handlers:put")
class Put(Action[Written]):
    """Write a record or a file: `data`, or else what was uploaded."""

    path: str
    data: Annotated[bytes, Meta(max_length=PIECE)] = b""
    uploaded: Uploaded | None = None

    def facts(self, ctx: "Context") -> Facts:
        return {"size": self.uploaded.size if self.uploaded else len(self.data)}


@service.action("store.stat", "read", "handlers:stat")
class Stat(Action[Entry]):
    """Say what a path holds, or held in some version."""

    path: str
    version: str | None = None


@service.action("store.read", "read", "handlers:read")
class Read(Action[bytes]):
    """Read one piece of a version."""

    path: str
    version: str
    offset: Offset = 0
    size: Annotated[int, Meta(ge=0, le=PIECE)] = PIECE


@service.action("store.list", "read", "handlers:list_paths")
class ListPaths(Action[Page]):
    """List one page of what lies at or under a prefix, in the order of the paths' bytes."""

    prefix: str = "/"
    where: list[str] = field(default_factory=list)  # KEY=VALUE, all of which a record must meet
    since: Moment | None = None
    after: str | None = None
    limit: Annotated[int, Meta(ge=1, le=PAGE)] = PAGE


@service.action("store.folder", "read", "handlers:list_folder")
class ListFolder(Action[Folder]):
    """List one page of the files and folders directly in a folder, at a cost that what lies deeper does not raise."""

    prefix: str = "/"
    after: Annotated[str, Meta(max_length=2_048)] | None = None
    limit: Annotated[int, Meta(ge=1, le=PAGE)] = PAGE
    removed: bool = False  # also what has been removed and not purged


@service.action("store.history", "read", "handlers:history")
class History(Action[Listing[Version]]):
    """List the versions of a path, or of a prefix's schema, each after those that it replaces."""

    path: str
    limit: Limit | None = None
    since: Moment | None = None
    schema: bool = False


@service.action("store.remove", "write", "handlers:remove")
class Remove(Action[Removed]):
    """Remove a path, or all at and under a prefix. A purge also erases the content of every version."""

    path: str
    recursive: bool = False
    purge: bool = False


@service.action("store.conflicts", "read", "handlers:conflicts")
class ListConflicts(Action[Listing[Conflict]]):
    """List the paths at which two devices wrote different things at the same time."""

    prefix: str = "/"
    limit: Limit | None = None
    since: Moment | None = None


@service.action("store.resolve", "write", "handlers:resolve")
class Resolve(Action[Written]):
    """Make one version of a path, or of a prefix's schema, the only current one."""

    path: str
    keep: str
    schema: bool = False


@service.action("store.schema.set", "write", "handlers:set_schema")
class SetSchema(Action[SchemaSet]):
    """Require a JSON Schema of all that is written at or under a prefix from now on; with None, stop."""

    prefix: str
    schema: bytes | None = None


@service.action("store.schema.list", "read", "handlers:list_schemas")
class ListSchemas(Action[list[Schema]]):
    """List the schemas that apply at a prefix, or anywhere under it."""

    prefix: str = "/"
