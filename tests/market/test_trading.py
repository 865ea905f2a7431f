"""Honest people: offers, orders, sweeps, budgets, and what outlives a device."""

import contextlib
import os

import pytest

from node import BadInput, NotFound
from node.market import evidence
from node.online import online
from node.services import market as m
from node.services import voting
from node.services.gate import ApplyPolicy
from tests.archive.test_archive import archive_of, restored
from tests.market.traders import ECHO, FUEL, SHOUT, kind, module, verdicts
from tests.node.mirrors import mirror, recovered
from tests.node.people import settle
from tests.node.test_one_door import policy_with

long = pytest.mark.long
SPIN = module(
    "(loop (br_if 0 (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 400000))))"
)


async def test_two_providers_agree_and_are_paid_in_five_letters_each(market):
    batch = await market.submit()
    letters = await market.carry()
    (job,) = await market.jobs(batch)
    assert (job.status, job.verified, job.local, await market.output(job)) == ("ok", True, False, b"hello")
    assert await market.balances() == {"bob": 1, "carol": 1}
    assert [kind(message) for *ends, message in letters if "bob" in ends] == [
        *("order", "commit", "reveal", "result", "settle")
    ]
    receipt = evidence.check(await market.alice.call(m.Prove(m.short(job.id))))
    assert receipt.verified
    assert {claim.provider for claim in receipt.claims} == {each.did for each in job.providers}
    assert str(receipt.claims[0].answer.output.cid) == job.output_cid

    assert [each.id for each in await market.run(label="the same work")] == [job.id]
    assert market.people["bob"].bench.inputs == [b"hello"]
    (served,) = (await market.people["bob"].call(m.ListServed())).items
    assert (served.name, served.paid, served.fuel) == ("alice", True, job.fuel)


@long
async def test_it_works_through_a_relay_with_nobody_online_together(market):
    batch = await market.submit(b"a", b"b")
    for _ in range(3):
        for person in market.people.values():
            market.town.skew += 3_600 * (person is market.alice)
            await person.sync()
    await settle(*market.people.values())
    assert [verdicts(job) for job in await market.jobs(batch)] == [{"bob": "right", "carol": "right"}] * 2
    assert await market.balances() == {"bob": 2, "carol": 2}


@long
async def test_it_works_with_everyone_online(market):
    async with contextlib.AsyncExitStack() as stack:
        for person in market.people.values():
            await stack.enter_async_context(online(person.node))
        batch = await market.submit(*(b"%d" % n for n in range(12)))
        batch = await market.alice.call(m.Wait(batch.id, 30))
    assert (batch.done, batch.cost, batch.reserved) == (12, 24, 0)


@long
@pytest.mark.parametrize(
    ("options", "providers", "local", "verified"),
    [
        ({"local": True}, [], True, False),
        ({"replicas": 1}, ["bob"], False, False),
        ({"providers": ["carol"]}, ["carol"], True, True),
        ({"replicas": 2, "local": True}, ["bob", "carol"], True, True),
    ],
)
async def test_who_runs_a_job(market, options, providers, local, verified):
    (job,) = await market.run(**options)
    assert ([each.name for each in job.providers], job.local, job.verified) == (providers, local, verified)
    assert await market.output(job) == b"hello"
    assert (await market.run())[0].verified  # an unverified answer does not stand in for a verified one


@long
async def test_large_things_are_pulled_and_a_module_travels_once(market):
    big = module(SHOUT, f'(data "{"x" * 100_000}")')
    data = os.urandom(1_200_000)
    batch = await market.submit(data, b"small", module=big, fuel=10**8, providers=["bob", "carol"])
    await market.people["bob"].call(m.SetCredit("alice", 10_000))
    await market.carry()
    assert [await market.output(job) for job in await market.jobs(batch)] == [data + b"!", b"small!"]
    await market.submit(b"later", module=big)
    assert "block" not in {kind(message) for *_, message in await market.carry()}

    await market.alice.call(m.Cancel(batch.id, forget=True))
    assert await market.alice.sql("SELECT 1 FROM chunks WHERE size > 200000") == []
    market.town.skew += 31 * 86_400
    await market.carry()
    assert await market.people["bob"].sql("SELECT 1 FROM chunks UNION SELECT 1 FROM market_sales") == []


