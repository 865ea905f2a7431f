from collections.abc import Iterator
from pathlib import Path

from identity.did import device_id
from node import home_key
from node.context import Context
from node.services.home import DeviceInfo, GetStatus, Identify, Identity, Status, backup
from node.services.messaging import CountMessages
from node.services.mirror import GetMirrorStatus
from node.services.post import ListRelays
from node.units import DAY, when


def identify(ctx: Context, action: Identify) -> Identity:
    me = ctx.me
    entries = reversed(me.card.log.entries.values())
    added = {keys.sign: when(entry.body.time) for entry in entries for keys in entry.body.add}
    devices = [
        DeviceInfo(device_id(key), device.state != "live", key == me.device, added[key])
        for key, device in me.card.log.devices.items()
    ]
    return Identity(me.did, me.name, me.address, devices)


def status(ctx: Context, action: GetStatus) -> Status:
    me, messages, mirrors = ctx.me, ctx.dispatch(CountMessages()), ctx.dispatch(GetMirrorStatus())
    troubles = [f"{found.message} {found.hint}" for found in backup.findings(mirrors, ctx.now) if found.hint]
    return Status(
        did=me.did,
        name=me.name,
        home=str(ctx.node.home.folder),
        serving=ctx.node.is_online,
        relays=ctx.dispatch(ListRelays()),
        contacts=ctx.directory.count("contact"),
        requests=ctx.directory.count("request"),
        unread=messages.unread,
        outbox=messages.undelivered,
        rejected=len(ctx.mailroom.rejections(ctx.now - 7 * DAY)),
        warnings=[*(f"{fork.what} {fork.advice}" for fork in messages.forks), *troubles, *_warnings(ctx)],
        mirror=mirrors,
        passphrase=home_key.is_protected(ctx.node.home),
    )


def _warnings(ctx: Context) -> Iterator[str]:
    if not ctx.relays.listed():
        yield "You have no relay, so nobody can reach you. Add one with `passepartout relays add URL`."
    if Path(sheet := ctx.me.sheet).is_file():
        yield f"Your recovery sheet still lies at {sheet}. Print it or move it somewhere safe."
