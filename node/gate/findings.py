"""What can be found out about a policy. These stand apart so that naming them loads no solver and no editor."""

from typing import Literal

import msgspec

from node.gate.request import Decision, Request

Status = Literal["proved", "false", "vacuous", "unknown"]
# In rising order. Where no rule speaks, a request is open; but a peer's is unheard, unless they are in `HEARD`.
Standing = Literal["denied", "unheard", "open", "permitted"]


class Verdict(msgspec.Struct, frozen=True):
    """On a boundary's conjecture. `reason` is a sentence, and is empty if it is proved."""

    rule: str
    domain: str
    conjecture: str
    status: Status
    reason: str = ""
    counterexample: Request | None = None


class Change(msgspec.Struct, frozen=True):
    """A request that two policies judge differently. `decide` gave both decisions."""

    request: Request
    words: str
    before: Decision
    after: Decision
    was: Standing
    now: Standing
    odd: bool = False  # the node makes no such request: it is malformed, or lacks what its action carries


class Difference(msgspec.Struct, frozen=True):
    """Examples of requests whose `Standing` an edit raises, or lowers.

    `only_narrows` is a proof that no request at all moves up, and `only_widens` that none moves down; both
    hold if nothing changes. An empty list proves nothing. `more` says that the lists are cut short.
    """

    widened: list[Change]
    narrowed: list[Change]
    only_narrows: bool
    only_widens: bool
    more: bool = False


class Conflict(msgspec.Struct, frozen=True):
    """A permit that `others` always overrule, or sometimes do; or a rule that applies to nothing."""

    kind: Literal["dead", "overlap", "idle"]
    rule: str
    others: list[str]
    reason: str


class Offer(msgspec.Struct, frozen=True):
    """A rule in which the shipped policy has moved on from the owner's. One that is `edited` is theirs, too."""

    name: str
    state: Literal["new", "revised", "edited", "retired"]
    domain: str
    shipped: str | None  # its form there
    yours: str | None
