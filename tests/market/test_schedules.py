"""After any order of letters, repeats, losses, crashes and delays, the books are equal and opposite.

Set PASSEPARTOUT_MARKET_SEEDS to try more schedules.
"""

import os
import random

import pytest

from node.services import market as m

SEEDS = range(1, int(os.environ.get("PASSEPARTOUT_MARKET_SEEDS", "4")))
INPUTS = [b"one", b"two", b"three", b"four"]
CREDIT, BUDGET = 25, 70


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in SEEDS)])
async def test_balances_are_equal_and_opposite(market, seed):
    chance, flying, old = random.Random(seed), [], []
    for name in ("bob", "carol"):
        await market.people[name].call(m.SetCredit("alice", CREDIT * (1 + (name == "carol"))))
    market.people["bob"].bench.lie = {"output": b"lies"} if seed % 4 == 3 else {}

    def submit():
        return market.submit(*INPUTS, key="sweep", max_cost=BUDGET)

    batch = await submit()
    for _ in range(120):
        name = chance.choice(list(market.people))
        weights = {"post": 25, "deliver": 50, "repeat": 8, "lose": 4, "crash": 4, "delay": 3, "cancel": 1}
        match chance.choices(list(weights), weights.values())[0]:
            case "post":
                flying += await market.collect(name)
            case "deliver" if flying:
                old.append(flying.pop(chance.randrange(len(flying))))
                await market.deliver(*old[-1])
            case "repeat" if old:
                await market.deliver(*chance.choice(old))
            case "lose" if flying:
                flying.pop(chance.randrange(len(flying)))
            case "crash":
                await market.restart(name)
            case "delay":
                market.town.skew += chance.choice([10, 40, 4_000])
            case "cancel":
                await market.alice.call(m.Cancel(batch.id))
                await submit()
        (now,) = (await market.alice.call(m.ListBatches(batch.id))).items
        assert now.cost + now.reserved <= BUDGET
        bob = await market.account("bob", "alice")
        assert bob.balance + bob.reserved + bob.unpaid <= CREDIT

    for letter in flying:
        await market.deliver(*letter)
    for _ in range(3):  # what was lost is sent again
        await market.carry()
        market.town.skew += 86_400
    for name in ("bob", "carol"):
        await market.people[name].call(m.SetCredit("alice", 1_000))
    await market.carry()
    await submit()
    await market.carry()

    jobs, owed = await market.jobs(batch), await market.balances()
    assert [await market.output(job) for job in jobs] == INPUTS
    assert sum(owed.values()) == sum(job.cost for job in jobs)
    assert all(sum(order.cost > 0 for order in job.orders) <= 2 for job in jobs)
    assert not (market.people["bob"].bench.lie and owed["bob"])
    for name in owed:
        assert (
            (await market.account(name, "alice")).reserved
            == (await market.account("alice", name)).pledged
            == 0
        )
