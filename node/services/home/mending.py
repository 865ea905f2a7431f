"""Giving a home a new device key, which ends a fork: the other copy keeps only the revoked one."""

from dag.errors import Invalid
from identity.card import Card
from identity.keys import SecretKey
from identity.phrase import Sheet
from node.context import Context, Task
from node.errors import BadInput, Unreachable
from node.keys import DeviceSecrets
from node.services.home import Identify, Identity, Mend
from node.services.messaging import CutOff, ListGroups, SyncWith
from node.services.post import RETIREMENT, Announce, Sync


async def mend(task: Task, action: Mend) -> Identity:
    root = await task.transact(lambda ctx: _root(ctx, action.phrase))
    await task.upkeep(Sync())
    if action.wait:
        await _catch_up(task, action.wait)
    await task.transact(lambda ctx: _replace_device(ctx, root))
    await task.upkeep(Sync())
    return await task.dispatch(Identify())


def _root(ctx: Context, sheet: str) -> SecretKey:
    try:
        root = Sheet.parse(sheet).phrase.root
        if root.public.raw != ctx.me.card.log.root:
            raise Invalid("it is another identity's")
    except Invalid as error:
        hint = "Give the recovery sheet that `init` wrote for this identity, or its 24 words."
        raise BadInput(f"That phrase cannot be used: {error}.", hint, code="bad_phrase") from None
    return root


async def _catch_up(task: Task, wait: float) -> None:
    for group in (await task.dispatch(ListGroups())).items:
        if group.member and len(group.members) > 1:
            try:
                await task.dispatch(SyncWith(group.id, wait))
            except Unreachable:
                message = (
                    f"Nobody in {group.name} has answered, so this copy may lack what the other did there."
                )
                hint = "Nothing has changed. Run it again later; or add --now, which voids whatever it lacks."
                raise Unreachable(message, hint, code="timeout") from None


def _replace_device(ctx: Context, root: SecretKey) -> None:
    me, new = ctx.me, DeviceSecrets.generate(ctx.random)
    try:
        log = me.card.log.extend(root, ctx.now, add=[new.public], revoke=[me.device])
    except Invalid as error:
        raise BadInput(
            f"The key log cannot be changed: {error}.", "Make a new identity with `init`."
        ) from None
    try:
        ctx.node.keys.create(new)  # first, and harmless if the rest fails
    except OSError as error:
        raise ctx.node.home.trouble(error) from None
    old, routing_dids = me.device, [relay.routing_did for relay in ctx.relays.listed()]
    ctx.relays.leave_mailboxes(old, ctx.now + RETIREMENT)
    me.become(new.public.sign, Card(log, me.card.addresses.values()).moved(new.sign, me.name, routing_dids))
    ctx.timers.set(Announce())
    ctx.dispatch(CutOff(old))
