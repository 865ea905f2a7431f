"""What an agent is told does not depend on any note that is hidden from it."""

import random

import pytest

from node import Denied, NodeError
from node.services.gate.rules import AddEveryday
from tests.memex.notebooks import READER

WORDS = ["pump", "valve", "divorce", "lawyer", "sail", "离婚"]
QUERIES = [*WORDS, "pump lawyer", '"pump valve"', "sail -divorce", "todo:", "tags:journal", "-tags:none"]
QUERIES += ["MOOD=low", "mood:* sail", "file:journal", "level:0,1,2"]
BY_TAG = """(forbid diary "Private." :when (and (is agent) (carries tags) (has-word tags "journal")))"""


def prose(chance):
    return " ".join(chance.choices(WORDS, k=chance.randint(1, 9)))


def notes(secret):
    """The same open notes, among hidden ones that differ with `secret`; or with None, among blank lines."""
    shown, hidden = random.Random(0), random.Random(secret)

    def private(stars, tags=""):
        if not secret:
            return "\n" * 7
        drawer = f":PROPERTIES:\n:ID: secret\n:MOOD: {hidden.choice(['low', 'high'])}\n:END:"
        return (
            f"{stars} TODO {prose(hidden)} {tags}\n{drawer}\n{prose(hidden)} [[id:open]]\n{stars}* {secret}\n"
        )

    def public(stars):
        return f"{stars} {prose(shown)}\n{prose(shown)} [[id:secret]] [[file:journal/day.org]]\n"

    top = ":PROPERTIES:\n:ID: open\n:END:\n"
    mixed = [top, public("*"), public("**"), private("**", ":Journal:"), public("**"), public("*")]
    files = {"a.org": "".join(mixed), "z.org": public("*")}
    if secret:
        files["journal/day.org"] = f":PROPERTIES:\n:ID: day\n:END:\n{private('*') * hidden.randint(1, 5)}"
        files["tagged.org"] = f"#+filetags: :journal:\n{private('*')}"
    return files


async def all_it_is_told(book):
    memex, told = book.agents, []
    names = [
        "open",
        "secret",
        "day",
        *(f"{book.folder}/{n}" for n in ("journal/day.org", "tagged.org", "a.org:9")),
    ]
    asked = [(ask, query) for ask in (memex.search, memex.context) for query in QUERIES]
    asked += [(ask, name) for ask in (memex.read, memex.backlinks, book.agents_outline) for name in names]
    for ask, argument in asked:
        try:
            told.append(await ask(argument))
        except NodeError as error:
            told.append((error.code, error.message, error.hint))
    return told


@pytest.mark.parametrize("hidden_by", ["exclusions", "rules"])
async def test_answers_are_those_of_a_world_without_the_hidden_notes(book, hidden_by):
    await book.rule(READER)
    if hidden_by == "rules":
        await book.add(notes(None))
        await book.rule(BY_TAG)
        await book.owner.call(AddEveryday("forbid", "agent:reader", [("read", (f"{book.folder}/journal",))]))
    else:
        await book.add(notes(None), exclude=["journal"], exclude_tags=["journal"])
    without = await all_it_is_told(book)
    assert all(without[: len(WORDS)])
    for secret in ("cardamom", "saffron"):
        book.write(notes(secret))
        assert await all_it_is_told(book) == without
        assert bool(await book.memex.search(secret)) == (hidden_by == "rules")  # the owner's own view


@pytest.mark.parametrize(
    "glob",
    [
        "journal",
        "journal/",
        "Journal/*",
        "journal/**",
        "**/journal/**",
        "./life/journal",
        "*journal*",
        "WHOLE",
    ],
)
async def test_a_folder_is_excluded_however_its_glob_is_spelt(book, glob):
    glob = glob.replace("WHOLE", f"{book.folder}/life/journal")
    files = {"life/journal/2030/a.org": "* Hidden word", "life/b.org": "* Open word"}
    assert (await book.add(files, exclude=[glob])).unused == []
    assert await book.titles("word") == ["Open word"]


async def test_a_glob_may_start_with_the_folder_as_it_was_typed(book, monkeypatch):
    book.write({"journal/a.org": "* Hidden word"})
    monkeypatch.chdir(book.folder.parent)
    assert (await book.memex.add("org/", exclude=["org/journal/"])).indexed.files == 0


