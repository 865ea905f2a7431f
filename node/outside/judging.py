"""From acts to the requests that settle them, under one policy.

An act implies others that a rule may be against: `rm -r ~` removes `~/.ssh`, and `rm -fr` is `rm -rf`. There is no end
to those, so we ask only about the folders and words that the policy itself names.
"""

import contextlib
import os
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice

import msgspec

from node.gate import Decision, Policy, Request, decide
from node.gate.syntax import (
    Call,
    Constant,
    Expression,
    Fact,
    HasSegment,
    HasWord,
    Matches,
    OneOf,
    Starts,
    Under,
)
from node.gate.values import HOSTNAME, PATH, UNKNOWN, segment_matches
from node.outside.acts import MAX_LISTED, READ, RUN, WRITE, Act, inside, printable
from node.outside.spellings import respelt

MAX_LOGGED = 50  # permitted requests of one line


class Verdict(msgspec.Struct):
    decision: str  # "permit" or "deny"
    layer: str
    domain: str | None
    rule: str | None
    reason: str
    hint: str
    action: str  # of the request that settled it, and
    subject: str  # its command, file or host
    seq: int  # its number in the log
    pending: int | None = None  # its number in `gate pending`

    @classmethod
    def of(cls, request: Request, made: Decision, seq: int, pending: int | None = None) -> "Verdict":
        subject = next(
            (request.facts[name] for name in ("command", "file", "host", "tool") if name in request.facts), ""
        )
        answer = ("permit" if made.permit else "deny", made.layer, made.domain or None, made.rule or None)
        return cls(*answer, made.reason, made.hint, request.action, str(subject), seq, pending)

    def __str__(self) -> str:
        what = f"{self.action} {self.subject[:200]}".strip()
        if self.decision == "permit":
            return f"Permitted: {self.reason} (decision {self.seq})"
        return f"The gate denied {what}: {self.reason} (decision {self.seq})"


def not_understood(principal: str, why: str) -> tuple[Request, Decision]:
    """No boundary could be checked, so neither the oracle nor an approval may let it through."""
    hint = "Write it out plainly, in separate commands if need be."
    reason = f"The gate cannot tell {why.replace(UNKNOWN, '…')}."
    return Act(RUN, ()).request(principal), Decision(False, "error", "", "", reason, hint)


class Judge:
    """`private` are the node's home, and any other file that would let its reader act as the owner."""

    def __init__(self, policy: Policy, principal: str, user: str, private: Iterable[str]) -> None:
        self.policy = policy
        self.principal = principal
        self.user = user
        self.private = sorted({form for path in private if path for form in (path, os.path.realpath(path))})

    def request(self, act: Act) -> Request:
        if act.action in (READ, WRITE):
            in_home = any(inside(act.subject, path) for path in self.private)
            act = act._replace(facts=(*act.facts, ("in-home", in_home)))
        return act.request(self.principal)

    def decide(self, act: Act) -> Decision:
        return decide(self.request(act), self.policy)

    def settling(self, acts: list[Act]) -> list[tuple[Request, Decision]]:
        """The first request that a rule denies. Or else all that are open, and the first that are permitted."""
        unsettled: list[tuple[Request, Decision]] = []
        permitted: list[tuple[Request, Decision]] = []
        for act in dict.fromkeys(each for given in acts for each in (given, *self._implied(given))):
            request = self.request(act)
            decision = decide(request, self.policy)
            if not decision.permit and decision.layer != "default":
                return [(request, decision)]
            if not act.incidental:
                (permitted if decision.permit else unsettled).append((request, decision))
        nothing = Decision(True, "default", "", "", "It does nothing that needs a permit.")
        return unsettled + permitted[:MAX_LOGGED] or [
            (self.request(acts[0] if acts else Act(RUN, ())), nothing)
        ]

    def _implied(self, act: Act) -> Iterator[Act]:
        if act.action == RUN:
            yield from map(act.about, respelt(act.subject, self._prefixes, self._words))
        elif act.action in (READ, WRITE):
            for real, named in self._links:
                if inside(act.subject, real):
                    yield act.about(named + act.subject.removeprefix(real))
            if act.beneath != "none":
                yield from map(act.about, self._beneath(act))

    def _beneath(self, act: Act) -> Iterator[str]:
        for path in self.landmarks:
            if inside(path, act.subject) and (act.action == WRITE or os.path.lexists(path)):
                yield path
        with contextlib.suppress(OSError), os.scandir(act.subject) as entries:
            for entry in islice(entries, MAX_LISTED if act.beneath == "all" else 0):
                if any(segment_matches(pattern, entry.name) for pattern in self._segments):
                    yield printable(entry.path)

    @cached_property
    def landmarks(self) -> list[str]:
        """The paths at which the policy's answer may change."""
        named = [folder for test in self._tests if isinstance(test, Under) for folder in test.folders]
        named += self._compared(PATH.name)
        named += [os.path.join(self.user, name) for name in self._segments if "*" not in name]
        return list(dict.fromkeys([*self.private, *named]))

    @cached_property
    def hosts(self) -> list[str]:
        """One for each name or pattern in the policy."""
        tests = [test for test in self._tests if isinstance(test, Matches) and test.fact.type == HOSTNAME]
        named = [pattern.replace("*", "any") for test in tests for pattern in test.patterns]
        return named + self._compared(HOSTNAME.name)

    def _compared(self, type_: str) -> list[str]:
        tests = [test for test in self._tests if isinstance(test, OneOf) and test.fact.type.name == type_]
        return [str(value) for test in tests for value in test.values]

    @cached_property
    def _links(self) -> list[tuple[str, str]]:
        """A rule about a link is also about what it leads to."""
        return [(os.path.realpath(path), path) for path in self.landmarks if os.path.islink(path)]

    @cached_property
    def _segments(self) -> list[str]:
        return [pattern for test in self._tests if isinstance(test, HasSegment) for pattern in test.patterns]

    @cached_property
    def _prefixes(self) -> list[str]:
        return [prefix for test in self._tests if isinstance(test, Starts) for prefix in test.prefixes]

    @cached_property
    def _words(self) -> list[str]:
        return [word for test in self._tests if isinstance(test, HasWord) for word in test.words]

    @cached_property
    def _tests(self) -> list[Expression]:
        """The policy's simple tests, with `(= FACT VALUE)` as a `one-of`."""
        waiting: list[Expression | None] = []
        for domain in self.policy.domains:
            waiting += [
                *domain.selectors,
                *(test for rule in domain.rules for test in (rule.when, rule.require)),
            ]
        found: list[Expression] = []
        for test in waiting:
            match test:
                case Call("=" | "/=", (Fact() as fact, Constant(value)) | (Constant(value), Fact() as fact)):
                    found.append(OneOf(fact, (value,)))
                case Call(_, arguments):
                    waiting += arguments
                case _ if test:
                    found.append(test)
        return found
