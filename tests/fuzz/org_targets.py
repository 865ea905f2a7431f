"""The targets for Org files and for the text that is quoted into them, under the rules of `targets`."""

from node import org
from tests.fuzz.registry import target, text


@target("#+TODO: A | B\n* A [#A] é :t:\n:PROPERTIES:\n:ID: x\n:END:\n[[id:y][z]] <2030-01-01>\n| a | b |\n")
def fuzz_org_file(data):
    """Any bytes are an Org file. One with warnings counts as refused."""
    document = org.scan(data)
    assert org.apply(data, []) == data
    for entry in document.entries:
        assert all(isinstance(link.target, str) for link in entry.links)
        assert all(entry.start < table.end <= entry.end for table in entry.tables)
    last = document.entries[-1]
    changed = org.scan(org.apply(data, [org.set_properties(document, last, {"K": "v"})]))
    assert changed.entries[last.index].properties == last.properties | {"K": "v"}
    return not document.warnings


@target("TODO [[id:x]] :t:\n* a\n:END:\n#+b: c")
def fuzz_org_quoting(data):
    """Text with characters that had to be replaced counts as refused."""
    said = text(data)
    written = org.append_entry(org.scan(b""), said, said, properties={"FROM": said}).new
    document = org.scan(written)
    (entry,) = document.headings
    assert (entry.todo, entry.priority, entry.tags, list(entry.properties)) == (None, None, (), ["FROM"])
    assert (document.keywords, entry.commented, entry.tables) == ({}, False, [])
    assert not {link.kind for link in entry.links} - {"http", "https", "mailto"}
    return "\ufffd" not in entry.body
