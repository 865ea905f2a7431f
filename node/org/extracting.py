"""Part of a document, as an Org file of its own."""

from collections.abc import Sequence

from node.org.coding import decode
from node.org.document import Document, Entry
from node.org.scanning import TODO_SETTINGS, scan


def extract(document: Document, entries: Sequence[Entry]) -> str:
    """An entry and some of its descendants, raised to the first level, with the TODO keywords that they need."""
    raised = max(entries[0].level - 1, 0)
    used = list(dict.fromkeys(entry.todo for entry in entries if entry.todo))
    settings = _todo_settings(document, used) if entries[0].level and used else []
    parts = [decode(document.data[entry.start + raised : entry.end]) for entry in entries]
    return "".join(settings + parts).replace("\r\n", "\n")


def _todo_settings(document: Document, used: list[str]) -> list[str]:
    """Those at the top of the file. A setting further down may be in a private part, so it gives only what is used."""
    top = scan(document.data[: document.top.end])
    lines = [f"#+{name}: {line}\n" for name in TODO_SETTINGS for line in top.keywords.get(name, ())]
    if all(word in top.todo_keywords for word in used):
        return lines
    active, done = (
        [word for word in used if document.todo_keywords[word] is state] for state in (False, True)
    )
    return [*lines, f"#+TODO: {' '.join([*active, '|', *done])}\n"]
