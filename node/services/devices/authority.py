"""What takes the root key: revoking devices, replacing this one, and handing over to a new phrase."""

import asyncio
import contextlib
from collections.abc import Sequence
from itertools import compress
from typing import Any

from dag.errors import Invalid
from identity.card import Card
from identity.did import device_id
from identity.keylog import KeyLog
from node import root
from node.context import Context, Task
from node.errors import BadInput, NotFound, Unreachable
from node.keys import DeviceSecrets
from node.services.devices import CARD, Changed, Mend, Resume, RevokeDevices, Rotate
from node.services.messaging import CutOff, ListGroups, ResumeMessages, SyncWith
from node.services.mirror import CatchUp, GetMirrorStatus, Mirror
from node.services.post import PATIENCE, RETIREMENT, Announce, Sync

MIN_PREFIX = 8  # characters of a device's id, after "did:key:"


def extended(ctx: Context, phrase: str, **changes: Any) -> KeyLog:
    log = ctx.me.card.log
    try:
        return log.extend(root.current_sheet(phrase, log).phrase.root, ctx.now, **changes)
    except Invalid as error:
        raise BadInput(
            f"The key log cannot be changed: {error}.", "Make a new identity with `init`."
        ) from None


def adopt(ctx: Context, log: KeyLog) -> None:
    """Put a longer key log in force, and tell everyone."""
    ctx.learn(Card(log, ctx.me.card.addresses.values()))


async def revoke(task: Task, action: RevokeDevices) -> Changed:
    def chosen(ctx: Context) -> list[bytes]:
        root.current_sheet(action.phrase, log := ctx.me.card.log)
        others = [key for key in log.devices if log.is_live(key) and key != ctx.me.device]
        return list(dict.fromkeys(_other_device(ctx, typed) for typed in action.devices)) or others

    def cut_off(ctx: Context) -> None:
        if live := [key for key in devices if ctx.me.card.log.is_live(key)]:
            adopt(ctx, extended(ctx, action.phrase, revoke=live))
        for device in live:
            ctx.dispatch(CutOff(device))

    await task.transact(chosen)
    await _gather(task)
    devices = await task.transact(chosen)
    silent = await _compare_groups(task, action.wait) if devices else []
    await task.transact(cut_off)
    warnings = [
        f"Nobody in {name} answered in time, so what it wrote there unseen by this device is void."
        for name in silent
    ]
    return await publish(task, devices, warnings)


async def mend(task: Task, action: Mend) -> Changed:
    """This ends a fork: the other copy keeps only the revoked key."""

    def swap(ctx: Context) -> bytes:
        me, new = ctx.me, DeviceSecrets.generate(ctx.random)
        log = extended(ctx, action.phrase, add=[new.public], revoke=[me.device])
        try:
            ctx.node.keys.create(new)  # first, and harmless if the rest fails
        except OSError as error:
            raise ctx.node.home.trouble(error) from None
        old, routing_dids = me.device, [relay.routing_did for relay in ctx.relays.listed()]
        ctx.relays.leave_mailboxes(old, ctx.now + RETIREMENT)
        me.become(
            new.public.sign, Card(log, me.card.addresses.values()).moved(new.sign, me.name, routing_dids)
        )
        ctx.changes.note(CARD, b"")
        ctx.timers.set(Announce())
        ctx.dispatch(CutOff(old))
        return old

    await task.transact(lambda ctx: root.current_sheet(action.phrase, ctx.me.card.log))
    await task.upkeep(Sync())
    for name in await _compare_groups(task, action.wait):
        message = f"Nobody in {name} has answered, so this copy may lack what the other did there."
        hint = "Nothing has changed. Run it again later; or add --now, which voids whatever it lacks."
        raise Unreachable(message, hint, code="timeout")
    return await publish(task, [await task.transact(swap)])


async def rotate(task: Task, action: Rotate) -> Changed:
    """A hand-over voids what the old root signed and we have not seen, so we look for that first."""
    new = root.read_sheet(action.new_phrase).phrase

    def hand_over(ctx: Context) -> None:
        if any(entry.key == new.root.public.raw for entry in ctx.me.card.log.entries.values()):
            raise BadInput("That new phrase has been this identity's before.", "Make a fresh one.")
        adopt(ctx, extended(ctx, action.phrase, successor=new.root, recovery=new.recovery.public))
        ctx.me.set_sheet(action.sheet)

    await task.transact(lambda ctx: root.current_sheet(action.phrase, ctx.me.card.log))
    await _gather(task)
    await task.transact(hand_over)
    return await publish(task, [])


def resume(ctx: Context, action: Resume) -> None:
    ctx.timers.set(Announce())
    ctx.dispatch(ResumeMessages())


async def publish(task: Task, devices: Sequence[bytes], warnings: Sequence[str] = ()) -> Changed:
    """Tell contacts and mirrors of a change now, and say who could not be told. Timers try them again."""
    with contextlib.suppress(Unreachable):
        await task.upkeep(Mirror())
    synced, mirrors = await task.upkeep(Sync(patience=PATIENCE)), await task.dispatch(GetMirrorStatus())
    later = "`passepartout sync` tries again."
    untold = [f"Not told yet: {each.about}. {each.reason} {later}" for each in synced.waiting]
    untold += [
        f"The mirror at {m.url} does not know yet: {m.trouble} {later}" for m in mirrors.relays if m.trouble
    ]
    return Changed(
        await task.transact(lambda ctx: ctx.me.did), list(map(device_id, devices)), [*warnings, *untold]
    )


async def _gather(task: Task) -> None:
    """Take in what our other devices have left at the relays."""
    await task.upkeep(Sync(patience=PATIENCE))
    with contextlib.suppress(Unreachable):
        await task.upkeep(CatchUp())


async def _compare_groups(task: Task, wait: float | None) -> list[str]:
    """The names of those in which nobody answered."""

    async def is_silent(group: str) -> bool:
        try:
            await task.dispatch(SyncWith(group, wait))
        except Unreachable:
            return True
        return False

    groups = [
        g for g in (await task.dispatch(ListGroups())).items if wait and g.member and len(g.members) > 1
    ]
    silent = await asyncio.gather(*(is_silent(group.id) for group in groups))
    return [group.name for group in compress(groups, silent)]


def _other_device(ctx: Context, typed: str) -> bytes:
    start, hint = typed.strip().removeprefix("did:key:"), "`passepartout device` lists them."
    found = [key for key in ctx.me.card.log.devices if device_id(key).startswith(f"did:key:{start}")]
    if len(start) < MIN_PREFIX or len(found) > 1:
        raise BadInput(f"{typed[:70]!r} is not enough of a device's id.", hint)
    if not found:
        raise NotFound(f"You have no device {typed[:70]!r}.", hint, code="unknown_device")
    if found[0] == ctx.me.device:
        raise BadInput(
            "That is this device.", "Revoke it from another, or replace its key with `passepartout mend`."
        )
    return found[0]
