"""People who use a relay, for tests and benchmarks."""

import asyncio
import json

from identity.did import Resolver, peer2
from identity.didcomm import Keyring, Message, Packer, Route
from identity.keys import SecretKey
from relay import client, wire
from relay.transport import Network


async def admit_loopback(url, address):
    assert address.startswith("127.") or address == "::1", "tests stay on this machine"


NETWORK = Network(admit_loopback)
ANYONE = Packer(Resolver(), Keyring())


def letter(text):
    """A stand-in for an inner envelope, which a relay never opens."""
    return json.dumps({"ciphertext": text}).encode()


def texts(mail):
    return [json.loads(each.envelope)["ciphertext"] for each in mail]


def wrapped(relay, address, text):
    return ANYONE.forward(letter(text), address, Route(relay.url, (relay.did,)))


async def send(relay, address, text):
    await client.post(NETWORK, relay.url, wrapped(relay, address, text))


async def take(live, count):
    """The next `count` messages of a live session."""
    mail = []
    async with asyncio.timeout(30):
        while len(mail) < count:
            mail += await anext(live)
    return mail


async def eventually(check):
    """Wait until an async check is true, and give its value."""
    async with asyncio.timeout(30):
        while not (value := await check()):  # noqa: ASYNC110 (another process is being watched)
            await asyncio.sleep(0.02)
    return value


class Person:
    """An account and an address with the same keys, as a node has them."""

    def __init__(self, relay, network=NETWORK):
        self.relay, self.network = relay, network
        self.keys = SecretKey.generate("Ed25519"), SecretKey.generate("X25519")
        self.packer = Packer(Resolver(), Keyring())
        self.account, self.address = self.did(), self.did(relay.did)
        self.mediator = self.at(relay)

    def did(self, *uris):
        did = peer2(*(key.public for key in self.keys), uris)
        self.packer.keyring.add(self.packer.resolver.resolve(did), *self.keys)
        return did

    def at(self, relay):
        return client.Mediator(self.network, self.packer, self.account, relay.did, relay.url)

    async def join(self, token=None):
        await self.mediator.enrol(token)
        await self.mediator.register(self.address)
        return self

    async def collect(self):
        """Fetch and acknowledge everything."""
        mail = []
        while batch := await self.mediator.fetch():
            await self.mediator.acknowledge(each.id for each in batch)
            mail += batch
        return texts(mail)

    def request(self, kind, body=None):
        """An envelope for the relay, as any agent might write it. `kind` follows `https://didcomm.org/`."""
        fields = {"sender": self.account, "to": [self.relay.did], "return_route": "all"}
        message = Message(type=f"https://didcomm.org/{kind}", id="asked", body=body or {}, **fields)
        return self.packer.authcrypt(message, self.relay.did)

    def read(self, envelope):
        opened = self.packer.unpack(envelope)
        assert (opened.authcrypted, opened.sender) == (True, self.relay.did)
        return opened.message

    async def ask(self, kind, body=None):
        response = await self.network.request("POST", self.relay.url, self.request(kind, body), wire.ENVELOPE)
        assert (response.status, response.headers["content-type"]) == (200, wire.ENVELOPE)
        answer = self.read(response.body)
        assert "asked" in (answer.thid, answer.pthid)
        return answer

    async def waiting(self):
        return (await self.ask("messagepickup/3.0/status-request")).body["message_count"]
