"""A community as its certified checkpoints leave it. All of it can be worked out again from the genesis."""

from typing import Literal, NamedTuple

from msgspec import Struct

from dag import codec
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Genesis
from dag.signed import Signed
from governance import stored
from governance.charter import KIND, Charter, Rules, Witness, checked, faults, quorum


class Roll(Struct, frozen=True):
    """What a proposal is pinned to when it opens."""

    members: dict[str, str]  # their names, by DID
    witnesses: tuple[Witness, ...]
    rules: Rules
    delegations: tuple[CID, ...] = ()  # standing ones, and those that they replace
    keys: tuple[CID, ...] = ()  # entries of key logs


class Open(Struct, frozen=True):
    proposal: CID
    version: CID
    author: str
    closes: int
    roll: Roll


class State(Struct, frozen=True):
    community: CID
    name: str
    founder: str
    number: int
    head: CID
    roll: Roll
    seats: dict[str, int] = {}  # how many more people each may admit
    open: tuple[Open, ...] = ()
    spent: tuple[CID, ...] = ()  # proposals that have ended, and admissions that have been made
    removed: tuple[str, ...] = ()  # by a vote, so that only a vote can add them again

    @classmethod
    def founded(cls, genesis: Signed[Genesis]) -> "State":
        if genesis.body.kind != KIND:
            raise Invalid("the topic is not a community")
        charter, founder = checked(codec.convert(genesis.body.body, Charter)), genesis.body.creator
        if founder not in charter.members:
            raise Invalid("a community's founder is one of its first members")
        roll = Roll(charter.members, charter.witnesses, charter.rules)
        return cls(genesis.cid, charter.name, founder, 0, genesis.cid, roll)

    @classmethod
    def decode(cls, data: bytes) -> "State":
        return stored.decode(data, cls)

    def encode(self) -> bytes:
        return stored.encode(self)

    @property
    def charter(self) -> Charter:
        return Charter(self.name, self.roll.members, self.roll.witnesses, self.roll.rules)

    @property
    def devices(self) -> list[bytes]:
        """Of the witnesses, who certify the next checkpoint."""
        return [witness.device for witness in self.roll.witnesses]

    @property
    def quorum(self) -> int:
        return quorum(len(self.roll.witnesses))

    @property
    def faults(self) -> int:
        return faults(len(self.roll.witnesses))

    @property
    def concerned(self) -> dict[str, str]:
        """The members, and those who have been removed but still have a vote on something."""
        return {
            did: name for each in self.open for did, name in each.roll.members.items()
        } | self.roll.members

    def opened(self, proposal: CID | None) -> Open | None:
        return next((each for each in self.open if each.proposal == proposal), None)


class Ended(NamedTuple):
    """How a proposal ended. `void`: the witnesses were changed while it was open."""

    proposal: CID
    how: Literal["closed", "withdrawn", "void"]
    opened: Open | None  # None if it was withdrawn before it opened
    events: tuple[CID, ...] = ()  # the certified set, from which `result.of` counts it
    keys: tuple[CID, ...] = ()
    enacted: bool = False  # it passed, and its change was made
    obstacle: str | None = None  # why its change could not be, although it passed
