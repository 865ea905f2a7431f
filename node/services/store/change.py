"""What one write or removal says. Its event holds only a salted commitment to it.

    event.body     = {"change": commit("change", salt, change)}
    change.content = commit("content", content.salt, {cid, size, type})

So a purge can erase the content with its CID and its salt, and what is left still opens the event, and still
says which versions replace which. Every CID here is in its binary form.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from dag.blob import CHUNK, Blob
from dag.cid import CID, DAG_CBOR, RAW, SHA2_256
from dag.commitment import commit
from dag.errors import Invalid
from dag.event import Event
from dag.signed import Bytes32, Count, Did, Word
from node.store import paths

KIND = "change"  # of event
MAX_REPLACES = 1_000

RawCid = Annotated[bytes, Meta(min_length=36, max_length=36)]
Does = Literal["put", "remove", "purge"]


class Content(Struct, forbid_unknown_fields=True):
    cid: RawCid
    size: Count
    type: Word
    salt: Bytes32

    @property
    def blob(self) -> Blob:
        return Blob(CID(self.cid), self.size)

    def commitment(self) -> bytes:
        return commit("content", self.salt, {"cid": self.cid, "size": self.size, "type": self.type})


class Change(Struct, forbid_unknown_fields=True):
    path: str
    schema: bool  # it is about the schema of that prefix, not about what the path holds
    does: Does
    replaces: Annotated[list[RawCid], Meta(max_length=MAX_REPLACES)]
    depth: Count  # one more than that of the deepest that it replaces
    writer: Did
    alias: RawCid | None  # the version's id, if a peer asked for it; otherwise its event's CID is
    content: Bytes32 | None


class Opening(Struct, forbid_unknown_fields=True):
    change: Change
    salt: Bytes32
    content: Content | None  # None for a removal, and once purged

    def body(self) -> dict[str, Any]:
        return {KIND: commit(KIND, self.salt, self.change)}

    def check(self, event: Event) -> None:
        """Raise `Invalid` unless this is well formed, and exactly what the event commits to."""
        change, content = self.change, self.content
        if (event.kind, event.body) != (KIND, self.body()) or (
            content and content.commitment() != change.content
        ):
            raise Invalid("a version is not what its event commits to")
        if not (paths.is_prefix if change.schema else paths.is_path)(change.path):
            raise Invalid("a version's path is malformed")
        if (change.does == "put") != bool(change.content):
            raise Invalid("a put, and nothing else, has content")
        kinds = [(each, [RAW, DAG_CBOR]) for each in change.replaces]
        kinds += [(change.alias, [RAW])] if change.alias else []
        kinds += [(content.cid, [RAW if content.size <= CHUNK else DAG_CBOR])] if content else []
        if any(raw[:4] not in [bytes([1, codec, SHA2_256, 32]) for codec in codecs] for raw, codecs in kinds):
            raise Invalid("a version holds a CID of the wrong kind")
