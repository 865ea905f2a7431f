"""Rules that do less than they say: those that apply to nothing, and permits that others overrule."""

import contextlib
from collections.abc import Iterator, Mapping
from itertools import islice

from node.gate.findings import Conflict
from node.gate.layers import decide
from node.gate.policy import Policy
from node.gate.proving.reading import Atlas, Placed, Reading
from node.gate.proving.solver import Solver, Undecided
from node.gate.proving.unknown import Unknown, trimmed
from node.gate.proving.wording import in_words
from node.gate.request import Request

MAX_OPPONENTS = 32  # rules weighed against one permit
MAX_OVERLAPS = 20


def conflicts(policy: Policy, effects: Mapping[str, str] = {}, *, overlaps: bool = True) -> list[Conflict]:
    """Each is certain: what Z3 cannot decide is left out. An example uses an action in `effects` if it can."""
    atlas, solver, found = Atlas(policy), Solver(), []
    for placed in atlas.of_kind("permit", "forbid"):
        with solver.problem() as problem, contextlib.suppress(Undecided):
            if conflict := _futility(placed, atlas, Unknown(problem)):
                found.append(conflict)
    if overlaps:
        futile = {conflict.rule for conflict in found}
        permits = [placed for placed in atlas.of_kind("permit") if placed.rule.name not in futile]
        with solver.problem() as problem, contextlib.suppress(Undecided):
            found.extend(islice(_overlaps(permits, atlas, Unknown(problem), effects), MAX_OVERLAPS))
    return found


def _futility(placed: Placed, atlas: Atlas, unknown: Unknown) -> Conflict | None:
    """Look for a request that the rule applies to. While the gate denies it, look for one that escapes the
    rules that have denied so far. So Z3 sees only the few that matter.
    """
    problem, reading, rule = unknown.problem, Reading(atlas, unknown), placed.rule

    def escaping(opponents: list[str]) -> Request | None:
        denied = problem.any(reading.denies(atlas.rules[name]) for name in opponents)
        return unknown.find(
            problem.both(reading.speaks(placed), problem.no(denied)),
            lambda request: atlas.evaluate(rule.when, placed.domain, request) is True,
        )

    opponents: list[str] = []
    while request := escaping(opponents):
        if rule.kind == "forbid" or (decision := decide(request, atlas.policy)).permit:
            return None
        if decision.rule in ("", *opponents) or len(opponents) == MAX_OPPONENTS:
            raise Undecided
        opponents.append(decision.rule)
    if not opponents:
        return Conflict(
            "idle", rule.name, [], f"The {rule.kind} `{rule.name}` applies to no action in its domain."
        )
    for name in list(opponents):
        if not escaping(fewer := [other for other in opponents if other != name]):
            opponents = fewer
    names = " or ".join(f"`{name}`" for name in opponents)
    reason = f"The permit `{rule.name}` can never take effect: all that it permits is denied by {names}."
    return Conflict("dead", rule.name, opponents, reason)


def _overlaps(
    permits: list[Placed], atlas: Atlas, unknown: Unknown, effects: Mapping[str, str]
) -> Iterator[Conflict]:
    """For each forbid that is all that stands in the way of a permit, an example."""
    problem, reading = unknown.problem, Reading(atlas, unknown)
    forbids = {placed.rule.name: reading.speaks(placed) for placed in atlas.of_kind("forbid")}
    crossed = problem.any(map(reading.speaks, atlas.of_kind("boundary")))
    failed = problem.any(map(reading.fails, atlas.rules.values()))
    permitted = problem.any(map(reading.speaks, permits))
    proper, *wishes = unknown.tastes(effects)
    goal = problem.both(
        proper, permitted, problem.any(forbids.values()), problem.no(problem.any((crossed, failed)))
    )

    def clash(request: Request) -> tuple[str, str] | None:
        decision = decide(request, atlas.policy)
        if decision.permit or decision.layer != "constraint":
            return None
        applying = (p.rule.name for p in permits if atlas.evaluate(p.rule.when, p.domain, request))
        return next(((permit, decision.rule) for permit in applying), None)

    while (request := unknown.find(goal, lambda r: bool(clash(r)), wishes)) and (pair := clash(request)):
        (permit, forbid), words = pair, in_words(trimmed(request, clash))
        reason = f"The forbid `{forbid}` overrules the permit `{permit}` when {words}."
        yield Conflict("overlap", permit, [forbid], reason)
        goal = problem.both(goal, problem.no(forbids[forbid]))