@long
async def test_a_sweep_survives_restarts_and_runs_nothing_twice(market):
    inputs = [b"%d" % (n % 10) for n in range(12)]
    batch = await market.submit(*inputs, key="sweep")
    for name in ("alice", "bob", "carol") * 2:
        for letter in await market.collect(name):
            await market.deliver(*letter)
        await market.restart(name)
        assert (await market.submit(*inputs, key="sweep")).id == batch.id
    await market.carry()
    assert [await market.output(job) for job in await market.jobs(batch)] == inputs
    assert sorted(market.people["bob"].bench.inputs) == sorted(set(inputs))
    assert await market.balances() == {"bob": 10, "carol": 10}

    seen, turn = [], 0
    while page := (await market.alice.call(m.ListJobs(batch.id, after=turn, limit=1))).items:
        seen, turn = seen + [job.name for job in page], page[-1].turn
    assert sorted(seen, key=int) == [str(n) for n in range(12)]


@long
@pytest.mark.parametrize("fuel", [FUEL, None])
async def test_a_budget_holds_across_a_sweep_and_a_larger_one_resumes_it(market, fuel):
    inputs = [b"%d" % n for n in range(6)]
    jobs = await market.run(*inputs, module=SPIN, key="sweep", max_cost=40, fuel=fuel)
    assert {job.obstacle for job in jobs} == {None, "over_budget"}
    assert 0 < sum((await market.balances()).values()) <= 40
    jobs = await market.run(*inputs, module=SPIN, key="sweep", max_cost=1_000, fuel=fuel)
    assert [(job.status, len(job.orders)) for job in jobs] == [("ok", 2)] * 6


@long
async def test_a_job_that_the_budget_starves_is_not_called_done(market):
    (job,) = await market.run(module=SPIN, key="one", max_cost=3, fuel=None)
    assert (job.state, job.obstacle, job.cost) == ("stopped", "over_budget", 3)
    (job,) = await market.run(module=SPIN, key="one", fuel=None)
    assert job.status == "ok"


@long
async def test_each_bad_job_ends_clearly_and_the_providers_go_on(market):
    bad = {
        "out-of-fuel": module("(loop (br 0))"),
        "out-of-memory": module(
            "(loop (br_if 0 (i32.ge_s (memory.grow (i32.const 100)) (i32.const 0)))) unreachable"
        ),
        "too-much-output": module(
            "(i32.store (i32.const 4) (i32.const 999))"
            "(loop (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))) (br 0))"
        ),
        "stack-overflow": module("(call $start) (local.set $n (i32.const 1))"),
        "invalid": b"\0asm nonsense",
        "failed": module("(drop (call $copy (i32.const 2))) (call $exit (i32.const 7))"),
    }
    for status, program in bad.items():
        (job,) = await market.run(module=program, output=2_000, memory=32 << 20)
        assert (job.state, job.status) == ("done", status)
        assert set(verdicts(job).values()) == {"inconclusive" if status == "stack-overflow" else "right"}
    assert (job.exit_code, await market.alice.call(m.ReadStderr(job.id))) == (7, b"hello")
    assert (await market.run())[0].status == "ok"
    await market.balances()
    assert (
        await market.account("bob", "alice")
    ).unpaid > 0  # or overflowing the stack would burn CPU for free


@long
async def test_raising_a_limit_runs_again_only_what_it_stopped(market):
    first = await market.run(b"a", b"too long", key="sweep", output=4)
    second = await market.run(b"a", b"too long", key="sweep", output=100, memory=1 << 29)
    assert [job.status for job in (*first, *second)] == ["ok", "too-much-output", "ok", "ok"]
    assert market.people["bob"].bench.inputs.count(b"a") == 1


@long
async def test_the_gate_and_the_credit_limit_judge_each_order(market):
    bob, carol = market.people["bob"], market.people["carol"]
    await bob.call(
        ApplyPolicy(policy_with('(forbid no "Not that." :when (and (carries model) (= model "x")))'))
    )
    (job,) = await market.run(providers=["bob"], model="x", parameters={"r0": 1.5})
    assert (job.obstacle, "Not that." in job.detail) == ("denied", True)
    (job,) = await market.run(b"other", model="x")
    assert (verdicts(job), job.verified) == ({"bob": "declined", "carol": "right"}, True)

    await carol.call(m.SetCredit("alice", 0))  # alice has yet to hear of it
    (job,) = await market.run(b"more", providers=["carol"])
    assert (job.obstacle, verdicts(job)) == ("no_credit", {"carol": "declined"})
    await carol.call(m.SetOffer(0))
    await market.carry()
    assert (await market.run(b"more", providers=["carol"]))[0].status == "ok"

    await bob.call(ApplyPolicy(policy_with('(forbid no "No." :when (= action "market.order"))')))
    batch = await market.submit(b"refused", providers=["bob"])
    await market.carry()
    market.town.skew += 6
    await market.carry()
    assert (await market.jobs(batch))[0].obstacle == "denied"


