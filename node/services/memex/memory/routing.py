"""Where a new memory goes, judged by its wording alone. Pure.

    IGNORE    an old one says the same
    UPDATE    it says all that an old one does and more; or it contradicts one, and says that things have changed
    CONFLICT  it contradicts one: the opposite of it, or another value for the same thing
    RELATED   it shares enough words with one
    NEW       none of these

Only IGNORE and UPDATE leave a text out of the file, so they need the plainest evidence: when in doubt, both are kept.
Contradiction is recognised in English; the rest works in any language.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from node.services.memex.memory import Kind, Route, Told

RELATED_FROM = 0.3  # the share of their telling words that two memories have in common

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_LETTER = rf"(?:[^\W\d_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0981-\u0dff])"  # `\w` leaves out vowel signs
_WORD = re.compile(rf"[{_UNSPACED}]|[-+]?\d+(?:[.,:/-]\d+)*|{_LETTER}+[+#]*|[^\w\s.,;:!'\"()、-]")
_CONTRACTED = {"can't": "can not", "cannot": "can not", "won't": "will not", "n't": " not", "i'm": "i am"}
_FILLER = frozenset({"the", "do", "does", "。"})
_NEGATIONS = frozenset({"not", "no", "never"})
_CHANGE = re.compile(r"\b(now|no longer|any ?more|from now on|these days|instead|currently)\b|^correction\b")
_COPULAS = frozenset({"is", "are", "am"})
_PREPOSITIONS = frozenset({"at", "in", "on", "from"})
_ONE_VALUED = frozenset(
    {"live", "work", "cost", "prefer", "start", "end", "open", "close", "weigh", "expire"}
)
_COMMON = _COPULAS | _NEGATIONS | {
    "a", "an", "about", "and", "as", "at", "be", "by", "did", "for", "from", "had", "has", "have", "how",
    "i", "in", "it", "me", "my", "of", "on", "or", "s", "that", "this", "to", "was", "we", "were", "what", "when",
    "where", "which", "who", "why", "with", "you", "your", "?",
}  # fmt: skip
_KINDS: dict[Told, re.Pattern[str]] = {
    "reflection": re.compile(r"\b(next time|lesson|in hindsight|should have|note to self)\b"),
    "episodic": re.compile(r"\b(yesterday|today|this morning|last (night|week|month|year)|\w+ ago)\b"),
    "profile": re.compile(r"^(i|my|call me)\b"),
}


class Routing(NamedTuple):
    route: Route
    other: int | None = None  # the place, among the old memories, of the one that it concerns


def route(text: str, kind: Kind, old: Sequence[str]) -> Routing:
    new, changed = _words(text), bool(_CHANGE.search(_folded(text)))
    near = nearest(text, old)
    verdicts = {place: _verdict(new, _words(old[place]), changed) for place, _ in near}
    possible: tuple[Route, ...] = ("IGNORE",) if kind == "episodic" else ("IGNORE", "UPDATE", "CONFLICT")
    for wanted in possible:  # one event never corrects another
        for place, verdict in verdicts.items():
            if verdict == wanted:
                return Routing(wanted, place)
    if text in old:  # it has no telling word
        return Routing("IGNORE", old.index(text))
    return Routing("RELATED", near[0][0]) if near and near[0][1] >= RELATED_FROM else Routing("NEW")


def is_credible(said: Route, by_words: Route, text: str, other: str) -> bool:
    """Whether to take a model's route. It may see more than the words show, but may not overlook what they do."""
    if said == "IGNORE":
        figures = {word for word in _words(text) if word[-1].isdigit()}
        return by_words not in ("CONFLICT", "UPDATE") and figures <= set(_words(other))
    return by_words == "NEW" or (said != "NEW" and (said, by_words) != ("RELATED", "CONFLICT"))


def nearest(text: str, others: Sequence[str]) -> list[tuple[int, float]]:
    """The places of those that share a telling word with the text, and their Dice likeness; the likest first."""
    ours = terms(text)
    found = [
        (place, 2 * len(shared) / (len(ours) + len(theirs)))
        for place, theirs in enumerate(map(terms, others))
        if (shared := ours & theirs)
    ]
    return sorted(found, key=lambda each: (-each[1], -each[0]))


def terms(text: str) -> frozenset[str]:
    """The words that tell one text from another, without their endings. Chinese and Japanese go by pairs."""
    pairs = re.findall(rf"(?=([{_UNSPACED}]{{2}}))", text)
    words = (word for word in _words(text) if word not in _COMMON and not re.match(f"[{_UNSPACED}]", word))
    return frozenset((*pairs, *(re.sub(r"(?<=\w{3})(ing|ed|e)$", "", word) for word in words)))


def guess_kind(text: str) -> Told:
    folded = _folded(text)
    return next((kind for kind, cue in _KINDS.items() if cue.search(folded)), "semantic")


def _verdict(new: list[str], old: list[str], changed: bool) -> Route | None:
    if new == old:
        return "IGNORE"
    if _affirmed(new) == _affirmed(old) or _another_value(new, old):
        return "UPDATE" if changed else "CONFLICT"
    added = new[len(old) :]
    return "UPDATE" if len(old) > 2 and new[: len(old)] == old and not _NEGATIONS & set(added) else None


def _another_value(new: list[str], old: list[str]) -> bool:
    """The same subject and verb, where there is room for only one value, and then something else."""
    verb = next((place for place, word in enumerate(old) if place and word in _COPULAS | _ONE_VALUED), None)
    if verb is None or new[: verb + 1] != old[: verb + 1] or _NEGATIONS & {*new, *old}:
        return False
    ours, theirs = new[verb + 1 :], old[verb + 1 :]
    if not (set(ours) - set(theirs) and set(theirs) - set(ours)) or max(len(ours), len(theirs)) > 4:
        return False
    if _PREPOSITIONS & {ours[0], theirs[0]}:  # "is at 5" and "is in Rome" can both be true
        return ours[0] == theirs[0]
    numbers = all(any(word[-1].isdigit() for word in value) for value in (ours, theirs))
    role = "s" in old[:verb] or old[0] in ("my", "our")  # "my dentist is"; but "Ann is" many things
    return numbers or role or old[verb] in _ONE_VALUED


def _affirmed(words: list[str]) -> list[str]:
    return [word for word in words if word not in _NEGATIONS]


def _words(text: str) -> list[str]:
    folded = _CHANGE.sub(lambda said: "not" if said[0] == "no longer" else "", _folded(text))
    words = (word for word in _WORD.findall(folded) if word not in _FILLER)
    return [word if word in _COMMON else re.sub(r"(?<=\w\w[^s])s$", "", word) for word in words]


def _folded(text: str) -> str:
    folded = unicodedata.normalize("NFKC", text).casefold().replace("\u2019", "'")
    return re.sub("|".join(_CONTRACTED), lambda short: _CONTRACTED[short[0]], folded)
