"""Search by meaning, with a server on loopback that knows a few synonyms, and with the real MiniLM."""

import asyncio
import shutil
from pathlib import Path

import pytest
from aiohttp import web

from node.errors import Denied, NodeError, Unreachable
from node.online import online
from node.services.gate.rules import AddEveryday
from node.services.home import GetSetting, SetSetting
from node.services.memex.meaning import SETTING, VECTORS, encoder
from tests.memex.notebooks import READER
from tests.memex.test_sight import BY_TAG, all_it_is_told, notes
from tests.oracle import models

IDEAS = [("car", "automobile"), ("dinner", "pasta"), ("pump", "valve"), ("divorce", "lawyer"), ("sail",)]
NOTES = {"a.org": "* Garage :chore:\nThe automobile has new brakes.\n* Friday\nPasta with basil.\n"}


def vectors(asked, padding=0):
    def vector(text):
        return [sum(map(text.lower().count, idea)) for idea in IDEAS] + [0] * padding

    return {"data": [{"index": at, "embedding": vector(text)} for at, text in enumerate(asked["input"])]}


@pytest.fixture
async def server(book):
    async with models.serving() as server:
        server.replies = [vectors]
        await book.owner.call(SetSetting("llm.url", server.url))
        await book.memex.embed("server:tiny")
        yield server


def sent(server):
    return "\n".join(text for asked in server.asked for text in asked["input"])


async def test_a_note_is_found_by_its_meaning_and_filters_still_hold(book, server):
    await book.add(NOTES)
    assert await book.titles("car") == await book.titles("car tags:chore") == ["Garage"]
    assert await book.titles("car -tags:chore") == await book.titles("volcano") == []
    assert "automobile" in (await book.memex.context("car")).text
    assert "tags:" not in sent(server)
    assert {asked["model"] for asked in server.asked} == {"tiny"}


async def test_the_end_of_a_long_note_is_found(book, server):
    await book.add({"a.org": "* Long\n" + "Pasta again. " * 500 + "So on. " * 200 + "An automobile.\n"})
    assert await book.titles("car") == ["Long"]


async def test_only_new_text_is_embedded(book, server):
    await book.add(NOTES)
    assert (await book.memex.embed(limit=1)).waiting == 1
    assert (await book.memex.embed()).added == 1
    (book.folder / "a.org").rename(book.folder / "b.org")
    await book.memex.index(rebuild=True)
    book.write({"c.org": "* Friday\nPasta with basil.\n* Sunday\nA sail.\n"})
    await book.memex.embed()
    assert (sent(server).count("basil"), sent(server).count("A sail.")) == (1, 1)


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: path.write_bytes(b"rubbish" * 999)])
async def test_lost_vectors_are_made_again_with_the_same_answers(book, server, harm):
    await book.add(notes("saffron"))
    before = await book.memex.search("pump divorce", limit=100)
    harm(book.owner.folder / VECTORS)
    assert await book.memex.search("pump divorce", limit=100) == before


@pytest.mark.long
async def test_what_an_agent_is_told_does_not_depend_on_hidden_notes(book, server):
    await book.rule(READER, BY_TAG)
    await book.add(notes(None) | {"open.org": NOTES["a.org"]})
    await book.owner.call(AddEveryday("forbid", "agent:reader", [("read", (f"{book.folder}/journal",))]))
    assert [hit.title for hit in await book.agents.search("car")] == ["Garage"]
    without = await all_it_is_told(book)
    book.write(notes("saffron"))
    await book.memex.embed()
    assert await all_it_is_told(book) == without


async def test_a_server_is_not_sent_what_is_excluded_or_kept_from_it(book, server):
    await book.rule(BY_TAG)
    await book.owner.call(AddEveryday("forbid", "agent:embedder", [("read", (f"{book.folder}/c.org",))]))
    private = {"b.org": "* Day :journal:\nsaffron\n* Night :x:\ncumin\n", "c.org": "* Plan\nmace\n"}
    await book.add(NOTES | private, exclude_tags=["x"])
    assert not (await book.memex.embed()).waiting
    assert await book.titles("Day Plan") == ["Day", "Plan"]
    assert [word for word in ("basil", "saffron", "cumin", "mace") if word in sent(server)] == ["basil"]


async def test_excluding_a_note_erases_its_vector_and_off_erases_all(book, server):
    await book.add(NOTES)
    before = await book.memex.embed()
    await book.add({}, exclude_tags=["chore"])
    assert (await book.memex.embed()).passages == before.passages - 1
    await book.memex.embed("off")
    assert await book.titles("car") == []
    assert not list(book.owner.folder.glob(f"{VECTORS}*"))


async def test_a_server_that_swaps_its_model_is_followed(book, server):
    await book.add(NOTES)
    await book.memex.embed()
    server.replies = [lambda asked: vectors(asked, padding=3)]
    assert await book.titles("car") == ["Garage"]


@pytest.mark.parametrize(
    "reply",
    [
        lambda asked: web.Response(status=404),
        {"data": []},
        {"data": [{"index": 0, "embedding": [1e300, 1e300]}]},
        {"data": [{"index": 0, "embedding": [1] * 9_000}]},
    ],
)
async def test_when_the_model_fails_search_goes_by_words(book, server, reply, caplog):
    await book.add(NOTES)
    server.replies = [reply]
    assert await book.titles("basil") == ["Friday"]
    assert "by words alone" in caplog.text
    with pytest.raises(NodeError, match="gave no answer"):
        await book.memex.embed()


async def test_a_model_that_does_not_work_is_not_kept(book, tmp_path):
    for model in ("gpt", "server:", "server:tiny", str(tmp_path), "/no/such\0"):
        with pytest.raises(NodeError):
            await book.memex.embed(model)
    await book.rule(READER.replace("memex.*", "memex.search"))
    with pytest.raises(Denied):
        await book.agents.embed("off")
    assert (await book.owner.call(GetSetting(SETTING))).value == "off"


@pytest.mark.long
async def test_changes_are_embedded_while_online(book, server):
    await book.add(NOTES)
    async with online(book.owner.node), asyncio.timeout(30):
        book.write({"b.org": "* Boat\nA new valve.\n"})
        while await book.titles("pump") != ["Boat"]:  # noqa: ASYNC110
            await asyncio.sleep(0.1)


@pytest.mark.long
async def test_minilm_from_the_hub_and_from_a_folder(book, tmp_path):
    hub = pytest.importorskip("huggingface_hub", reason="needs the embeddings extra")
    await book.add(NOTES)
    try:
        await book.memex.embed("minilm")
    except Unreachable:
        pytest.skip("needs the model hub")
    hits = await book.memex.search("getting my vehicle repaired")
    assert [hit.title for hit in hits] == ["Garage"]

    folder = tmp_path / "model"
    shutil.copytree(Path(hub.try_to_load_from_cache(encoder.MINILM, "tokenizer.json")).parent, folder)
    assert (await book.memex.embed(str(folder))).added == 0
    assert await book.memex.search("getting my vehicle repaired") == hits
    (folder / "onnx" / "model_quantized.onnx").write_bytes(b"cut short")
    with pytest.raises(NodeError, match="not a sentence encoder"):
        await book.memex.embed()
