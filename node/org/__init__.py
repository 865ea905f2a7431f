"""Org files, read with byte offsets and written by splicing, so that no byte changes but those meant.

`scan` takes any bytes and never fails. The functions that edit are pure: each returns a `Splice` against one
`Document`, and quotes every string that is not `Markup`. Only `read` and `rewrite` touch the disk. This package
knows nothing of the home or the gate.
"""

from node.org.document import Document, Entry, Flaw
from node.org.elements import Cell, Link, Table
from node.org.extracting import extract
from node.org.files import MAX_SIZE, read, rewrite
from node.org.quoting import Markup, link_to, quote_body, quote_line, quote_title, unquote
from node.org.scanning import scan
from node.org.splices import (
    Splice,
    add_row,
    add_to_drawer,
    append_entry,
    apply,
    replace_body,
    replace_cell,
    replace_title,
    set_properties,
)

__all__ = [
    "MAX_SIZE",
    "Cell",
    "Document",
    "Entry",
    "Flaw",
    "Link",
    "Markup",
    "Splice",
    "Table",
    "add_row",
    "add_to_drawer",
    "append_entry",
    "apply",
    "extract",
    "link_to",
    "quote_body",
    "quote_line",
    "quote_title",
    "read",
    "replace_body",
    "replace_cell",
    "replace_title",
    "rewrite",
    "scan",
    "set_properties",
    "unquote",
]
