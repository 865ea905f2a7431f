"""What the owner does with groups. Each change is an event, pushed to everyone whom it concerns."""

import msgspec

from dag import signed
from dag.event import Genesis
from node import names
from node.actions import Listing, listing
from node.context import Context, Task
from node.errors import BadInput, Denied, NotFound
from node.services.messaging import (
    AddMembers,
    CreateGroup,
    Dismiss,
    GroupInfo,
    LeaveGroup,
    ListGroups,
    Member,
    RemoveMembers,
    pages,
)
from node.services.messaging.conversation import MAX_LAST
from node.services.messaging.group import ADD, GROUP, MAX_MEMBERS, MAX_SEATS, REMOVE, Group, Remove, Seat
from node.services.post import Flush
from node.state.directory import Party


def list_groups(ctx: Context, action: ListGroups) -> Listing[GroupInfo]:
    since = action.since.timestamp() if action.since else 0
    return listing(
        (describe(Group(ctx, p)) for p in ctx.directory.all("group") if p.since >= since), action.limit
    )


async def create(task: Task, action: CreateGroup) -> GroupInfo:
    def found(ctx: Context) -> GroupInfo:
        me, name = ctx.me, names.checked(action.name)
        group = Group.found(
            ctx, signed.sign(Genesis(GROUP, me.did, (me.did,), ctx.random(32), {"name": name}), me.signer)
        )
        group.party = ctx.directory.christen(group.party, name, ctx.now)
        return _add(group, action.members) if action.members else describe(group)

    return await _then_tell(task, await task.transact(found))


async def add(task: Task, action: AddMembers) -> GroupInfo:
    return await _then_tell(
        task, await task.transact(lambda ctx: _add(_own(ctx, action.group), action.members))
    )


async def remove(task: Task, action: RemoveMembers) -> GroupInfo:
    def unseat(ctx: Context) -> GroupInfo:
        group = _own(ctx, action.group)
        for person in dict.fromkeys(map(ctx.directory.require, action.members)):
            if not group.held_by(person.did):
                raise NotFound(
                    f"{person.name} is not in {group.party.name}.", "`passepartout group` lists members."
                )
            _end(group, group.held_by(person.did))
        return describe(group)

    return await _then_tell(task, await task.transact(unseat))


async def leave(task: Task, action: LeaveGroup) -> GroupInfo:
    def unseat(ctx: Context) -> GroupInfo:
        group = _group(ctx, action.group)
        if group.creator == group.me.did:
            raise BadInput("A group's creator cannot leave it.", "Remove its members to close it.")
        _end(group, group.held_by(group.me.did))
        return describe(group)

    return await _then_tell(task, await task.transact(unseat))


def see_off(group: Group) -> None:
    """As creator, follow each member's leaving with a removal, which fixes what stands of all that they wrote."""
    if group.creator == group.me.did:
        _end(group, [seat for did in group.seats for seat in group.unremoved(did) if seat.leaves])


def dismiss(ctx: Context, action: Dismiss) -> None:
    Group(ctx, ctx.directory[action.group]).dismiss(ctx.directory[action.person])


async def _then_tell(task: Task, info: GroupInfo) -> GroupInfo:
    await task.upkeep(Flush())
    return info


def _group(ctx: Context, name: str) -> Group:
    party = ctx.directory.find(name)
    if not party or party.state != "group":
        raise NotFound(
            f"You have no group {name[:100]!r}.", "`passepartout group` lists them.", code="unknown_group"
        )
    return Group(ctx, party)


def _own(ctx: Context, name: str) -> Group:
    group = _group(ctx, name)
    if creator := group.person(group.creator):
        raise Denied(
            f"Only {creator.name}, who made {group.party.name}, can change its members.", "Ask them."
        )
    return group


def _add(group: Group, whos: list[str]) -> GroupInfo:
    ctx = group.ctx
    joining = [
        person
        for person in dict.fromkeys(_eligible(ctx, who) for who in whos)
        if not group.held_by(person.did)
    ]
    if len(group.members()) + len(joining) > MAX_MEMBERS:
        raise BadInput(f"A group has at most {MAX_MEMBERS} members.", "Remove some, or make a second group.")
    if group.seats_given() + len(joining) > MAX_SEATS:
        raise BadInput(f"A group takes in members at most {MAX_SEATS} times.", "Make a new group.")
    if joining:
        present = group.recipients()
        event = group.write(ADD, {"members": sorted(person.did for person in joining)})
        pages.push(group, event, present)
        pages.welcome(group, joining)
    return describe(group)


def _eligible(ctx: Context, who: str) -> Party:
    person = ctx.directory.require(who)
    if person.state != "contact":
        raise BadInput(
            f"{person.name} is not one of your contacts.", "Only contacts can be added to a group."
        )
    if not person.card:
        raise BadInput(
            f"{person.name} is a plain DIDComm agent.", "A group's members need Passepartout nodes."
        )
    return person


def _end(group: Group, seats: list[Seat]) -> None:
    dag, told = group.ctx.dag, group.recipients()
    for seat in seats:
        tips = dag.tips(group.space) if group.creator == group.me.did else []
        last = [tip.cid for tip in tips if dag[tip.cid].body.author == seat.member][:MAX_LAST]
        event = group.write(REMOVE, msgspec.structs.asdict(Remove(seat.member, seat.cid, last)))
        pages.push(group, event, told)


def describe(group: Group) -> GroupInfo:
    """A member whose card the creator has kept from us is listed all the same, by their DID."""
    people = {did: group.me if did == group.me.did else group.person(did) for did in group.members()}
    members = [Member(did, person.name if person else did) for did, person in people.items()]
    members.sort(key=lambda member: names.fold(member.name))
    return GroupInfo(group.space, group.party.name, group.creator, members, group.me.did in people)
