"""What a community is founded with, and the changes that a vote can make to it."""

import re
from fractions import Fraction
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from dag.errors import Invalid
from dag.signed import Bytes32, Did

KIND = "community"  # of the topic

MAX_MEMBERS = 10_000
MAX_AT_ONCE = 1_000  # members that the charter or one event names
MAX_WITNESSES = 25
MAX_AREAS = 64
MAX_DURATION = 366 * 86_400  # seconds for which a proposal is discussed, or is open

Name = Annotated[str, Meta(min_length=1, max_length=64)]
Names = Annotated[dict[Did, Name], Meta(max_length=MAX_AT_ONCE)]


class Part(Struct, frozen=True, forbid_unknown_fields=True):
    """Of something signed."""


class Witness(Part, frozen=True):
    did: Did
    device: Bytes32


Witnesses = Annotated[tuple[Witness, ...], Meta(min_length=1, max_length=MAX_WITNESSES)]


def faults(witnesses: int) -> int:
    """How many of them may be dishonest, or gone. A third would do for agreement, but not for receipts."""
    return (witnesses - 1) // 4


def quorum(witnesses: int) -> int:
    return witnesses - faults(witnesses)


class Rules(Part, frozen=True):
    """Shares are fractions, such as "2/3". A turnout must be reached, and a majority exceeded."""

    areas: Annotated[tuple[Name, ...], Meta(max_length=MAX_AREAS)] = ()
    min_duration: Annotated[int, Meta(ge=0, le=MAX_DURATION)] = 86_400
    turnout: str = "0/1"
    majority: str = "1/2"
    amendment_majority: str = "2/3"  # for a change of witnesses or rules, the gate's included
    admission: Literal["founder", "vote"] = "founder"

    def __post_init__(self) -> None:
        shares = (self.turnout, self.majority, self.amendment_majority)
        if not all(re.fullmatch("[0-9]{1,6}/[1-9][0-9]{0,5}", share) for share in shares):
            raise ValueError("a share is a fraction, such as 2/3")
        turnout, *majorities = map(Fraction, shares)
        if turnout > 1 or not all(Fraction(1, 2) <= each < 1 for each in majorities):
            raise ValueError("a turnout is at most all, and a majority from a half to less than all")


class Charter(Part, frozen=True):
    """The body of the community's genesis. Its creator is the founder."""

    name: Name
    members: Names
    witnesses: Witnesses
    rules: Rules


class Change(Part, frozen=True):
    """What a proposal does if it passes. It is applied to the community as it is by then, whole or not at all."""

    add: Names = {}
    remove: Annotated[tuple[Did, ...], Meta(max_length=MAX_AT_ONCE)] = ()
    seats: Annotated[int, Meta(ge=0, le=MAX_AT_ONCE)] = 0  # how many people its author may then admit
    witnesses: Witnesses | None = None
    rules: dict[str, int | str | list[str]] = {}  # new values for some of them
    gate_rule: Annotated[str, Meta(min_length=1, max_length=16_384)] | None = None  # offered to nodes

    @property
    def amends(self) -> bool:
        return bool(self.witnesses or self.rules or self.gate_rule)

    def of(self, charter: Charter) -> Charter:
        """Raises `Invalid` if the community could not stand so."""
        gone = set(self.remove)
        members = {did: name for did, name in (self.add | charter.members).items() if did not in gone}
        try:
            rules = msgspec.convert(msgspec.structs.asdict(charter.rules) | self.rules, Rules)
        except msgspec.ValidationError as error:
            raise Invalid(f"the rules cannot be so: {repr(str(error)[:200])[1:-1]}") from None
        return checked(Charter(charter.name, members, self.witnesses or charter.witnesses, rules))


def checked(charter: Charter) -> Charter:
    witnesses = charter.witnesses
    if len(charter.members) > MAX_MEMBERS:
        raise Invalid(f"a community has at most {MAX_MEMBERS} members")
    if any(witness.did not in charter.members for witness in witnesses):
        raise Invalid("every witness must be a member")
    if min(len({w.did for w in witnesses}), len({w.device for w in witnesses})) < len(witnesses):
        raise Invalid("nobody can be a witness twice")
    return charter
