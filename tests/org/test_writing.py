"""A write-back changes only its own bytes, and what it writes for someone else stays text."""

import os
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from node import BadInput, org
from node.gate import default_policy_text
from node.gate.outline import lines_of, read_outline
from node.org import files as org_files
from tests.org.samples import SAVED, TRICKS, files, hostile


def meaning(entry):
    return entry.level, entry.todo, entry.priority, entry.commented, entry.tags, entry.title, entry.properties


def edited(data, pick, edit):
    """The chosen entry before and after, once all that lies outside it is seen to keep its bytes."""
    before = org.scan(data)
    entry = before.entries[pick % len(before.entries)]
    splice = edit(before, entry)
    after = org.scan(org.apply(data, [splice]))
    assert entry.start <= splice.start <= splice.end <= entry.end
    assert after.data == before.data[: splice.start] + splice.new + before.data[splice.end :]
    assert len(after.entries) == len(before.entries)
    for old, new in zip(before.entries, after.entries, strict=True):
        assert old is entry or before.data[old.start : old.end] == after.data[new.start : new.end]
    assert splice.new.count(b"\n") == splice.new.count(before.newline)
    return entry, after.entries[entry.index]


picks = st.integers(0, 20)


@given(files)
def test_no_splice_no_change(data):
    assert org.apply(data, []) == data


@given(files, picks, hostile | st.none())
def test_setting_a_property(data, pick, value):
    old, new = edited(data, pick, lambda document, entry: org.set_properties(document, entry, {"key": value}))
    wanted = {name: text for name, text in old.properties.items() if name != "KEY"}
    assert new.properties == wanted | ({} if value is None else {"KEY": org.quote_line(value)})
    assert meaning(new)[:-1] == meaning(old)[:-1]
    assert new.body == old.body or not old.level


@given(files, picks, hostile)
def test_replacing_a_body(data, pick, text):
    old, new = edited(data, pick, lambda document, entry: org.replace_body(document, entry, text))
    assert (new.body, new.tables) == (org.quote_body(text), [])
    assert meaning(new) == meaning(old) or not old.level


@given(files, picks, hostile)
def test_replacing_a_title(data, pick, text):
    assume(pick % len(org.scan(data).entries))
    old, new = edited(data, pick, lambda document, entry: org.replace_title(document, entry, text))
    assert (meaning(new)[:5], new.properties, new.body) == (meaning(old)[:5], old.properties, old.body)
    assert org.unquote(new.title) == org.unquote(org.quote_line(text))


@given(files, picks, hostile)
def test_adding_to_a_drawer(data, pick, text):
    old, new = edited(data, pick, lambda document, entry: org.add_to_drawer(document, entry, "LOGBOOK", text))
    assert meaning(new) == meaning(old)
    assert f"- {org.quote_line(text)}\n:END:" in new.body


@given(st.sampled_from(list(SAVED)), st.integers(0, 3), hostile, st.sampled_from(["", "\n", "\ntext"]))
def test_changing_a_table(way, pick, text, end):
    data = SAVED[way]("* T\n| a | é |\n|---|\n|c|d|" + end)
    document = org.scan(data)
    (table,) = document.headings[0].tables
    cells = [cell for row in table.rows for cell in row]
    splices = [org.replace_cell(cells[pick], text), org.add_row(document, table, [text, "z"])]
    (changed,) = org.scan(org.apply(data, splices)).headings[0].tables
    wanted = [cell.text for cell in cells]
    wanted[pick] = written = changed.rows[2][0].text
    assert [cell.text for row in changed.rows for cell in row] == [*wanted, written, "z"]


@given(files, picks, hostile, hostile, hostile)
def test_a_peers_text_makes_one_plain_entry_and_nothing_else(data, pick, title, body, value):
    before = org.scan(data)
    parent = before.entries[pick % len(before.entries)]
    splice = org.append_entry(before, title, body, under=parent, properties={"FROM": value})
    after = org.scan(org.apply(data, [splice]))
    new = after.entries.pop(before.subtree(parent)[-1].index + 1)
    assert after.data == before.data[: splice.start] + splice.new + before.data[splice.start :]
    assert list(map(meaning, after.entries)) == list(map(meaning, before.entries))
    assert (after.keywords, new.parent) == (before.keywords, parent.index)
    assert meaning(new)[:5] == (parent.level + 1, None, None, False, ())
    assert (list(new.properties), new.links, new.tables) == (["FROM"], [], [])


def test_a_peers_text_makes_no_rule_even_in_a_policy():
    def forms(data):
        return sum(len(section.forms) for section in read_outline(lines_of(data), ["ACTIONS"]))

    policy = b"#+POLICY_VERSION: 1\n* Mine\n"
    rule = TRICKS[-1]
    for text in (rule, default_policy_text(), "x\r" + rule.replace("\n", "\r")):
        assert forms(org.apply(policy, [org.append_entry(org.scan(policy), "From Bob", text)])) == 0
    assert forms(org.apply(policy, [org.append_entry(org.scan(policy), "Mine", org.Markup(rule))])) == 1


