"""Communities, proposals and ballots, as the owner is shown them."""

from typing import Literal

from governance.charter import quorum
from governance.events import Act, Ballot, Comment
from node.services.voting import Cast, Community, Proposal, Remark, choices, flows, notices, terms
from node.services.voting.docket import ENDED, Matter
from node.services.voting.replica import Replica
from node.units import when


def community(replica: Replica) -> Community:
    state, rules = replica.state, replica.state.roll.rules
    return Community(
        id=str(replica.cid),
        name=replica.name,
        founder=replica.person(state.founder),
        standing="left" if replica.gone else replica.standing,
        members=len(state.roll.members),
        witnesses=[replica.person(witness.did) for witness in state.roll.witnesses],
        quorum=state.quorum,
        areas=list(rules.areas),
        min_duration=rules.min_duration,
        turnout=rules.turnout,
        majority=rules.majority,
        amendment_majority=rules.amendment_majority,
        admission=rules.admission,
        checkpoint=state.number,
        warnings=terms.stalls(replica),
        me=replica.me.did,
        may_admit=replica.standing == "member" and not replica.gone and replica.room_for(replica.me.did) != 0,
    )


def proposal(matter: Matter, *, warn_of_stalls: bool = False) -> Proposal:
    replica, motion, ballot = matter.replica, matter.motion, matter.ballot()
    warnings = terms.stalls(replica) if warn_of_stalls and matter.stage not in ENDED else []
    if warn_of_stalls and motion.change and motion.change.witnesses:
        warnings += [f"If it passes: {each}" for each in terms.stalls(replica, motion.change.witnesses)]
    if matter.obstacle:
        warnings.append(f"It cannot open as things stand: {matter.obstacle}.")
    if matter.needs_new_ballot:
        warnings.append(notices.AMENDED)
    if matter.is_being_withdrawn:
        warnings.append("Its author has withdrawn it, which the witnesses have yet to certify.")
    return Proposal(
        id=str(matter.cid),
        community=str(replica.cid),
        community_name=replica.name,
        title=motion.title,
        author=replica.person(matter.author),
        status=matter.stage,
        method=motion.method,
        options=list(motion.options),
        area=motion.area,
        opens=when(motion.opens),
        closes=when(matter.terms.closes),
        revision=motion.revision,
        changes=terms.described(replica, motion.change, matter.author) if motion.change else [],
        choice=_choice(matter, ballot) if ballot else None,
        eligible=matter.is_eligible,
        warnings=warnings,
        delegated=not ballot and matter.stage not in ENDED and flows.is_delegated(matter),
    )


def _choice(matter: Matter, ballot: Act) -> str:
    assert isinstance(ballot.said, Ballot)
    return choices.words(matter.motion, ballot.said.grades)


def cast(matter: Matter, ballot: Act) -> Cast:
    replica, witnesses, given = matter.replica, matter.terms.roll.witnesses, matter.receipts(ballot.cid)
    needed, unsent = quorum(len(witnesses)), replica.ctx.outbox.obstacles()
    held_up = [
        party
        for party in replica.parties(w.did for w in witnesses if w.device not in given)
        if party.id in unsent
    ]
    status: Literal["queued", "relayed", "receipted", "counted", "uncounted"]
    if matter.ended:
        counted = matter.stage == "closed" and ballot.cid in matter.counted.standing.get(ballot.author, ())
        status = "counted" if counted else "uncounted"
    elif not replica.vouches_for(ballot):
        status = "uncounted"
    elif len(given) >= needed:
        status = "receipted"
    else:
        status = "relayed" if len(witnesses) - len(held_up) >= needed else "queued"
    assert isinstance(ballot.said, Ballot)
    choice, grades = _choice(matter, ballot), list(ballot.said.grades)
    return Cast(str(ballot.cid), str(matter.cid), choice, status, len(given), needed, grades)


def remark(replica: Replica, act: Act) -> Remark | None:
    """None unless a member's device signed it."""
    card = replica.card(act.author) if replica.is_enrolled(act.author) else None
    device = card.log.devices.get(act.event.key) if card else None
    if not device or device.state == "void" or not isinstance(act.said, Comment):
        return None
    author, time = replica.person(act.author), when(act.event.body.time)
    return Remark(str(act.cid), author, time, act.said.text, device.state == "revoked")
