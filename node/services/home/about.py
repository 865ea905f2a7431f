from collections.abc import Iterator
from pathlib import Path

from identity.did import did_key
from identity.keys import PublicKey
from node.context import Context
from node.services.home import DeviceInfo, GetStatus, Identify, Identity, Status
from node.services.messaging import CountMessages
from node.services.post import ListRelays
from node.units import DAY


def identify(ctx: Context, action: Identify) -> Identity:
    me = ctx.me
    devices = [
        DeviceInfo(did_key(PublicKey("Ed25519", key)), device.state != "live", key == me.device)
        for key, device in me.card.log.devices.items()
    ]
    return Identity(me.did, me.name, me.address, devices)


def status(ctx: Context, action: GetStatus) -> Status:
    me, messages = ctx.me, ctx.dispatch(CountMessages())
    return Status(
        did=me.did,
        name=me.name,
        home=str(ctx.node.home.folder),
        serving=ctx.node.is_online,
        relays=ctx.dispatch(ListRelays()),
        contacts=len(ctx.directory.all("contact")),
        requests=len(ctx.directory.all("request")),
        unread=messages.unread,
        outbox=messages.undelivered,
        rejected=len(ctx.mailroom.rejections(ctx.now - 7 * DAY)),
        warnings=[*(f"{fork.what} {fork.advice}" for fork in messages.forks), *_warnings(ctx)],
    )


def _warnings(ctx: Context) -> Iterator[str]:
    if not ctx.relays.listed():
        yield "You have no relay, so nobody can reach you. Add one with `passepartout relays add URL`."
    if Path(sheet := ctx.me.sheet).is_file():
        yield f"Your recovery sheet still lies at {sheet}. Print it or move it somewhere safe."
