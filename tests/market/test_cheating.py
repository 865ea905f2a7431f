"""Whoever cheats or vanishes is not paid, the job still ends right, and a provider risks only its limit."""

import asyncio

import msgspec
import pytest

from dag import signed
from dag.bases import from_base64
from dag.cid import CID
from node.context import SYSTEM
from node.market import evidence
from node.market.formats import Result, Settlement
from node.market.orders import Sale
from node.services import market as m
from node.services.market import rows
from node.services.post import RunTimers
from tests.market.traders import SHOUT, kind, module, verdicts

long = pytest.mark.long


async def ends_right_without_bob(market, batch, verdict):
    (job,) = await market.jobs(batch)
    assert (job.status, job.verified, await market.output(job)) == ("ok", True, b"hello")
    assert verdicts(job)["bob"] == verdict
    owed = await market.balances()
    assert (owed["bob"], owed["carol"]) == (0, 1)
    return job


@pytest.mark.parametrize("lie", [{"output": b"lies"}, pytest.param({"fuel": 9_000_000}, marks=long)])
async def test_a_liar_is_unpaid_shunned_and_can_be_shown_up(market, lie):
    market.people["bob"].bench.lie = lie
    batch = await market.submit()
    await market.carry()
    job = await ends_right_without_bob(market, batch, "wrong")
    proof = evidence.check(await market.alice.call(m.Prove(job.id, fraud=True)))
    assert [claim.provider for claim in await evidence.rerun(proof, market.engine)] == [
        market.people["bob"].did
    ]

    honest = evidence.check(await market.alice.call(m.Prove(job.id)))
    assert (
        await evidence.rerun(proof._replace(claims=honest.claims), market.engine) == []
    )  # nobody can be framed
    assert verdicts((await market.run(b"next"))[0]) == {"carol": "right"}


@long
@pytest.mark.parametrize(
    ("lie", "verdict"), [({"fuel": 10**9}, "false"), ({"status": "timeout", "output": b""}, "inconclusive")]
)
async def test_fuel_past_the_limit_and_a_feigned_timeout_earn_nothing(market, lie, verdict):
    market.people["bob"].bench.lie = lie
    batch = await market.submit()
    await market.carry()
    await ends_right_without_bob(market, batch, verdict)


@long
@pytest.mark.parametrize("renamed", [False, True])
async def test_a_copied_commitment_cannot_be_opened(market, renamed):
    """Bob is shown all that carol sends, and signs her answer and her salt as his own, or sends her very block."""
    batch, seen, held = await market.submit(), {}, []

    def hold_bob(sender, recipient, message):
        if sender == "carol":
            seen[kind(message)] = message.body
        return sender != "bob" or held.append(message)

    await market.carry(hold_bob)
    held[0].body["commitment"] = seen["commit"]["commitment"]
    await market.deliver("bob", "alice", held.pop())
    await market.carry(hold_bob)
    bob, result = market.people["bob"], held.pop()
    block = from_base64(seen["result"]["result"])
    if renamed:
        his, hers = signed.verify(from_base64(result.body["result"]), Result), signed.verify(block, Result)
        copy = msgspec.structs.replace(his.body, answer=hers.body.answer, salt=hers.body.salt)
        block = await bob.inside(lambda ctx: signed.sign(copy, ctx.me.signer).block)
    result.body["result"] = msgspec.to_builtins(block)
    await market.deliver("bob", "alice", result)
    await market.carry()
    await ends_right_without_bob(market, batch, "false")


@long
@pytest.mark.parametrize(("withheld", "spare"), [("commit", False), ("result", False), ("result", True)])
async def test_one_who_vanishes_or_never_reveals_is_replaced(market, withheld, spare):
    if spare:
        await market.provider("dave", price=3)
    batch = await market.submit()

    def passes(sender, recipient, message):
        return (sender, kind(message)) != ("bob", withheld)

    letters = await market.carry(passes)
    assert ("reveal" in {kind(message) for *_, message in letters}) == (withheld == "result")
    market.town.skew += 31
    await market.carry(passes)
    job = await ends_right_without_bob(market, batch, "silent")
    assert job.local != spare
    for letter in letters:  # all of it again, the withheld letter too
        await market.deliver(*letter)
    await market.carry()
    await ends_right_without_bob(market, batch, "silent")


