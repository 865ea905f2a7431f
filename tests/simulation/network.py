"""Relays in memory, and the weather between them and the nodes."""

import random
from collections import Counter, defaultdict
from itertools import count
from typing import NamedTuple

from identity.did import Resolver, peer2
from identity.didcomm import Keyring, Packer
from identity.keys import SecretKey
from relay.client import Mail, Unreachable
from relay.transport import Response

RELAYS = ("north", "south", "west")


class Weather(NamedTuple):
    """The chance of each mishap, for one envelope."""

    drop: float = 0  # the relay takes it and loses it
    repeat: float = 0  # it comes again later
    delay: float = 0  # later mail overtakes it
    mute: float = 0  # the relay takes it, and its sender hears that it failed


def _relay(name, packer):
    sign, agree = (SecretKey(curve, name.encode().ljust(32)) for curve in ("Ed25519", "X25519"))
    did = peer2(sign.public, agree.public, [f"https://{name}.test"])
    packer.keyring.add(packer.resolver.resolve(did), sign, agree)
    return did


_PACKER = Packer(Resolver(), Keyring())
DIDS = {name: _relay(name, _PACKER) for name in RELAYS}
_NAMES = {f"https://{name}.test": name for name in RELAYS}


class Network:
    def __init__(self, seed, now):
        self.now = now
        self.weather = Weather()
        self.severed = set()  # (person, relay)
        self.accounts = {}  # by (relay, address)
        self.tally = Counter()
        self._dice = random.Random(f"network {seed}")
        self._ids = count()
        self._waiting = defaultdict(dict)  # by (relay, account): the mail, and when it shows, by id

    def post(self, relay, forward):
        message = _PACKER.unpack(forward).message
        account = self.accounts.get((relay, message.body["next"]))
        if not account:
            return Response(404, {}, b"")
        self.tally["envelopes"] += 1
        waits = [] if self._befalls("drop") else [self._wait() if self._befalls("delay") else 0]
        for wait in waits + ([self._wait()] if self._befalls("repeat") else []):
            mail = Mail(str(next(self._ids)), message.attachments[0].content(), int(self.now))
            self._waiting[relay, account][mail.id] = mail, self.now + wait
        if self._befalls("mute"):
            raise Unreachable(f"{relay} closed the connection")
        return Response(202, {}, b"")

    def fetch(self, relay, account):
        return [mail for mail, shows in self._waiting[relay, account].values() if shows <= self.now]

    def delete(self, relay, account, ids):
        for each in ids:
            self._waiting[relay, account].pop(each, None)

    def arrivals(self, boxes):
        """When each envelope in these mailboxes shows."""
        return [shows for box in boxes for _, shows in self._waiting[box].values()]

    def _befalls(self, mishap):
        it_does = self._dice.random() < getattr(self.weather, mishap)
        self.tally[mishap] += it_does
        return it_does

    def _wait(self):
        return self._dice.choice([5, 30, 120, 7_200])


class Line:
    """One running node's `Transport`."""

    def __init__(self, network, process):
        self.network = network
        self.process = process

    def reach(self, url):
        self.process.tick()
        if (self.process.name, relay := _NAMES[url]) in self.network.severed:
            raise Unreachable(f"{relay} did not answer in time")
        return relay

    async def request(self, method, url, body=b"", content_type=None, *, limit=None):
        relay = self.reach(url)
        # These are plain mediators: they do not describe themselves, and so are given no mirror.
        return self.network.post(relay, body) if method == "POST" else Response(404, {}, b"")


class Mailbox:
    """Stands in for `relay.client.Mediator`."""

    def __init__(self, line, packer, account, did, url):
        self._line, self._account, self._did, self.url = line, account, did, url

    async def enrol(self, token=None):
        self._line.reach(self.url)
        return self._did

    async def register(self, *addresses):
        relay = self._line.reach(self.url)
        self._line.network.accounts |= {(relay, address): self._account for address in addresses}

    async def fetch(self):
        return self._line.network.fetch(self._line.reach(self.url), self._account)

    async def acknowledge(self, ids):
        self._line.process.tick(acknowledging=True)
        self._line.network.delete(self._line.reach(self.url), self._account, ids)
