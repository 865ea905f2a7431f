"""Relay processes that share nothing but PostgreSQL."""

import asyncio
import contextlib
import os
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from dag import merkle
from dag.checkpoint import split_note
from relay import client, wire
from relay.client import Refused
from relay.storage import postgres
from tests.relay.people import NETWORK, Person, eventually, send, take, texts
from tests.relay.running import RelayProcess, free_port


@pytest.fixture(scope="module")
def pair(cluster, tmp_path_factory):
    """Two processes under one public URL, started at once on an empty database, and a cosigner."""
    db = cluster.new_database()
    with contextlib.ExitStack() as stack:
        cosigner = stack.enter_context(RelayProcess(tmp_path_factory.mktemp("cosigner")))
        flags = ["--url", "https://relay.example", "--rate", "0", "--cosigner", cosigner.url]
        processes = [
            RelayProcess(tmp_path_factory.mktemp("relay"), *flags, db=db, port=free_port()) for _ in "ab"
        ]
        with ThreadPoolExecutor() as threads:
            list(threads.map(stack.enter_context, processes))
        yield [SimpleNamespace(url=f"http://127.0.0.1:{each.port}", did=each.did) for each in processes]
    for each in processes:
        assert not each.data.exists()
        assert [event for event in each.events() if event["event"] == "fault"] == []


async def status(relay):
    return (await NETWORK.request("GET", f"{relay.url}/healthz")).status


async def test_they_are_one_relay(pair):
    one, two = pair
    assert await client.describe(NETWORK, one.url) == await client.describe(NETWORK, two.url)
    bob, sent = await Person(one).join(), [f"{number:03}" for number in range(200)]

    async def sender(relay, texts):
        for text in texts:
            await send(relay, bob.address, text)

    async with bob.at(one).live() as first, bob.at(two).live() as second:
        await asyncio.gather(*(sender(pair[n % 2], sent[n::10]) for n in range(10)))
        mail = await take(first, len(sent))
        assert await take(second, len(sent)) == mail
        await asyncio.gather(*(live.acknowledge(each.id for each in mail) for live in (first, second)))
    assert sorted(texts(mail)) == sent
    body = (await bob.ask("messagepickup/3.0/status-request")).body
    assert (body["message_count"], body["total_bytes"]) == (0, 0)


async def test_mail_that_races_a_takeover_ends_with_the_owner(pair):
    one, two = pair
    bob, eve = Person(one), await Person(two).join()
    await eve.mediator.register(bob.address)
    await bob.mediator.enrol()
    sending = [send(pair[number % 2], bob.address, str(number)) for number in range(40)]
    await asyncio.gather(*sending[:20], bob.mediator.register(bob.address), *sending[20:])
    assert (await bob.waiting(), await eve.waiting()) == (40, 0)
    assert sorted(map(int, await bob.collect())) == list(range(40))


async def test_they_keep_one_log_that_a_cosigner_follows(pair):
    leaves = [os.urandom(32) for _ in range(40)]
    answers = await asyncio.gather(
        *(client.stamp(NETWORK, pair[n % 2].url, [leaf]) for n, leaf in enumerate(leaves))
    )
    logged = {stamp.index: leaf for leaf, (stamp,) in zip(leaves, answers, strict=True)}
    hashes = merkle.append(0, [logged[index] for index in range(40)], {})
    checkpoints = [split_note(stamp.checkpoint)[0] for (stamp,) in answers]
    assert len({each.origin for each in checkpoints}) == 1
    assert all(each.root == merkle.root(each.size, hashes) for each in checkpoints)
    assert {len(stamp.keys) for (stamp,) in answers} == {2}


