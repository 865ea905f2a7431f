"""A policy's text to its checked tree."""

import re
import shlex

import msgspec

from node.gate.checker import Checker
from node.gate.errors import PolicyError
from node.gate.outline import TOP, Section, lines_of, read_outline
from node.gate.reader import Form
from node.gate.syntax import Rule, Selector
from node.gate.tree import FORMAT, Branch, Tree
from node.gate.values import PATH, WORDS

# The properties that map actions into a domain: the fact that each is matched against, and by which test.
PROPERTIES = {
    "ACTIONS": ("action", "matches"),
    "EFFECTS": ("effect", "matches"),
    "HOSTS": ("host", "matches"),
    "PATHS": ("file", "under"),
    "COMMANDS": ("command", "starts"),
}

_UP_TO_COMMA = re.compile(r"""(?:"[^"]*"|'[^']*'|[^,])+""")


def plant(text: str | bytes) -> Tree:
    sections = sections_of(text)
    checker = Checker((form for section in sections for form in section.forms), _titles(sections))
    branches = [_branch(section, checker) for section in sections]
    _check_reach(sections, branches)
    return Tree(FORMAT, checker.tilde, branches)


def sections_of(text: str | bytes) -> list[Section]:
    lines = lines_of(text)
    if is_yaml(lines):
        from node.gate.yaml_outline import read_yaml

        return read_yaml(lines, PROPERTIES)
    return read_outline(lines, PROPERTIES)


def is_yaml(lines: list[str]) -> bool:
    """The line that gives the version tells the two formats apart, whatever the file is called."""
    if any(line.lstrip()[:16].lower() == "#+policy_version" for line in lines):
        return False
    return any(re.match(r"""["']?(policy_version|domains|rules)["']?\s*:""", line, re.I) for line in lines)


def _branch(section: Section, checker: Checker) -> Branch:
    statements = [checker.statement(form) for form in section.forms]
    selectors = (_selector(*found, checker) for found in section.properties)
    return Branch(
        section.title,
        section.parent,
        tuple(selector for selector in selectors if selector),
        tuple(statement for statement in statements if not isinstance(statement, Rule)),
        msgspec.msgpack.encode([statement for statement in statements if isinstance(statement, Rule)]),
    )


def _selector(name: str, value: str | list[str], line: int, checker: Checker) -> Selector | None:
    fact_name, test = PROPERTIES[name]
    fact, needed = checker.facts.get(fact_name), {"under": PATH, "starts": WORDS}.get(test)
    if fact is None or fact.type.base is not str or needed not in (None, fact.type):
        type_ = needed.name if needed else "text"
        raise PolicyError(line, f":{name}: needs the fact `{fact_name}`, declared as {type_}")
    patterns = _patterns(test, value, line) if isinstance(value, str) else value
    return checker.selector(test, fact, [Form(text, line) for text in patterns]) if patterns else None


def _patterns(test: str, value: str, line: int) -> list[str]:
    """Commas part patterns, and so do spaces, except in a command or between quotes."""
    pieces = [piece.strip() for piece in _UP_TO_COMMA.findall(value) if not piece.isspace()]
    try:
        words = [shlex.split(" ".join(piece.split("\xa0"))) for piece in pieces]
    except ValueError:
        raise PolicyError(line, "a quote is not closed") from None
    if test != "starts":
        return [word for piece in words for word in piece]
    # `"git push" "rm"` is two commands, not one whose program has a space in its name.
    quoted = [bool(piece) and " " in piece[0] for piece in words]
    return [
        command
        for piece, several in zip(words, quoted, strict=True)
        for command in (piece if several else [shlex.join(piece)])
    ]


def _titles(sections: list[Section]) -> set[str]:
    titles = set()
    for section in sections:
        if section.title in titles:
            owner = "the top of the file" if section.title == TOP else "an earlier heading"
            raise PolicyError(section.line, f"`{section.title}` already names {owner}; choose another title")
        titles.add(section.title)
    return titles


def _check_reach(sections: list[Section], branches: list[Branch]) -> None:
    """Refuse rules under a heading into which nothing is mapped: they would never apply."""
    reached = {0}
    for position, section in reversed(list(enumerate(sections))):
        if section.properties or position in reached:
            reached |= {position, section.parent or 0}
    for position, (section, branch) in enumerate(zip(sections, branches, strict=True)):
        if position not in reached and branch.unpacked():
            raise PolicyError(
                section.line,
                f"no action reaches the rules of `{section.title}`; give the heading a property such as "
                "`:ACTIONS: *`",
            )
