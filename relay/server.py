"""Starting and stopping a relay."""

import asyncio
import contextlib
import logging
import socket
from collections.abc import AsyncIterator
from typing import Any, NamedTuple

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST

from dag import bases
from relay import state
from relay.core import Core
from relay.keys import Keys
from relay.limits import SMALL, Clients, Seats
from relay.mediation import Mediation
from relay.notary import Notary, begin_log
from relay.report import log
from relay.settings import BadSetting, CannotStart, Settings
from relay.storage import Unavailable, facts
from relay.web import Site

__all__ = ["BadSetting", "CannotStart", "Relay", "Settings", "running"]

MAX_CONNECTIONS = 20_000  # of one process
GRACE = 5.0  # seconds for requests to finish at shutdown
MAX_LINK = 32 << 10  # bytes in a request's first line: an invitation carries a whole key log

_silent = logging.Logger("aiohttp", logging.CRITICAL + 1)  # its lines would quote requests and addresses


class Relay(NamedTuple):
    url: str  # as others reach it
    did: str
    notary_key: str
    local_url: str  # where it listens
    metrics_url: str | None
    new: bool = False  # it has never run before, so nobody has an address at it


@contextlib.asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[Relay]:
    """Serve for as long as the block lasts, then finish the requests in hand and close everything."""
    bases.settle_in()
    logging.getLogger("aiohttp.websocket").disabled = True  # it names whoever offers a subprotocol
    async with contextlib.AsyncExitStack() as stack:
        if not settings.url and settings.listen[0] in ("0.0.0.0", "::"):
            hint = "Give --url, such as https://relay.example. It becomes part of the relay's DID."
            raise BadSetting("A relay that listens on every address must be told how others reach it.", hint)
        listener = stack.enter_context(_bind(settings.listen))
        url = (settings.url or _url_of(listener)).rstrip("/")

        stack.enter_context(state.alone(settings))
        storage = await stack.enter_async_context(state.opened(settings))
        seed, earlier = await state.seed_of(settings, storage), await storage.run(facts.remember_url, url)
        keys = Keys(seed, url, earlier)
        await begin_log(storage)
        core = Core(settings, storage, keys)
        await core.count()
        mediation, notary = Mediation(core), Notary(core)
        stack.push_async_callback(mediation.close)
        stack.push_async_callback(notary.close)
        await storage.listen(mediation.pickup.wake)
        stack.push_async_callback(_cancel, asyncio.create_task(_sweep(core)))

        metrics_url = None
        if settings.metrics_listen:
            metrics = stack.enter_context(_bind(settings.metrics_listen))
            await stack.enter_async_context(_serving(_metrics_server(core), metrics))
            metrics_url = f"{_url_of(metrics)}/metrics"

        clients = Clients(settings.trusted_proxies)
        site = Site(core, mediation, notary, clients)
        door = await stack.enter_async_context(_serving(_Server(site, clients, settings), listener))
        stack.push_async_callback(site.close_sockets)
        stack.push_async_callback(door.stop)

        relay = Relay(url, keys.did, str(keys.notary.key), _url_of(listener), metrics_url, not earlier)
        log(logging.INFO, "started", **relay._asdict(), data=None if settings.db else str(settings.data))
        if earlier and url not in earlier:
            log(
                logging.WARNING,
                "moved",
                url=url,
                earlier=earlier,
                reason="senders still post to the earlier URLs",
            )
        yield relay
    log(logging.INFO, "stopped")


class _Server(web.Server):
    """Counts connections before they have asked for anything, which the site cannot."""

    def __init__(self, site: Site, clients: Clients, settings: Settings) -> None:
        super().__init__(
            site.serve,
            access_log=None,
            logger=_silent,
            auto_decompress=False,
            max_line_size=MAX_LINK,
            read_bufsize=SMALL // 2,
            keepalive_timeout=settings.patience,
        )
        self._clients = clients
        self._seats = Seats(2 * settings.connections)  # beyond those that are served, some hear why not
        self._seated: dict[web.RequestHandler, str | None] = {}

    def connection_made(self, handler: web.RequestHandler, transport: asyncio.Transport) -> None:
        super().connection_made(handler, transport)
        client, proxy = self._clients.judge((transport.get_extra_info("peername") or [""])[0])
        if len(self._seated) < MAX_CONNECTIONS and (proxy or self._seats.take(client)):
            self._seated[handler] = None if proxy else client
        else:
            transport.abort()

    def connection_lost(self, handler: web.RequestHandler, exc: BaseException | None = None) -> None:
        super().connection_lost(handler, exc)
        if (client := self._seated.pop(handler, None)) is not None:
            self._seats.leave(client)


def _metrics_server(core: Core) -> web.Server:
    async def serve(request: web.BaseRequest) -> web.StreamResponse:
        if request.path != "/metrics":
            return web.Response(status=404)
        return web.Response(body=core.report.metrics(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    return web.Server(serve, access_log=None, logger=_silent)


@contextlib.asynccontextmanager
async def _serving(server: web.Server, listener: socket.socket) -> AsyncIterator[web.SockSite]:
    runner = web.ServerRunner(server, shutdown_timeout=GRACE / 2)  # aiohttp waits this long twice
    await runner.setup()
    try:
        site = web.SockSite(runner, listener, backlog=1024)
        await site.start()
        yield site
    finally:
        await runner.cleanup()


def _bind(address: tuple[str, int]) -> socket.socket:
    host, port = address
    try:
        family, *_, place = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(place, family=family, dualstack_ipv6=host == "::")
    except (OSError, UnicodeError) as error:
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        hint = "Choose another address or port; port 0 picks a free one."
        raise BadSetting(f"Cannot listen on {host}:{port}: {reason}.", hint) from None
    return listener


def _url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


async def _sweep(core: Core) -> None:
    while True:
        await asyncio.sleep(core.settings.sweep)
        try:
            await core.sweep()
        except Unavailable as error:
            log(logging.ERROR, "database", reason=error.cause)
        except Exception as error:
            core.report.fault(error)


async def _cancel(task: asyncio.Task[Any]) -> None:
    task.cancel()
    await asyncio.wait([task])
