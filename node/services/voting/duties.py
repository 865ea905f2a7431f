"""One turn of a community on this node: follow its checkpoints, do a witness's part, and set the next alarms.

A turn is one transaction, and letters leave the outbox only after it commits. So whatever a witness has signed
is in its memory on disk before anyone can see it.
"""

import hashlib
from collections.abc import Iterable

from dag.cid import CID
from governance.events import Act, Ballot, Delegation, Said
from governance.holdings import Certified, Holdings
from governance.state import State
from governance.witness import MEMBERS, WITNESSES, Acted, Memory, Witness
from node.context import Task
from node.services.post import PATIENCE, Flush, Replay
from node.services.voting import CatchUp, Seal, Tend, docket, notices, wire
from node.services.voting.docket import Matter
from node.services.voting.replica import ROLE, Replica
from node.state.directory import DEVICES
from node.units import DAY, MINUTE

MAX_DIRECT = 250  # members; in a larger community ballots and delegations go only to the witnesses
REPEATED = 16  # ballots and key entries that go with their certificate, as so few cost less than a request


def say(replica: Replica, said: Said) -> Act:
    """Sign an event, send it, and take a turn."""
    act = replica.sign(said)
    spread(replica, act)
    turn(replica)
    return act


def spread(replica: Replica, act: Act, cards: Iterable[str] = ()) -> None:
    state, parcels = replica.state, wire.pack(replica, [act.cid], cards)
    witnesses = {witness.did for witness in state.roll.witnesses}
    narrow = isinstance(act.said, Ballot | Delegation) and len(state.concerned) > MAX_DIRECT
    for party in replica.parties(witnesses if narrow else state.concerned):
        wire.send(replica, party, parcels)
    if replica.me.did in witnesses and not replica.is_witness:  # an item would not say when it was sent
        _to_witnesses(replica, state, parcels, only=replica.me.did)


async def flush(task: Task) -> None:
    await task.upkeep(Flush(patience=PATIENCE))


def _to_witnesses(
    replica: Replica, state: State, parcels: list[wire.Parcel], only: str | None = None
) -> None:
    for witness in state.roll.witnesses:
        if only in (None, witness.did):
            ours = witness.did == replica.me.did
            for party in [replica.ctx.directory[DEVICES]] if ours else replica.parties([witness.did]):
                wire.send(replica, party, parcels, witness.device)


def turn(replica: Replica, drained: float = 0, *, patient: bool = False) -> None:
    """All that reached our relays before `drained` has been taken.

    What is missing is asked for, unless `patient`: that is for when the next letter may bring it.
    """
    ctx, before = replica.ctx, replica.state
    if replica.gone:
        gather(replica)
        ctx.timers.move(Tend(replica.cid.raw), None)
        return
    _read_cards(replica)
    acted = _act(replica, drained)
    replica.want(sorted(acted.wanted)[: wire.MAX_WANTED])
    for certified in acted.certified:
        _certified(replica, certified)
    _take_standing(replica)
    gather(replica)
    _send(replica, before, acted)
    if not patient:
        _ask_if_behind(replica)
    _set_alarms(replica, acted)


def _read_cards(replica: Replica) -> None:
    """A change to our own key log goes to the witnesses in a parcel, which they judge by when it was sent."""
    now, me = replica.ctx.now, replica.me
    for party in replica.parties(replica.state.concerned):
        assert party.card
        replica.blocks.add_keys(party.card, now)
    if replica.blocks.add_keys(me.card, now) and replica.standing == "member":
        _to_witnesses(replica, replica.state, wire.pack(replica, [], [me.did]))
    if any(device.state != "live" for device in me.card.log.devices.values()):
        notices.revoked(replica)


def _act(replica: Replica, drained: float) -> Acted:
    ctx, holdings = replica.ctx, Holdings(replica.library)
    for row in replica.blocks.live(replica.state):
        holdings.add(row.cid, row.label.type, row.arrived)

    def keep(block: bytes) -> None:
        replica.blocks.add(block, ctx.now)

    remembered = replica.open(replica.read("memory")[0], "memory")
    memory = Memory.decode(remembered)
    witness = Witness(replica.state, holdings, memory, replica.me.signer, keep)
    acted = witness.act(ctx.now, drained)
    if memory.encode() != remembered:
        replica.write(memory=replica.seal(memory.encode(), "memory"))
    if drained:
        ctx.timers.move(Seal(replica.cid.raw), None)
    for opened in witness.state.open if replica.me.device in witness.state.devices else ():
        if not ((box := memory.boxes.get(str(opened.proposal))) and box.sealed):
            ctx.timers.ensure(Seal(replica.cid.raw), after=opened.closes + 1 - ctx.now)
    return acted


def _certified(replica: Replica, certified: Certified) -> None:
    before, state = replica.state, certified.state
    replica.state = state
    replica.write(state=replica.seal(state.encode(), "state"))
    replica.stir()
    replica.blocks.certify(certified.blocks, state.number)
    replica.remember(
        {did: name for did, name in state.roll.members.items() if did not in before.roll.members}
    )
    for ended in certified.ended:
        docket.record(replica, state.number, ended)
        matter = Matter(replica, ended.proposal)
        if matter.terms.closes >= replica.since:  # or it is only history to us
            notices.ended(matter)
            if ended.enacted and matter.motion.change and matter.author == replica.me.did:
                _sponsor(replica, matter.motion.change.add.keys() - before.roll.members.keys())


