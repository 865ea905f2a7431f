"""Playing one schedule, healing the network, and letting time run until nothing is left to do."""

import asyncio
import contextlib
import logging
import random
import shutil
import tempfile
import traceback
from collections import Counter
from itertools import count, cycle
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from node.creation import create
from node.errors import BadInput, Denied, NotFound, Unreachable
from node.home import Home
from node.services import messaging
from node.services.contacts import Invite, Join
from node.services.devices import Mend
from node.services.post import AddRelay, ListRelays, RemoveRelay
from node.units import DAY
from tests.simulation import checks
from tests.simulation.network import DIDS, RELAYS, Network, Weather
from tests.simulation.process import Process, stand_ins
from tests.simulation.schedule import PAIRS, PEOPLE, Schedule, draw

START = 1_900_000_000
MAX_ROUNDS = 300


class Outcome(NamedTuple):
    schedule: Schedule
    faults: list[str]
    tally: Counter  # of what happened, to show that the schedules are not idle
    digest: str  # of every home's final state

    def __str__(self):
        again = f"Run it again with: python -m tests.simulation --seed {self.schedule.seed} --schedules 1"
        return "\n".join([str(self.schedule), *(f"FAULT: {fault}" for fault in self.faults), again])


class _Alarm(logging.Handler):
    """A node logs a fault in a timer and goes on. Here that ends the run."""

    def emit(self, record):
        raise AssertionError(record.getMessage())


class Simulator:
    """Holds the homes from which every run starts: people who are contacts and have said nothing yet."""

    def __init__(self, folder):
        self._folder = folder
        self._accounts = asyncio.run(_found(folder / "start"))

    @classmethod
    @contextlib.contextmanager
    def open(cls):
        memory = "/dev/shm" if Path("/dev/shm").is_dir() else None
        with (
            stand_ins(),
            mock.patch.multiple(logging.getLogger("node"), handlers=[_Alarm(logging.ERROR)], propagate=False),
            tempfile.TemporaryDirectory(prefix="simulation-", dir=memory) as folder,
        ):
            yield cls(Path(folder))

    def play(self, seed):
        folder = shutil.copytree(self._folder / "start", self._folder / "run")
        try:
            return asyncio.run(Run(draw(seed), folder, self._accounts).play())
        finally:
            shutil.rmtree(folder)


async def _found(folder):
    network, dice, people = Network("start", START), random.Random("start"), {}
    for name, relay in zip(PEOPLE, cycle(RELAYS)):
        person = Process(name, folder / name, network, dice)
        await create(Home(person.folder), name, [DIDS[relay]], folder / f"{name}.txt", person.world)
        people[name] = await person.start()
    for host, guest in PAIRS:
        await people[guest].call(Join((await people[host].call(Invite())).url))
        for name in (host, guest):
            await people[name].sync()
    for person in people.values():
        await person.stop()
    return network.accounts