@long
async def test_one_who_withholds_a_large_output_is_not_paid(market):
    batch = await market.submit(data := b"x" * 100_000, module=module(SHOUT), fuel=10**8)
    for _ in range(2):
        await market.carry(lambda sender, _, message: (sender, kind(message)) != ("bob", "block"))
        market.town.skew += 31
    (job,) = await market.jobs(batch)
    assert (verdicts(job), await market.output(job)) == ({"bob": "silent", "carol": "right"}, data + b"!")


@long
async def test_a_job_waits_for_providers_who_are_all_away_but_not_for_ever(market):
    batch = await market.submit()
    for days, state in ((0, "running"), (1, "running"), (7, "done")):
        market.town.skew += days * 86_400
        await market.carry(lambda *_: False)
        (job,) = await market.jobs(batch)
        assert job.state == state
    assert (job.verified, job.cost, await market.output(job)) == (False, 0, b"hello")


@long
@pytest.mark.parametrize("disowns", [False, True])
async def test_a_requester_who_never_pays_costs_no_more_than_the_limit(market, disowns):
    """She drops her settlements, or says that each answer was wrong; and she ignores her own books."""
    bob, signer = market.people["bob"], await market.alice.inside(lambda ctx: ctx.me.signer)
    await bob.call(m.SetCredit("alice", 3))

    def cheat(sender, recipient, message):
        if kind(message) == "settle" and disowns:
            order = signed.verify(from_base64(message.body["settlement"]), Settlement).body.order
            message.body = msgspec.to_builtins(m.Settle(signed.sign(Settlement(order, None), signer).block))
        return kind(message) != "terms" and (disowns or kind(message) != "settle")

    await market.submit(*(b"%d" % n for n in range(6)), replicas=1, providers=["bob"], fuel=10**6)
    await market.carry(cheat)
    account = await market.account("bob", "alice")
    assert (len(bob.bench.inputs), account.balance, account.reserved + account.unpaid) == (3, 0, 3)
    await bob.call(m.SetCredit("alice", 3))
    assert (await market.account("bob", "alice")).unpaid == 0


@long
async def test_cancelling_a_running_job_ends_it_and_counts_against_the_credit(market):
    bob = market.people["bob"]
    await bob.call(m.SetCredit("alice", 10**7))
    await market.carry()
    batch = await market.submit(module=module("(loop (br 0))"), fuel=10**12, replicas=1, providers=["bob"])
    await market.deliver(*(await market.collect("alice"))[0])
    with bob.node.chores.welcomed():
        await bob.node.dispatch(SYSTEM, RunTimers())
    while not bob.bench.inputs:  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    await market.alice.call(m.Cancel(batch.id))
    await market.carry()
    account = await market.account("bob", "alice")
    assert (account.reserved, account.balance) == (0, 0)
    assert 0 < account.unpaid < 10**6


@long
async def test_nobody_else_can_touch_an_order_or_sign_a_debt(market):
    bob, carol = market.people["bob"], market.people["carol"]
    await bob.befriend(carol)
    await market.carry()
    await market.submit(replicas=1, providers=["bob"])
    letters = await market.carry(lambda *letter: kind(letter[2]) != "reveal")
    bodies = {kind(message): message.body for *_, message in letters}
    order = msgspec.convert(bodies["order"], m.TakeOrder)

    def meddle(ctx):
        me, to = ctx.me, ctx.directory.get(bob.did)
        named = CID.parse(bodies["commit"]["order"])
        ctx.post(to, order)
        ctx.post(to, m.Reveal(str(named)))
        ctx.post(to, m.Settle(signed.sign(Settlement(named, None), me.signer).block))

    await carol.inside(meddle)
    assert "result" not in {kind(message) for *_, message in await market.carry()}
    assert [each.stage for each in (await bob.call(m.ListServed())).items] == ["committed"]

    def invent_debt(ctx):
        (state,) = ctx.db.execute("SELECT state FROM market_sales").fetchone()
        result = rows.unseal(ctx, Sale, state).result
        forged = signed.sign(Settlement(result.body.order, result.cid), ctx.me.signer)
        ctx.post(ctx.directory.get(market.alice.did), m.TakeStatement([(forged.block, result.block)]))

    await bob.inside(invent_debt)
    (letter,) = await market.collect("bob")
    assert "not signed by both" in (await market.deliver(*letter)).reason
    assert await market.balances() == {"bob": 0, "carol": 0}
