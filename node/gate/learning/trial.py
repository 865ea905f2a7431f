"""Trying drafts on a policy: each is added to a copy, replayed on the log, and proved."""

from collections.abc import Sequence
from typing import NamedTuple

from node.gate import editing, proving
from node.gate.errors import PolicyError
from node.gate.layers import decide
from node.gate.learning.drafts import Draft
from node.gate.learning.replay import Changes, Past, describe, replay, ruling
from node.gate.policy import Policy
from node.gate.request import Request
from node.gate.snapshot import Snapshot


class Refused(Exception):
    """A draft cannot be used. The message completes "It was refused because"."""


class Tried(NamedTuple):
    draft: Draft
    text: bytes  # of the policy, with the draft in it
    policy: Policy
    changes: Changes
    narrows: bool = False  # proved


class Trials:
    """A policy that grows by the drafts that are kept, and the log on which they are tried."""

    def __init__(self, text: bytes, policy: Policy, log: Sequence[Past]) -> None:
        self.text = text
        self.policy = policy
        self.log = log

    def keep(self, tried: Tried) -> None:
        self.text, self.policy = tried.text, tried.policy

    def replayed(self, draft: Draft) -> Tried:
        try:
            text = editing.add(self.text, draft.form)
            policy = Policy.parse(text).given(self.policy.snapshot)
        except PolicyError as error:
            raise Refused(error.cause) from None
        concerned = (past for past in self.log if past.request.action == draft.action)
        return Tried(draft, text, policy, replay(concerned, self.policy, policy))

    def proved(self, tried: Tried) -> Tried:
        for verdict in proving.prove(tried.policy):
            if verdict.status != "proved":
                raise Refused(f"the conjecture of `{verdict.rule}` is {verdict.status}: {verdict.reason}")
        old, new = (policy.given(Snapshot()) for policy in (self.policy, tried.policy))
        return tried._replace(narrows=proving.difference(old, new).only_narrows)

    def widest(
        self, drafts: Sequence[Draft], request: Request, ordinary: Sequence[Request]
    ) -> tuple[Tried, list[str]]:
        """The first draft that is proved, denies the request and spoils nothing; and why each before it did not do.

        To spoil is to deny what is `ordinary`, or what a rule or the owner has let through, beyond what the last
        draft denies. That one is the narrowest, and raises `Refused` if it will not do either.
        """
        *wider, narrowest = drafts
        last = self.replayed(narrowest)
        sanctioned = [past.request for past in self.log if past.permit and past.layer != "oracle"]
        spared = [
            each
            for each in (*sanctioned, *ordinary)
            if each.action == request.action and not _denies(last.policy, each)
        ]
        passed_over = []
        for draft in wider:
            try:
                tried = self.replayed(draft)
                if not _denies(tried.policy, request):
                    raise Refused("it does not deny the request")
                if spoiled := next((each for each in spared if _denies(tried.policy, each)), None):
                    raise Refused(f"it would also deny {describe(spoiled)}")
                return self.proved(tried), passed_over
            except Refused as refusal:
                passed_over.append(f"The {draft.by}'s draft {draft.test[:200]} was passed over: {refusal}")
        if not _denies(last.policy, request):
            raise Refused("it does not deny the request")
        return self.proved(last), passed_over


def _denies(policy: Policy, request: Request) -> bool:
    return ruling(decide(request, policy)) is False