@long
async def test_offers_change_and_end(market):
    bob, listed = market.people["bob"], lambda: market.alice.call(m.ListOffers())
    await bob.call(m.SetOffer(5))
    (job,) = await market.run(providers=["bob"], module=SPIN)  # ordered at the old price
    assert [order.verdict for order in job.orders] == ["declined", "right"]
    assert [(each.name, each.price) for each in await listed()] == [("carol", 2), ("bob", 5)]
    assert await bob.call(m.WithdrawOffer())
    await market.carry()
    assert [each.name for each in await listed()] == ["carol"]
    for options in ({"providers": ["bob"]}, {"replicas": 2}):
        with pytest.raises(NotFound):
            await market.submit(b"new", **options)
    for options in ({"fuel": 10**14}, {"parameters": {"x": float("nan")}}):
        with pytest.raises(BadInput):
            await market.submit(b"new", **options)


@long
async def test_an_offer_to_a_community_reaches_members_who_are_not_contacts(market):
    bob, carol = market.people["bob"], market.people["carol"]
    await market.alice.call(voting.Create("Lab", ["bob", "carol"]))
    await settle(*market.people.values())
    assert (await bob.call(m.SetOffer(1, ["Lab"]))).reach == 2
    await bob.call(m.SetCredit("carol", 100))
    await settle(*market.people.values())
    batch = await carol.call(m.Submit(ECHO, [m.Input("", b"hi")], fuel=FUEL, providers=["bob"]))
    await settle(*market.people.values())
    assert (await carol.call(m.Wait(batch.id, 5))).cost == 1
    assert (await market.account("bob", "carol")).balance == 1


@long
async def test_cancelling_frees_the_credit_and_pays_nothing(market):
    batch = await market.submit(b"a", b"b")
    for letter in await market.collect("alice"):
        await market.deliver(*letter)
    assert (await market.account("bob", "alice")).reserved == 20
    assert (await market.alice.call(m.Cancel(batch.id))).stopped == 2
    await market.carry()
    account = await market.account("bob", "alice")
    assert (account.balance, account.reserved, account.unpaid, market.people["bob"].bench.inputs) == (
        0,
        0,
        0,
        [],
    )


@long
async def test_books_reach_a_new_device_from_a_sibling_or_from_the_other_party(market):
    await market.run()
    bob, town = market.people["bob"], market.town
    laptop = await town.link(bob, "bob", "bob-laptop", market.relay)
    await settle(bob, laptop)
    assert await laptop.call(m.ListAccounts()) == await bob.call(m.ListAccounts())
    await laptop.sql("DELETE FROM market_ledger")  # as if recovered from a mirror that was behind
    await settle(market.alice, laptop)
    (account,) = await laptop.call(m.ListAccounts())
    assert (account.balance, account.limit) == (1, 1_000)


@pytest.mark.long
@pytest.mark.parametrize("carrier", ["mirror", "archive"])
async def test_debts_come_back_with_a_lost_home(market, carrier):
    await market.run()
    alice, town = market.alice, market.town
    if carrier == "mirror":
        await mirror(alice)
        new, _ = await recovered(town, town.sheet("alice"))
    else:
        _, new = await restored(town, (await archive_of(alice))[1])
    assert [account.balance for account in await new.call(m.ListAccounts())] == [-1, -1]


async def test_jobs_in_pages_and_only_those_in_trouble(market):
    picky = module("(if (i32.eq (call $copy (i32.const 1)) (i32.const 2)) (then (call $exit (i32.const 1))))")
    batch = await market.submit(b"a", b"bb", b"c", b"dd", module=picky, local=True)
    await market.carry()

    async def names(**options):
        return [job.name for job in (await market.alice.call(m.ListJobs(batch.id, **options))).items]

    assert await names(skip=1, limit=2) == ["1", "2"]
    with pytest.raises(BadInput):  # SQLite has no such number
        await market.alice.node.answer("market.jobs", {"id": batch.id, "after": 2**63}, None)
    assert (await names(troubled=True), await names(troubled=True, skip=1)) == (["1", "3"], ["3"])
