"""Judging a campaign: what was sent, against what each node says that it holds."""

from collections import Counter
from typing import NamedTuple

from node.services.messaging import Message

KINDS = ("lost", "shown twice", "unexpected", "out of order", "forks", "undelivered", "crashes")


class Letter(NamedTuple):
    """A message as the campaign knows it. Its text is unique, and is its idempotency key too."""

    sender: str
    recipient: str
    text: str
    id: str
    after: tuple[str, ...]  # ids that its sender had sent or read in this conversation before writing it


class Holdings(NamedTuple):
    """One node's own account."""

    inbox: list[Message]
    logs: dict[str, list[Message]]  # by contact
    forks: list[str]


class Fault(NamedTuple):
    kind: str
    detail: str


def audit(letters, holdings):
    return [fault for name in holdings for fault in _audit_node(name, letters, holdings)]


def _audit_node(name, letters, holdings):
    held = holdings[name]
    yield from (Fault("forks", f"{name}: {fork}") for fork in held.forks)
    yield from _audit_listing(f"{name}'s inbox", held.inbox, [x for x in letters if x.recipient == name])
    ours = [letter for letter in letters if name in (letter.sender, letter.recipient)]
    for other in sorted(holdings.keys() - {name}):
        where, log = f"{name}'s log of {other}", held.logs.get(other, [])
        yield from _audit_listing(where, log, [x for x in ours if other in (x.sender, x.recipient)])
        for message in log:
            if message.outgoing and message.status != "delivered":
                yield Fault(
                    "undelivered", f"{where}: {message.text!r} is {message.status} ({message.reason})"
                )
        if name < other and not _agree(log, holdings[other].logs.get(name, [])):
            yield Fault("out of order", f"{name} and {other} list their conversation in different orders")


def _audit_listing(where, listing, expected):
    """A listing holds each expected letter once, nothing else, and nothing before its causes."""
    for text, times in Counter(message.text for message in listing).items():
        if times > 1:
            yield Fault("shown twice", f"{where} has {text!r} {times} times")

    shown = {(message.id, message.name, message.text) for message in listing}
    sent = {(letter.id, letter.sender, letter.text) for letter in expected}
    yield from (Fault("lost", f"{where} lacks {text!r}") for *_, text in sorted(sent - shown))
    yield from (Fault("unexpected", f"{where} has {text!r}") for *_, text in sorted(shown - sent, key=str))

    place = {message.id: number for number, message in enumerate(listing)}
    witnessed = {letter.id: letter.after for letter in expected}
    for number, message in enumerate(listing):
        # The parents are the node's own claim. What the campaign saw happen first does not rest on it.
        for cause in {*message.parents, *witnessed.get(message.id, ())}:
            if place.get(cause, -1) > number:
                yield Fault(
                    "out of order", f"{where} has {message.text!r} before {listing[place[cause]].text!r}"
                )


def _agree(one, other):
    """On the order of what both have. What one lacks is a fault of another kind."""
    ones, others = (list(dict.fromkeys(message.id for message in log)) for log in (one, other))
    common = set(ones) & set(others)
    return [each for each in ones if each in common] == [each for each in others if each in common]
