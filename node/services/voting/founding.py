"""Founding a community, and leaving one."""

from msgspec.structs import asdict

from dag import signed
from dag.event import Genesis
from governance.charter import KIND, MAX_AT_ONCE, Charter
from identity.card import Card
from node import names
from node.context import Context, Task
from node.errors import BadInput
from node.services.voting import (
    COMMUNITY,
    CatchUp,
    Community,
    Create,
    Leave,
    Tend,
    duties,
    terms,
    views,
    wire,
)
from node.services.voting.replica import Replica
from node.state.changes import after


async def create(task: Task, action: Create) -> Community:
    def found(ctx: Context) -> Community:
        charter = _charter(ctx, action)
        genesis = signed.sign(Genesis(KIND, ctx.me.did, (), ctx.random(32), asdict(charter)), ctx.me.signer)
        replica = Replica.found(ctx, genesis, ctx.me.did)
        wire.welcome(replica, replica.parties(charter.members))
        duties.turn(replica)
        return views.community(replica)

    community = await task.transact(found)
    await duties.flush(task)
    return community


def _charter(ctx: Context, action: Create) -> Charter:
    me, name = ctx.me, names.checked(action.name)
    if any(each.takes_part and names.fold(each.name) == names.fold(name) for each in Replica.all(ctx)):
        raise BadInput(
            f"You have a community called {name} already.", "Choose another name.", code="name_taken"
        )
    members = {me.did: names.tidy(me.name)}

    def enrol(who: str) -> Card:
        is_me = names.fold(who) == names.fold(me.name) and not ctx.directory.find(who)
        if is_me or who.strip() in (me.did, "me"):
            return me.card
        party = terms.newcomer(ctx, who)
        assert party.card
        members[party.did] = terms.roll_name(party)
        return party.card

    for who in action.members:
        enrol(who)
    witnesses = terms.witnesses(ctx, action.witnesses or ["me"], enrol)
    if len(members) > MAX_AT_ONCE:
        raise BadInput(
            f"A community starts with at most {MAX_AT_ONCE} members.", "Admit the rest afterwards."
        )
    typed = {key: getattr(action, key) for key in ("turnout", "majority", "amendment_majority", "admission")}
    given = {"areas": terms.areas(action.areas), "min_duration": terms.span(action.min_duration)}
    return Charter(name, members, witnesses, terms.rules(terms.settings(typed) | given))


def leave(ctx: Context, action: Leave) -> Community:
    replica = Replica.require(ctx, action.community)
    state = replica.state
    if not action.undo and replica.is_witness and state.founder == ctx.me.did and len(state.roll.members) > 1:
        hint = "First have others take over, with `passepartout gov propose --set witnesses=…`."
        raise BadInput(f"You founded {replica.name} and are a witness, so it could stall without you.", hint)
    set_gone(replica, not action.undo, after(replica.decided, ctx.now))
    shown = views.community(replica)
    if replica.gone:
        shown.warnings = terms.stalls_without_us(replica)
    return shown


def set_gone(replica: Replica, gone: bool, decided: float) -> None:
    ctx = replica.ctx
    replica.gone, replica.decided = gone, decided
    replica.write(gone=gone, decided=decided)
    duties.gather(replica)
    ctx.changes.note(COMMUNITY, replica.cid.raw)
    ctx.timers.set(Tend(replica.cid.raw))
    ctx.timers.set(CatchUp(replica.cid.raw))