def _sponsor(replica: Replica, added: set[str]) -> None:
    """Those whom our proposal has added are our contacts, and may be nobody else's."""
    if added:
        wire.welcome(replica, replica.parties(added))
        cards = wire.pack(replica, [], added)
        for party in replica.parties(replica.state.concerned.keys() - added):
            wire.send(replica, party, cards)


def _take_standing(replica: Replica) -> None:
    was = replica.standing
    if replica.me.did in replica.state.concerned:
        replica.standing = "member"
    elif was == "member":
        replica.standing = "removed"
    if replica.standing != was:
        replica.write(standing=replica.standing)
        notices.standing(replica)


def gather(replica: Replica) -> None:
    """Give the members their role at the gate, and act on what they sent before they had it."""
    ctx, why = replica.ctx, str(replica.cid)
    fellows = list(replica.parties(replica.state.concerned)) if replica.takes_part else []
    had = {party.id for party in ctx.directory.with_role(ROLE, why)}
    if had != {party.id for party in fellows}:
        ctx.directory.set_role(ROLE, why, fellows)
    for party in fellows:
        if party.id not in had and ctx.mailroom.holds_for(party.id):
            ctx.timers.set(Replay(party.id))


def _send(replica: Replica, before: State, acted: Acted) -> None:
    state, known = replica.state, before.concerned.keys()
    for audience, cids in acted.send.items():
        if audience == WITNESSES:
            _to_witnesses(replica, before, parcels := wire.pack(replica, cids))
            if state.roll.witnesses != before.roll.witnesses:
                _to_witnesses(replica, state, parcels)
            continue
        dids = known | state.concerned if audience == MEMBERS else {audience}
        voters, theirs = _held_by_voters(replica, before, acted) if audience == MEMBERS else (set(), set())
        for some, blocks in ((dids - voters, cids), (voters, cids - theirs)):
            parties = list(replica.parties(sorted(some)))
            parcels = wire.pack(replica, blocks, dids - known) if parties else []
            for party in parties:
                wire.send(replica, party, parcels)


def _held_by_voters(replica: Replica, before: State, acted: Acted) -> tuple[set[str], set[CID]]:
    """Who has been sent the ballots and key entries that were just certified, by their authors; and which those are.

    Whoever lacks one asks for it. So those who are removed, and would get no answer, are not among them.
    """
    endings = [ended for certified in acted.certified for ended in certified.ended]
    blocks = {cid for ended in endings for cid in (*ended.events, *ended.keys)}
    if len(blocks) <= REPEATED or len(before.concerned) > MAX_DIRECT:
        return set(), set()
    rolls = (ended.opened.roll.members for ended in endings if ended.opened)
    return set(replica.state.concerned).intersection(*rolls), blocks


def _ask_if_behind(replica: Replica) -> None:
    """At once, but only once for each lack. `CatchUp` asks again."""
    heard, heard_from, lacked = replica.read("heard", "heard_from", "lacked")
    state, wanted = replica.state, replica.wanted
    unknown = [did for did in state.concerned if not replica.card(did)]
    if not (wanted or unknown or heard > state.number) or replica.standing == "removed":
        return
    lack = hashlib.sha256(repr((state.number, heard, sorted(wanted), unknown)).encode()).digest()
    if lack != lacked:
        replica.write(lacked=lack)
        if replica.is_witness:
            ask_witnesses(replica)
        for party in replica.parties([heard_from or replica.host]):
            wire.ask(replica, party, None)


def ask_witnesses(replica: Replica) -> None:
    for witness in replica.state.roll.witnesses:
        for party in replica.parties([witness.did]):
            wire.ask(replica, party, witness.device)


def _set_alarms(replica: Replica, acted: Acted) -> None:
    ctx, name = replica.ctx, replica.cid.raw
    matters = Matter.all(replica, live=True) if replica.takes_part else []
    times = notices.review(matters)
    due = min((time for time in (*times, acted.due) if time is not None and time > ctx.now), default=None)
    ctx.timers.move(Tend(name), None if due is None else due - ctx.now)
    if replica.takes_part:
        ctx.timers.ensure(CatchUp(name), after=patience(replica, matters))


def unreceipted(matter: Matter) -> Act | None:
    """Our ballot, if it could still get the receipts that it lacks."""
    ballot = matter.ballot() if matter.stage == "open" else None
    ballot = ballot if ballot and matter.replica.vouches_for(ballot) else None
    return ballot if ballot and len(matter.receipts(ballot.cid)) < matter.replica.state.quorum else None


def patience(replica: Replica, matters: list[Matter]) -> float:
    """How long to wait before asking around: the longer the witnesses have kept us waiting, the longer."""
    since = [replica.stirred] if replica.wanted or replica.standing == "joining" or replica.awaited() else []
    for matter in matters:
        if matter.stage == "counting":
            since.append(matter.terms.closes)
        elif (matter.stage == "waiting" and not matter.obstacle) or unreceipted(matter):
            since.append(max(replica.stirred, min(matter.motion.opens, replica.ctx.now)))
    return min(max(MINUTE, 3 * (replica.ctx.now - max(since))), DAY) if since else DAY
