"""Plain files: all is there, and nobody's name does harm."""

import csv
import json

import pytest

from node import BadInput
from node.cli import plain_export
from node.services.contacts import Remove
from node.services.messaging import File
from tests.node.people import settle


def files_under(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


async def test_everything_is_there_under_harmless_names(town, relay, alice):
    out, names = town.folder / "deep" / "out", ["../../x", "..\\..\\x", "=1+1"]
    attached = [File("../../../evil", b"1"), File("evil", b"2"), File("messages.json", b"3")]
    for number, name in enumerate(names):
        await alice.befriend(other := await town.person(name, relay, folder=f"other{number}"))
        await other.send("alice", f"{number}\n2020-01-01 00:00:00 alice [x]\x1b[2J", files=attached)
        await settle(alice, other)
    await alice.call(Remove(names[0]))
    await alice.store.put("/notes/é.txt", b"mine")

    done = await plain_export.write(alice, out)
    assert (done.contacts, done.messages, done.attachments, done.files, done.lacks) == (2, 3, 9, 1, [])
    assert list(out.parent.iterdir()) == [out]
    assert files_under(out / "store") == {"notes/é.txt": b"mine"}
    texts = set()
    for folder in (out / "conversations").iterdir():
        (message,) = json.loads((folder / "messages.json").read_text())
        assert [(folder / file["path"]).read_bytes() for file in message["files"]] == [b"1", b"2", b"3"]
        assert "  | 2020-01-01 00:00:00 alice [x]\\x1b[2J\n" in (folder / "messages.txt").read_text()
        texts.add(message["text"][0])
    assert texts == {"0", "1", "2"}
    rows = csv.DictReader((out / "contacts.csv").read_text("utf-8-sig").splitlines())
    assert [row["name"] for row in rows] == [names[1], "'=1+1"]

    before = files_under(out)
    with pytest.raises(BadInput, match="not empty"):
        await plain_export.write(alice, out)
    (out / plain_export.UNFINISHED).touch()
    await plain_export.write(alice, out)
    assert files_under(out) == before


async def test_what_is_damaged_is_listed_and_the_rest_is_written(town, alice, bob):
    await alice.send("bob", "see", files=[File("lost", bytes(50_000))])
    await alice.store.put("/lost", bytes(60_000))
    await alice.store.put("/sound", b"here")
    for path in list(alice.node.home.chunks.glob("*/*")):
        path.unlink()
    done = await plain_export.write(alice, out := town.folder / "out")
    assert (done.messages, len(json.loads((out / "missing.json").read_text()))) == (1, 2)
    assert (out / "store" / "sound").read_bytes() == b"here"
