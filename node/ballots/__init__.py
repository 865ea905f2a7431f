"""Ballots from outside, for `gov tally`: our JSON (`document`), PrefLib (`preflib`) or a spreadsheet (`sheet`).

The content says which it is, whatever the file's name. A reader refuses what it could only guess at, with a
`BadInput` that names the line. Nothing here opens a file.
"""

from node import tables
from node.ballots import document, preflib, sheet
from node.ballots.election import Election, share
from node.errors import BadInput

__all__ = ["MAX_SIZE", "Election", "read", "share"]

MAX_SIZE = 64 << 20  # bytes


def read(data: bytes, status_quo: str | None = None) -> Election:
    """`status_quo` names the option of a PrefLib or CSV file that stands for no change."""
    if not (text := (whole := tables.text(data)).strip()):
        raise BadInput("The file is empty.", "`passepartout gov tally --help` shows what it can hold.")
    if document.claims(text):
        return document.read(text, status_quo)
    rankings = preflib.read(whole) if preflib.claims(text) else sheet.read(tables.read(data))
    return rankings.election(status_quo)