@pytest.mark.parametrize("how", ["stop", "kill"])
@pytest.mark.long
async def test_they_ride_out_the_database_with_503s_and_no_loss(pair, cluster, how):
    one, two = pair
    bob, accepted, refusals = await Person(one).join(), [], set()

    async def sender(relay, name):
        for number in range(15):
            while True:
                try:
                    await send(relay, bob.address, f"{name}{number}")
                    break
                except Refused as refusal:
                    refusals.add((refusal.code, refusal.permanent))
                    await asyncio.sleep(0.05)
            accepted.append(f"{name}{number}")
            await asyncio.sleep(0.02)

    async with bob.mediator.live() as live:
        sending = asyncio.gather(sender(one, "a"), sender(two, "b"), sender(two, "c"))
        got = await take(live, 3)
        await asyncio.to_thread(getattr(cluster, how))
        try:
            assert [await status(one), await status(two)] == [503, 503]
            for work in (
                bob.mediator.fetch(),
                client.stamp(NETWORK, two.url, [bytes(32)]),
                send(one, bob.address, ""),
            ):
                with pytest.raises(Refused) as caught:
                    await work
                refusals.add((caught.value.code, caught.value.permanent))
        finally:
            await asyncio.to_thread(cluster.start)
        await sending
        while not set(texts(got)) >= set(accepted):  # on the socket that was open all along
            got += await take(live, 1)
    assert (len(accepted), refusals) == (45, {(wire.UNAVAILABLE, False)})
    assert set(await bob.collect()) == set(accepted)


async def test_a_database_that_hangs_is_given_up_on(cluster, start_with, monkeypatch):
    relay = await start_with(db=cluster.new_database())
    bob = await Person(relay).join()
    with monkeypatch.context() as hasty, cluster.frozen():
        hasty.setattr(postgres, "JOB_WAIT", 0.2)
        assert await asyncio.gather(*(status(relay) for _ in range(12))) == [503] * 12

    async def healthy():
        return await status(relay) == 200

    await eventually(healthy)
    await asyncio.gather(*(send(relay, bob.address, "thawed") for _ in range(12)))
    assert await bob.collect() == ["thawed"] * 12


async def test_a_listener_that_is_not_answered_tries_again(cluster, monkeypatch):
    storage = await postgres.Postgres.open(cluster.new_database())
    monkeypatch.setattr(postgres, "CONNECT_WAIT", 0.5)
    add_listener, tries, listening = postgres.asyncpg.Connection.add_listener, [], asyncio.Event()

    async def silent_at_first(*arguments):
        tries.append(arguments)
        await (add_listener(*arguments) if len(tries) > 1 else asyncio.Event().wait())

    monkeypatch.setattr(postgres.asyncpg.Connection, "add_listener", silent_at_first)
    try:
        await storage.listen(lambda accounts: listening.set())
        await asyncio.wait_for(listening.wait(), 10)
    finally:
        await storage.close()


async def test_a_job_that_waited_for_its_connection_is_given_up_on_too(cluster, monkeypatch):
    monkeypatch.setattr(postgres, "POOL_SIZE", 1)
    storage = await postgres.Postgres.open(cluster.new_database())
    monkeypatch.setattr(postgres, "JOB_WAIT", 1.0)
    with contextlib.ExitStack() as later:

        async def freeze(tx):
            later.enter_context(cluster.frozen())  # just before the commit

        jobs = [storage.run(lambda tx: asyncio.sleep(0.3)), storage.run(freeze)]
        jobs = list(map(asyncio.create_task, jobs))
        _, stuck = await asyncio.wait(jobs, timeout=5)
    outcomes = await asyncio.gather(*jobs, return_exceptions=True)
    await storage.close()
    assert not stuck
    assert isinstance(outcomes[1], postgres.Unavailable)


async def test_a_job_with_no_time_limit_ends_when_the_server_falls_silent(cluster, monkeypatch):
    storage, listening = await postgres.Postgres.open(cluster.new_database()), asyncio.Event()
    monkeypatch.setattr(postgres, "_LISTEN_CHECK", 0.1)
    await storage.listen(lambda accounts: listening.set())
    await listening.wait()
    with contextlib.ExitStack() as later:

        async def freeze(tx):
            monkeypatch.setattr(postgres, "CONNECT_WAIT", 0.5)
            later.enter_context(cluster.frozen())

        _, stuck = await asyncio.wait([job := asyncio.create_task(storage.survey(freeze))], timeout=5)
    (outcome,) = await asyncio.gather(job, return_exceptions=True)
    await storage.close()
    assert not stuck
    assert isinstance(outcome, postgres.Unavailable)
