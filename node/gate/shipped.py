"""Carrying the shipped policy's later rules into a policy that its owner has made their own.

It is a merge of three: the edition that the owner's policy started from, the owner's policy, and the policy that is
shipped today. Only what has changed since that edition is offered, so a rule that the owner took out stays out. A
comment records the last edition that they answered. Without one, it is the last that the policy has a new rule of.
"""

import hashlib
import json
import re
from collections.abc import Collection, Iterator

from node.gate import editing
from node.gate.editing import RULE_KINDS, Written
from node.gate.findings import Offer
from node.gate.outline import Section, lines_of
from node.gate.planting import PROPERTIES, sections_of
from node.gate.policy import Policy, default_policy_text
from node.gate.reader import tokens

# The `digests` of each default.org that was released. When its rules change, append an edition.
EDITIONS = (
    "178cee29 28689305 36e1ef8d 37b19983 38324a2a 8adadc15 b4866cc0 bad19c6d be6f19d2 c6180260 df5100ba",
    "0b0f28cb 11dbf091 178cee29 1e547dd7 36e1ef8d 37b19983 38324a2a 3a995085 6000611f 6ba3ca40 78cda10e "
    "8adadc15 a9d1f5f4 b4866cc0 bad19c6d be6f19d2 c0cf7025 c6180260 d0d8b917 d90e2d45 dc797921 e2e64477 "
    "e4fa8766 ef7a3d69 fbf26429 fea0c6f1",
)

_ANSWERED = "Shipped policy, as of edition "


def digests(text: str | bytes) -> set[str]:
    return set(map(_digest, _rules(text).values()))


def offers(text: bytes, everything: bool = False) -> list[Offer]:
    """With `everything`, also what the owner removed, edited or declined."""
    edition, yours, shipped = _edition(text), _rules(text), _rules(default_policy_text())
    if edition > len(EDITIONS):  # a device with a later release answered it
        return []
    released = " ".join(EDITIONS).split()
    known = [] if everything else EDITIONS[edition - 1].split()
    found = []
    for name, rule in shipped.items():
        if _digest(rule) in known:
            continue
        if not (own := yours.get(name)):
            found.append(Offer(name, "new", rule.domain, rule.source, None))
        elif own.meaning != rule.meaning:
            untouched = _digest(own) in released
            found.append(
                Offer(name, "revised" if untouched else "edited", own.domain, rule.source, own.source)
            )
    dropped = known or released
    gone = (own for name, own in yours.items() if name not in shipped and _digest(own) in dropped)
    return found + [Offer(own.name, "retired", own.domain, None, own.source) for own in gone]


def adopt(text: bytes, chosen: Collection[Offer]) -> bytes:
    """The policy with those offers, and what they need, marked as having answered; or `PolicyError`."""
    for offer in chosen:
        if offer.shipped is None:
            text = editing.remove(text, offer.name)
            continue
        text = _with_vocabulary(text, offer.shipped)
        if own := _rules(text).get(offer.name):
            text = editing.replace(text, own, offer.shipped)
        else:
            text = _with_rule(text, offer.shipped, offer.domain)
    if chosen:  # the owner's own rules may want the newer facts too
        text = _with_vocabulary(text, " ".join(Policy.parse(default_policy_text()).facts))
    return editing.remark(text, _ANSWERED, str(max(_edition(text), len(EDITIONS))))


def _edition(text: bytes) -> int:
    for line in lines_of(text):
        if found := re.fullmatch(rf"\s*# {_ANSWERED}([1-9][0-9]{{0,5}})\s*", line):
            return int(found[1])
    held, earlier, edition = digests(text), set[str](), 1
    for number, listed in enumerate(EDITIONS, 1):
        if held.intersection(listed.split()) - earlier:
            edition = number
        earlier.update(listed.split())
    return edition


def _rules(text: str | bytes) -> dict[str, Written]:
    return {form.name: form for form in editing.written(text) if form.kind in RULE_KINDS}


def _digest(rule: Written) -> str:
    return hashlib.sha256(json.dumps(rule.meaning).encode()).hexdigest()[:8]


def _with_vocabulary(text: bytes, source: str) -> bytes:
    """Declare the facts and roles that `source` names, and give each fact the values that it has gained."""
    words = {"effect", *(token[0] for token in tokens(source))}
    yours = {(form.kind, form.name): form for form in editing.written(text)}
    for form in editing.written(default_policy_text()):
        if form.kind in RULE_KINDS or form.name not in words:
            continue
        if not (own := yours.get((form.kind, form.name))):
            text = editing.add(text, form.source, form.domain if form.domain in _sections(text) else None)
        elif form.kind == "declare" and own.meaning != form.meaning and _has_gained(text, form.name):
            text = editing.replace(text, own, form.source)
    return text


def _has_gained(text: bytes, fact: str) -> bool:
    yours, shipped = (Policy.parse(each).facts[fact].type.choices for each in (text, default_policy_text()))
    return bool(yours) and set(yours) < set(shipped)


def _with_rule(text: bytes, rule: str, domain: str) -> bytes:
    """Under a heading that takes the same actions as the shipped one: elsewhere it would mean something else."""
    mapped, yours = _mapping(_sections(default_policy_text())[domain]), _sections(text)
    title = next(each for each in _titles(domain) if each not in yours or _mapping(yours[each]) == mapped)
    for name in mapped:
        text = _with_vocabulary(text, PROPERTIES[name][0])
    return editing.add(text, rule, title, mapped)


def _titles(domain: str) -> Iterator[str]:
    while True:
        yield domain
        domain += " (shipped)"


def _sections(text: str | bytes) -> dict[str, Section]:
    return {section.title: section for section in sections_of(text)}


def _mapping(section: Section) -> dict[str, str]:
    return {
        name: " ".join(value.split() if isinstance(value, str) else value)
        for name, value, _ in section.properties
    }
