"""The first run, and unlocking: what `init`, `recover` and the passphrase prompt do at a terminal.

There is no gate until a home is open, so these are not actions, and only the owner's token may ask for them.
"""

import asyncio
import time
from pathlib import Path
from typing import Annotated, Any, ClassVar

from aiohttp import web
from msgspec import Meta, Struct

from dag.errors import Invalid
from identity import invitation
from node import creation, recovery
from node.context import OWNER
from node.errors import BadInput, NodeError, bad_invitation
from node.home import Home
from node.runtime import Node
from node.services.contacts import Join, Joined
from node.services.home import SetPassphrase
from node.web.callers import CALLER, Door, Misses, Open, State
from node.web.replies import Refused, Trouble, arguments, reply

MAX_STEP = 512 << 10  # bytes
LOOK_EVERY = 1.0  # seconds, for a home that was made at a terminal meanwhile

_Passphrase = Annotated[str, Meta(min_length=1, max_length=4_096)]


class Made(Struct):
    did: str
    sheet: str  # the recovery sheet, which the API never gives again
    recovery_file: str  # where a copy lies, outside the home
    joined: Joined | None = None
    trouble: Trouble | None = None  # the identity is made, but what was to follow failed


class Step(Struct, forbid_unknown_fields=True):
    STATE: ClassVar[State]

    async def take(self, home: Home, open_home: Open) -> Any:
        raise NotImplementedError


class Create(Step):
    """Make an identity, with its mail at a relay; or at an inviter's relay, and accept their invitation."""

    STATE = "new"

    name: str
    relay: str | None = None
    invitation: str | None = None
    passphrase: _Passphrase | None = None

    async def take(self, home: Home, open_home: Open) -> Made:
        created = await creation.create(home, self.name, [self._relay()])
        sheet = await asyncio.to_thread(Path(created.recovery_file).read_text, "utf-8")
        made, node = Made(created.did, sheet, created.recovery_file), await open_home(home)
        try:
            if self.passphrase:
                await node.dispatch(OWNER, SetPassphrase(self.passphrase))
            if self.invitation:
                made.joined = await node.dispatch(OWNER, Join(self.invitation))
        except NodeError as error:
            made.trouble = Trouble.of(error)
        return made

    def _relay(self) -> str:
        try:
            theirs = self.invitation and invitation.relay_of(self.invitation, time.time())
        except Invalid as error:
            raise bad_invitation(error) from None
        if not (relay := (self.relay or "").strip() or theirs):
            hint = "Give the address of a relay, or an invitation that names one."
            raise BadInput("You need a relay, to hold your mail while you are away.", hint, code="no_relay")
        return relay


class Recover(Step):
    """Bring an identity back from its recovery sheet, or its 24 words and a relay. If it stops, ask again."""

    STATE = "new"

    sheet: str
    relay: str | None = None
    name: str | None = None
    revoke_others: bool = False
    empty: bool = False  # if there is no mirror, take the DID back with nothing else

    async def take(self, home: Home, open_home: Open) -> recovery.Recovery:
        relays = [self.relay] if self.relay else []
        recovered = await recovery.recover(
            home,
            self.sheet,
            relays,
            name=self.name or None,
            revoke_others=self.revoke_others,
            empty=self.empty,
        )
        await open_home(home)
        return recovered


class Unlock(Step):
    """Open a home that has a passphrase."""

    STATE = "locked"

    passphrase: _Passphrase

    async def take(self, home: Home, open_home: Open) -> None:
        await open_home(Home(home.folder, lambda: self.passphrase))


STEPS: dict[str, type[Step]] = {"create": Create, "recover": Recover, "unlock": Unlock}


class Setup:
    """Steps are taken in `until_open`, one at a time, so a browser that hangs up leaves none half done."""

    def __init__(self, door: Door) -> None:
        self._door = door
        self._asked = asyncio.Queue[tuple[Step, asyncio.Future[Any]]](1)
        self._busy = False
        self._misses = Misses()

    async def ask(self, request: web.Request) -> web.Response:
        if request[CALLER].principal != OWNER:
            raise Refused(403, "denied", "Only the owner may set this node up.", "Use the owner's link.")
        step = await arguments(request, STEPS[request.match_info["step"]], MAX_STEP)
        if self._busy or self._door.state != step.STATE:
            message = "Another step is under way." if self._busy else f"This node is {self._door.state}."
            raise Refused(409, "wrong_state", message, "Load the page again.")
        self._misses.check()
        self._busy, taken = True, asyncio.get_running_loop().create_future()
        self._asked.put_nowait((step, taken))
        if isinstance(outcome := await asyncio.shield(taken), Exception):
            raise outcome
        return reply(outcome)

    async def until_open(self, open_home: Open) -> Node:
        door, recovering = self._door, False
        while not door.node:
            try:
                async with asyncio.timeout(LOOK_EVERY):
                    step, taken = await self._asked.get()
            except TimeoutError:
                if door.state == "new" and not recovering and not self._busy and door.home.exists():
                    await self._open_made(open_home)
                continue
            recovering |= isinstance(step, Recover)
            try:
                taken.set_result(await step.take(door.home, open_home))
            except Exception as error:
                if isinstance(step, Unlock):
                    self._misses.note()
                taken.set_result(error)
            self._busy = False
        return door.node

    async def _open_made(self, open_home: Open) -> None:
        self._busy = True
        await self._door.try_opening(open_home)
        self._busy = False
