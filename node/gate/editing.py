"""Add a form to a policy's text, replace one or take it out, and leave every other byte as its author wrote it.

Each edit is checked by reading the result: it must be a good policy that differs by just those forms. So
nothing inside a form, whoever wrote it, can become a heading, a property or another rule.
"""

import codecs
import json
import re
from collections.abc import Mapping, Sequence
from typing import AnyStr, NamedTuple, cast

from node.gate.errors import PolicyError, unknown
from node.gate.outline import TOP, Section, lines_of
from node.gate.planting import is_yaml, plant, sections_of
from node.gate.policy import Policy
from node.gate.reader import Form, Word, read, spans
from node.gate.syntax import Rule

YOUR_RULES = "Your rules"
RULE_KINDS = ("boundary", "permit", "forbid")


class Placed(NamedTuple):
    domain: str
    rule: Rule


class Written(NamedTuple):
    """A form at the top of a block, as its author laid it out."""

    domain: str
    kind: str  # its first word
    name: str
    source: str
    meaning: object  # equal for forms that differ only in layout and comments


def written(text: str | bytes) -> list[Written]:
    """Every form of a good policy, in the order of the file."""
    page = _Page(text)
    return [
        Written(section.title, *_head(form), source, _bare(form))
        for section in page.sections.values()
        for form, source in zip(section.forms, page.sources(section), strict=True)
    ]


def rules(policy: Policy) -> list[Placed]:
    """In the order of the file."""
    return [Placed(domain.name, rule) for domain in policy.domains for rule in domain.rules]


def add(
    text: AnyStr, form: str, domain: str | None = None, mapped: Mapping[str, str] | None = None
) -> AnyStr:
    """The policy with `form` at the end of `domain`, or where it meets every action; or `PolicyError`.

    If there is no such domain, one is made with the properties in `mapped`, such as `{"ACTIONS": "*"}`.
    """
    new = lines_of(form.strip())
    if not (forms := read("\n".join(new))):
        raise PolicyError(1, "there is no form to add")
    page = _Page(text)
    domain = domain or page.everywhere()
    if domain not in page.sections:
        if not mapped:
            raise unknown(1, "domain", domain, page.sections)
        page = _Page(page.with_domain(domain, mapped))
    expected = page.meaning()
    expected[domain] += map(_bare, forms)
    return cast(AnyStr, _checked(page.with_lines(page.sections[domain], new), expected))


def remove(text: AnyStr, name: str) -> AnyStr:
    """The policy without the rule of that name; or `PolicyError`. Comments around the rule stay."""
    page = _Page(text)
    named = {_rule_name(form): (at, form) for at in page.sections.values() for form in at.forms}
    if not name or name not in named:
        raise unknown(1, "rule", name, filter(None, named))
    section, form = named[name]
    expected = page.meaning()
    expected[section.title].remove(_bare(form))
    return cast(AnyStr, _checked(page.without(section, form), expected))


def replace(text: AnyStr, old: Written, form: str) -> AnyStr:
    """The policy with `form` where `old` stands; or `PolicyError`."""
    page = _Page(text)
    section = page.sections[old.domain]
    place = [_head(each) for each in section.forms].index((old.kind, old.name))
    expected = page.meaning()
    expected[old.domain][place + 1 : place + 2] = map(_bare, read(form))
    return cast(AnyStr, _checked(page.without(section, section.forms[place], lines_of(form)), expected))


def remark(text: AnyStr, opening: str, rest: str) -> AnyStr:
    """The policy with one comment that starts with `opening`, in place of any that it had."""
    page = _Page(text)
    return cast(AnyStr, _checked(page.with_remark(f"# {opening}", rest), page.meaning()))


