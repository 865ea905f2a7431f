"""A policy: its tree of domains, indexed so that a request meets only the rules that concern it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Self

import msgspec

from node.gate.checker import Checker, checked_pattern
from node.gate.closures import Closure, compile_rule, read_fact
from node.gate.errors import PolicyError
from node.gate.outline import TOP, Section, read_outline
from node.gate.request import Decision, Request, Value
from node.gate.syntax import Fact, Group, Role, Rule, Statement
from node.gate.values import covering

# The properties that map actions into a domain, and the fact that each is matched against.
_SELECTORS = {"ACTIONS": "action", "EFFECTS": "effect", "HOSTS": "host"}
_OPTIONAL_FACTS = ("host",)  # an action without one matches none of its patterns; the others are required


class Domain(msgspec.Struct, frozen=True):
    name: str
    lineage: tuple[int, ...]  # its ancestors and itself, as positions in `Policy.domains`
    statements: list[Statement]
    rules: dict[str, list[tuple[Closure, Decision]]]  # by kind, each with the decision that it gives


class Policy:
    """Checked and compiled. Make one with `parse`, and give it to `decide`."""

    def __init__(self, sections: list[Section]) -> None:
        forms = (form for section in sections for form in section.forms)
        checker = Checker(forms, _titles(sections))
        self.domains: list[Domain] = []
        self._selected: dict[Fact, dict[str, set[int]]] = {}  # fact, pattern: domains and their ancestors
        self._roles: set[str] = set()
        self._groups_of_principal: dict[str, list[str]] = {}
        self._groups_including: dict[str, list[str]] = {}
        for section in sections:
            self._add(section, checker)
        self._check_reach(sections)

    @classmethod
    def parse(cls, text: str | bytes) -> Self:
        """Read a policy from its text or its file's bytes, or raise `PolicyError`."""
        return cls(read_outline(text, _SELECTORS))

    def domains_of(self, facts: Mapping[str, Value]) -> list[Domain]:
        """Every domain that matches, and their ancestors, in the order of the file."""
        found = {0}
        for fact, selected in self._selected.items():
            if fact.name in facts or fact.name not in _OPTIONAL_FACTS:
                for pattern in covering(fact.type, str(read_fact(fact, facts))):
                    found.update(selected.get(pattern, ()))
        return [self.domains[position] for position in sorted(found)]

    def who(self, request: Request) -> set[str]:
        """The principal's kind, its declared roles, and every group that it is in, however indirectly."""
        found: set[str] = set()
        waiting = [request.kind, *self._roles.intersection(request.roles)]
        waiting += self._groups_of_principal.get(request.principal, ())
        while waiting:
            if (name := waiting.pop()) not in found:
                found.add(name)
                waiting += self._groups_including.get(name, ())
        return found

    def _add(self, section: Section, checker: Checker) -> None:
        ancestors = () if section.parent is None else self.domains[section.parent].lineage
        statements = [checker.statement(form) for form in section.forms]
        domain = Domain(section.title, (*ancestors, len(self.domains)), statements, {})
        self.domains.append(domain)
        for name, patterns, line in section.properties:
            fact = checker.facts.get(_SELECTORS[name])
            if fact is None or fact.type.base is not str:
                raise PolicyError(line, f":{name}: needs the fact `{_SELECTORS[name]}`, declared as text")
            for text in patterns.replace(",", " ").split():
                pattern = checked_pattern(fact.type, text, line)
                self._selected.setdefault(fact, {}).setdefault(pattern, set()).update(domain.lineage)
        for statement in statements:
            match statement:
                case Rule(kind):
                    compiled = (compile_rule(statement), _decision(statement, domain))
                    domain.rules.setdefault(kind, []).append(compiled)
                case Role(name):
                    self._roles.add(name)
                case Group(name, principals, includes):
                    for principal in principals:
                        self._groups_of_principal.setdefault(principal, []).append(name)
                    for included in includes:
                        self._groups_including.setdefault(included, []).append(name)

    def _check_reach(self, sections: list[Section]) -> None:
        """Refuse rules under a heading into which nothing is mapped: they would never apply."""
        pairs = list(zip(sections, self.domains, strict=True))
        reached = {0}.union(*(domain.lineage for section, domain in pairs if section.properties))
        for position, (section, domain) in enumerate(pairs):
            if domain.rules and position not in reached:
                raise PolicyError(
                    section.line,
                    f"no action reaches the rules of `{domain.name}`; give the heading a property such as "
                    "`:ACTIONS: *`",
                )


def default_policy_text() -> str:
    """The policy that is in force until the owner adopts another."""
    return Path(__file__).with_name("default.org").read_text(encoding="utf-8")


def _titles(sections: list[Section]) -> set[str]:
    titles = set()
    for section in sections:
        if section.title in titles:
            owner = "the top of the file" if section.title == TOP else "an earlier heading"
            raise PolicyError(section.line, f"`{section.title}` already names {owner}; choose another title")
        titles.add(section.title)
    return titles


def _decision(rule: Rule, domain: Domain) -> Decision:
    return Decision(
        permit=rule.kind == "permit",
        layer="boundary" if rule.kind == "boundary" else "constraint",
        domain=domain.name,
        rule=rule.name,
        reason=rule.reason,
        hint=rule.hint,
    )
