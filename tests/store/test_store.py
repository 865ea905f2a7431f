"""The store through the Python client, on one device and on two."""

import asyncio
import contextlib
import io
import random
import socket
from datetime import UTC, datetime, timedelta

import pytest

from dag import blob
from node import BadInput, NotFound, items
from node.services.store import FILE, RECORD, History, ListFolder, Resolve, catalogue, short
from node.services.transfer import Upload
from relay.server import Settings, running
from tests.node.people import Town, settle

LARGE = random.Random(1).randbytes(5 * blob.CHUNK + 17)


@pytest.fixture
async def town(tmp_path):
    async with contextlib.AsyncExitStack() as stack:
        yield Town(tmp_path, stack)


@pytest.fixture
async def ada(town):
    return await town.person("ada")


@pytest.fixture
async def devices(town):
    relay = await town.stack.enter_async_context(running(Settings(data=town.folder / "relay", rate=0)))
    laptop = await town.person("ada", relay)
    phone = await town.link(laptop, "ada", "phone", relay)
    await settle(laptop, phone)
    return laptop, phone


async def listed(person, *arguments, **options):
    return [entry.path for entry in (await person.store.ls(*arguments, **options)).items]


async def holdings(person):
    return (await person.sql("SELECT count(*) FROM chunks"))[0][0], list(person.folder.glob("chunks/*/*"))


@pytest.mark.parametrize("size", [0, 1, blob.CHUNK, blob.CHUNK + 1, 4 * blob.CHUNK, len(LARGE)])
async def test_the_very_bytes_come_back(ada, size):
    data = LARGE[:size]
    written = await ada.store.put("f", data)
    assert (written.path, written.cid) == ("/f", str(blob.identify(io.BytesIO(data)).cid))
    assert await ada.store.get("/f") == data
    assert (await ada.store.write("/f", io.BytesIO(data))).status == "unchanged"
    assert len((await ada.store.history("/f")).items) == 1
    assert await ada.sql("SELECT * FROM uploads") == []


async def test_history_is_kept_and_can_be_gone_back_to(ada):
    first = await ada.store.put("/n", b'\xef\xbb\xbf{"v": 1}\r\n')
    second = await ada.store.put("/n", b"no JSON")
    await ada.store.remove("/n")
    assert (first.type, second.type) == (RECORD, FILE)
    with pytest.raises(NotFound, match="has been removed"):
        await ada.store.get("/n")
    past = (await ada.store.history("/n")).items
    assert [(v.change, v.replaces, v.current) for v in past] == [
        ("put", [], False),
        ("put", [first.version], False),
        ("remove", [second.version], True),
    ]
    for name in (first.version, short(first.version), first.cid):
        assert await ada.store.get_record("/n", name) == {"v": 1}
    newest = await ada.store.history("/n", limit=1)
    assert (newest.items, newest.cut) == (past[-1:], True)
    await ada.store.resolve("/n", short(second.version))
    assert await ada.store.get("/n") == b"no JSON"


async def test_listings_go_by_whole_segments_and_across_pages(town, ada, monkeypatch):
    monkeypatch.setattr(catalogue, "MAX_SCANNED", 3)
    under = ["/a", *(f"/a/{n}" for n in range(10))]
    await asyncio.gather(
        *(ada.store.put_record(p, {"n": len(p), "p": p}) for p in [*under, "/ab", "/a.b", "/a0"])
    )
    town.skew = 3_600
    await ada.store.put("/a/late", b"a file")
    assert await listed(ada, "/a/") == [*under, "/a/late"]
    assert await listed(ada, "/a", where=["n=4", "p=/a/9"]) == ["/a/9"]
    assert await listed(ada, since=datetime.now(UTC) + timedelta(minutes=30)) == ["/a/late"]
    assert [(await ada.store.ls("/a", limit=n)).cut for n in (11, 12)] == [True, False]
    assert (await ada.store.remove("/a")).paths == 1
    with pytest.raises(NotFound, match="is a folder"):
        await ada.store.remove("/a")
    assert (await ada.store.remove("/a", recursive=True)).paths == 11
    assert await listed(ada) == ["/a.b", "/a0", "/ab"]


async def test_a_schema_guards_its_prefix_and_names_the_place(ada):
    await ada.store.put("/people/old", b"text")
    name = {"$defs": {"s": {"type": "string"}}, "properties": {"names": {"items": {"$ref": "#/$defs/s"}}}}
    assert (await ada.store.set_schema("/people", name)).failing == ["/people/old"]
    await ada.store.set_schema("/", b'\xef\xbb\xbf{"type": "object"}\r\n')
    refused = {
        b'{"names": ["a", 2]}': "at names.1, 2 is not",
        b"[]": "schema of /:",
        b"{": "not JSON",
        LARGE: "larger",
    }
    for data, said in refused.items():
        with pytest.raises(BadInput, match=said):
            await ada.store.put("/people/x", data)
    assert (await holdings(ada))[1] == []
    await ada.store.put_record("/peoples", {"names": [2]})
    await ada.store.set_schema("/people", None)
    await ada.store.put_record("/people/x", {"names": [2]})
    assert [schema.prefix for schema in await ada.store.schemas()] == ["/"]
    assert [v.change for v in (await ada.call(History("/people", schema=True))).items] == ["put", "remove"]
    assert await listed(ada) == ["/people/old", "/people/x", "/peoples"]


