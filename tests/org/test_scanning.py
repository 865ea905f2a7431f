"""Outlines are Emacs's, however the file was saved."""

import json

import orgparse
import pytest
from hypothesis import given

from node import org
from node.org import Link
from tests.org.samples import SAVED, files, outline, texts


@pytest.mark.parametrize("way", ["as it is", *SAVED])
def test_outlines_equal_the_vectors(vectors, way):
    cases = [json.loads(line) for line in (vectors / "org" / "emacs.jsonl").read_bytes().splitlines()]
    assert len(cases) >= 26
    for case in cases:
        data = (vectors / "org" / case["file"]).read_bytes()
        if way in SAVED:
            data = SAVED[way](data.decode("utf-8-sig").replace("\r\n", "\n"))
        document = org.scan(data)
        assert outline(document) == case["headings"], case["file"]
        assert sum(len(entry.tables) for entry in document.entries) == case["tables"], case["file"]
        assert bool(document.warnings) == case["file"].startswith(("bugs/06", "bugs/07"))


@given(texts)
def test_the_way_of_saving_changes_nothing_that_is_read(text):
    def read(document):
        cells = [[c.text for t in e.tables for row in t.rows for c in row] for e in document.entries]
        return (
            outline(document),
            cells,
            [(e.properties, e.all_tags, e.body, e.links) for e in document.entries],
        )

    for save in SAVED.values():
        assert read(org.scan(save(text))) == read(org.scan(text.encode()))


@given(files)
def test_entries_tile_the_file(data):
    document = org.scan(data)
    ends = [entry.end for entry in document.entries]
    assert ends == [*(entry.start for entry in document.headings), len(document.data)]
    for entry in document.entries:
        assert entry.start <= entry.body_start <= entry.end <= entry.subtree_end
        assert entry.subtree_end == document.subtree(entry)[-1].end
        assert entry.line == document.data.count(b"\n", 0, entry.start) + 1


def test_tags_and_properties_agree_with_orgparse():
    text = "#+FILETAGS: :f:\n* A :a:\n** B :b:a:\n:PROPERTIES:\n:K: v w\n:END:\n**** C\n** D\n* E\n"
    theirs = [(node.heading, node.tags, node.properties) for node in orgparse.loads(text)[1:]]
    assert [(e.title, set(e.all_tags), e.properties) for e in org.scan(text.encode()).headings] == theirs


def test_the_text_before_the_first_heading_is_an_entry():
    top = org.scan(
        b"# -*- org -*-\n:PROPERTIES:\n:id: top\n:END:\n#+Title: Bees\n#+filetags: a b\nheron\n* H"
    ).top
    assert (top.id, top.title, top.tags, top.level) == ("top", "Bees", ("a", "b"), 0)
    assert "heron" in top.body


def test_keywords_count_anywhere_but_in_a_literal_block():
    document = org.scan(
        b"* A x\n#+begin_src org\n#+TODO: B\n#+end_src\n#+begin_example\n#+seq_todo: A(a) Z\n* B y\n#+end_example\n"
    )
    assert document.todo_keywords == {"A": False, "Z": True}
    assert [entry.todo for entry in document.headings] == ["A", None]


@pytest.mark.parametrize(
    ("line", "tags"),
    [
        ("* x :निजी:".encode(), ("निजी",)),
        ("* x :privé:".encode("latin-1"), ("privé",)),
        (b"* :a::b:", ("a", "b")),
    ],
)
def test_no_tag_that_might_exclude_a_note_is_missed(line, tags):
    assert org.scan(line).headings[0].tags == tags


def test_links():
    text = r"""* See [[id:a::*x][the
:PROPERTIES:
:REF: https://example.org/a_b.
:END:
"""
    text = text.replace("the\n", "the [1] one]]\n") + (
        "[[file:b.org::12][two\n  lines]], [[./c\\[1\\].org]] [[#d]] [[Some title]] (id:e) did:key:f\n"
        "=[[id:no]]= ~id:no~\n: [[id:no]]\n# id:no\n#+BEGIN_SRC sh\n[[ -f no ]]\n#+END_SRC\n"
    )
    assert org.scan(text.encode()).headings[0].links == [
        Link("id", "a", "the [1] one"),
        Link("https", "//example.org/a_b"),
        Link("file", "b.org", "two lines"),
        Link("file", "./c[1].org"),
        Link("custom-id", "d"),
        Link("fuzzy", "Some title"),
        Link("id", "e"),
    ]


def test_tables():
    data = "* T\n\n#+NAME: runs\n#+CAPTION: c\n  |--|\n  | é | b |\n  |--+--|\n  | 1 || 3\n\n|z|".encode()
    first, second = org.scan(data).headings[0].tables
    assert (first.name, first.line, first.lines, first.headed) == ("runs", 5, [6, 8], True)
    assert [[data[c.start : c.end].decode() for c in row] for row in first.rows] == [
        [" é ", " b "],
        [" 1 ", "", " 3"],
    ]
    assert (second.name, second.line, second.headed) == (None, 10, False)


def test_flaws_are_warnings_and_bounded():
    drawer = b":PROPERTIES:\n:ID: a\n:END:\n"
    document = org.scan(b"* A\n%b* B\n%b<2028-02-29 Tue 24:00>\n[2027-02-29]\n\xe9" % (drawer, drawer))
    assert [flaw.line for flaw in document.warnings] == [5, 10, 11]
    assert len(org.scan(b"<2027-13-01>\n" * 500).warnings) == 100


@pytest.mark.long
@pytest.mark.parametrize(
    "piece",
    [
        "*",
        " ",
        ":",
        " :a",
        "[[",
        "[[a][",
        "=a ",
        "id:.",
        "#+begin_src\n",
        "#+a: b\n",
        ":a: b\n",
        "|",
        "<2020-01-01 ",
    ],
)
def test_a_megabyte_of_one_thing_is_read_to_its_end(piece):
    """A pattern that backtracks would take hours."""
    run = piece * (2**20 // len(piece))
    document = org.scan(f"* {run}\n* x\n:PROPERTIES:\n{run}\n* last\n[[id:z]]\n|z|".encode())
    assert [link for entry in document.entries for link in entry.links][-1] == Link("id", "z")
    assert [table for entry in document.entries for table in entry.tables][-1].rows[0][0].text == "z"
