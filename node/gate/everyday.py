"""The rules that `gate allow` and `gate forbid` write: one principal, and one command, folder, host or action."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from typing import Literal

import msgspec

from node.gate import editing
from node.gate.errors import PolicyError
from node.gate.policy import Policy
from node.gate.reader import quote
from node.gate.request import KINDS, Request, Value
from node.gate.syntax import Group, Matches, Role
from node.gate.values import ACTION, covering

DOMAIN = "Agents"

What = Literal["command", "read", "write", "host", "action"]

# For each: the action, the fact, its type, the test, and how a reason says it.
_KINDS: dict[What, tuple[str, str, str, str, str]] = {
    "command": ("shell.run", "command", "words", "starts", "run"),
    "read": ("file.read", "file", "path", "under", "read"),
    "write": ("file.write", "file", "path", "under", "write"),
    "host": ("net.fetch", "host", "hostname", "matches", "reach"),
    "action": ("", "action", "", "matches", "do"),
}


class Everyday(msgspec.Struct, frozen=True):
    kind: Literal["permit", "forbid"]
    who: str  # a principal, or the name of a kind, role or group
    what: What
    spellings: tuple[str, ...]  # a folder has two if a symbolic link leads to it; actions may be several

    @property
    def name(self) -> str:
        """The same for the same rule, so that adding it twice adds it once."""
        ending = hashlib.sha256(repr((self.who, self.what, self.spellings)).encode()).hexdigest()[:6]
        words = re.findall("[a-z0-9]+", self.spellings[0].lower())
        gist = "-".join(words[-2:] if self.what in ("read", "write") else words[:3])[:32].rstrip("-")
        verb = "allow" if self.kind == "permit" else "forbid"
        return "-".join(filter(None, (verb, _KINDS[self.what][4], gist, ending)))

    @property
    def reason(self) -> str:
        may = "may" if self.kind == "permit" else "may not"
        thing = ", ".join(self.spellings) if self.what == "action" else self.spellings[0]
        return f"{self.who} {may} {_KINDS[self.what][4]} {thing[:200]}"

    def form(self) -> str:
        if not all(text.isprintable() for text in (self.who, *self.spellings)):
            raise PolicyError(
                1, "a rule cannot name something that holds a line break or a control character"
            )
        if ":" not in self.who and not re.fullmatch(r"[\w-]+", self.who):
            raise PolicyError(1, "a principal is agent:NAME, a DID, or the name of a kind, role or group")
        action, fact, _, test, _ = _KINDS[self.what]
        who = f"(= principal {quote(self.who)})" if ":" in self.who else f"(is {self.who})"
        thing = f"({test} {fact} {' '.join(map(quote, self.spellings))})"
        when = f"(and {who} (= action {quote(action)}) {thing})" if action else f"(and {who} {thing})"
        return f"({self.kind} {self.name}\n  {quote(self.reason)}\n  :when {when})"

    def example(self, effects: Mapping[str, str] | None = None) -> Request:
        """A request that the rule is about. For a role or a group, it is that of any agent."""
        named = ":" in self.who or (self.who in KINDS and self.who not in ("agent", "peer"))
        who = self.who if named else "agent:any"
        action, fact, *_ = _KINDS[self.what]
        if effects and not action:
            action = min(covered(self.spellings[0], effects), key=lambda name: effects[name] != "read")
            return Request(action, who, facts={"effect": effects[action]})
        thing = self.spellings[0].replace("*", "any") if self.what == "host" else self.spellings[0]
        facts: dict[str, Value] = {"effect": "outside", fact: thing}
        return Request(action, who, facts=facts)


def covered(pattern: str, actions: Iterable[str]) -> list[str]:
    return [action for action in actions if pattern in covering(ACTION, action)]


def add(text: bytes, wanted: list[Everyday]) -> bytes:
    """The policy with those of the rules that it lacks, and the declarations that they need."""
    policy = Policy.parse(text)
    had = {rule.name for _, rule in editing.rules(policy)}
    new = [rule for rule in dict.fromkeys(wanted) if rule.name not in had]
    if not new:
        return text
    known = {
        *KINDS,
        *(found.name for at in policy.tree.branches for found in at.names if isinstance(found, Role | Group)),
    }
    for rule in new:
        if rule.who.replace("-", "_").isidentifier() and rule.who not in known:
            raise PolicyError(
                1, f"no kind, role or group is named `{rule.who}`; an agent is agent:{rule.who}"
            )
    if inside := [rule.form() for rule in new if rule.what == "action"]:
        text = editing.add(text, "\n\n".join(inside))
    if not (outside := [rule for rule in new if rule.what != "action"]):
        return text
    needed = dict.fromkeys(_KINDS[rule.what][1:3] for rule in outside)
    forms = [f"(declare {fact} {type_})" for fact, type_ in needed if fact not in policy.facts]
    forms += [rule.form() for rule in outside]
    return editing.add(text, "\n\n".join(forms), DOMAIN if _holds_every_outside_act(policy) else None)


def _holds_every_outside_act(policy: Policy) -> bool:
    """The owner may have given the title to something else, where a forbid would be lost."""
    return any(
        isinstance(selector, Matches) and selector.fact.name == "effect" and "outside" in selector.patterns
        for domain in policy.domains
        if domain.name == DOMAIN
        for selector in domain.selectors
    )
