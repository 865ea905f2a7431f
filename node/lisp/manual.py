"""What `(help)` says. It is made from the declarations, so it covers other people's services too."""

import itertools
import textwrap
from typing import Any

from node.catalogue import Catalogue, Entry, Schema, guess
from node.errors import NotFound
from node.lisp.library import LIBRARY
from node.lisp.notation import WIDTH, show

SPECIAL_FORMS = {
    "if": "(if TEST THEN [ELSE]) False, nil, zero and whatever is empty are false.",
    "and": "(and X...) The first that is false, or the last.",
    "or": "(or X...) The first that is true, or the last.",
    "do": "(do X...) Each in turn, giving the last.",
    "def": "(def NAME X) Keep a value for the rest of the session.",
    "let": "(let ((NAME X)...) BODY...) Name values within BODY.",
    "fn": "(fn (NAME...) BODY...) Make a function.",
    "lambda": "(lambda (NAME...) BODY...) The same as fn.",
    "->": "(-> X STAGE...) Pass X through each stage, as its last argument.",
    "try": "(try X [ELSE]) X; or if it fails ELSE, where `error` has a code and a message.",
    "help": '(help [NAME]) Explain one name; or list the actions that match, as in (help "memex").',
}
HELPS = SPECIAL_FORMS | {name: builtin.help for name, builtin in LIBRARY.items()}


def manual(catalogue: Catalogue, topic: str = "") -> str:
    if not topic:
        return _overview(catalogue)
    if topic in catalogue:
        return _page(catalogue[topic])
    if topic in HELPS:
        return HELPS[topic]
    found = [entry for entry in catalogue.values() if entry.name.startswith(f"{topic}.")] or [
        entry for entry in catalogue.values() if topic.lower() in f"{entry.name} {entry.help}".lower()
    ]
    if not found:
        raise NotFound(f"Nothing matches `{topic[:80]}`.", f"{guess(topic, [*catalogue, *HELPS])}Try (help).")
    return "\n".join(f"{entry.usage}\n    {entry.summary}" for entry in found)


def _overview(catalogue: Catalogue) -> str:
    groups = (name for name, _ in itertools.groupby(name.partition(".")[0] for name in catalogue))
    rows = {"Actions": groups, "Functions": iter(LIBRARY), "Forms": iter(SPECIAL_FORMS)}
    lines = (
        textwrap.fill(f"{title + ':':11}{' '.join(words)}", WIDTH, subsequent_indent=" " * 11)
        for title, words in rows.items()
    )
    example = '(-> (memex.search "tides" :limit 3) (map :title))'
    advice = "(help memex) lists a group of actions, and (help memex.search) explains one."
    return "\n".join([f"Every action is a function, and results compose: {example}", advice, "", *lines])


def _page(entry: Entry) -> str:
    lines = [entry.usage, "", entry.help, ""]
    for name, schema in entry.schema.get("properties", {}).items():
        default = schema.get("default")
        lines.append(f"  :{name}  {_type(schema)}" + (f", {show(default)} if not given" if default else ""))
    return "\n".join([*lines, f"  gives  {_type(entry.result_schema)}", f"  effect  {entry.effect}"])


def _type(schema: Schema) -> str:
    """A JSON Schema in a few words."""
    part: Any
    match schema:
        case {"anyOf": part}:
            return " or ".join(dict.fromkeys(_type(each) for each in part if each != {"type": "null"}))
        case {"required": ["base64"]}:
            return "bytes"
        case {"enum": part}:
            return " or ".join(map(show, part))
        case {"format": "date-time"}:
            return "moment"
        case {"items": dict(part)}:
            return f"list of {_type(part)}"
        case {"properties": {"items": dict(part)}}:
            return _type(part)
        case {"properties": dict(part)}:
            return f"(record {' '.join(f':{name}' for name in part)})"
    return {"object": "record", "array": "list", "null": "nil"}.get(
        kind := schema.get("type", "any"), str(kind)
    )
