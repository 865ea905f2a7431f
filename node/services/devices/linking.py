"""Adding a device.

The new device starts as a throw-away identity, so that it has a mailbox, and its link is an invitation from
that. An old device puts the key from the link into the key log, and answers with its card. Finding its own
key there, the new device drops the throw-away identity, signs an address, and is sent everything.
"""

from dag.errors import Invalid
from identity.card import MAX_DEVICES
from identity.did import device_id
from identity.didcomm import Message, routes
from node import device_link
from node.context import Context, Task
from node.errors import BadInput
from node.services.contacts import Invite
from node.services.devices import CARD, AddDevice, Changed, Link, Linking, Welcome
from node.services.devices.authority import adopt, extended, publish
from node.services.post import Announce
from node.units import DAY, when

LIFETIME = DAY


def link(ctx: Context, action: Link) -> Linking:
    if not ctx.node.home.is_linking:
        raise BadInput(
            "This home has an identity already.", "Run `passepartout device link` on the new machine."
        )
    url = ctx.dispatch(Invite(expires=when(ctx.now + LIFETIME), goal=device_link.GOAL)).url
    return Linking(url, device_id(ctx.me.device))


async def add(task: Task, action: AddDevice) -> Changed:
    def enrol(ctx: Context) -> bytes:
        message, card = device_link.read(action.link, ctx.now, ctx.node.keys.resolver)
        ((device, address),) = card.addresses.items()
        log = ctx.me.card.log
        if device in log.devices and not log.is_live(device):
            raise BadInput("That device has been revoked.", "Run `passepartout device link` in a new home.")
        if sum(map(log.is_live, log.devices.keys() - {device})) >= MAX_DEVICES:
            raise BadInput(f"You have {MAX_DEVICES} devices already.", "Revoke one first.")
        longer = extended(ctx, action.phrase, add=[card.log.devices[device].keys])
        if device not in log.devices:
            adopt(ctx, longer)
        party = ctx.directory.get(card.did) or ctx.directory.add(card.did, "your new device", "known", card)
        ctx.directory.settle(party)
        urls = [route.url for route in routes(ctx.node.keys.resolver, address.did)]
        ctx.relays.vouch(urls, f"device {device.hex()}")
        ctx.queue(party, Message(type=Welcome.TYPE, pthid=message.id), "relayed", None)
        return device

    return await publish(task, [await task.transact(enrol)])


def welcome(ctx: Context, action: Welcome) -> None:
    me, card, bearer = ctx.me, ctx.letter.card, ctx.peer
    if not ctx.node.home.is_linking or len(me.card.log.entries) != 1:
        raise Invalid("this node is not waiting to become a device")
    if not card or card.log.devices.get(me.device) != me.card.log.devices[me.device]:
        raise Invalid("that key log does not hold this device")
    ctx.directory.erase(bearer)
    for table in ("changes", "invitations", "redeemed", "settings"):  # they were the throw-away identity's
        ctx.db.execute(f"DELETE FROM {table}")
    me.rename(card.name)
    me.become(
        me.device, card.moved(me.signer, card.name, [relay.routing_did for relay in ctx.relays.listed()])
    )
    urls = [route.url for route in routes(ctx.node.keys.resolver, ctx.letter.address)]
    ctx.relays.vouch(urls, f"device {ctx.letter.device.hex()}")
    ctx.changes.note(CARD, b"")
    ctx.timers.set(Announce())
