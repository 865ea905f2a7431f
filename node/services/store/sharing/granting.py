"""What the owner does with grants: give, pass on, revoke and list."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Iterable
from datetime import datetime

from msgspec.structs import asdict

from identity import ucan
from node.actions import listing
from node.context import Context, Task
from node.errors import BadInput, Denied, NotFound, Unreachable
from node.ids import MIN_TYPED, is_named, start_of
from node.services.devices import Spread
from node.services.post import PATIENCE, Flush
from node.services.store.sharing import (
    Dismiss,
    Give,
    GrantInfo,
    Grants,
    ListGiven,
    ListShared,
    Revoke,
    Revoked,
    notices,
)
from node.services.store.sharing.grant import RIGHTS, Grant, Scope
from node.services.store.sharing.ledger import Kept, Ledger
from node.state.directory import DEVICES, Party
from node.store import paths
from node.units import when


async def give(task: Task, action: Give) -> GrantInfo:
    def issue(ctx: Context) -> tuple[GrantInfo, list[int]]:
        ledger, party, scope = Ledger(ctx), _grantee(ctx, action.who), _scope(action, ctx.now)
        source: str | Grant = ctx.me.did
        if action.owner is not None:
            source = _parent(ledger, ctx.directory.require(action.owner), party, scope, ctx.now)
            scope = scope._replace(expires=scope.expires or source.scope.expires)
        grant = Grant.issue(ctx.me.signer, source, party.did, scope, ctx.random(12))
        ledger.keep(grant)
        return _describe(ledger, Kept(grant, int(ctx.now))), notices.tell(ctx, [grant])

    info, told = await task.transact(issue)
    await _send(task, told)
    return info


def _grantee(ctx: Context, who: str) -> Party:
    if who.strip() == ctx.me.did:
        raise BadInput("That is your own DID.", "Your devices need no grant. Name a contact.")
    party = ctx.directory.require(who)
    if party.state == "group":
        raise BadInput(f"{party.name} is a group.", "Give each of its members a grant.")
    if party.state != "contact":
        raise BadInput(f"{party.name} is not a contact.", f"Run `passepartout contacts accept {party.name}`.")
    if not party.card:
        raise BadInput(f"{party.name} does not run Passepartout.", "Use `passepartout send --file` instead.")
    return party


def _scope(action: Give, now: float) -> Scope:
    can = frozenset(right.strip().lower() for right in action.can)
    if not can or not can.issubset(RIGHTS):
        raise BadInput(f"{','.join(action.can)[:80]!r} cannot be granted.", "Use read, write or read,write.")
    if action.expires and action.expires.timestamp() <= now:
        raise BadInput("That time has passed.", "Give a later one, like --expires 7d.")
    return Scope(
        paths.prefix(action.prefix), can, int(action.expires.timestamp()) if action.expires else None
    )


def _parent(ledger: Ledger, owner: Party, to: Party, scope: Scope, now: float) -> Grant:
    """Of the grants from which this one could come, the one that lasts longest; if it can be, one that has begun."""
    active = [kept.grant for kept in ledger.held(owner.did) if ledger.state(kept.grant) == "active"]
    wide = [grant for grant in active if grant.scope.includes(scope._replace(expires=grant.scope.expires))]
    if not wide:
        what = f"{' and '.join(sorted(scope.can))} {scope.prefix} in {owner.name}'s store"
        raise Denied(
            f"You hold no grant to {what}.", "You can pass on only what `passepartout store shared` lists."
        )
    if not (wide := [grant for grant in wide if to.did not in grant.people]):
        raise BadInput(f"You have that grant through {to.name}.", "Name someone else.")
    if not (wide := [grant for grant in wide if len(grant.chain) < ucan.MAX_CHAIN]):
        hint = f"Ask {owner.name} to give a new one."
        raise BadInput(f"That grant has passed through {ucan.MAX_CHAIN} hands, which is the limit.", hint)
    begun = [
        grant for grant in wide if grant.has_begun(now) and (not scope.expires or grant.scope.includes(scope))
    ]
    best = max(begun or wide, key=lambda grant: grant.scope.expires or float("inf"))
    if scope.expires and not best.scope.includes(scope):
        ends = f"{when(best.scope.expires or 0):%Y-%m-%d %H:%M} UTC"
        raise Denied(
            f"Your own grant ends at {ends}.", "Give an earlier --expires, or none to end with yours."
        )
    return best


async def revoke(task: Task, action: Revoke) -> Revoked:
    def end(ctx: Context) -> tuple[Revoked, list[int]]:
        ledger, me = Ledger(ctx), ctx.me
        grant = (kept := _find(ledger, action.id)).grant
        if grant.holder == me.did:
            hint = f"Only {ledger.name_of(grant.giver)}, or someone above them, can revoke it."
            raise Denied("That grant was given to you, not by you.", hint)
        ended, told, was = ledger.through(grant.id, grant.links[0]), [], ledger.state(grant)
        if was != "revoked":
            ledger.revoke(grant, grant.id, grant.revoke(me.signer, me.did))
            told = notices.tell(ctx, ended)
        others = (_describe(ledger, each) for each in ledger.given() if _overlap(each.grant, grant))
        remaining = [other for other in others if other.state == "active"]
        info = asdict(_describe(ledger, kept))
        return Revoked(**info, passed_on=len(ended) - 1, already=was == "revoked", remaining=remaining), told

    revoked, told = await task.transact(end)
    await _send(task, told)
    return revoked


def _overlap(one: Grant, other: Grant) -> bool:
    prefixes = sorted(grant.scope.prefix for grant in (one, other))
    return (one.owner, one.holder) == (other.owner, other.holder) and paths.covers(*prefixes)


def _find(ledger: Ledger, typed: str) -> Kept:
    hint = "`passepartout store grants` shows their ids; `revoke --who WHO` needs none."
    if len(start_of(typed)) < MIN_TYPED:
        raise BadInput(f"{typed[:70]!r} is no grant's id.", hint)
    found = [key for key in ledger.ids() if is_named(key, typed)]
    if len(found) > 1:
        raise BadInput(f"More than one grant's id starts with {typed}.", "Give more of it.")
    if not (kept := found and ledger.get(found[0])):
        raise NotFound(f"There is no grant {typed[:70]}.", hint)
    return kept


async def _send(task: Task, parties: list[int]) -> None:
    """Try now what `sync` would try later. Our other devices come first, since they answer requests too."""
    with contextlib.suppress(Denied, Unreachable):
        await task.upkeep(Spread())
        await asyncio.gather(*(task.upkeep(Flush(party, patience=PATIENCE)) for party in (DEVICES, *parties)))


def list_given(ctx: Context, action: ListGiven) -> Grants:
    ledger = Ledger(ctx)
    return _list(ledger, ledger.given(), action.ended, action.limit, action.since)


def list_shared(ctx: Context, action: ListShared) -> Grants:
    ledger, owner = Ledger(ctx), ctx.directory.require(action.owner).did if action.owner else None
    return _list(ledger, ledger.held(owner), action.ended, action.limit, action.since)


def _list(
    ledger: Ledger, kept: Iterable[Kept], ended: bool, limit: int | None, since: datetime | None
) -> Grants:
    infos = [info for each in kept if (info := _describe(ledger, each)).time >= (since or info.time)]
    page = listing((info for info in infos if ended or info.state == "active"), limit)
    return Grants(
        page.items, page.cut, dict(Counter(i.state for i in infos if not ended and i.state != "active"))
    )


def _describe(ledger: Ledger, kept: Kept) -> GrantInfo:
    grant, scope = kept.grant, kept.grant.scope
    return GrantInfo(
        id=str(grant.id),
        owner=grant.owner,
        owner_name=ledger.name_of(grant.owner),
        to=grant.holder,
        to_name=ledger.name_of(grant.holder),
        via=[ledger.name_of(did) for did in grant.people[1:-1]],
        prefix=scope.prefix,
        can=sorted(scope.can),
        expires=None if scope.expires is None else when(scope.expires),
        time=when(kept.time),
        state=ledger.state(grant),
    )


def dismiss(ctx: Context, action: Dismiss) -> None:
    for role in ("grantor", "grantee"):
        ctx.directory.set_role(role, action.grant, [])
