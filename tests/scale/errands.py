"""What the owner of a populated home does, one errand at a time, for a test to count and a benchmark to time.

An errand is a generator: before its `yield` it sets the scene, and after it comes the work that is measured.
"""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import NamedTuple

from dag import codec, signed
from dag.cid import CID
from dag.event import Event, Receipt
from governance.events import Ballot
from identity.did import device_id
from node.content import KIND, Content, Opened
from node.keys import DeviceSecrets
from node.services import messaging, voting
from node.services.devices import RevokeDevices, authority
from node.services.gate import ReadGateLog
from node.services.messaging import browse, wire
from node.services.messaging.group import conversation_with
from node.services.store.sharing import ReadAudit
from node.services.voting.docket import Matter
from node.services.voting.wire import Parcel
from node.units import HOUR
from tests.scale.assembly import Assembly


class Errand(NamedTuple):
    name: str
    grows_with: str | None  # the field of `Size` by which its job does, if any
    steps: Callable


ERRANDS = {}


def errand(name, grows_with=None):
    return lambda steps: ERRANDS.setdefault(name, Errand(name, grows_with, steps))


def _calling(name, action, grows_with=None):
    async def steps(owner, puppets):
        yield
        await owner.call(action)

    errand(name, grows_with)(steps)


def _ago(owner, seconds):
    return datetime.fromtimestamp(owner.node.world.clock() - seconds, UTC)


async def _middle(owner):
    """One of the owner's messages to p0, from the middle of the history."""
    query = """SELECT event FROM messages WHERE number > (SELECT max(number) / 2 FROM messages) AND author IS NULL
               AND +party = (SELECT id FROM parties WHERE name = 'p0') ORDER BY number LIMIT 1"""
    return str(CID((await owner.sql(query))[0][0]))


async def write_as(puppet, owner, who, text):
    """Post the owner a message that follows on from all that the conversation holds."""

    def compose(ctx):
        talk = conversation_with(ctx, ctx.directory.require(who))
        to = sorted({ctx.me.did, *(each.did for each in talk.recipients())} - {puppet.did})
        content = Content(to, text, None, [], {}).salted(ctx.random)
        body = {"fields": content.commitments()} | (
            {"seat": talk.held_by(puppet.did)[0].cid} if talk.group else {}
        )
        event = ctx.dag.compose(topic := talk.topic(), puppet.signer, puppet.did, KIND, body, ctx.now)
        return wire.write(
            event, Opened(content, []), topic.genesis.block, [], bool(talk.group)
        ), ctx.me.address

    await puppet.post(*await owner.inside(compose))


async def acknowledge(puppets, owner, *sent):
    address = (await owner.id()).address
    for puppet in puppets:
        receipts = [
            signed.sign(Receipt(CID.parse(each.id), puppet.did, 0), puppet.signer).block for each in sent
        ]
        await puppet.ask(messaging.TakeReceipts(receipts), address)


async def members_of(owner, puppets):
    (club,) = (await owner.call(messaging.ListGroups())).items
    dids = {member.did for member in club.members}
    return [puppet for puppet in puppets if puppet.did in dids]


@errand("status")
async def _(owner, puppets):
    yield
    await owner.status()


@errand("sync, with nothing to do")
async def _(owner, puppets):
    await owner.sync()
    yield
    await owner.sync()


@errand("send")
async def _(owner, puppets):
    yield
    await owner.send("p0", "Hello.")


@errand("take a message, and read the inbox")
async def _(owner, puppets):
    await owner.sync()
    await write_as(puppets[0], owner, "p0", "News.")
    yield
    assert await owner.texts() == ["News."]


_calling("inbox --all --limit 50", messaging.Inbox(all=True, limit=50))
_calling("log --limit 50", messaging.Log("p0", limit=50))


@errand("inbox --all --since, with nothing so new")
async def _(owner, puppets):
    yield
    assert (await owner.call(messaging.Inbox(all=True, since=_ago(owner, -60)))).items == []


@errand("log --since 2h")
async def _(owner, puppets):
    await owner.send("p0", "Lately.")
    yield
    assert (await owner.call(messaging.Log("p0", since=_ago(owner, 7_200)))).items


@errand("prove")
async def _(owner, puppets):
    message = await _middle(owner)
    yield
    await owner.prove(message)


@errand("forget")
async def _(owner, puppets):
    sent = await owner.send("p0", "A slip.")
    await owner.node.scrub()
    yield
    await owner.forget(sent.id)


_calling("outbox", messaging.ListOutbox(limit=1))
_calling("the page: list the chats", browse.ListChats(limit=10), "contacts")
_calling("the page: open a chat", browse.ReadPage("p0"))
_calling("the page: search a chat", browse.Search("p0", "Message"))
_calling("the page: draw the graph", browse.ReadGraph("p0"))
_calling("gate log", ReadGateLog(limit=50))
_calling("gate log --denied", ReadGateLog(limit=50, denied=True))
_calling("the page: the gate's log", ReadGateLog(limit=50, routine=False))
_calling("store audit", ReadAudit())