def test_quoted_text_can_be_had_back():
    text = "* a\n\n: b [[id:c]]\n  #+d: é\n"
    assert org.unquote(org.quote_body(text)) == text
    assert org.unquote(org.quote_title(": TODO [[x]] :y:")) == ": TODO [[x]] :y:"


def test_a_link_cannot_be_closed_by_its_description():
    link = org.link_to("file:a[1].org", "x]] [[elisp:(f)][y")
    assert [found.target for found in org.scan(link.encode()).top.links] == ["a[1].org"]


def test_insertions_at_one_place_each_land_where_they_belong():
    document = org.scan(b"* A")
    (entry,) = document.headings
    splices = [
        org.append_entry(document, "B"),
        org.append_entry(document, "Child", under=entry),
        org.replace_body(document, entry, "text"),
        org.set_properties(document, entry, {"ID": "a"}),
    ]
    assert org.apply(b"* A", splices) == b"* A\n:PROPERTIES:\n:ID:       a\n:END:\n: text\n** Child\n* B\n"


@pytest.mark.parametrize(
    "wrong",
    [
        {"tags": ["a b"]},
        {"tags": ["a:b"]},
        {"todo": "NEXT"},
        {"properties": {"A: b\n:C": ""}},
        {"properties": {"end": ""}},
    ],
)
def test_names_that_org_would_misread_are_refused(wrong):
    with pytest.raises(BadInput):
        org.append_entry(org.scan(b""), "x", **wrong)


def test_two_encodings_are_never_mixed():
    with pytest.raises(BadInput, match="not in UTF-8"):
        org.apply(b"* caf\xe9\n", [org.append_entry(org.scan(b"* caf\xe9\n"), "thé")])


def add(path, title="B"):
    document = org.read(path, missing_ok=True)
    org.rewrite(path, document.data, [org.append_entry(document, title)])


@pytest.fixture
def note(tmp_path):
    (path := tmp_path / "a.org").write_text("* A\n")
    return path


@pytest.mark.parametrize("way", SAVED)
def test_a_file_keeps_its_coding_its_mode_and_its_links(note, way):
    note.write_bytes(SAVED[way]("* Å\n"))
    note.chmod(0o664)
    (link := note.with_name("link.org")).symlink_to(note)
    add(link, "É")
    assert note.read_bytes() == SAVED[way]("* Å\n* É\n")
    assert (link.is_symlink(), stat.S_IMODE(note.stat().st_mode)) == (True, 0o664)
    assert sorted(note.parent.iterdir()) == [note, link]


def test_nothing_is_written_while_emacs_has_unsaved_changes(note):
    (lock := note.with_name(".#a.org")).symlink_to("ann@desk.1234:5678")
    (link := note.with_name("link.org")).symlink_to(note)
    for name in note, link:
        with pytest.raises(BadInput, match="Emacs has unsaved"):
            add(name)
    assert (note.read_text(), len(list(note.parent.iterdir()))) == ("* A\n", 3)
    lock.unlink()
    add(note)


def test_a_save_is_not_lost_even_if_it_comes_while_we_write(note, monkeypatch):
    with pytest.raises(BadInput, match="changed meanwhile"):
        org.rewrite(note, b"* Old\n", [])
    monkeypatch.setattr(org_files.files, "flush", lambda file: note.write_text("* Saved\n"))
    with pytest.raises(BadInput, match="changed meanwhile"):
        add(note)
    assert note.read_text() == "* Saved\n"


def test_writers_at_once_lose_nothing_that_they_report_written(note):
    def attempt(number):
        try:
            add(note, str(number))
        except BadInput:
            return None
        return str(number)

    with ThreadPoolExecutor(4) as pool:
        written = set(pool.map(attempt, range(20))) - {None}
    assert written
    assert {entry.title for entry in org.read(note).headings} == {"A", *written}


def test_what_cannot_be_read_or_written_is_explained(note, monkeypatch):
    os.mkfifo(pipe := note.with_name("pipe.org"))
    note.chmod(0o444)
    for path, why in (
        (pipe, "not an ordinary"),
        (note, "read-only"),
        (note.parent / "no" / "b.org", "No such"),
    ):
        with pytest.raises(BadInput, match=why):
            add(path)
    monkeypatch.setattr(org_files, "MAX_SIZE", 3)
    with pytest.raises(BadInput, match="larger than"):
        org.read(note)


def test_an_extract_has_no_setting_from_a_part_that_is_left_out():
    document = org.scan(b"* NEXT Sail\n** SUNK Row\n* Diary\n#+TODO: NEXT DIVORCE | SUNK\n")
    extracted = org.extract(document, document.headings[:2])
    assert extracted == "#+TODO: NEXT | SUNK\n* NEXT Sail\n** SUNK Row\n"
