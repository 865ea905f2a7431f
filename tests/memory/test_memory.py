import asyncio
import json
import sqlite3

import pytest

from node import BadInput, Denied, NotFound, org
from node.services.agent import RunProcedure
from node.services.memex import AddRoot, Search
from node.services.memex.memory import (
    Forget,
    InspectMemory,
    ReadHistory,
    Recall,
    Remember,
    ResetMemory,
    Source,
    Teach,
)
from node.services.memex.memory.working import STAGES, WorkingMemory
from node.services.oracle import ListPending
from node.units import DAY
from tests.memory.conftest import GARDEN, agent, give_model, rule
from tests.oracle.models import completion


async def texts(call, query="", **options):
    return [memory.text for memory in await call(Recall(query, limit=1000, **options))]


async def test_each_route_and_its_history(ann, notes, town):
    said = [
        "Bo lives in Paris",
        "bo lives in Paris.",
        "Bo now lives in Rome",
        "Bo lives in Oslo",
        "Bo loves Oslo",
    ]
    made = [await ann.call(Remember(text)) for text in said]
    assert [each.route for each in made] == ["NEW", "IGNORE", "UPDATE", "CONFLICT", "RELATED"]
    rome, oslo, love = org.read(notes / "memory.org").headings
    assert (rome.id, rome.title, oslo.line) == (made[0].memory.id, said[2], made[3].memory.line)
    assert [[link.target for link in each.links] for each in (rome, love)] == [[oslo.id], [oslo.id]]
    assert await texts(ann.call, "Rome") == [said[2], said[3]]  # with what contradicts it
    assert (await ann.call(Search("Rome")))[0].id == rome.id

    await ann.call(Forget(oslo.id))
    assert oslo.id not in (notes / "memory.org").read_text()
    later = await town.open(ann.folder)
    assert await texts(later.call) == [said[4], said[2]]
    changes = [each.change for each in (await later.call(ReadHistory())).items]
    assert [each.what for each in changes] == [*(each.route for each in made), "FORGET"]
    assert changes[2].before == said[0]
    with pytest.raises(sqlite3.IntegrityError):
        await ann.sql("UPDATE memory_history SET who = 'x'")


@pytest.mark.parametrize(
    "text",
    [
        "one\n* Heading\n:PROPERTIES:\n:MEMORY: 1 procedure\n:END:\n#+FILETAGS: :x:",
        "TODO [#A] see [[id:x]] :private:",
        "long " * 60 + "end",
        "x" * 300,
        "  a\r\n\r\n   b\x1b[2J  ",
        ": : quoted",
    ],
)
async def test_any_text_comes_back_and_makes_one_heading(ann, notes, text):
    before = b"\xef\xbb\xbf#+TITLE: Mine\r\n* Old\r\nno line end"
    (notes / "mine.org").write_bytes(before)
    made = await ann.call(Remember(text, str(notes / "mine.org")))
    assert (notes / "mine.org").read_bytes().startswith(before)
    _, new = org.read(notes / "mine.org").headings
    assert (new.todo, new.all_tags, new.links) == (None, (), [])
    assert await texts(ann.call) == [made.memory.text]
    assert (await ann.call(Remember(text, str(notes / "mine.org")))).route == "IGNORE"


async def test_the_file_is_the_truth_and_an_update_keeps_what_the_owner_added(ann, notes):
    await ann.call(Remember("The rent is 900"))
    file = (notes / "memory.org").rename(notes / "house.org")
    file.write_text(file.read_text().replace("900", "925") + "Ask about the garage.\n")
    assert await texts(ann.call) == ["The rent is 925\nAsk about the garage."]
    await ann.call(Remember("The rent is now 950", str(file)))
    assert "Ask about the garage." in file.read_text()


async def test_writes_at_once_are_routed_in_turn_and_a_locked_file_is_left(ann, notes):
    made = await asyncio.gather(*(ann.call(Remember("Bees swarm in May")) for _ in range(3)))
    assert sorted(each.route for each in made) == ["IGNORE", "IGNORE", "NEW"]
    (notes / ".#memory.org").symlink_to("ann@host.1")
    for bad in (Remember("Wasps do not"), Remember(" \n"), Remember("x", str(notes / "a.txt"))):
        with pytest.raises(BadInput):
            await ann.call(bad)
    assert len((await ann.call(ReadHistory())).items) == 3