async def test_neither_a_link_nor_another_root_brings_back_what_is_excluded(book, tmp_path):
    book.write({"journal/a.org": "* Hidden word", "../far/b.org": "* Hidden word", "c.org": "* Open word"})
    (book.folder / "diary").symlink_to("../far")
    (book.folder / "alias.org").symlink_to("journal/a.org")
    (book.folder / "aliases").symlink_to("../far")
    await book.add({}, exclude=["journal", "diary"])
    await book.memex.add(book.folder / "journal")
    await book.memex.add(tmp_path / "far")
    assert await book.titles("word") == ["Open word"]


async def test_a_glob_holds_whichever_name_of_a_folder_it_uses(book):
    book.write({"../far/a.org": "* Hidden word", "../far/b.org": "* Open word"})
    for name in ("aliases", "diary"):
        (book.folder / name).symlink_to("../far")
    await book.add({}, exclude=["diary/a.org"])
    assert await book.titles("word") == ["Open word"]


async def test_a_rule_on_a_folder_holds_through_links(book):
    book.write({"../far/a.org": "* Hidden word", "c.org": "* Open word"})
    for name in ("aliases", "journal"):
        (book.folder / name).symlink_to("../far")
    await book.add({})
    await book.rule(READER)
    await book.owner.call(AddEveryday("forbid", "agent:reader", [("read", (f"{book.folder}/journal",))]))
    assert [hit.title for hit in await book.agents.search("word")] == ["Open word"]


def is_on_disk(book, word):
    return any(word.encode() in file.read_bytes() for file in book.owner.folder.glob("memex.db*"))


async def test_what_is_newly_excluded_leaves_no_trace_in_the_index(book):
    await book.add({"journal/a.org": "* cardamom"})
    await book.add({}, exclude=["journal"])
    assert not is_on_disk(book, "cardamom")


@pytest.mark.parametrize("edited", ["* Spice\n", "* Spice :private:\ncardamom\n", None])
@pytest.mark.parametrize("searches", [0, 1, 20])
async def test_indexing_erases_words_that_are_deleted_or_made_private(book, edited, searches):
    await book.add({"a.org": "* Spice\ncardamom\n", "b.org": "* Pump"}, exclude_tags=["private"])
    assert is_on_disk(book, "cardamom")
    if edited:
        book.write({"a.org": edited})
    else:
        (book.folder / "a.org").unlink()
    for number in range(searches):  # each catches up, and so leaves `index` no change to find
        book.write({"c.org": f"* Valve {number}"})
        assert await book.titles("cardamom") == []
    await book.memex.index()
    assert not is_on_disk(book, "cardamom")
    assert await book.titles("pump") == ["Pump"]


async def test_a_new_tag_or_rule_holds_at_once_even_while_watched(book):
    await book.add({"a.org": "* One word\n* Two word :journal:\n"})
    await book.rule(READER)
    book.owner.node.is_online = True
    assert len(await book.agents.search("word")) == 2
    await book.rule(BY_TAG)
    assert len(await book.agents.search("word")) == 1
    book.write({"a.org": "* One word :journal:\n* Two word :journal:\n"})
    assert await book.agents.search("word") == []


async def test_where_only_a_tag_is_open_its_ancestors_stay_hidden(book):
    await book.add({"a.org": "#+title: Divorce\n* Lawyer\n** Sailing :public:\nword\n"})
    only = '(forbid rest "No." :when (and (is agent) (carries tags) (not (has-word tags "public"))))'
    await book.rule(READER, only)
    assert (await book.agents.context("word")).text == f"# {book.folder}/a.org\n** Sailing :public:\nword\n"


async def test_an_agent_needs_a_permit_and_never_learns_or_changes_the_exclusions(book):
    await book.add({"a.org": "* word"})
    with pytest.raises(Denied):
        await book.agents.search("word")
    await book.rule(READER)
    agents = book.agents
    for attempt in (agents.folders(), agents.index(), agents.add(book.folder), agents.remove(book.folder)):
        with pytest.raises(Denied):
            await attempt


@pytest.mark.parametrize("hidden_by", ["exclusions", "rules"])
async def test_a_title_beneath_a_hidden_heading_is_not_the_files(book, hidden_by):
    pasted = "* Open word\n* Pasted :journal:\n#+TITLE: cardamom\n"
    tags = ["journal"] if hidden_by == "exclusions" else []
    await book.add({"a.org": f"#+title: Boat\n{pasted}", "b.org": pasted}, exclude_tags=tags)
    await book.rule(READER, BY_TAG)
    told = (await book.agents.context("word")).text
    assert "#+title: Boat\n" in told
    assert "cardamom" not in told
    assert await book.agents.search("cardamom") == []