async def test_a_schema_fetches_nothing_and_a_bad_one_is_refused(ada):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/schema"
        bad = [
            {"items": {"$ref": url}},
            {"$schema": url},
            {"$ref": "#/gone"},
            {"type": "text"},
            {"pattern": "("},
            b"[]",
        ]
        for schema in bad:
            with pytest.raises(BadInput, match="not a usable JSON Schema"):
                await ada.store.set_schema("/a", schema)
        for schema in ({"$ref": "#"}, {"hidden": {"$ref": url}, "$ref": "#/hidden"}):
            await ada.store.set_schema("/a", schema)
            with pytest.raises(BadInput, match="refers to itself"):
                await ada.store.put_record("/a/b", {})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    await ada.store.set_schema("/a", {"$schema": "http://json-schema.org/draft-04/schema#", "maximum": 1})
    with pytest.raises(BadInput, match="greater than the maximum"):
        await ada.store.put_record("/a/b", 2)


async def test_a_piece_of_a_file_is_checked_like_any_action(ada):
    for wrong in (Upload("short", 0, b""), Upload("a name that will do", 5, b"")):
        with pytest.raises(BadInput, match="Bad arguments"):
            await ada.call(wrong)


async def test_a_purge_erases_every_version_but_not_another_paths_copy(ada):
    await ada.call(Upload("a put that was cut off", 0, LARGE[: 2 * blob.CHUNK]))
    for data in (b"kept", LARGE, b"last"):
        await ada.store.put("/x", data)
    await ada.store.put("/y", b"kept")
    await ada.store.remove("/x", purge=True)
    past = (await ada.store.history("/x")).items
    assert [(v.change, v.cid) for v in past] == [("put", None)] * 3 + [("purge", None)]
    with pytest.raises(NotFound, match="purged"):
        await ada.store.get("/x", past[1].version)
    assert (await holdings(ada), await ada.store.get("/y")) == ((1, []), b"kept")
    assert (await ada.store.remove("/x", purge=True)).paths == 0


async def test_no_content_and_no_cid_of_it_lies_in_the_home(ada):
    secret = b"ozymandias"
    contents = [b'{"a": "%s"}' % secret, secret * 10_000, secret * 300_000]
    written = [await ada.store.put(f"/{n}", data) for n, data in enumerate(contents)]
    await ada.store.set_schema("/s", {"title": secret.decode()})
    await ada.sync()
    home = b"".join(file.read_bytes() for file in ada.folder.rglob("*") if file.is_file())
    assert len(home) > 3_000_000
    digests = [blob.chunk(chunk).cid.raw[4:] for data in contents for chunk in blob.split(data)]
    roots = [blob.identify(io.BytesIO(data)).cid.raw[4:] for data in contents]
    for telling in (secret, *digests, *roots, *(each.cid.encode() for each in written)):
        assert telling not in home


@pytest.mark.long
async def test_two_devices_show_one_conflict_and_either_ends_it(devices):
    laptop, phone = devices
    await laptop.store.put("/large", LARGE[: 2 * blob.CHUNK + 1])
    await laptop.store.set_schema("/notes", {"type": "object"})
    for person in devices:
        await person.store.put_record("/notes/1", {"on": person.folder.name})
        await person.store.put("/same", b"agreed")
    await settle(*devices)
    (conflict,) = await phone.store.conflicts()
    assert await laptop.store.conflicts() == [conflict]
    assert [(await each.store.stat("/notes/1")).version for each in devices] == [
        conflict.versions[0].version
    ] * 2
    assert await phone.store.get("/large") == LARGE[: 2 * blob.CHUNK + 1]
    with pytest.raises(BadInput, match="schema"):
        await phone.store.put_record("/notes/2", [])

    loser = await phone.store.get("/notes/1", conflict.versions[1].version)
    await phone.call(Resolve("/notes/1", short(conflict.versions[1].version)))
    await laptop.store.remove("/large", purge=True)
    await settle(*devices)
    assert (await laptop.store.get("/notes/1"), await laptop.store.conflicts()) == (loser, [])
    assert await listed(phone) == ["/notes/1", "/same"]
    assert [(await holdings(each))[1] for each in devices] == [[], []]


async def test_a_copied_home_makes_a_conflict_and_status_still_works(town, ada):
    await ada.store.put("/a", b"first")
    copy = await town.copy(ada, "copy")
    await ada.store.put("/a", b"one")
    await copy.store.put("/a", b"other")
    page = await copy.inside(lambda ctx: items.page(ctx, 0))
    assert (await ada.inside(lambda ctx: items.merge(ctx, page.items))).faults == []
    assert [len(conflict.versions) for conflict in await ada.store.conflicts()] == [2]
    assert (await ada.status()).did == ada.did


async def test_a_folder_in_pages_of_any_size_is_the_children_of_all_its_paths(ada):
    chance, names = random.Random(3), ["a", "a.b", "a0", "a b", "é", "\U0010ffff"]
    every = {"/" + "/".join(chance.choices(names, k=chance.randint(1, 3))) for _ in range(60)}
    gone, purged = set(chance.sample(sorted(every), 20)), set(chance.sample(sorted(every), 10))
    await asyncio.gather(*(ada.store.put(path, b"x") for path in every))
    await asyncio.gather(*(ada.store.remove(path, purge=path in purged) for path in gone | purged))

    for prefix, limit, removed in [("/", 1, False), ("/", 5, True), ("/a", 2, True), ("/é", 1_000, False)]:
        folders, files, lost, after = [], [], [], None
        while True:
            page = await ada.call(ListFolder(prefix, after, limit, removed))
            folders, lost = folders + page.folders, lost + page.removed
            files += [entry.path for entry in page.entries]
            if not (after := page.after):
                break
        stem = prefix.rstrip("/") + "/"
        inside = {path for path in every - purged - (set() if removed else gone) if path.startswith(stem)}
        own = {path for path in inside if "/" not in path.removeprefix(stem)}
        assert sorted(folders) == sorted(
            {stem + path.removeprefix(stem).split("/")[0] for path in inside - own}
        )
        assert (files, lost) == (sorted(own - gone), sorted(own & gone))