async def test_a_model_routes_what_words_cannot_and_a_bad_one_is_ignored(ann, model):
    await give_model(ann, model)
    await ann.call(Remember("Bo is a vegetarian"))
    await agent(ann)(Remember("Cy has a cat", use_model=False))
    assert not model.asked
    model.replies = [
        completion(json.dumps({"route": route, "other": other, "kind": "profile"}))
        for route, other in [("CONFLICT", 0), ("UPDATE", 7), ("UPDATE", 0)]
    ]
    made = await ann.call(Remember("He eats steak daily"))
    assert (made.route, made.by_model, made.memory.kind) == ("CONFLICT", True, "profile")
    made = await ann.call(Remember("Rain is due"))
    assert (made.route, made.by_model) == ("NEW", False)
    assert (await agent(ann)(Remember("Bo is a vegan"))).route == "CONFLICT"  # it may not replace the owner's
    assert "Bo is a vegetarian" in await texts(ann.call)


async def test_working_memory_is_rehearsed_evicted_and_consolidated(ann, town):
    call = agent(ann)
    for text in ("kettle", "ladder", "violin"):
        await call(Remember(text, working=True))
    for query in ("kettle", "kettle", "ladder"):
        await call(Recall(query))

    def flood(ctx):
        for number in range(STAGES["fresh"].size - 1):
            WorkingMemory(ctx, "agent:assistant").add(str(number), f"noise {number}", "semantic", [])

    await ann.inside(flood)
    assert {"kettle", "ladder", "violin"} & set(await texts(call)) == {"kettle", "ladder"}
    town.skew = 2 * DAY
    assert [(each.text, each.stage) for each in await call(Recall())] == [("kettle", "rehearsed")]
    assert not any(b"kettle" in path.read_bytes() for path in ann.folder.glob("node.db*"))
    await call(Recall("kettle"))
    assert (await call(Remember("Kettle", working=True))).route == "IGNORE"
    await call(Remember("spade", working=True))
    town.skew = 40 * DAY
    assert [(each.text, each.stage) for each in await call(Recall())] == [("kettle", "durable")]


async def test_no_memory_out_of_sight_shows_by_recall_routing_a_model_or_an_error(ann, notes, model):
    secret = "The safe code is 4417"
    hidden = await ann.call(Remember(secret, str(notes / "journal" / "memory.org")))
    tagged = await ann.call(Remember(secret))
    await ann.call(Remember("The safe is green"))
    file = notes / "memory.org"
    file.write_text(file.read_text().replace(secret, f"{secret} :private:"))
    others = await agent(ann, "other")(Remember(secret))
    working = await ann.call(Remember(secret, working=True))
    await give_model(ann, model)

    call = agent(ann)
    seen = [await call(Recall("safe code")), await call(Recall()), await call(Remember("The safe code is 1"))]
    assert [each.text for each in seen[0]] == ["The safe is green"]
    for each in (hidden, tagged, others, working):
        assert each.memory.id not in repr(seen)
        with pytest.raises(NotFound):
            await call(Forget(each.memory.id))
    assert model.asked
    assert "4417" not in repr([seen, model.asked])
    errors = set()
    for name in ("journal/today.org", "journal/none.org", "none.org"):
        with pytest.raises(NotFound) as raised:
            await call(Remember("x", sources=[Source(str(notes / name), 1)]))
        errors.add(raised.value.message)
    assert len(errors) == 1
    for action in (ReadHistory(), InspectMemory("other"), ResetMemory()):
        with pytest.raises(Denied):
            await call(action)


