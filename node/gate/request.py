"""What the gate is asked, and what it answers."""

from collections.abc import Mapping
from typing import Literal

import msgspec

from dag.errors import Invalid

Value = str | int | bool
Layer = Literal["boundary", "envelope", "constraint", "default", "oracle", "approval", "error"]

KINDS = ("owner", "system", "agent", "peer", "stranger")
HEARD = "heard"  # the policy's group of peers whose open requests are not simply denied


class Request(msgspec.Struct, frozen=True):
    """A principal's wish to do an action. `roles` is what the node knows of a peer, such as "contact"."""

    action: str
    principal: str
    roles: frozenset[str] = frozenset()
    facts: Mapping[str, Value] = {}

    @property
    def kind(self) -> str:
        return kind_of(self.principal)


class Decision(msgspec.Struct, frozen=True):
    """The answer, and the rule that gave it, if any. No field quotes the request, so all may be logged."""

    permit: bool
    layer: Layer
    domain: str
    rule: str
    reason: str
    hint: str = ""


def kind_of(principal: str) -> str:
    """Which of `KINDS` a principal is."""
    if principal in ("owner", "system", "stranger"):
        return principal
    scheme, _, name = principal.partition(":")
    if scheme == "agent" and name:
        return "agent"
    if scheme == "did" and all(name.partition(":")):
        return "peer"
    raise Invalid("a principal is owner, system, stranger, agent:NAME or a DID")