class _Page:
    """A policy's lines, each with its own line end. Line N is `lines[N - 1]`."""

    def __init__(self, text: str | bytes) -> None:
        self.sections = {section.title: section for section in sections_of(text)}
        self.yaml = is_yaml(lines_of(text))
        self.encoding = None if isinstance(text, str) else _encoding(text)
        source = text if isinstance(text, str) else text.decode(self.encoding or "")
        self.end = found[0] if (found := re.search(r"\r\n|\r|\n", source)) else "\n"
        self.mark = source[: len(source) - len(source.lstrip("\ufeff"))]
        self.lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", source.lstrip("\ufeff"))
        self.margin = min((_indent(line) for line in self.lines if line.strip()), key=len)

    def meaning(self) -> dict[str, list[object]]:
        return {
            title: [[found[:2] for found in section.properties], *map(_bare, section.forms)]
            for title, section in self.sections.items()
        }

    def sources(self, section: Section) -> list[str]:
        bodies = ["".join(self.lines[block.start - 1 : block.stop - 1]) for block in section.blocks]
        return [body[start:stop] for body in bodies for start, stop in spans(body)]

    def everywhere(self) -> str:
        yours = self.sections.get(YOUR_RULES)
        given = [(name, "".join(value).strip()) for name, value, _ in yours.properties] if yours else []
        return YOUR_RULES if ("ACTIONS", "*") in given else TOP

    def with_lines(self, section: Section, new: list[str]) -> str | bytes:
        if section.blocks:
            block = section.blocks[-1]
            filled = [line for line in self.lines[block.start - 1 : block.stop - 1] if line.strip()]
            indent = _indent(filled[0]) if filled else self.margin + " " * (section.indent + 2) * self.yaml
            return self._insert(block.stop, [""] * bool(filled) + new, indent)
        if self.yaml:
            body = ["rules: |", *(f"  {line}" for line in new)]
            return self._insert(section.stop, body, self.margin + " " * section.indent)
        return self._insert(section.stop, ["#+begin_src lisp", *new, "#+end_src", ""], self.margin)

    def with_domain(self, title: str, mapped: Mapping[str, str]) -> str | bytes:
        if not self.yaml:
            drawer = [f":{name}: {value}" for name, value in mapped.items()]
            heading = ["", f"* {title}", ":PROPERTIES:", *drawer, ":END:", ""]
            return self._insert(len(self.lines) + 1, heading, self.margin)
        entry = [f"{json.dumps(title, ensure_ascii=False)}:"]
        entry += [f"  {name.lower()}: {json.dumps(value)}" for name, value in mapped.items()]
        if children := [section for section in self.sections.values() if section.parent == 0]:
            return self._insert(children[-1].stop, entry, _indent(self.lines[children[-1].line - 1]))
        entry = ["domains:", *(f"  {line}" for line in entry)]
        return self._insert(self.sections[TOP].stop, entry, self.margin)

    def with_remark(self, opening: str, rest: str) -> str | bytes:
        self.lines = [line for line in self.lines if not line.lstrip().startswith(opening)]
        return self._insert(len(self.lines) + 1, [f"{opening}{rest}"], self.margin)

    def without(self, section: Section, form: Form, instead: Sequence[str] = ()) -> str | bytes:
        block = next(block for block in section.blocks if form.line in block)
        place = [other is form for other in section.forms if other.line in block].index(True)
        body = "".join(self.lines[block.start - 1 : block.stop - 1])
        start, stop = spans(body)[place]
        before, after = body[:start], body[stop:]
        if instead:
            before += (self.end + _indent(self.lines[form.line - 1])).join(instead)
        elif (rest := re.match(r"[ \t]*(?:\r\n|\r|\n|\Z)", after)) and before.rstrip(" \t")[-1:] in "\r\n":
            before, after = before.rstrip(" \t"), after[rest.end() :]
            before = before.removesuffix(self.end) if before.endswith(self.end * 2) else before
        return self._text([*self.lines[: block.start - 1], before, after, *self.lines[block.stop - 1 :]])

    def _insert(self, line: int, new: list[str], indent: str) -> str | bytes:
        before = self.lines[: line - 1]
        before += [self.end] * (not before[-1].endswith(("\r", "\n"))) if before else []
        added = [(indent + text if text else "") + self.end for text in new]
        return self._text([*before, *added, *self.lines[line - 1 :]])

    def _text(self, lines: list[str]) -> str | bytes:
        text = self.mark + "".join(lines)
        return text.encode(self.encoding) if self.encoding else text


def _checked(text: str | bytes, expected: dict[str, list[object]]) -> str | bytes:
    try:
        faithful = _Page(text).meaning() == expected
    except PolicyError:
        faithful = False
    if not faithful:
        raise PolicyError(1, "that would change the file's structure as well; edit the file by hand")
    plant(text)
    return text


def _encoding(data: bytes) -> str:
    """One that keeps the byte order, and the mark of it."""
    return {codecs.BOM_UTF16_LE: "utf-16-le", codecs.BOM_UTF16_BE: "utf-16-be"}.get(data[:2], "utf-8")


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip())]


def _bare(form: Form) -> object:
    """A form without its lines. In a reason or a hint, indentation means nothing."""
    if not isinstance(form.value, list):
        return form.value
    items = [_bare(item) for item in form.value]
    for position, item in enumerate(items):
        if (
            isinstance(item, str)
            and _rule_name(form)
            and (position == 2 or items[position - 1] == Word(":hint"))
        ):
            items[position] = item.split()
    return items


def _head(form: Form) -> tuple[str, str]:
    match form.value:
        case [Form(Word(kind)), Form(Word(name)), *_]:
            return kind, name
    return "", ""


def _rule_name(form: Form) -> str:
    kind, name = _head(form)
    return name if kind in RULE_KINDS else ""
