"""All that each release froze opens, says what it said then, and carries on from where it stopped."""

import asyncio
import contextlib
import json
import shutil
import tarfile
from pathlib import Path

import pytest

from governance import export
from node.archive.restoring import restore
from node.home import Home
from node.market import evidence
from node.proof.format import unwrap
from node.proof.verify import verify
from node.services import gate, market, messaging, voting
from node.services.contacts import Accept
from node.services.home import Diagnose
from node.services.memex import memory
from node.units import DAY, HOUR
from relay import backup
from relay.server import Settings
from tests.docs.test_formats import table_versions
from tests.frozen import surface
from tests.frozen.answers import answer, losses
from tests.frozen.freeze import freeze
from tests.frozen.life import LARGE
from tests.frozen.place import town_at
from tests.node.mirrors import at_relay, recovered
from tests.node.people import settle
from tests.relay.conftest import cluster  # noqa: F401 (a fixture)
from tests.relay.postgres import find_binaries

RELEASES = sorted(Path(__file__).parent.glob("release-*"), key=lambda folder: int(folder.name.split("-")[1]))

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
each_since_the_third = pytest.mark.parametrize("release", RELEASES[1:], ids=lambda folder: folder.name)


def facts(release):
    return json.loads((release / "facts.json").read_text())


def unpack(release, folder):
    with tarfile.open(release / "folders.tar.xz") as tar:
        tar.extractall(folder, filter="tar")


def thawed(release, folder):
    unpack(release, folder)
    return town_at(folder, facts(release)["time"])


def test_the_latest_is_no_newer_than_the_code():
    """Or a step was taken out of a schema, and homes that have had it would be refused."""
    now = table_versions()
    assert {part: n for part, n in facts(RELEASES[-1])["tables"].items() if n > now.get(part, 0)} == {}


@each_release
def test_the_files_that_people_hold(release):
    proof, notary = (release / "proof.json").read_bytes(), facts(release)["relay"]["notary_key"]
    verdict = verify(proof, trust=[notary], require=["receipt", "time"])
    assert (verdict.valid, verdict.content, verdict.files[0].name) == (True, "kept", "a.txt")
    assert [each.valid for each in verdict.credentials] == [True]
    assert verify(unwrap((release / "certificate.html").read_bytes()), trust=[notary]) == verdict
    assert export.check((release / "result.car").read_bytes())
    assert evidence.check((release / "job.receipt").read_bytes()).kind == "receipt"


@each_release
async def test_the_homes_say_what_they_said(release, tmp_path):
    async with thawed(release, tmp_path) as town:
        for name, answers in facts(release)["answers"].items():
            person = await town.open(tmp_path / name)
            for action, arguments, then in answers:
                assert list(losses(then, await answer(person, action, arguments), action)) == []
            assert (await person.call(gate.CheckGateLog())).valid


@pytest.mark.long
@each_release
async def test_they_carry_on_at_their_relay(release, tmp_path):
    async with thawed(release, tmp_path) as town:
        assert {"did": town.relay.did, "notary_key": town.relay.notary_key} == facts(release)["relay"]
        hashes = at_relay(town, "SELECT * FROM hashes")
        alice, bob = await town.open(tmp_path / "alice"), await town.open(tmp_path / "bob")

        # Bob's node would send it again in time, so Alice reads before he wakes.
        assert (await alice.texts())[-1] == "waits at the relay"
        await settle(bob, alice)
        kept, *_ = log = await alice.log("bob")
        assert [each.status for each in log if each.text == "awaits its receipt"] == ["delivered"]
        assert await alice.files(kept.id) == [messaging.File("a.txt", b"and this")]
        again = await alice.send("bob", "kept", files=await alice.files(kept.id), key="k")
        assert again.id == kept.id

        sent = await bob.send("club", "years later", notarize=True)
        assert await alice.texts() == ["years later"]
        assert verify(await bob.prove(sent.id), trust=[town.relay.notary_key], require=["time"]).valid
        assert hashes
        assert set(hashes) < set(at_relay(town, "SELECT * FROM hashes"))

        await alice.memex.add(tmp_path / "notes")
        assert await alice.memex.search("pendulum")
        remembered = str(await alice.call(memory.Recall()))
        assert "Dr Li" in remembered
        assert "bilge pump" in remembered

        (shed,) = (
            each for each in (await alice.call(voting.ListProposals())).items if each.title == "A shed"
        )
        await alice.call(voting.Vote(shed.id, ["yes"], timeout=0))
        await settle(alice, bob)
        town.clock.ahead += DAY + 2
        await settle(alice, bob)
        result = await bob.call(voting.GetResult(shed.id))
        assert (result.final, result.totals["yes"]) == (True, 2)

        (batch,) = await alice.market.batches()
        (job,) = await alice.market.jobs(batch.id)
        assert await alice.call(market.ReadOutput(job.id)) == b"echo"
        assert await alice.store.get("/files/large") == LARGE


