"""The index follows the files, whatever is among them, and holds nothing that they do not."""

import asyncio
import os
import random
import sqlite3
from contextlib import closing

import pytest

from node import BadInput, NotFound
from node.online import online


async def test_only_what_changed_is_read_again(book):
    added = await book.add({"a.org": "* Apple", "b.org": "* Beet", "deep/c.ORG": "* Cherry"})
    assert (added.indexed.files, added.indexed.headings, added.indexed.changed) == (3, 3, 3)
    assert (await book.memex.index()).changed == 0
    book.write({"a.org": "* Apricot"})
    (book.folder / "b.org").unlink()
    indexed = await book.memex.index()
    assert (indexed.files, indexed.changed, indexed.removed) == (2, 1, 1)
    assert await book.titles("apple apricot beet cherry") == ["Apricot", "Cherry"]


async def test_an_edit_that_keeps_the_size_and_the_time_is_seen(book):
    await book.add({"a.org": "* Apple"})
    before = (book.folder / "a.org").stat()
    book.write({"a.org": "* Mango"})
    os.utime(book.folder / "a.org", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert await book.titles("apple mango") == ["Mango"]


async def test_litter_is_passed_over_and_a_bad_file_stops_nothing(book):
    litter = ["a.org~", "#a.org#", "._a.org", "a.org.gpg", ".git/a.org", "a.sync-conflict-2030-X.org"]
    litter += ["a (conflicted copy).org", "logseq/bak/a.org", "a.org_archive"]
    book.write(dict.fromkeys(litter, "* Litter word"))
    (book.folder / ".#a.org").symlink_to("ada@host.123")
    (book.folder / "dangling.org").symlink_to("nowhere")
    (book.folder / "circle.org").symlink_to("circle.org")
    (book.folder / "loop").symlink_to(".")
    (book.folder / "twin.org").symlink_to("a.org")
    os.mkfifo(book.folder / "pipe.org")
    files = {
        "a.org": "* Good word",
        "binary.org": b"\x89PNG\0\0",
        "latin.org": b"* Caf\xe9 word",
        "empty.org": "",
    }
    indexed = (await book.add(files | {os.fsdecode(b"\xff.org"): "* Odd word"})).indexed
    skipped = {each.file.rpartition("/")[2] for each in indexed.skipped}
    assert skipped == {"dangling.org", "circle.org", "pipe.org", "binary.org", "?.org"}
    assert [hit.file.rpartition("/")[2] for hit in await book.memex.search("word")] == ["a.org", "latin.org"]


async def test_a_repeated_id_is_a_warning(book):
    note = "* Note\n:PROPERTIES:\n:ID: one\n:END:\n"
    warnings = (await book.add({"a.org": note, "b.org": note})).indexed.warnings
    assert [(each.line, each.reason) for each in warnings] == [(1, "the ID one is also in another file")] * 2


async def test_a_stray_nul_loses_nothing(book):
    await book.add({"a.org": "* Apple\nbefore\0after\n"})
    assert await book.titles("after") == ["Apple"]


async def test_a_tag_that_org_does_not_read_is_a_warning(book):
    added = await book.add({"a.org": "* Open\n* Diary:private:\n"}, exclude_tags=["private"])
    assert [(each.line, "not excluded" in each.reason) for each in added.indexed.warnings] == [(2, True)]


async def test_two_nodes_on_one_home_rebuild_and_search_at_once(book, town):
    await book.add({f"{number}.org": "* Apple" for number in range(20)})
    other = (await town.open(book.owner.folder)).memex

    async def rounds(memex):
        for _ in range(5):
            await memex.index(rebuild=True)
            assert len(await memex.search("apple", limit=50)) == 20

    await asyncio.gather(rounds(book.memex), rounds(other))


async def test_indexing_writes_nothing_among_the_notes(book):
    book.write({"a.org": "* No ID here"})
    before = [path.stat().st_ctime_ns for path in (book.folder, book.folder / "a.org")]
    await book.add({})
    await book.memex.index(rebuild=True)
    assert [path.stat().st_ctime_ns for path in (book.folder, book.folder / "a.org")] == before


@pytest.mark.parametrize("harm", ["rebuild", "delete", "garble", "outdate"])
async def test_an_index_made_afresh_answers_as_one_that_grew(book, harm):
    chance, words = random.Random(harm), ["oak", "elm", "ash", "yew", "橡树", "[[id:n1][link]]"]

    def note():
        tags, body = chance.choice(["", ":x:", ":y:"]), " ".join(chance.choices(words, k=4))
        drawer = f":PROPERTIES:\n:ID: n{chance.randrange(4)}\n:END:"
        return f"{'*' * chance.randint(1, 3)} {chance.choice(words)} {tags}\n{drawer}\n{body}\n"

    async def answers():
        queries = [*words, "oak tags:x", '"oak elm"', "-tags:y"]
        found = [(await book.memex.search(each), await book.memex.context(each)) for each in queries]
        return found, await book.memex.backlinks("n1"), await book.memex.read("n1")

    await book.add({})
    for _ in range(8):
        book.write({f"{chance.randrange(5)}.org": "".join(note() for _ in range(6))})
        await book.memex.index()
    grown, file = await answers(), book.owner.folder / "memex.db"
    assert grown[1]
    if harm == "rebuild":
        await book.memex.index(rebuild=True)
    elif harm == "delete":
        file.unlink()
    else:
        with closing(sqlite3.connect(file)) as db:
            db.executescript("DROP TABLE links; PRAGMA user_version = 1; PRAGMA wal_checkpoint(TRUNCATE)")
            copy = db.serialize()
        file.unlink()
        file.write_bytes(b"junk" * 2_000 if harm == "garble" else copy)
    assert await answers() == grown


async def test_folders_are_added_and_removed(book):
    await book.add({"a.org": "* Apple", "b.org": "* Beet"}, exclude=["b.org"])
    again = await book.add({}, exclude=["jurnal"], exclude_tags=[":one:two:"])
    assert (again.root.exclude, again.root.exclude_tags) == (("b.org", "jurnal"), ("one", "two"))
    assert again.unused == ["jurnal"]
    assert await book.memex.folders() == [again.root]
    await book.memex.remove(book.folder)
    assert await book.titles("apple") == []
    with pytest.raises(NotFound):
        await book.memex.remove(book.folder)
    with pytest.raises(BadInput, match="not a folder"):
        await book.memex.add(book.folder / "a.org")


async def test_a_folder_that_holds_the_home_does_not_index_it(book):
    (book.owner.folder / "policy.org").write_text("* Rules")
    assert (await book.memex.add(book.folder.parent)).indexed.files == 0


async def test_online_the_files_are_watched(book):
    def indexed():
        with closing(sqlite3.connect(book.owner.folder / "memex.db")) as db:
            return db.execute("SELECT title FROM entries WHERE level").fetchall()

    async with online(book.owner.node), asyncio.timeout(30):
        await book.add({"a.org": "* Apple"})
        book.write({"a.org": "* Mango"})
        while indexed() != [("Mango",)]:  # noqa: ASYNC110
            await asyncio.sleep(0.05)
