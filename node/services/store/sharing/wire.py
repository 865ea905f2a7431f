"""The commands of a request, their arguments, and the results that answer them."""

from typing import Annotated

from msgspec import Meta, Struct

from dag.cid import CID
from dag.errors import Invalid
from identity import ucan
from identity.ucan import Invocation
from node.actions import Facts
from node.services.store import Entry, Offset
from node.services.store.sharing import MAX_PAGE, Operation
from node.services.store.sharing.grant import STORE
from node.store import paths

RIGHT: dict[Operation, str] = {
    "list": "read",
    "get": "read",
    "fetch": "read",
    "put": "write",
    "remove": "write",
}
COMMAND = {operation: f"{STORE}/{right}/{operation}" for operation, right in RIGHT.items()}
OPERATION = {command: operation for operation, command in COMMAND.items()}
DENIED = "Denied: "  # starts the reason for a block that the grant or the gate withholds


class Arguments(Struct, omit_defaults=True, forbid_unknown_fields=True):
    path: str
    # list
    where: list[str] = []
    since: Offset = 0
    after: str | None = None
    limit: Annotated[int, Meta(ge=1, le=MAX_PAGE)] = MAX_PAGE
    # get: the asker will be away, so the first blocks should follow the answer unasked
    ahead: bool = False
    # fetch
    version: str = ""
    # put
    cid: Annotated[str, Meta(max_length=128)] = ""
    size: Offset = 0
    # remove
    recursive: bool = False


class Listed(Struct):
    entries: Annotated[list[Entry], Meta(max_length=MAX_PAGE)]
    more: bool
    after: str | None = None


class Changed(Struct):
    """The result of a write. The audit keeps it for repeats, so it does not name the content."""

    paths: Offset
    more: bool = False
    unchanged: bool = False
    version: Annotated[str, Meta(max_length=128)] | None = None
    type: Annotated[str, Meta(max_length=128)] | None = None


def describe(invocation: bytes) -> Facts:
    """What a request claims to be, unchecked, for the decision log and the audit."""
    facts = {"request": str(CID.of(invocation)), "operation": "unknown", "path": ""}
    try:
        said = ucan.load(invocation, Invocation).payload
    except Invalid:
        return facts
    path = path[: paths.MAX_PATH] if isinstance(path := said.args.get("path"), str) else ""
    return facts | {"operation": OPERATION.get(said.cmd, "unknown"), "path": path}
