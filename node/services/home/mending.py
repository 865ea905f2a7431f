"""Giving a home a new device key, which ends a fork: the other copy keeps only the revoked one."""

from dag.errors import Invalid
from identity.card import Card
from identity.phrase import Sheet
from node.context import Context, Task
from node.errors import BadInput
from node.keys import DeviceSecrets
from node.services.home import Identify, Identity, Mend
from node.services.messaging import CutOff
from node.services.post import RETIREMENT, Announce, Sync


async def mend(task: Task, action: Mend) -> Identity:
    await task.upkeep(Sync())  # whatever we learn of the old device's events now is counted as good
    await task.transact(lambda ctx: _replace_device(ctx, action.phrase))
    await task.upkeep(Sync())
    return await task.dispatch(Identify())


def _replace_device(ctx: Context, sheet: str) -> None:
    me, new = ctx.me, DeviceSecrets.generate(ctx.random)
    try:
        log = me.card.log.extend(
            Sheet.parse(sheet).phrase.root, ctx.now, add=[new.public], revoke=[me.device]
        )
    except Invalid as error:
        hint = "Give the recovery sheet that `init` wrote for this identity, or its 24 words."
        raise BadInput(f"That phrase cannot be used: {error}.", hint, code="bad_phrase") from None
    try:
        ctx.node.keys.create(new)  # first, and harmless if the rest fails
    except OSError as error:
        raise ctx.node.home.trouble(error) from None
    old, routing_dids = me.device, [relay.routing_did for relay in ctx.relays.listed()]
    ctx.relays.leave_mailboxes(old, ctx.now + RETIREMENT)
    me.become(new.public.sign, Card(log, me.card.addresses.values()).moved(new.sign, me.name, routing_dids))
    ctx.timers.set(Announce())
    ctx.dispatch(CutOff(old))
