"""Carol's bad week. It leaves in her home what few homes hold, so what a migration would most easily forget."""

from unittest import mock

from identity.didcomm import Message
from identity.phrase import Phrase, Sheet
from node.services.contacts import Accept
from node.services.devices import RevokeDevices, Rotate
from node.services.home import SetSetting
from node.services.messaging import File, fitting
from node.services.post import Fetch
from tests.frozen.life import LARGE
from tests.node.people import basic, post, settle
from tests.relay.people import Person


async def suffer(town):
    """Gives Carol, who is left with unfinished business with Erin."""
    people = [await town.person(name, town.relay) for name in ("carol", "dave", "erin", "frank")]
    for person in people:
        await person.call(SetSetting("mirror", "false"))
    carol, dave, erin, frank = people
    await carol.befriend(dave)
    await carol.befriend(erin)
    await _fork(town, carol, dave)
    await _theft(town, carol, erin)
    await _outsiders(town, carol, frank)
    await _half_arrived(carol, erin)
    return carol


async def _fork(town, carol, dave):
    await dave.send("carol", "one")
    await settle(carol, dave)
    restored = await town.copy(dave, "dave-restored")
    await dave.send("carol", "two")
    await restored.send("carol", "two again")
    await settle(carol, dave)


async def _theft(town, carol, erin):
    phone = await town.link(erin, "erin", "phone", town.relay)
    await settle(erin, phone, carol)
    await phone.send("carol", "before the theft")
    await settle(erin, phone, carol)
    await erin.call(RevokeDevices([], town.sheet("erin")))
    await erin.call(Rotate(town.sheet("erin"), Sheet(Phrase(bytes(32))).text()))
    await settle(erin, carol)
    await phone.send("carol", "from the thief")
    await carol.sync()


async def _outsiders(town, carol, frank):
    address, invitation = (await carol.id()).address, await carol.invite()
    agent = await Person(town.relay, town.world.transport(None)).join()
    said = Message(sender=agent.address, to=[address], pthid=invitation.id, **basic("from a stock agent"))
    await post(agent.packer, agent.packer.authcrypt(said, address), address, agent.network)
    await frank.call(Accept(address, "carol"))
    await frank.send("carol", "from a stranger")
    await carol.sync()


async def _half_arrived(carol, erin):
    await carol.call(SetSetting("attachments.fetch", "1kB"))
    with mock.patch.object(fitting, "INLINE", 0):  # so that a small file will do
        await erin.send("carol", "too large to fetch unasked", files=[File("film", LARGE)])
    await settle(erin, carol)
    await erin.send("carol", "lost on the way")
    await carol.lose_mail()
    await erin.send("carol", "ahead of its parent")
    await carol.call(Fetch())
