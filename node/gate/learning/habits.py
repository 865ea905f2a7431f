"""Constraints for what the oracle, or the owner, is often asked and always answers alike."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import takewhile
from pathlib import PurePosixPath

from node.gate.layers import decide
from node.gate.learning.drafts import Draft, can_name, exactly, is_nameable, starts, under, verb, who, words
from node.gate.learning.replay import ANSWERED, Past, ruling
from node.gate.policy import Policy
from node.gate.values import MAX_PREFIX

OFTEN = 3  # times


def habits(log: Iterable[Past], policy: Policy, declared: Collection[str]) -> Iterator[Draft]:
    """Most often asked first. A permit covers what its requests share; a forbid, only the one request."""
    alike: dict[tuple[str, ...], list[Past]] = defaultdict(list)
    for past in log:
        request = past.request
        if past.layer in ANSWERED and request.kind == "agent" and ruling(decide(request, policy)) is None:
            alike[request.principal, request.action, _topic(past, declared)].append(past)
    for (principal, action, topic), asked in sorted(alike.items(), key=lambda item: -_times(item[1])):
        if all(past.permit for past in asked):
            if (times := _times(asked)) >= OFTEN:
                test = starts(_shared_words(asked)) if action == "shell.run" else topic
                why = f"This was asked {times} times, and permitted each time."
                yield Draft("permit", who(principal), action, test, why)
            continue
        same: dict[str, list[Past]] = defaultdict(list)
        for past in asked:
            if is_nameable(past.request):
                same[exactly(past.request, declared)].append(past)
        for test, answers in same.items():
            if (times := _times(answers)) >= OFTEN and not any(past.permit for past in answers):
                why = f"This was asked {times} times, and denied each time."
                yield Draft("forbid", who(principal), action, test, why)


def _topic(past: Past, declared: Collection[str]) -> str:
    """A test that requests of one kind share."""
    request = past.request
    if request.action == "shell.run":
        return starts(verb(words(request)))
    if request.action in ("file.read", "file.write") and "file" in request.facts:
        folder = PurePosixPath(str(request.facts["file"])).parent
        if len(folder.parts) > 3:  # never all of a home folder, or of the system's
            return under(folder)
    return exactly(request, set(declared) - {"size"})


def _shared_words(asked: list[Past]) -> list[str]:
    columns = zip(*(words(past.request) for past in asked), strict=False)
    shared = (column[0] for column in takewhile(lambda column: len(set(column)) == 1, columns))
    return list(takewhile(can_name, shared))[:MAX_PREFIX]


def _times(asked: list[Past]) -> int:
    return sum(past.times for past in asked)
