"""Whatever changes between a stop and the next command, one input is paid for once, and the work ends."""

import pytest

from dag import codec
from node.compute import Outcome, Program
from node.market.formats import blob_of
from node.services.market import batches
from tests.market.traders import ECHO, FUEL, SHOUT, Market, kind, module, verdicts

long = pytest.mark.long
INPUTS = [b"%d" % n for n in range(6)]  # more than are ordered at once


class Echoing:
    """An engine for which every interpreter is as good as another."""

    async def run(self, cid, load, stdin, limits, script):
        return Outcome("ok", output=stdin, fuel=1)


async def paid_once(market, batch, inputs):
    await market.carry()
    assert [await market.output(job) for job in await market.jobs(batch)] == inputs
    assert sorted(market.people["bob"].bench.inputs) == inputs
    assert (await market.balances())["bob"] == len(inputs)


@long
@pytest.mark.parametrize(
    ("first", "then"),
    [
        ({"fuel": None}, {"fuel": None}),  # the credit cuts the fuel of those that are ordered
        ({}, {"fuel": 2 * FUEL}),
        ({}, {"memory": 1 << 27}),
        ({"providers": ["bob", "carol"]}, {}),
    ],
)
async def test_an_input_added_to_a_sweep_that_was_cut_short(market, first, then):
    await market.submit(*INPUTS[:-1], **first)
    await paid_once(market, await market.submit(*INPUTS, **then), INPUTS)


async def test_a_budget_holds_for_jobs_that_an_earlier_sweep_left_waiting(market):
    await market.submit(*INPUTS[:-1])
    batch = await market.submit(*INPUTS, max_cost=0)
    await market.carry()
    assert [job.obstacle for job in await market.jobs(batch)] == [None] * 4 + ["over_budget"] * 2


@long
async def test_a_rebuilt_interpreter_resumes_the_same_sweep(market):
    for name in ("bob", "carol"):
        market.people[name].bench.engine = Echoing()
    inputs = {str(n): data for n, data in enumerate(INPUTS)}
    first = await market.alice.market.submit(Program(ECHO, b"script"), inputs, fuel=FUEL)
    await market.carry()
    second = await market.alice.market.submit(Program(module(SHOUT), b"script"), inputs, fuel=FUEL)
    assert second.id == first.id
    await paid_once(market, second, INPUTS)


async def test_what_a_job_is_known_by_does_not_change(market, monkeypatch):
    """Homes keep it, so a release that changed it would have their sweeps paid for again."""
    await market.submit(b"in", module=b"module", model="m", parameters={"t": 1.5})
    monkeypatch.setattr(batches, "PROFILE", "a later engine")
    await market.submit(b"in", module=b"module", model="m", parameters={"t": 1.5}, local=True)
    frozen = codec.encode([1, blob_of(b"module"), blob_of(b"in"), "m", {"t": 1.5}])
    name = market.alice.node.keys.sealer.name(frozen)
    assert await market.alice.sql("SELECT work FROM market_jobs") == [(name,)] * 2


@long
async def test_a_repeat_that_was_cut_short_is_resumed(market):
    def repeat():
        return market.alice.market.submit(Program(ECHO), {"a": b"0", "twin": b"0"}, fuel=FUEL, again=True)

    first = await repeat()
    assert (await repeat()).id == first.id
    await market.carry()
    assert (await market.balances())["bob"] == 1
    assert (await repeat()).id != first.id
    await market.carry()
    assert (await market.balances())["bob"] == 2


@long
@pytest.mark.parametrize("withheld", ["commit", "result"])
async def test_a_sweep_ends_here_if_its_only_provider_fails_it(town, relay, alice, withheld):
    market, inputs = Market(town, relay, alice), [b"%d" % n for n in range(12)]
    await market.provider("bob")
    batch = await market.submit(*inputs)
    await market.carry(lambda sender, _, message: (sender, kind(message)) != ("bob", withheld))
    town.skew += 31
    await market.carry(lambda *_: False)
    jobs = await market.jobs(batch)
    assert [await market.output(job) for job in jobs] == inputs
    assert not any(job.verified or job.cost for job in jobs)

    town.skew += 86_400
    await market.carry()
    assert verdicts((await market.run(b"he is back"))[0]) == {"bob": "right"}
    assert await market.balances() == {"bob": 1}