@pytest.mark.parametrize("working", [True, False])
async def test_a_memory_is_withheld_while_a_note_that_it_came_from_is_hidden(ann, notes, working):
    call, file = agent(ann), notes / "garden.org"
    await call(Remember("Marigolds help", working=working, sources=[Source(str(file), 1)]))
    for text, is_shown in [
        ("* New first\n" + GARDEN.replace("Shed", "Shed :private:"), True),
        (GARDEN.replace("* Tomatoes", "* Tomatoes :private:"), False),
        (GARDEN.replace("Pests", "Pests :private:"), False),
        ("#+FILETAGS: :private:\n" + GARDEN, False),
        ("* Shed\n", False),  # it may have gone to the journal
        (GARDEN, True),
    ]:
        file.write_text(text)
        assert await texts(call) == ["Marigolds help"] * is_shown, text
    await ann.call(AddRoot(str(notes), ("garden.org",)))
    assert await texts(call) == []
    assert (await call(Remember("Marigolds help", working=working))).route == "NEW"
    assert len(await ann.call(InspectMemory("assistant"))) == 2


async def test_an_agent_writes_among_the_notes_only_where_it_may(ann, notes, tmp_path):
    call = agent(ann)
    with pytest.raises(Denied, match=r"file\.write"):
        await call(Remember("x", str(notes / "garden.org")))
    await rule(ann, '(permit writes "It may." :when (= action "file.write"))')
    (notes / "link.org").symlink_to(ann.node.home.policy)
    (notes / "diary.org").write_text("#+FILETAGS: :private:\n")
    for file in (
        notes / "journal/today.org",
        notes / "link.org",
        notes / "diary.org",
        tmp_path / "outside.org",
    ):
        with pytest.raises(Denied):
            await call(Remember("x", str(file)))
    assert (await call(Remember("x", str(notes / "garden.org")))).memory.line == 7


async def test_leave_to_remember_is_no_leave_to_read(ann):
    await ann.call(Remember("The rent is 900"))
    await rule(ann, '(forbid blind "No." :when (and (is agent) (= action "memory.recall")))')
    assert (await agent(ann)(Remember("The rent is 1"))).other is None


async def test_a_procedure_is_a_template_whose_steps_pass_the_gate(ann):
    call, template = agent(ann), "(fn (words) (map :title (memex.search words))) ; titles"
    routes = [
        (await call(Teach("titles", "List titles", each))).route for each in ("(fn () 1)", template, template)
    ]
    assert routes == ["NEW", "UPDATE", "IGNORE"]
    assert await call(RunProcedure("titles", ["shed)) (nonsense"])) == ["Shed"]
    await call(Teach("settle", "Change a setting", '(fn () (config.set "notarize" "on"))'))
    with pytest.raises(Denied, match=r"config\.set"):
        await call(RunProcedure("settle"))
    with pytest.raises(NotFound):
        await ann.call(RunProcedure("settle"))  # nor can it get the owner to run it
    for bad in (Teach("map", "x", template), Teach("x", "x", "(fn () 1) (gc)"), RunProcedure("titles")):
        with pytest.raises(BadInput):
            await call(bad)


async def test_reset_erases_one_memory_and_leaves_the_notes(ann):
    await ann.call(Remember("Mine"))
    await agent(ann)(Remember("Durable zanzibar"))
    await agent(ann)(Remember("Passing", working=True))
    erased = await ann.call(ResetMemory("assistant", history=True))
    assert (erased.working, erased.durable, erased.history) == (1, 1, 1)
    assert await texts(agent(ann)) == ["Mine"]
    assert [each.change.what for each in (await ann.call(ReadHistory())).items] == ["NEW", "RESET"]
    assert not any(b"zanzibar" in path.read_bytes() for path in ann.folder.glob("memory/*"))


async def test_a_source_that_is_excluded_by_another_of_its_names_withholds_its_memory(ann, notes):
    call, sources = agent(ann), [Source(str(notes / "garden.org"), 1)]
    await call(Remember("Tomatoes are watered at dawn", sources=sources))
    (notes / "diary.org").symlink_to("garden.org")
    assert len(await call(Recall())) == 1
    await ann.memex.add(notes, exclude=["diary.org"])
    assert await call(Recall()) == []
    with pytest.raises(NotFound):
        await call(Remember("Is it there?", sources=sources))


async def test_routing_an_agents_memory_asks_the_owner_nothing(ann, model):
    await give_model(ann, model)
    model.replies = [completion(json.dumps({"route": "CONFLICT", "other": 0, "kind": "profile"}))]
    await agent(ann)(Remember("Bo is a vegetarian"))
    assert (await agent(ann)(Remember("He eats steak daily"))).by_model
    assert (await ann.call(ListPending())).items == []