@pytest.mark.long
@each_since_the_third
async def test_a_home_that_was_in_trouble_gets_out_of_it(release, tmp_path):
    async with thawed(release, tmp_path) as town:
        carol, erin = await town.open(tmp_path / "carol"), await town.open(tmp_path / "erin")
        (fork,) = (each for each in await carol.call(Diagnose()) if each.check == "forks")
        assert "A device of dave signed two different events" in fork.message
        assert sorted(await carol.history("dave")) == ["one", "two", "two again"]

        await carol.call(Accept("frank"))
        await settle(carol, erin)
        assert {"from a stock agent", "from a stranger"} < set(await carol.texts())
        _, film, *_ = log = await carol.log("erin")
        assert [each.text for each in log] == [
            "before the theft",
            "too large to fetch unasked",
            "lost on the way",
            "ahead of its parent",
        ]
        assert film.arriving
        await anext(carol.fetch_files(film.id))
        await settle(carol, erin)
        assert await carol.files(film.id) == [messaging.File("film", LARGE)]
        assert {each.status for each in await erin.log("carol")} == {"delivered"}


@pytest.mark.long
@each_since_the_third
async def test_a_relay_on_postgres_carries_on(release, cluster, tmp_path):  # noqa: F811
    unpack(release, tmp_path)
    db = await pytest.importorskip("asyncpg").connect(url := cluster.new_database())
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(db.close)
        await db.execute((tmp_path / "relay.sql").read_text())
        hashes = await db.fetch("SELECT * FROM public.hashes")
        town = await stack.enter_async_context(town_at(tmp_path, facts(release)["time"] + HOUR, url))
        assert {"did": town.relay.did, "notary_key": town.relay.notary_key} == facts(release)["relay"]
        assert "by way of PostgreSQL" in await (await town.open(tmp_path / "carol")).texts()

        alice, _ = await recovered(town, (release / "sheet.txt").read_text())
        assert await alice.store.get("/files/large") == LARGE
        sent = await alice.send("bob", "years later", notarize=True)
        assert verify(await alice.prove(sent.id), trust=[town.relay.notary_key], require=["time"]).valid
        assert set() < set(hashes) < set(await db.fetch("SELECT * FROM public.hashes"))


@pytest.mark.long
@each_release
@pytest.mark.parametrize("source", ["mirror", "archive"])
async def test_a_lost_home_comes_back(release, source, tmp_path):
    sheet = (release / "sheet.txt").read_text()
    async with thawed(release, tmp_path) as town:
        if source == "mirror":
            alice, _ = await recovered(town, sheet)
        else:
            with (release / "alice.ppa").open("rb") as archive:
                await restore(Home(tmp_path / "new"), archive, sheet, (), world=town.world)
            alice = await town.open(tmp_path / "new")
        assert (await alice.history("bob"))[:3] == ["kept", None, "a reply"]
        assert await alice.store.get("/files/large") == LARGE
        assert await alice.store.get_record("/notes/1") == {"draft": False}
        assert [each.name for each in await alice.gov.communities()] == ["coop"]


@pytest.mark.long
@each_release
def test_no_command_action_or_name_is_lost(release):
    assert sorted(set((release / "surface.txt").read_text().splitlines()) - set(surface.lines())) == []


@pytest.mark.long
@each_release
async def test_a_relays_backup_is_restored(release, tmp_path):
    unpack(release, tmp_path)
    shutil.rmtree(tmp_path / "relay")
    await backup.restore(Settings(data=tmp_path / "relay"), tmp_path / "relay.backup")
    async with town_at(tmp_path, facts(release)["time"]) as town:
        assert town.relay.did == facts(release)["relay"]["did"]
        alice = await town.open(tmp_path / "alice")
        assert (await alice.texts())[-1] == "waits at the relay"


@pytest.mark.long
@pytest.mark.skipif(not find_binaries(), reason="PostgreSQL is not installed")
def test_the_next_release_can_be_frozen(tmp_path):
    freeze(release := tmp_path / "release")
    asyncio.run(test_the_homes_say_what_they_said(release, tmp_path))
