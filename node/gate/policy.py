"""A policy: its tree of domains, indexed so that a request meets only the rules that concern it."""

import contextlib
import copy
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Self

from dag.errors import Invalid
from node.gate.closures import Context
from node.gate.index import Index, keys_of
from node.gate.request import Decision, Request, Value
from node.gate.snapshot import Snapshot
from node.gate.syntax import (
    Call,
    Constant,
    Expression,
    Fact,
    Group,
    OneOf,
    Related,
    Relation,
    Role,
    Rule,
    Statement,
)
from node.gate.tree import Branch, Tree
from node.gate.values import BUILT_IN, canonical, covering

# An action that lacks one of these matches none of a heading's patterns for it. The others are required.
OPTIONAL_FACTS = ("host", "file", "command")


class Domain:
    """A heading. Its rules are unpacked and indexed only when a request first falls in it."""

    def __init__(self, branch: Branch, lineage: tuple[int, ...]) -> None:
        self.name = branch.name
        self.lineage = lineage  # its ancestors and itself, as positions in `Policy.domains`
        self.selectors = branch.selectors  # one that holds puts a request here, and in the ancestors
        self._branch = branch

    @cached_property
    def statements(self) -> list[Statement]:
        return [*self._branch.names, *self.rules]

    @cached_property
    def rules(self) -> list[Rule]:
        return self._branch.unpacked()

    @cached_property
    def index(self) -> Index:
        return Index(self.rules, self.name)


class Memo:
    """Decisions already made, by the `likeness` of their requests."""

    def __init__(self) -> None:
        self.likeness: Callable[[Request], Hashable | None] | None = None
        self.decisions: dict[Hashable, Decision] = {}
        self.asked = 0


class Policy:
    """Checked, and ready to judge. Make one with `parse`, and give it to `decide`."""

    def __init__(self, tree: Tree) -> None:
        self.tree = tree
        self.snapshot = Snapshot()
        self.memo = Memo()
        self.domains: list[Domain] = []
        self.facts = {name: Fact(name, type_) for name, type_ in BUILT_IN.items()}
        self._selected: dict[Fact, dict[Value, set[int]]] = {}  # fact, pattern: domains and their ancestors
        self._roles: set[str] = set()
        self._groups_of_principal: dict[str, list[str]] = {}
        self._groups_including: dict[str, list[str]] = {}
        self._links: dict[str, dict[str, list[str]]] = {}
        for branch in tree.branches:
            self._add(branch)

    @classmethod
    def parse(cls, text: str | bytes) -> Self:
        """Read a policy, in Org or YAML, from its text or its file's bytes, or raise `PolicyError`."""
        from node.gate.planting import plant

        return cls(plant(text))

    def given(self, snapshot: Snapshot) -> Self:
        """The same rules, judging with these envelopes and facts."""
        other = copy.copy(self)
        other.snapshot, other.memo = snapshot, Memo()
        return other

    def domains_of(self, facts: Mapping[str, Value]) -> list[Domain]:
        """Every domain that matches, and their ancestors, in the order of the file."""
        return self.locate(Context(facts, (), (), self.related))

    def locate(self, context: Context) -> list[Domain]:
        found = {0}
        for fact, selected in self._selected.items():
            if fact.name in context.facts or fact.name not in OPTIONAL_FACTS:
                for pattern in covering(fact.type, str(context.read(fact))):
                    if pattern in selected:
                        found |= selected[pattern]
        return [self.domains[position] for position in sorted(found)]

    def who(self, request: Request) -> set[str]:
        """The principal's kind, its declared roles, and every group that it is in, however indirectly."""
        roles = self._roles.intersection((*request.roles, *self.snapshot.roles.get(request.principal, ())))
        direct = [request.kind, *roles, *self._groups_of_principal.get(request.principal, ())]
        return _reached(direct, self._groups_including)

    def related(self, relation: str, source: str) -> set[str]:
        """Everything to which a chain of links, the policy's or the snapshot's, leads from `source`."""
        links = (self._links.get(relation, {}), self.snapshot.relations.get(relation, {}))
        return _reached([target for part in links for target in part.get(source, ())], *links)

    def tests(self) -> Iterator[Expression]:
        """All that a decision may evaluate."""
        for domain in self.domains:
            yield from domain.selectors
            for rule in domain.rules:
                yield from (rule.scope, rule.require) if rule.require else (rule.scope,)

    def unfold(self, test: Related) -> Expression:
        """A test that means the same, errors included, with the relation written out."""
        sources = {*self._links.get(test.relation, ()), *self.snapshot.relations.get(test.relation, ())}
        cases: list[Expression] = [Constant(False)]
        for source in _fitting(sources, test.source):
            here, targets = OneOf(test.source, (source,)), self.related(test.relation, source)
            if isinstance(test.target, Fact) and (fitting := _fitting(targets, test.target)):
                cases.append(Call("and", (here, OneOf(test.target, tuple(fitting)))))
            elif isinstance(test.target, Constant) and test.target.value in targets:
                cases.append(here)
        read = [Call("=", (side, side)) for side in (test.source, test.target) if isinstance(side, Fact)]
        return Call("and", (*read, Call("or", tuple(cases))))

    def _add(self, branch: Branch) -> None:
        ancestors = () if branch.parent is None else self.domains[branch.parent].lineage
        domain = Domain(branch, (*ancestors, len(self.domains)))
        self.domains.append(domain)
        for selector in branch.selectors:
            for pattern in keys_of(selector):
                self._selected.setdefault(selector.fact, {}).setdefault(pattern, set()).update(domain.lineage)
        for statement in branch.names:
            match statement:
                case Role(name):
                    self._roles.add(name)
                case Group(name, principals, includes):
                    for principal in principals:
                        self._groups_of_principal.setdefault(principal, []).append(name)
                    for included in includes:
                        self._groups_including.setdefault(included, []).append(name)
                case Relation(name, links):
                    for source, target in links:
                        self._links.setdefault(name, {}).setdefault(source, []).append(target)
                case _:
                    self.facts[statement.fact.name] = statement.fact


def default_policy_text() -> str:
    """The policy that is in force until the owner adopts another."""
    from pathlib import Path

    return Path(__file__).with_name("default.org").read_text(encoding="utf-8")


def _fitting(names: Iterable[str], fact: Fact) -> list[str]:
    """Those that the fact can have as its value."""
    found = []
    for name in sorted(names):
        with contextlib.suppress(Invalid):
            found.append(str(canonical(fact.type, name)))
    return found


def _reached(waiting: list[str], *links: Mapping[str, Iterable[str]]) -> set[str]:
    """Those that wait, and all that links lead to from them. Cycles do no harm."""
    found: set[str] = set()
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            for part in links:
                waiting += part.get(name, ())
    return found
