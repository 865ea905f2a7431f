"""Trying drafts on a policy: each is proved, added to a copy, and replayed on the log."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from node.gate import editing, proving
from node.gate.errors import PolicyError
from node.gate.layers import decide
from node.gate.learning.drafts import Draft
from node.gate.learning.replay import Changes, Past, describe, replay, ruling
from node.gate.policy import Policy
from node.gate.request import Request
from node.gate.syntax import Declaration, show
from node.gate.values import BUILT_IN


class Refused(Exception):
    """A draft cannot be used. The message completes "It was refused because"."""


class Tried(NamedTuple):
    draft: Draft
    text: bytes  # of the policy, with the draft in it
    policy: Policy
    changes: Changes
    narrows: bool  # proved


class Trials:
    """A policy that grows by the drafts that are kept, and the log on which they are tried."""

    def __init__(self, text: bytes, policy: Policy, log: Sequence[Past]) -> None:
        self.text = text
        self.policy = policy
        self.log = log

    def keep(self, tried: Tried) -> None:
        self.text, self.policy = tried.text, tried.policy

    def attempt(self, draft: Draft) -> Tried:
        """Prove a draft, and replay the policy that has it; or raise `Refused`."""
        alone = self._alone(draft)
        for verdict in proving.prove(alone):
            if verdict.status != "proved":
                raise Refused(f"its conjecture is {verdict.status}: {verdict.reason}")
        with _refusing():
            text = editing.add(self.text, draft.form)
            policy = Policy.parse(text).given(self.policy.snapshot)
        touched = (
            past for past in self.log if past.request.action == draft.action and _speaks(alone, past.request)
        )
        changes = replay(touched, self.policy, policy)
        return Tried(draft, text, policy, changes, proving.difference(self.policy, policy).only_narrows)

    def widest(
        self, drafts: Sequence[Draft], request: Request, ordinary: Sequence[Request]
    ) -> tuple[Tried, list[str]]:
        """The first boundary that is proved, denies the request and spoils nothing; and why those before it fail.

        To spoil is to deny what is `ordinary`, or what a rule or the owner has let through, beyond what the last
        draft denies. That one is the narrowest, and raises `Refused` if it will not do either.
        """
        *wider, narrowest = drafts
        sanctioned = [past.request for past in self.log if past.permit and past.layer != "oracle"]
        others = [each for each in (*sanctioned, *ordinary) if each.action == request.action]
        last = self._denying(narrowest, request)
        passed_over: list[str] = []
        for draft in wider:
            try:
                alone = self._denying(draft, request)
                for each in others:
                    if _speaks(alone, each) and not _speaks(last, each) and self._lets_by(each):
                        raise Refused(f"it would also deny {describe(each)}")
                return self.attempt(draft), passed_over
            except Refused as refusal:
                passed_over.append(f"The {draft.by}'s draft {draft.test[:200]} was passed over: {refusal}")
        return self.attempt(narrowest), passed_over

    def _lets_by(self, request: Request) -> bool:
        return ruling(decide(request, self.policy)) is not False

    def _denying(self, draft: Draft, request: Request) -> Policy:
        if decide(request, alone := self._alone(draft)).layer != "boundary":
            raise Refused("it does not deny the request")
        return alone

    def _alone(self, draft: Draft) -> Policy:
        """A policy of the facts and this one rule, which is quick to ask however long the real one is."""
        facts = [show(Declaration(fact)) for name, fact in self.policy.facts.items() if name not in BUILT_IN]
        with _refusing():
            return Policy.parse(editing.add("#+POLICY_VERSION: 1\n", "\n".join([*facts, draft.form])))


def _speaks(alone: Policy, request: Request) -> bool:
    return ruling(decide(request, alone)) is not None


@contextlib.contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except PolicyError as error:
        raise Refused(error.cause) from None
