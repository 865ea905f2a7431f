"""The processes of a campaign.

One relay is three processes behind a balancer, on one PostgreSQL. The other is one process on SQLite. A
third of the nodes use the first, a third the second, and a third both.
"""

import asyncio
import contextlib
import signal

from node import Client, HomeTrouble
from node.services.home import SetSetting
from node.testnet import people, plan, processes
from node.testnet.processes import PROGRAM, Process
from tests.chaos.audit import Fault
from tests.chaos.balancer import balancing
from tests.relay.postgres import Cluster

SHARING = 3  # relay processes on PostgreSQL
STARTS = 120  # tries, half a second apart


class Server:
    """A node or a relay process. `alive` is set while it is ready and has not been killed."""

    def __init__(self, folder, name, *arguments):
        self.name = name
        self.process = Process(folder, name, [*PROGRAM, "--json", *map(str, arguments)])
        self.alive = asyncio.Event()

    async def start(self):
        for tries_left in reversed(range(STARTS)):
            self.process.start()
            try:
                await asyncio.to_thread(self.process.ready)
                return self.alive.set()
            except HomeTrouble:  # a relay does not start while PostgreSQL is down
                if not tries_left or "--db" not in self.process.command:
                    raise
                await asyncio.sleep(0.5)
        return None

    async def kill(self):
        """Whether there was anything left to kill."""
        self.alive.clear()
        was_running = self.process.is_running()
        await asyncio.to_thread(processes.stop, [self.process], [signal.SIGKILL])
        return was_running


class Database:
    name = "postgres"

    def __init__(self, cluster):
        self._cluster = cluster
        self.alive = asyncio.Event()
        self.alive.set()

    async def start(self):
        await asyncio.to_thread(self._cluster.start)
        self.alive.set()

    async def kill(self):
        self.alive.clear()
        await asyncio.to_thread(self._cluster.kill)
        return True


class Network:
    def __init__(self, folder, nodes, relays, database):
        self.folder, self.nodes, self.relays, self.database = folder, nodes, relays, database

    def client(self, name):
        return Client.open(self.folder / "nodes" / name)

    def crashes(self):
        """Processes that ended by themselves, or logged a bug or a rejection: everyone here is honest."""
        for server in (*self.nodes.values(), *self.relays):
            if not server.process.is_running():
                yield Fault("crashes", f"{server.name} ended by itself")
            for line in server.process.log.read_text().splitlines():
                if any(sign in line for sign in ("Traceback", '"event": "fault"', "Rejected a message")):
                    yield Fault("crashes", f"{server.name} logged: {line[:200]}")


@contextlib.asynccontextmanager
async def running(folder, count, resend):
    front, lone, *backs = plan.free_ports(plan.LOOPBACK, 2 + SHARING)
    urls = [f"http://127.0.0.1:{port}" for port in (front, lone)]
    choices = [urls[:1], urls[1:], urls]
    relays_of = {name: choices[number % 3] for number, name in enumerate(plan.names(count))}

    def relay(name, port, url, *place):
        unrationed = ("--rate", 0, "--connections", 0)  # everyone comes from one IP address
        return Server(
            folder, name, "relay", "--listen", f"127.0.0.1:{port}", "--url", url, *unrationed, *place
        )

    async with contextlib.AsyncExitStack() as stack:
        cluster = stack.enter_context(Cluster())
        db = cluster.new_database()
        relays = [relay(f"shared{n}", port, urls[0], "--db", db) for n, port in enumerate(backs, 1)]
        relays.append(relay("lone", lone, urls[1], "--data", folder / "lone"))
        nodes = {name: Server(folder, name, "serve", "--home", folder / "nodes" / name) for name in relays_of}
        await stack.enter_async_context(balancing(front, backs))
        everything = [server.process for server in (*nodes.values(), *relays)]
        stack.push_async_callback(asyncio.to_thread, processes.stop, everything)

        network = Network(folder, nodes, relays, Database(cluster))
        await asyncio.gather(*(server.start() for server in relays))
        await people.populate(folder / "nodes", relays_of)
        for name in nodes:
            async with network.client(name) as client:
                await client.call(SetSetting("outbox.resend", resend))
        await asyncio.gather(*(server.start() for server in nodes.values()))
        yield network
