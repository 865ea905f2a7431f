"""Using the root key. It comes from the phrase for one action, and is never kept."""

from dag.errors import Invalid
from identity.keylog import KeyLog
from identity.phrase import Sheet
from node.errors import BadInput


def read_sheet(text: str) -> Sheet:
    """A recovery sheet, or its bare words."""
    try:
        return Sheet.parse(text)
    except Invalid as error:
        raise _bad_phrase(str(error)) from None


def current_sheet(text: str, log: KeyLog) -> Sheet:
    """Likewise, if it is the one that rules this key log."""
    sheet = read_sheet(text)
    root = sheet.phrase.root.public.raw
    if root != log.root:
        former = any(entry.key == root for entry in log.entries.values())
        raise _bad_phrase("`rotate` has replaced it" if former else "it is another identity's")
    return sheet


def _bad_phrase(cause: str) -> BadInput:
    hint = "Give this identity's newest recovery sheet, or its 24 words."
    return BadInput(
        f"That phrase cannot be used: {cause}{'' if cause.endswith('?') else '.'}", hint, code="bad_phrase"
    )
