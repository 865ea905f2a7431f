"""The typed tree of the rule language, and its printer.

Only the checker builds these nodes, so whoever walks them may assume that they are well typed. They hold no
line numbers: checking what `show` prints gives an equal tree.
"""

from typing import assert_never

import msgspec

from node.gate.reader import quote
from node.gate.request import Value
from node.gate.values import Type


class Node(msgspec.Struct, frozen=True, tag_field="node", array_like=True):
    pass


class Constant(Node, frozen=True):
    value: Value


class Fact(Node, frozen=True):
    name: str
    type: Type


class Call(Node, frozen=True):
    """A connective or a comparison."""

    operator: str
    arguments: "tuple[Expression, ...]"


class OneOf(Node, frozen=True):
    fact: Fact
    values: tuple[Value, ...]


class Matches(Node, frozen=True):
    fact: Fact
    patterns: tuple[str, ...]


class Under(Node, frozen=True):
    """A path is one of these folders or lies below one, by whole segments."""

    fact: Fact
    folders: tuple[str, ...]


class HasSegment(Node, frozen=True):
    """Some segment of a path matches one of these, as `values.segment_matches` says."""

    fact: Fact
    patterns: tuple[str, ...]


class Starts(Node, frozen=True):
    """A command's first words are those of one of these, which `values.words` splits."""

    fact: Fact
    prefixes: tuple[str, ...]


class HasWord(Node, frozen=True):
    fact: Fact
    words: tuple[str, ...]


class Related(Node, frozen=True):
    """A chain of one or more links leads from `source` to `target`. `Policy.unfold` writes it out."""

    relation: str
    source: Fact
    target: Fact | Constant


class Carries(Node, frozen=True):
    fact: Fact


class Is(Node, frozen=True):
    """The principal is of this kind, has this role or is in this group."""

    name: str


class Within(Node, frozen=True):
    domain: str


Selector = Matches | Under | Starts
Expression = (
    Constant | Fact | Call | OneOf | Selector | HasSegment | HasWord | Related | Carries | Is | Within
)

TRUE = Constant(True)
NOT_OWNER = Call("not", (Is("owner"),))


class Rule(Node, frozen=True):
    """A boundary denies where `scope` holds and `require` does not. Permits and forbids have no `require`."""

    kind: str
    name: str
    reason: str
    hint: str = ""
    when: Expression = TRUE
    require: Expression | None = None
    conjecture: Expression | None = None  # claimed of whatever the boundary lets through; never evaluated
    spares_owner: bool = False

    @property
    def scope(self) -> Expression:
        """`when`, less the owner if the rule spares them."""
        return Call("and", (NOT_OWNER, self.when)) if self.spares_owner else self.when


class Declaration(Node, frozen=True):
    fact: Fact


class Role(Node, frozen=True):
    name: str


class Group(Node, frozen=True):
    """Its members are these principals, and everyone of the kinds, roles and groups that it includes."""

    name: str
    principals: tuple[str, ...]
    includes: tuple[str, ...]


class Relation(Node, frozen=True):
    name: str
    links: tuple[tuple[str, str], ...]


Statement = Rule | Declaration | Role | Group | Relation


def show(node: Expression | Statement) -> str:
    """The node as source text."""
    match node:
        case Constant(value):
            return literal(value)
        case Fact(name):
            return name
        case Call(operator, arguments):
            return _list(operator, *map(show, arguments))
        case OneOf(fact, values):
            return _list("one-of", fact.name, *map(literal, values))
        case Matches(fact, patterns):
            return _list("matches", fact.name, *map(quote, patterns))
        case Under(fact, folders):
            return _list("under", fact.name, *map(quote, folders))
        case HasSegment(fact, patterns):
            return _list("has-segment", fact.name, *map(quote, patterns))
        case Starts(fact, prefixes):
            return _list("starts", fact.name, *map(quote, prefixes))
        case HasWord(fact, words):
            return _list("has-word", fact.name, *map(quote, words))
        case Related(relation, source, target):
            return _list("related", relation, source.name, show(target))
        case Carries(fact):
            return _list("carries", fact.name)
        case Is(name):
            return _list("is", name)
        case Within(domain):
            return _list("within", quote(domain))
        case Rule(kind, name, reason, hint, when, require, conjecture, spares_owner):
            options = [":when", show(when)]
            options += [":require", show(require)] if require else []
            options += [":conjecture", show(conjecture)] if conjecture else []
            options += [":spares-owner"] if spares_owner else []
            options += [":hint", quote(hint)] if hint else []
            return _list(kind, name, quote(reason), *options)
        case Declaration(fact):
            choices = [*map(quote, fact.type.choices)]
            return _list("declare", fact.name, _list("one-of", *choices) if choices else fact.type.name)
        case Role(name):
            return _list("role", name)
        case Group(name, principals, includes):
            return _list("group", name, *map(quote, principals), *includes)
        case Relation(name, links):
            return _list("relation", name, *(_list(*map(quote, link)) for link in links))
        case _:
            assert_never(node)


def _list(*items: str) -> str:
    return f"({' '.join(items)})"


def literal(value: Value) -> str:
    """A value as a rule spells it."""
    return quote(value) if isinstance(value, str) else str(value).lower()
