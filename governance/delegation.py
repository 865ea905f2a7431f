"""Whose weight reaches whom, on one proposal. Each member has a weight of one.

- At each hop the narrowest delegation holds: the proposal's, then the area's, then the community's. There is no
  falling back if that trustee stays silent, and a block (no trustee) stops the wider ones.
- Weight stops at the first member who voted, so a vote of one's own overrides every delegation.
- Weight that meets a block, a non-member, a silent member or a cycle with no voter in it counts for nothing.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

Scope = Literal["community", "area", "proposal"]
Edge = tuple[str, Scope, str | None]  # truster, scope, trustee
End = Literal["voted", "silent", "blocked", "cycle", "outsider"]

_WIDEST_FIRST: tuple[Scope, ...] = ("community", "area", "proposal")


class Hop(NamedTuple):
    truster: str
    scope: Scope
    trustee: str | None  # None for a block, which is always the last hop


class Path(NamedTuple):
    """The weight went by `hops` and stopped `at` someone. It counts only if the `end` is `voted`."""

    hops: list[Hop]
    at: str
    end: End


class Flow(NamedTuple):
    weights: dict[str, int]  # of each member who voted, in the order given
    members: frozenset[str]
    trustees: Mapping[Scope, Mapping[str, str | None]]

    def path(self, member: str) -> Path:
        hops: dict[str, Hop] = {}
        at = member
        while not (end := "cycle" if at in hops else self._end(at)):
            scope = next(scope for scope in reversed(_WIDEST_FIRST) if at in self.trustees[scope])
            hop = hops[at] = Hop(at, scope, self.trustees[scope][at])
            if hop.trustee is None:
                return Path([*hops.values()], at, "blocked")
            at = hop.trustee
        return Path([*hops.values()], at, end)

    def _end(self, at: str) -> End | None:
        if at not in self.members:
            return "outsider"
        if at in self.weights:
            return "voted"
        return None if any(at in trustees for trustees in self.trustees.values()) else "silent"


def resolve(members: Iterable[str], delegations: Iterable[Edge], voters: Iterable[str]) -> Flow:
    """In time linear in its arguments. Of one truster's delegations in one scope, the last holds."""
    roll = frozenset(members)
    trustees: dict[Scope, dict[str, str | None]] = {scope: {} for scope in _WIDEST_FIRST}
    for truster, scope, trustee in delegations:
        if truster in roll:
            trustees[scope][truster] = trustee
    weights = dict.fromkeys(voters, 1)
    if not roll.issuperset(weights):
        weights = dict.fromkeys(filter(roll.__contains__, weights), 1)

    onward = trustees["community"] | trustees["area"] | trustees["proposal"]
    for voter in weights.keys() & onward.keys():
        del onward[voter]
    for end, carried in Counter(_ends(onward).values()).items():
        if end is not None and end in weights:
            weights[end] += carried
    return Flow(weights, roll, trustees)


def _ends(onward: dict[str, str | None]) -> dict[str, str | None]:
    """Where each truster's chain stops. `onward` is used up, so no edge is walked twice, even in a cycle."""
    ends: dict[str, str | None] = {}
    while onward:
        truster, at = onward.popitem()
        chain = [truster]
        while at is not None and at in onward:
            chain.append(at)
            at = onward.pop(at)
        end = None if at is None else ends.get(at, at)
        for truster in chain:
            ends[truster] = end
    return ends
