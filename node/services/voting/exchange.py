"""What other members' letters do: bring blocks, or ask for them."""

import contextlib
from functools import partial

from dag import codec, signed
from dag.cid import CID
from dag.errors import Invalid
from dag.event import Genesis
from governance.events import Ballot, Delegation
from governance.testimony import Vote
from identity.card import Card
from node.context import Context
from node.services.voting import AskBlocks, TakeBlocks, Tend, duties, papers, wire
from node.services.voting.blocks import Label, label_of
from node.services.voting.docket import Matter
from node.services.voting.replica import Replica
from node.services.voting.shares import Shares
from node.state.directory import DEVICES

MAX_HOSTED = 50  # communities that one contact has brought us


def take(ctx: Context, action: TakeBlocks) -> None:
    cid, peer = CID.parse(action.community), ctx.peer
    parcel = codec.decode_as(action.parcel, wire.Parcel, limit=wire.MAX_PARCEL)
    replica = Replica.get(ctx, cid) or _adopt(ctx, cid, parcel)
    if replica and replica.gone:
        return None
    if not replica or not _may_bring(replica, parcel):
        return _put_by(ctx, cid, lacks_genesis=not replica)
    fresh = _store(replica, parcel)
    cards = [Card.verify(card, ctx.node.keys.resolver) for card in parcel.cards]
    cards = _learn(replica, [*cards, *filter(None, [ctx.letter.card])])
    if peer.id != DEVICES and parcel.number >= replica.state.number:
        replica.write(heard=parcel.number if parcel.more is None else 0, heard_from=peer.did)
    if _needs_no_turn(replica, parcel, fresh):
        return None
    if fresh and _may_advance(replica):
        duties.turn(replica, patient=True)  # now, for the next letter may be from someone whom it admits
        _learn(replica, cards)
    if parcel.cards or replica.blocks[cid] in parcel.blocks[:1]:
        duties.gather(replica)
    papers.expect(replica, fresh)
    _repeat_receipts(replica, {CID.of(block) for block in parcel.blocks} - set(fresh))
    if parcel.more is not None:
        wire.ask(replica, peer, ctx.letter.device, after=parcel.more)
    ctx.timers.set(Tend(cid.raw))
    return None


def _needs_no_turn(replica: Replica, parcel: wire.Parcel, fresh: list[CID]) -> bool:
    """Whether it is only another member's ballot. A turn looks at every member, so one for each costs their square."""
    if len(parcel.blocks) != 1 or not fresh or parcel.cards or parcel.more is not None:
        return False
    if replica.is_witness or replica.standing != "member":
        return False
    if replica.wanted or parcel.number > replica.state.number:
        return False
    row = replica.blocks.get(fresh[0])
    assert row
    return row.label.kind == Ballot.KIND and not _may_speak_for_us(replica, row.label)


def _may_speak_for_us(replica: Replica, ballot: Label) -> bool:
    """Whether it is ours; or we have delegated, and someone has to its author."""
    me, scoped = replica.me.did, partial(replica.blocks.where, "kind = ? AND proposal IS ?", Delegation.KIND)
    made = [*scoped(None), *scoped(ballot.proposal)]
    acts = replica.library.acts(row.cid for row in made) if any(r.label.author == me for r in made) else []
    return ballot.author in {me, *(act.said.trustee for act in acts if isinstance(act.said, Delegation))}


def _may_advance(replica: Replica) -> bool:
    state = replica.state
    commits = replica.blocks.where(
        "live AND type = ? AND kind = 'commit' AND number = ?", Vote.TYPE, state.number + 1
    )
    return len({row.label.device for row in commits}.intersection(state.devices)) >= state.quorum


def _adopt(ctx: Context, cid: CID, parcel: wire.Parcel) -> Replica | None:
    """Only a contact can bring us into a community."""
    if ctx.peer.state != "contact" or not parcel.blocks or CID.of(parcel.blocks[0]) != cid:
        return None
    (hosted,) = ctx.db.execute("SELECT count(*) FROM communities WHERE host = ?", (ctx.peer.did,)).fetchone()
    if hosted >= MAX_HOSTED:
        raise Invalid(f"one contact can bring a node into at most {MAX_HOSTED} communities")
    return Replica.found(ctx, signed.verify(parcel.blocks[0], Genesis), ctx.peer.did, ctx.letter.arrived)


