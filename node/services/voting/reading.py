"""Listing communities, their members and their proposals."""

from msgspec.structs import asdict

from governance.events import Comment
from node import names
from node.actions import Listing, listing
from node.context import Context
from node.services.voting import (
    Attachment,
    Community,
    Details,
    Fellow,
    ListCommunities,
    ListFellows,
    ListMembers,
    ListProposals,
    Member,
    Proposal,
    Show,
    papers,
    views,
)
from node.services.voting.docket import ENDED, Matter
from node.services.voting.replica import Replica


def list_communities(ctx: Context, action: ListCommunities) -> list[Community]:
    return [views.community(replica) for replica in Replica.all(ctx, action.community)]


def list_members(ctx: Context, action: ListMembers) -> Listing[Member]:
    replica = Replica.require(ctx, action.community)
    witnesses = {witness.did for witness in replica.state.roll.witnesses}
    people = sorted(map(replica.person, replica.state.roll.members), key=lambda each: names.fold(each.name))
    return listing(
        (Member(p.did, p.name, p.did in witnesses, bool(replica.card(p.did))) for p in people), action.limit
    )


def list_fellows(ctx: Context, action: ListFellows) -> list[Fellow]:
    found: dict[str, Fellow] = {}
    for replica in Replica.all(ctx, action.community):
        members = replica.state.roll.members
        for party in replica.parties(members if replica.me.did in members and not replica.gone else ()):
            if party.state != "blocked":
                fellow = Fellow(party.did, replica.person(party.did).name, [])
                found.setdefault(party.did, fellow).communities.append(str(replica.cid))
    return sorted(found.values(), key=lambda fellow: names.fold(fellow.name))


def list_proposals(ctx: Context, action: ListProposals) -> Listing[Proposal]:
    """With `since`, those that were made or open then or later."""
    since = action.since.timestamp() if action.since else 0
    replicas = Replica.all(ctx, action.community)
    matters = [matter for replica in replicas for matter in Matter.all(replica, live=not action.ended)]
    recent = [matter for matter in matters if matter.terms.closes >= since or matter.stage not in ENDED]
    recent.reverse()
    recent.sort(key=lambda matter: -matter.first.event.body.time)
    return listing(map(views.proposal, recent), action.limit, reverse=True)


def show(ctx: Context, action: Show) -> Details:
    matter = Matter.require(ctx, action.proposal)
    replica, motion, ballot = matter.replica, matter.motion, matter.ballot()
    said = replica.blocks.acts("proposal = ? AND kind = ?", matter.cid, Comment.KIND)
    remarks = filter(None, (views.remark(replica, act) for act in said))
    return Details(
        **asdict(views.proposal(matter)),
        text=motion.text,
        files=[
            Attachment(f.name, f.type, f.blob.size, papers.is_here(replica, f.blob)) for f in motion.files
        ],
        gate_rule=motion.change.gate_rule if motion.change else None,
        comments=sorted(remarks, key=lambda remark: remark.time),
        ballot=views.cast(matter, ballot) if ballot else None,
    )
