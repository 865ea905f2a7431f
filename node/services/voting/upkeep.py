"""What a node does for its communities unasked, under `serve` and `sync` alike."""

import contextlib

from dag.cid import CID
from node.context import Context, Task
from node.errors import Unreachable
from node.services.post import Fetch, Replay
from node.services.voting import CatchUp, Seal, Tend, duties, wire
from node.services.voting.docket import Matter
from node.services.voting.replica import Replica


def tend(ctx: Context, action: Tend) -> None:
    if action.community is None:
        for each in Replica.all(ctx):
            ctx.timers.set(Tend(each.cid.raw))
    elif replica := Replica.get(ctx, CID(action.community)):
        duties.turn(replica)


async def seal(task: Task, action: Seal) -> None:
    """A ballot may have waited at a relay, or in the mailroom for the checkpoint that admits its author."""

    def with_held_mail(ctx: Context) -> list[int]:
        replica = Replica.get(ctx, CID(action.community))
        parties = replica.parties(replica.state.concerned) if replica else ()
        return [party.id for party in parties if ctx.mailroom.holds_for(party.id)]

    def finish(ctx: Context) -> None:
        if replica := Replica.get(ctx, CID(action.community)):
            duties.turn(replica, drained=began)

    began = task.node.world.clock()
    if unreachable := (await task.dispatch(Fetch(hurry=False))).unreachable:
        raise Unreachable(f"Ballots may wait at {unreachable[0].about}, which cannot be reached.")
    for party in await task.transact(with_held_mail):
        with contextlib.suppress(Unreachable):
            await task.dispatch(Replay(party))
    await task.transact(finish)


def catch_up(ctx: Context, action: CatchUp) -> None:
    """A witness asks all the others. Anyone asks one witness and one other member, at random."""
    replica = Replica.get(ctx, CID(action.community))
    if not replica or not replica.takes_part:
        return
    duties.turn(replica, patient=True)
    state, matters = replica.state, Matter.all(replica, live=True)
    witnesses = {witness.did: witness.device for witness in state.roll.witnesses}
    circles = [state.concerned.keys() - witnesses] if replica.standing == "member" else [{replica.host}]
    if replica.is_witness:
        duties.ask_witnesses(replica)
    elif replica.standing == "member":
        circles.append(set(witnesses))
    for dids in circles:
        if parties := list(replica.parties(sorted(dids))):
            party = parties[int.from_bytes(ctx.random(4)) % len(parties)]
            wire.ask(replica, party, witnesses.get(party.did))
    for matter in matters:
        if ballot := duties.unreceipted(matter):
            given, parcels = matter.receipts(ballot.cid), wire.pack(replica, [ballot.cid])
            for party in replica.parties(did for did, device in witnesses.items() if device not in given):
                wire.send(replica, party, parcels, witnesses[party.did])
    ctx.timers.move(action, duties.patience(replica, matters))
