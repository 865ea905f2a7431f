"""A home that waits to become a device. It lies apart, in `.linking`, until it has been welcomed."""

import contextlib

from identity.card import Card
from identity.keylog import KeyLog
from identity.phrase import ENTROPY, Phrase
from node import creation
from node.context import OWNER, Transaction
from node.errors import BadInput, HomeTrouble
from node.home import Home
from node.keys import DeviceSecrets
from node.runtime import Node, World
from node.services.devices import Link, Linking
from node.services.home import SetSetting
from node.services.post import PATIENCE, AddRelay, Fetch, Sync


async def begin(home: Home, relays: list[str], world: World | None = None) -> Linking:
    """Make such a home, or a fresh link for the one that waits, which then has these relays too."""
    creation.require_vacant(home)
    waiting, world = _waiting(home), world or World()
    if not waiting.exists():
        if not relays:
            hint = "Add --relay URL; `passepartout relays` on your other device shows the one that it uses."
            raise BadInput("The new device needs a relay.", hint, code="no_relay")
        phrase, device = Phrase(world.random(ENTROPY)), DeviceSecrets.generate(world.random)
        log = KeyLog.start(phrase.root, device.public, phrase.recovery.public, world.clock())
        with contextlib.suppress(OSError):
            home.folder.mkdir(0o700, parents=True)
        async with creation.drafting(
            waiting, device, Card(log).moved(device.sign, "new device", []), "", world
        ) as node:
            await node.dispatch(OWNER, SetSetting("mirror", "off"))
            for url in relays:
                await node.dispatch(OWNER, AddRelay(url))
        relays = []
    async with Node.open(waiting, world) as node:
        if not await node.transaction(_is_welcomed):
            for url in relays:
                await node.dispatch(OWNER, AddRelay(url))
            return await node.dispatch(OWNER, Link())
    await finish(home, world)  # a run was stopped just before this
    raise creation.occupied(home)


async def finish(home: Home, world: World | None = None) -> bool:
    """Look for the welcome, and if it has come, move in and greet the other devices."""
    waiting = _waiting(home)
    with waiting.try_lock("finish") as alone:
        if not alone:
            return home.exists()
        async with Node.open(waiting, world) as node:
            await node.dispatch(OWNER, Fetch())
            if not await node.transaction(_is_welcomed):
                return False
        try:
            creation.move_in(waiting, home)
        except OSError as error:
            raise home.trouble(error) from None
    async with Node.open(home, world) as node:
        await node.dispatch(OWNER, Sync(patience=PATIENCE))
    return True


async def require(home: Home) -> None:
    """Like `Home.require`, but one that has been welcomed in the meantime moves in first."""
    if not home.exists() and _waiting(home).exists() and not await finish(home):
        hint = "Run `passepartout device add` on your other device; `passepartout device link` shows the link again."
        raise HomeTrouble("This device has not been added yet.", hint, code="linking")
    home.require()


def _waiting(home: Home) -> Home:
    return Home(home.linking, home.passphrase)


def _is_welcomed(state: Transaction) -> bool:
    return len(state.me.card.log.devices) > 1