class Run:
    def __init__(self, schedule, folder, accounts):
        self.schedule = schedule
        self.network = Network(schedule.seed, START)
        self.network.accounts |= accounts
        dice = random.Random(f"nodes {schedule.seed}")
        self.running = {name: Process(name, folder / name, self.network, dice) for name in PEOPLE}
        self.story = checks.Story()
        self._folder, self._copies = folder, count()
        self._backups = {}
        self._moved = set()  # who have changed relays since their last mend
        self._split = set()  # who have had a second copy of their home since their last mend

    async def play(self):
        try:
            for process in self.running.values():
                await process.start()
            self.network.weather = self.schedule.weather
            for step in self.schedule.steps:
                self.network.now += 3
                await self._take(step)
            await self._heal()
            faults = await self._run_down()
            views = {name: await checks.View.of(self.running[name]) for name in PEOPLE}
            faults += checks.faults(views, self.story)
            tally, digest = self.network.tally + checks.tally(views), checks.digest(views)
        except Exception:
            faults, tally, digest = [traceback.format_exc()], Counter(), ""
        finally:
            for process in self.running.values():
                await process.stop()
        return Outcome(self.schedule, faults, tally, digest)

    async def _take(self, step):
        with contextlib.suppress(BadInput, Denied, NotFound, Unreachable):
            process = self.running.get(step.who) or self.running.get(step.who.rstrip("'"))
            await getattr(self, f"_{step.verb}")(process, *step.arguments)
            self.network.tally[step.verb] += 1

    # What owners do

    async def _sync(self, process):
        await process.sync()

    async def _send(self, process, to):
        text = f"message {len(self.story.sent)}"
        self.story.sent[(await process.call(messaging.Send(to, text))).id] = process.name, text

    async def _create(self, process, group, *members):
        await process.call(messaging.CreateGroup(group, list(members)))

    async def _add(self, process, group, member):
        await process.call(messaging.AddMembers(group, [member]))

    async def _remove(self, process, group, member):
        await process.call(messaging.RemoveMembers(group, [member]))

    async def _leave(self, process, group):
        await process.call(messaging.LeaveGroup(group))

    async def _cancel(self, process):
        for message in (await process.call(messaging.ListOutbox())).items[-1:]:
            await process.call(messaging.Cancel(message.id))
            self.story.withdrawn.add(message.id)

    async def _forget(self, process):
        """The last message that they wrote, and the last that they read."""
        written = [sent for sent, (author, _) in self.story.sent.items() if author == process.name]
        for message in process.shown[-1:] + written[-1:]:
            await process.call(messaging.Forget(message))
            self.story.forgotten.add((process.name, message))
            self.story.withdrawn |= {message} & {*written}

    async def _move(self, process, relay):
        before = [each.url for each in await process.call(ListRelays())]
        self._moved.add(process.name)
        await process.call(AddRelay(DIDS[relay]))
        if before[0] != DIDS[relay]:
            await process.call(RemoveRelay(before[0]))

    async def _backup(self, process):
        self._backups[process.name] = await self._copy(process)

    async def _restore(self, process):
        if backup := self._backups.pop(process.name, None):
            await self._start_copy(process.name, backup)
            await self._backup(backup)

    async def _clone(self, process):
        await self._start_copy(f"{process.name}'", await self._copy(process))

    async def _mend(self, process):
        """A clone runs on, as a revoked device. A backup from before is of no more use."""
        await process.call(Mend((self._folder / f"{process.name}.txt").read_text(), wait=None))
        self._backups.pop(process.name, None)
        self._moved.discard(process.name)
        self._split.discard(process.name)

    def _copy(self, process):
        return process.copy(self._folder / f"copy{next(self._copies)}")

    async def _start_copy(self, name, copy):
        if name in self.running:
            await self.running[name].stop()
        self.running[name] = await copy.start()
        self._split.add(copy.name)
        self.story.copied.add(copy.name)

    # What befalls them

    async def _crash(self, process, when):
        await process.crash(when)

    async def _sever(self, process, relay):
        self.network.severed.add((process.name, relay))

    async def _join(self, process):
        self.network.severed -= {(process.name, relay) for relay in RELAYS}

    async def _wait(self, _, seconds):
        self.network.now += seconds

    async def _skew(self, process, seconds):
        process.skew = seconds

    # The end

    async def _heal(self):
        """Clones stop. Nothing tells a home what another copy did, so if there was one, the owners help."""
        self.network.weather, self.network.severed = Weather(), set()
        for clone in [name for name in self.running if name not in PEOPLE]:
            await self.running.pop(clone).stop()
        for name in sorted(self._split & self._moved):  # peers may hold an address that this copy never had
            await self._mend(self.running[name])
        if self.story.copied:
            await self._run_until_idle(patience=DAY)
            for process in self.running.values():
                await process.inside(checks.compare_everything)

    async def _run_until_idle(self, patience):
        """Wake each node when `serve` would. Whether they all ran out of work."""
        for _ in range(MAX_ROUNDS):
            due = [(await process.next_work(), process) for process in self.running.values()]
            soonest = min((time for time, _ in due if time), default=None)
            if not soonest or soonest > self.network.now + patience:
                return True
            self.network.now = max(self.network.now + 1, soonest)
            for process in (process for time, process in due if time and time <= self.network.now):
                await process.sync(hurry=False)
        return False

    async def _run_down(self):
        if not await self._run_until_idle(patience=365 * DAY):
            return [f"the nodes are still talking after {MAX_ROUNDS} rounds"]
        self.network.now += DAY
        rounds = [await process.sync() for process in self.running.values()]
        return ["a further round moved mail"] * any(r.sent or r.received or r.rejected for r in rounds)
