"""Communities of in-process nodes, on a real relay whose clock moves with theirs."""

from node.services import voting
from node.services.home import SetSetting
from tests.node.people import settle

HOUR, DAY = 3_600, 86_400


class Coop:
    """The first person founds it, and is everyone's only contact. The first few are its witnesses."""

    def __init__(self, town, people):
        self.town, self.people, self.founder = town, people, people[0]

    @classmethod
    async def of(cls, town, relay, names, witnesses=1, **rules):
        names = names.split()
        coop = cls(town, [await newcomer(town, relay, name) for name in names])
        for person in coop.people[1:]:
            await introduce(coop.founder, person)
        rules = {"areas": ["garden"], "min_duration": HOUR} | rules
        coop.created = await coop.founder.call(voting.Create("coop", names[1:], names[:witnesses], **rules))
        await coop.settle()
        return coop

    async def settle(self, *away):
        await settle(*(person for person in self.people if person not in away))

    async def wait(self, seconds, *away):
        self.town.skew += seconds
        await self.settle(*away)

    async def propose(self, author, title="A shed", away=(), **fields):
        made = await author.call(voting.Propose("coop", title, **{"length": DAY} | fields))
        await self.settle(*away)
        return made.id

    async def enact(self, author, **change):
        """Everyone votes for it."""
        proposal = await self.propose(author, "A change", **change)
        for person in self.people:
            await vote(person, proposal, "yes")
        await self.wait(DAY + 2)
        assert (await result(author, proposal)).enacted
        return proposal


async def newcomer(town, relay, name):
    person = await town.person(name, relay)
    await person.call(SetSetting("mirror", "off"))
    return person


async def introduce(*pair):
    """Make contacts of two, with no mail."""
    cards = [await person.inside(lambda ctx: ctx.me.card) for person in pair]
    for person, card in zip(pair, reversed(cards), strict=True):
        await person.inside(lambda ctx, card=card: ctx.directory.decide(ctx.learn(card), "contact", ctx.now))


async def vote(person, proposal, *choices):
    return await person.call(voting.Vote(proposal, list(choices), timeout=0))


async def result(person, proposal):
    return await person.call(voting.GetResult(proposal))


async def show(person, proposal):
    return await person.call(voting.Show(proposal))


async def members(person):
    return [member.name for member in (await person.call(voting.ListMembers("coop"))).items]


async def told(person):
    return [(notice.kind, notice.text) for notice in (await person.call(voting.ReadNotices())).items]
