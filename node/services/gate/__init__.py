"""The owner's view of the gate: its log, and adopting a policy. The gate itself is `node.gate`."""

from datetime import datetime
from typing import Annotated

from msgspec import Meta, Struct

from node.actions import Action, Limit, Listing, Moment, Service
from node.gate.findings import Conflict, Difference

POLICY = "policy"  # the kind of item

service = Service("gate", __name__)
service.keep(POLICY, "keeping:Policies")


class Decided(Struct):
    seq: int
    time: datetime
    principal: str
    name: str  # the principal, as the owner knows them
    action: str
    facts: dict[str, str | int | bool]
    decision: str  # "permit" or "deny"
    layer: str
    domain: str | None
    rule: str | None
    reason: str | None
    policy: str
    hash: str


class LogCheck(Struct):
    valid: bool
    entries: int  # how many hold
    head: str  # the hash of the last of those
    pruned: int = 0  # how many of those, from the first, are past their retention and gone


class Adopted(Struct):
    policy: str
    changed: bool


class Review(Struct):
    policy: str
    replaces: str
    difference: Difference
    conflicts: list[Conflict]


@service.action("gate.log", "read", "handlers:read_log")
class ReadGateLog(Action[Listing[Decided]]):
    """List the gate's decisions, oldest first. Anyone but the owner is shown only their own."""

    limit: Limit | None = None
    since: Moment | None = None
    denied: bool = False
    before: Annotated[int, Meta(ge=1, le=2**62)] | None = None  # only those with a lower `seq`
    routine: bool = True  # False leaves out the owner's reading and the node's own upkeep, where permitted
    principal: str | None = None  # only theirs


@service.action("gate.verify", "read", "handlers:check_log")
class CheckGateLog(Action[LogCheck]):
    """Check the hash chain of the gate's decisions."""


@service.action("gate.apply", "admin", "handlers:apply")
class ApplyPolicy(Action[Adopted]):
    """Put a policy in force. One that is broken or unproved is refused, and the last good one stays."""

    policy: bytes


@service.action("gate.review", "admin", "handlers:review")
class ReviewPolicy(Action[Review]):
    """Say what a policy would change, or refuse it as `gate.apply` would."""

    policy: bytes
