"""A YAML file as the same sections that an Org file gives.

    policy_version: 1
    rules: |
      (declare file path)
    domains:
      Projects:
        paths: [~/src]
        rules: |
          (permit …)
        domains: …

Only the document's nodes are read, and every scalar is text: no tag builds anything, and `no` is not false.
Whatever YAML would let drop a rule unnoticed, such as a repeated key, is an error.
"""

from collections.abc import Collection, Iterator
from typing import Any

import yaml

from node.gate.errors import PolicyError, unknown
from node.gate.outline import MAX_LEVEL, MAX_TITLE, TOP, VERSION, Section
from node.gate.reader import read


class _Loader(yaml.BaseLoader):
    """Refuses aliases, by which a small file can stand for a huge one, and endless nesting."""

    depth = 0

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        line = self.peek_event().start_mark.line + 1  # type: ignore[no-untyped-call]
        if self.check_event(yaml.AliasEvent):
            raise PolicyError(line, "aliases are not read; put a pattern that starts with `*` in quotes")
        if self.depth > 2 * MAX_LEVEL + 2:
            raise PolicyError(line, f"domains are nested more than {MAX_LEVEL} deep")
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def read_yaml(lines: list[str], properties: Collection[str]) -> list[Section]:
    """The sections in order, the first being `TOP`. Domains may have the named `properties`."""
    root = _compose(lines)
    versions = [value for key, _, value in _entries(root) if key.lower() == "policy_version"]
    if not versions or not versions[0].value:
        raise PolicyError(1, f"this is not a policy: it lacks the line `policy_version: {VERSION}`")
    if versions[0].value != VERSION:
        cause = f"this node reads only policy version {VERSION}; a later one needs an upgrade"
        raise PolicyError(_line(versions[0]), cause)
    sections = [Section(TOP, 1, 0, None)]
    _fill(sections, root, ["policy_version"], [name.lower() for name in properties])
    return sections


def _compose(lines: list[str]) -> yaml.Node:
    for number, line in enumerate(lines, 1):
        if odd := {"\u2028", "\u2029", "\ufffe", "\uffff", "\v", "\f"}.intersection(line):
            raise PolicyError(number, f"remove the character U+{ord(min(odd)):04X}, which YAML misreads")
    try:
        root = yaml.compose("\n".join(lines).removesuffix("\n") + "\n", _Loader)
    except PolicyError:
        raise
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        advice = "; put a pattern that starts with `*` in quotes" * ("alias" in (error.context or ""))
        line_number = min(mark.line + 1 if mark else 1, len(lines))
        raise PolicyError(line_number, f"this is not YAML: {error.problem}{advice}") from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:  # such as an escape that is no character
        raise PolicyError(1, f"this is not YAML: {error}") from None
    if root is None:
        raise PolicyError(1, "this is not a policy: it is empty")
    return root


def _fill(sections: list[Section], node: yaml.Node, own: list[str], properties: list[str]) -> None:
    """Read `node` into the last section, and add those below it. It may have the keys in `own`."""
    position, section = len(sections) - 1, sections[-1]
    if isinstance(node, yaml.MappingNode):
        section.stop, section.indent = node.end_mark.line + 1, node.start_mark.column
    for written, key, value in _entries(node):
        match name := written.lower():
            case "rules":
                _rules(value, section)
            case "domains":
                for title, heading, body in _entries(value):
                    sections.append(_section(title, heading, section.level + 1, position))
                    _fill(sections, body, properties, properties)
            case _ if name not in (*own, "description"):
                raise unknown(_line(key), "key", written, [*own, "rules", "domains", "description"])
            case _ if name in properties:
                section.properties.append((name.upper(), _patterns(value), _line(key)))


def _section(title: str, key: yaml.Node, level: int, parent: int) -> Section:
    if not 0 < len(title) <= MAX_TITLE or not title.isprintable():
        raise PolicyError(_line(key), f"a domain needs a title of 1 to {MAX_TITLE} printable characters")
    return Section(title, _line(key), level, parent, stop=_line(key) + 1, indent=key.start_mark.column + 2)


def _rules(node: yaml.Node, section: Section) -> None:
    if not isinstance(node, yaml.ScalarNode) or node.style != "|":
        raise PolicyError(_line(node), "write `rules: |`, and the forms on indented lines below it")
    text, start = node.value.rstrip(), _line(node) + 1
    section.forms += read(text, start)
    section.blocks.append(range(start, start + text.count("\n") + bool(text)))


def _patterns(node: yaml.Node) -> str | list[str]:
    """A list has one pattern in each item. A single text is split as an Org property is."""
    items = node.value if isinstance(node, yaml.SequenceNode) else [node]
    for item in items:
        if not isinstance(item, yaml.ScalarNode) or not item.value.replace("\xa0", " ").isprintable():
            raise PolicyError(_line(item), "expected a pattern, or a list of patterns, each on one line")
    return [item.value for item in items] if isinstance(node, yaml.SequenceNode) else str(node.value)


def _entries(node: yaml.Node) -> Iterator[tuple[str, yaml.Node, yaml.Node]]:
    """Each key as text, the key, and its value. An empty value has none."""
    if isinstance(node, yaml.ScalarNode) and not node.value:
        return
    if not isinstance(node, yaml.MappingNode):
        raise PolicyError(_line(node), "expected lines of the form `key: value`")
    seen: dict[str, int] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise PolicyError(_line(key), "a key must be plain text")
        if (name := " ".join(key.value.split())) in seen:
            raise PolicyError(_line(key), f"`{name[:MAX_TITLE]}` is already given on line {seen[name]}")
        seen[name] = _line(key)
        yield name, key, value


def _line(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1