@errand("contacts", "contacts")
async def _(owner, puppets):
    yield
    assert len(await owner.contacts()) >= len(puppets)


@errand("group: send", "members")
async def _(owner, puppets):
    yield
    assert (await owner.send("club", "Hello, all.")).status == "relayed"


@errand("group: take a message's receipts", "members")
async def _(owner, puppets):
    sent = await owner.send("club", "Got this?")
    await acknowledge(await members_of(owner, puppets), owner, sent)
    yield
    await owner.sync()
    assert (await owner.show(sent.id)).status == "delivered"


@errand("group: take a message", "members")
async def _(owner, puppets):
    await write_as(puppets[1], owner, "club", "To all.")
    yield
    assert await owner.texts() == ["To all."]


_calling("group: the page's last 5 messages", browse.ReadPage("club", limit=5), "members")


@errand("group: remove a member", "members")
async def _(owner, puppets):
    await owner.call(messaging.AddMembers("club", ["p2"]))
    yield
    await owner.call(messaging.RemoveMembers("club", ["p2"]))


@errand("revoke a device", "contacts")
async def _(owner, puppets):
    """It has written to p0 and in the club."""
    sheet = next(owner.folder.parent.glob(f"{owner.folder.name}-recovery-*")).read_text()
    device = DeviceSecrets.generate(owner.node.world.random)

    def use(ctx):
        authority.adopt(ctx, authority.extended(ctx, sheet, add=[device.public]))
        for who in ("p0", "club"):
            talk = conversation_with(ctx, ctx.directory.require(who))
            body = {"fields": {}} | ({"seat": talk.topic().cid} if talk.group else {})
            event = ctx.dag.compose(talk.topic(), device.sign, ctx.me.did, KIND, body, ctx.now)
            talk.restore(event, None, late=False)

    await owner.inside(use)
    await owner.sync()
    yield
    await owner.call(RevokeDevices(phrase=sheet, devices=[device_id(device.public.sign)], wait=None))


async def _proposal(owner, puppets):
    """In a community of the club's members, whose one witness is the owner."""
    members = await members_of(owner, puppets)
    if not await owner.sql("SELECT 1 FROM communities"):
        await owner.call(voting.Create("coop", [each.name for each in members], [], min_duration=HOUR))
    made = await owner.call(voting.Propose("coop", "A shed", length=2 * HOUR))
    await owner.sync()
    return made.id, members


async def _vote(puppets, owner, proposal):
    def parcels(ctx):
        matter = Matter.require(ctx, proposal)
        replica, said = matter.replica, Ballot(matter.cid, matter.version, (1,), ())
        for puppet in puppets:
            last = replica.blocks.last_of(puppet.signer.public.raw)
            seq, prev = (last.label.number + 1, last.cid) if last else (1, None)
            event = Event(replica.cid, puppet.did, seq, prev, (), said.KIND, int(ctx.now), said.body())
            parcel = Parcel(1, replica.state.number, [signed.sign(event, puppet.signer).block])
            yield puppet, voting.TakeBlocks(str(replica.cid), codec.encode(parcel))

    address = (await owner.id()).address
    for puppet, action in await owner.inside(lambda ctx: list(parcels(ctx))):
        await puppet.ask(action, address)


@errand("community: witness all ballots, and certify the result", "members")
async def _(owner, puppets):
    proposal, members = await _proposal(owner, puppets)
    await _vote(members, owner, proposal)
    world = owner.node.world
    yield
    await owner.sync()
    owner.node.world = world._replace(clock=lambda: world.clock() + 2 * HOUR + 2)
    await owner.sync()
    result = await owner.call(voting.GetResult(proposal))
    owner.node.world = world
    assert (result.final, result.totals["yes"]) == (True, len(members))


@errand("community: witness one more ballot", "members")
async def _(owner, puppets):
    proposal, (last, *others) = await _proposal(owner, puppets)
    await _vote(others, owner, proposal)
    await owner.sync()
    await _vote([last], owner, proposal)
    yield
    assert (await owner.sync()).sent == 1


@errand("as a member: take all ballots, and the result", "members")
async def _(owner, puppets):
    assembly = await Assembly.convene(owner, await members_of(owner, puppets))
    await assembly.vote(assembly.puppets)
    await assembly.close()
    yield
    await owner.sync()
    result = await owner.call(voting.GetResult(assembly.proposal))
    assert (result.final, result.totals["yes"]) == (True, len(assembly.puppets))


@errand("as a member: take one more ballot")
async def _(owner, puppets):
    assembly = await Assembly.convene(owner, await members_of(owner, puppets))
    *others, last = assembly.puppets
    await assembly.vote(others)
    await owner.sync()
    await assembly.vote([last])
    yield
    assert (await owner.sync()).received == 1
