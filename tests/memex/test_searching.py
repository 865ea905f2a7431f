"""Queries, the sparse tree, and links."""

import json

import pytest

from node import BadInput, NotFound
from node.services.memex import AddRoot, ReadOutline, reading
from node.services.memex.excerpts import tokens_in
from tests.docs.manual import blocks, run
from tests.node.commands import User

NOTES = {
    "boat.org": """:PROPERTIES:
:ID: boat
:ROAM_ALIASES: "Saint Brendan"
:END:
#+title: The boat
#+filetags: :sea:
#+todo: NEXT WAIT | DONE
Moored at Dingle.
* Engine :diesel:
Nothing to report.
** NEXT Bilge pump :urgent:
:PROPERTIES:
:ID: pump
:COST: 40
:END:
The check valve sticks.
*** Spares
Two impellers.
** WAIT Injectors
A valve to check, says [[id:pump][the plan]].
""",
    "code/langs.org": """* What's new in C++
* Plain C
* Physics
E=mc2, from https://energy.example
* 会议记录
我们讨论了机器学习的应用。
* 器具
学校的机会
* Café
See [[file:../boat.org]].
""",
}


@pytest.fixture
async def book(book):
    await book.add(NOTES)
    return book


async def test_words_and_filters(book):
    expected = {
        "sticking": ["Bilge pump"],
        "dingle": ["The boat"],
        "brendan": ["The boat"],
        "cafe": ["Café"],
        "c++": ["What's new in C++"],
        "机器学习": ["会议记录"],
        '"机器学习"': ["会议记录"],
        "校": ["器具"],
        "valve": ["Bilge pump", "Injectors"],
        '"check valve"': ["Bilge pump"],
        "valve -sticks": ["Injectors"],
        "valve todo:WAIT": ["Injectors"],
        "valve -todo:wait": ["Bilge pump"],
        "todo:": ["Bilge pump", "Injectors"],
        "todo:NEXT,DONE": ["Bilge pump"],
        "tags:urgent": ["Bilge pump", "Spares"],
        "tags:sea+diesel -tags:urgent": ["Engine", "Injectors"],
        "tags:urg": [],
        "cost=40": ["Bilge pump"],
        "valve property:COST=40": ["Bilge pump"],
        "cost:41": [],
        "level:3": ["Spares"],
        "valve file:code/": [],
        "E=mc2": ["Physics"],
        "https://energy.example": ["Physics"],
    }
    assert {query: await book.titles(query) for query in expected} == expected


async def test_a_hit_gives_its_headings_line(book):
    (hit,) = await book.memex.search("impellers")
    assert (hit.file, hit.line, hit.snippet) == (str(book.folder / "boat.org"), 17, "Two impellers.")


async def test_a_common_word_scores_the_same_when_it_is_remembered(book):
    book.write({"many.org": "".join(f"* Tide {'tide ' * (n % 7)}{n}\n" for n in range(1_100))})
    first = await book.memex.search("tide", limit=500)
    assert await book.memex.search("tide", limit=20) == first[:20]
    book.write({"many.org": "* Tide"})
    assert await book.titles("tide") == ["Tide"]


async def test_no_query_is_malformed(book):
    odd = [
        '"',
        '""',
        "-",
        '-"',
        "*",
        "a AND (",
        "NEAR(x",
        "title:^",
        "\0",
        "'; --",
        "level:²",
        "tags:",
        "-_",
        "“x",
    ]
    for query in odd:
        assert (await book.memex.context(query, tokens=50)).tokens <= 50
    for query in (" ", "x" * 4_001, "todo:a " * 33):
        with pytest.raises(BadInput):
            await book.memex.search(query)


async def test_context_is_the_hits_under_their_ancestors(book):
    lines = [f"# {book.folder}/boat.org", "#+title: The boat :sea:", "* Engine :diesel:"]
    lines += ["** NEXT Bilge pump :urgent:", "*** Spares", "Two impellers."]
    excerpt = await book.memex.context("impellers")
    assert (excerpt.text.splitlines(), excerpt.cut) == (lines, False)