def _may_bring(replica: Replica, parcel: wire.Parcel) -> bool:
    """Members may; and until we are one, the contact who welcomes us, whom we may not yet know to be one."""
    peer = replica.ctx.peer
    if (
        replica.standing != "member"
        and peer.state == "contact"
        and replica.blocks[replica.cid] in parcel.blocks[:1]
    ):
        replica.host = peer.did
        replica.write(host=peer.did)
    return (
        peer.id == DEVICES
        or peer.did in replica.state.concerned
        or (replica.standing != "member" and peer.did == replica.host)
    )


def _put_by(ctx: Context, cid: CID, *, lacks_genesis: bool) -> None:
    """Until we have the community, or the checkpoint that admits its sender. Our welcome may have been lost."""
    peer, letter = ctx.peer, ctx.letter
    if peer.id == DEVICES:  # its items will bring all of this
        return
    if lacks_genesis and peer.state == "contact":
        ctx.post(peer, AskBlocks(str(cid), codec.encode(wire.Request(1, None))), device=letter.device)
    ctx.mailroom.hold(peer.id, letter.message.id, letter.envelope, letter.arrived)


def _store(replica: Replica, parcel: wire.Parcel) -> list[CID]:
    """Those that are new. One that is unsound spoils the parcel; one that is past its share is left out."""
    ctx, blocks, fresh = replica.ctx, replica.blocks, []
    shares = Shares(replica, ctx.peer.did)
    for block in parcel.blocks:
        if blocks.get(cid := CID.of(block)):
            blocks.add(block, ctx.letter.arrived)  # it may have been sent earlier than the copy that we hold
        elif account := shares.charge(cid, label := label_of(replica.cid, block), len(block)):
            blocks.add(block, ctx.letter.arrived, account, label)
            fresh.append(cid)
    return fresh


def _learn(replica: Replica, cards: list[Card]) -> list[Card]:
    """Take the cards of members, and of those who are about to be. Gives the rest."""
    ctx, rest = replica.ctx, []
    members = replica.state.concerned
    awaited = replica.awaited() if any(card.did not in members for card in cards) else {}
    for card in cards:
        if card.did == replica.me.did:
            if ctx.peer.id == DEVICES:
                replica.blocks.add_keys(replica.me.card, ctx.letter.arrived)
        elif card.did in members or card.did in awaited:
            with contextlib.suppress(Invalid):  # a log that would pass its limits, merged
                ctx.directory.settle(party := ctx.learn(card))
                assert party.card
                replica.blocks.add_keys(party.card, ctx.letter.arrived)
        else:
            rest.append(card)
    return rest


def _repeat_receipts(replica: Replica, repeated: set[CID]) -> None:
    """A member who sends a ballot again has not had ours."""
    peer = replica.ctx.peer
    for row in filter(None, map(replica.blocks.get, repeated if replica.is_witness else ())):
        proposal = CID(row.label.proposal) if row.label.kind == Ballot.KIND and row.label.proposal else None
        if proposal and row.label.author == peer.did and replica.state.opened(proposal):
            ours = Matter(replica, proposal).receipts(row.cid).get(replica.me.device)
            wire.send(replica, peer, wire.pack(replica, [ours] if ours else []))


def answer(ctx: Context, action: AskBlocks) -> None:
    """Only a member is answered, or someone whose admission we know of; anyone else learns nothing."""
    request = codec.decode_as(action.request, wire.Request, limit=wire.MAX_PARCEL)
    replica, peer, device = Replica.get(ctx, CID.parse(action.community)), ctx.peer, ctx.letter.device
    if (
        not replica
        or replica.gone
        or not (peer.did in replica.state.concerned or peer.did in replica.awaited())
    ):
        return
    wire.send(
        replica, peer, wire.supply(replica, request, to_witness=device in replica.state.devices), device
    )
    ours = replica.blocks.tips()
    has_more = any(number > ours.get(each, 0) for each, number in request.tips)
    if not request.in_return and (has_more or (request.number or 0) > replica.state.number):
        wire.ask(replica, peer, device, in_return=True)
