"""What a home says about itself, as JSON. A later release must say the same, and may add keys."""

from node.catalogue import Entry, plain

# For each home: actions, and their arguments.
_BOTH = """home.id contact.list relay.list group.list message.count message.chats gov.communities gov.list
    gov.delegations market.balance sharing.shared"""
_ALICE = """contact.invitations store.list store.schema.list sharing.audit gate.rules market.batches
    gate.pending gate.lessons gate.cycles gate.snapshot.read memory.history web.token.list"""
QUESTIONS = {
    "alice": [
        *((name, {}) for name in f"{_BOTH} {_ALICE}".split()),
        ("config.get", {"key": "outbox.resend"}),
        ("message.log", {"who": "bob"}),
        ("message.log", {"who": "club"}),
        ("store.history", {"path": "/notes/1"}),
        ("sharing.given", {"ended": True}),
        ("gov.members", {"community": "coop"}),
        ("gov.seats", {"community": "coop"}),
        ("gov.notices", {"all": True, "peek": True}),
        ("gate.log", {"principal": "agent:coder"}),
    ],
    "carol": [
        *((name, {}) for name in ("contact.list", "message.count", "message.chats")),
        *(("message.log", {"who": who}) for who in ("dave", "erin")),
        ("message.inbox", {}),
    ],
    "bob": [*((name, {}) for name in f"{_BOTH} market.served".split()), ("message.log", {"who": "alice"})],
}


async def answer(person, name, arguments):
    return plain(await person.call(Entry(person.node.registry.actions[name]).action(arguments)))


def losses(then, now, path=""):
    """Where `now` no longer says what `then` did."""
    match then, now:
        case dict(), dict():
            for key in then:
                yield from losses(then[key], now.get(key, "nothing"), f"{path}.{key}")
        case list(), list() if len(then) == len(now):
            for number, pair in enumerate(zip(then, now, strict=True)):
                yield from losses(*pair, f"{path}[{number}]")
        case _ if then != now:
            yield f"{path} was {then!r}, and is {now!r}"