async def test_context_keeps_to_any_budget_and_shows_what_matched(book):
    filler = "Nothing of note * happened. " * 400
    book.write({"long.org": f"* Log\n{filler}The valve burst. {filler}\n* 日志\n{'阀门很好' * 900} valve\n"})
    for budget in (1, 10, 40, 55, 70, 100, 150, 300, 1_000):
        excerpt = await book.memex.context("valve", tokens=budget)
        assert tokens_in(excerpt.text) <= excerpt.tokens <= budget
        assert excerpt.cut
    assert "The valve burst." in excerpt.text
    assert "The check valve sticks." in excerpt.text


async def test_a_note_is_read_with_its_subtree(book):
    for name in ("pump", "id:pump", f"{book.folder}/boat.org:16"):
        assert [note.title for note in (await book.memex.read(name)).notes] == ["Bilge pump", "Spares"]
    assert len((await book.memex.read(f"{book.folder}/boat.org")).notes) == 5
    with pytest.raises(NotFound):
        await book.memex.read("/etc/passwd")


async def test_backlinks_by_id_and_by_file(book):
    assert [note.title for note in await book.memex.backlinks("pump")] == ["Injectors"]
    assert [note.title for note in await book.memex.backlinks("boat")] == ["Café"]
    assert [note.title for note in await book.memex.backlinks(f"{book.folder}/boat.org")] == ["Café"]
    assert await book.memex.backlinks("nothing") == []


async def test_an_outline_has_ancestors_and_sections_within_its_limits(book, monkeypatch):
    found = await book.owner.call(ReadOutline("pump"))
    assert [note.title for note in found.above] == ["The boat", "Engine"]
    assert [(each.todo, each.title, each.properties, each.body) for each in found.sections] == [
        ("NEXT", "Bilge pump", {"COST": "40", "ID": "pump"}, "The check valve sticks."),
        (None, "Spares", {}, "Two impellers."),
    ]
    assert (found.cut, (await book.owner.call(ReadOutline("pump", 1))).cut) == (False, True)
    monkeypatch.setattr(reading, "MAX_OUTLINE", 9)
    found = await book.owner.call(ReadOutline("pump"))
    assert (found.cut, [(each.body, each.cut) for each in found.sections]) == (True, [("The check", True)])


async def test_a_folder_may_be_named_from_the_users_own(book, monkeypatch):
    monkeypatch.setenv("HOME", str(book.folder.parent))
    assert (await book.owner.call(AddRoot("~/org"))).root.folder == str(book.folder)


@pytest.mark.long
def test_at_a_terminal_and_under_serve(tmp_path):
    ada, notes = User(tmp_path / "ada").init("ada"), tmp_path / "org"
    assert "memex add" in ada.run("memex", "search", "pump")
    notes.mkdir()
    (notes / "a.org").write_text("* TODO Pump \x1b[2J :boat:\n* Pump house\n")
    with ada.serving():
        assert "Check its spelling" in ada.run("memex", "add", "org", "--exclude", "jurnal", cwd=tmp_path)
        assert (
            ada.run("memex", "search", "pump", "tags:boat") == f"{notes}/a.org:1: TODO Pump \\x1b[2J :boat:\n"
        )
        (hit,) = json.loads(ada.run("memex", "search", "pump", "-tags:boat", "--json"))
        assert (hit["line"], hit["title"]) == (2, "Pump house")
        assert "* Pump house" in ada.run("memex", "read", "org/a.org:2", cwd=tmp_path)
        ada.error(3, "memex", "search", "pump", "--as", "agent:reader")
        ada.error(2, "memex", "search", "pump", "--limt", "3")


@pytest.mark.long
def test_the_manuals_commands_and_its_rule(tmp_path):
    ada, notes = User(tmp_path / "ada").init("ada"), tmp_path / "org"
    (notes / "journal").mkdir(parents=True)
    (notes / "a.org").write_text("* Bilge pump\n* Pump, heart :Health:\n* Pump, dream :private:\n")
    (notes / "journal/b.org").write_text("* Pump, nightmare\n")
    ada.run("gate", "rule", "add", *blocks("docs/memex.md", "lisp"))
    (script,) = blocks("docs/memex.md", "sh")
    said = run(tmp_path, "sh", "-ec", script, HOME=str(tmp_path), PASSEPARTOUT_HOME=str(ada.home))
    assert said.endswith("#+title: a\n* Bilge pump\n")
    assert "heart" in ada.run("memex", "search", "pump")
