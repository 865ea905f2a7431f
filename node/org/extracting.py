"""Part of a document, as an Org file of its own."""

from collections.abc import Sequence

from node.org.coding import decode
from node.org.document import Document, Entry
from node.org.scanning import TODO_SETTINGS


def extract(document: Document, entries: Sequence[Entry]) -> str:
    """An entry and some of its descendants, raised to the first level, with the TODO keywords that they need."""
    raised = max(entries[0].level - 1, 0)
    settings = [f"#+{name}: {line}\n" for name in TODO_SETTINGS for line in document.keywords.get(name, ())]
    needed = entries[0].level and any(entry.todo for entry in entries)
    parts = [decode(document.data[entry.start + raised : entry.end]) for entry in entries]
    return "".join(settings + parts if needed else parts).replace("\r\n", "\n")
