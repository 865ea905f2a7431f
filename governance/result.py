"""From a set of events to a count. Only the set matters: not its order, nor any claimed time.

- An event counts if its author is on the proposal's roll and its device is live by the key entries given.
- A ballot counts only for the proposal and the version that it names.
- A ballot or a delegation replaces those that it names, and its own device's earlier ones.
- Where two that differ survive, ballots abstain and delegations block. Nobody is blamed: two devices can do it.
"""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Literal

from msgspec import Struct

from dag.cid import CID
from dag.errors import Invalid
from governance import tally
from governance.events import Act, Ballot, Delegation, Motion
from governance.library import Library, Logs
from governance.state import Open

Edge = tuple[str, Literal["community", "area", "proposal"], str | None]


class Result(Struct, frozen=True):
    motion: Motion
    question: tally.Question
    ballots: dict[str, tuple[int, ...]]  # by voter
    delegations: list[Edge]
    standing: dict[str, list[CID]]  # each voter's ballots that were not replaced
    count: tally.Count


def motion_of(library: Library, version: CID) -> Motion:
    if not isinstance(motion := library.act(version).said, Motion):
        raise Invalid("the event is not a motion")
    return motion


def bears_on(act: Act, opened: Open, motion: Motion) -> bool:
    """Whether it is a ballot or a delegation that could count for this proposal."""
    if act.author not in opened.roll.members:
        return False
    if isinstance(said := act.said, Ballot):
        named = said.proposal == opened.proposal and said.version == opened.version
        return named and len(said.grades) == len(motion.choices)
    return (
        isinstance(said, Delegation)
        and said.proposal in (None, opened.proposal)
        and said.area in (None, motion.area)
    )


def of(library: Library, opened: Open, events: Iterable[CID], keys: Iterable[CID]) -> Result:
    """Final for a certified set, and provisional for any other."""
    roll, motion = opened.roll, motion_of(library, opened.version)
    logs = Logs(library, keys, roll.keys)
    acts = library.acts(sorted({*roll.delegations, *events}, key=lambda cid: cid.raw))
    cast: dict[str, list[Act]] = {}
    given: list[Act] = []
    for act in (act for act in acts if bears_on(act, opened, motion) and logs.vouch_for(act)):
        (cast.setdefault(act.author, []) if isinstance(act.said, Ballot) else given).append(act)

    ballots, standing = {}, {}
    for voter, theirs in cast.items():
        left = survivors(theirs)
        grades = {act.said.grades for act in left if isinstance(act.said, Ballot)}
        ballots[voter] = grades.pop() if len(grades) == 1 else (0,) * len(motion.choices)
        standing[voter] = [act.cid for act in left]
    edges: list[Edge] = [(truster, said.scope, said.trustee) for truster, said in in_force(given)]
    rules = roll.rules
    majority = Fraction(rules.majority)
    if motion.change and motion.change.amends:  # never less, or a rule tacked on would ease any question
        majority = max(majority, Fraction(rules.amendment_majority))
    question = tally.Question(motion.method, motion.choices, majority, Fraction(rules.turnout))
    return Result(
        motion, question, ballots, edges, standing, tally.count(question, roll.members, edges, ballots)
    )


def in_force(delegations: Iterable[Act]) -> Iterator[tuple[str, Delegation]]:
    """At most one for each truster and scope."""
    scopes: dict[tuple[str, str | None, CID | None], list[Act]] = {}
    for act in delegations:
        if isinstance(act.said, Delegation):
            scopes.setdefault((act.author, act.said.area, act.said.proposal), []).append(act)
    for (truster, area, proposal), acts in scopes.items():
        left = {(a.said.trustee, a.said.clears) for a in survivors(acts) if isinstance(a.said, Delegation)}
        trustee, clears = left.pop() if len(left) == 1 else (None, False)
        if not clears:
            yield truster, Delegation(trustee, area, proposal)


def survivors(acts: list[Act]) -> list[Act]:
    """Of one author's ballots on one proposal, or delegations of one scope."""
    if len(acts) == 1:
        return acts
    replaced = {cid for act in acts if isinstance(act.said, Ballot | Delegation) for cid in act.said.replaces}
    latest = {act.event.key: act.event.body.seq for act in sorted(acts, key=lambda act: act.event.body.seq)}
    return [act for act in acts if act.cid not in replaced and act.event.body.seq == latest[act.event.key]]
