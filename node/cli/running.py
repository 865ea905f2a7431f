"""`sync`, `serve`, `status` and `gc`."""

import asyncio
import logging
import signal
import time
from collections.abc import Iterator

import click
import msgspec

from node import units
from node.cli import gov_notices, market_words, session, shell
from node.client import Client
from node.errors import Unreachable
from node.services.home import Status
from node.services.messaging import SyncWith
from node.services.mirror import MirrorStatus
from node.services.post import Synced
from node.services.transfer import CollectGarbage
from node.web.site import DEFAULT_SITE, Site


@click.command(cls=shell.Command)
@click.option(
    "--with", "who", metavar="WHO", help="Compare that conversation with its other members, and wait."
)
@click.option("--timeout", type=session.Seconds(), help="Give up after this long.")
def sync(who: str | None, timeout: float | None) -> None:
    """Send what waits, fetch and handle what has come, run the timers that are due, and exit."""

    if who:
        gained = session.call(SyncWith(who, timeout))
        shell.emit({"gained": gained}, lambda _: f"In step. Gained {units.counted(gained, 'message')}.")
        return

    async def work(client: Client) -> Synced:
        synced = await session.within(timeout, client.sync())
        await session.warn_if_revoked(client)
        return synced

    synced = session.run(work)
    if synced.unreachable and not synced.reached:
        hint = "Nothing is lost: run `passepartout sync` again when it is back. `doctor` says more."
        raise Unreachable(f"Your relay cannot be reached: {synced.unreachable[0].reason}.", hint)
    session.warn_about(synced)
    shell.emit(synced, _synced)


def _synced(synced: Synced) -> Iterator[str]:
    yield f"Sent {synced.sent:,}, received {synced.received:,} (receipts count too)."
    for trouble in synced.waiting:
        yield shell.one_line(f"Still queued for {trouble.about}. {trouble.reason}")
    for trouble in synced.rejected:
        yield shell.one_line(
            f"Set aside a message from {(trouble.about or 'someone unknown')[:64]}: {trouble.reason}"
        )


@click.command(cls=shell.Command)
@click.option("--install", is_flag=True, help="Write a user service that runs it, and say how to start that.")
@click.option(
    "--web",
    is_flag=False,
    flag_value=DEFAULT_SITE,
    metavar="[HOST:PORT]",
    help=f"Also serve the page and the HTTP API, and print a link to it [{DEFAULT_SITE}].",
)
@click.option("--web-origin", metavar="URL", help="Where browsers reach the page, if through a TLS proxy.")
@click.option(
    "--no-link", is_flag=True, help="Keep the link out of the output. `passepartout web` gives one."
)
def serve(install: bool, web: str | None, web_origin: str | None, no_link: bool) -> None:
    """Stay online: take mail as it comes, and keep sending. Other commands go through it while it runs.

    With --web it needs no home yet: the page makes one, recovers one, or unlocks one.
    """
    if web is None and (web_origin or no_link):
        raise click.UsageError("--web-origin and --no-link go with --web.")
    site = None if web is None else Site.parse(web, web_origin)
    if install:
        from node.cli import installing

        steps = ["Then: passepartout web --open"] * bool(site)
        made = installing.install(session.home(), site)
        shell.emit(made, lambda _: [f"Wrote {made.file}", f"Next: {made.start}", *steps])
        return
    from node.serving import serving

    async def work() -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN or number != signal.SIGHUP:  # as under nohup
                asyncio.get_running_loop().add_signal_handler(number, stop.set)
        if site:
            from node.cli.web import serve_page

            await serve_page(site, stop, link=not no_link)
            return
        async with serving(session.home()) as me:
            shell.emit({"status": "ready", "did": me.did, "name": me.name}, lambda _: "ready")
            await stop.wait()

    session.run_alone(work(), logging.INFO)


@click.command(cls=shell.Command)
def status() -> None:
    """Show the state of this node. It does not use the network."""

    async def look(client: Client) -> tuple[Status, int, market_words.Trade]:
        unseen = await gov_notices.unseen(client, peek=True)
        return await client.status(), len(unseen), await market_words.trade(client)

    def render(_: object) -> Iterator[str]:
        requests = f", and {units.counted(now.requests, 'request')} waiting" if now.requests else ""
        rows = [
            ("You", f"{now.name}, {now.did}"),
            ("Home", now.home),
            ("Serving", "yes" if now.serving else "no"),
        ]
        rows += [("Relay", relay.url) for relay in now.relays]
        rows += [("Contacts", f"{now.contacts:,}{requests}"), ("Unread", f"{now.unread:,}")]
        rows += [("Notices", f"{notices:,} from your communities: see `passepartout inbox`")] * bool(notices)
        rows += [("Outbox", f"{now.outbox:,} with no receipt yet")]
        rows += market_words.trade_rows(trade)
        rows += [("Set aside", f"{now.rejected:,} incoming this week")] if now.rejected else []
        rows += (
            [("Mirror", _mirror(each)) for each in now.mirror.relays]
            if now.mirror.on
            else [("Mirror", "off")]
        )
        yield from shell.table(rows)
        yield from (f"\n{warning}" for warning in now.warnings)

    now, notices, trade = session.run(look)
    shell.emit({**msgspec.to_builtins(now), "notices": notices, "market": trade}, render)


def _mirror(mirror: MirrorStatus) -> str:
    if not mirror.offered:
        return f"{mirror.url} keeps none"
    if not mirror.updated:
        return f"not written yet at {mirror.url}; `passepartout sync` does that"
    age = units.show_duration(max(0, time.time() - mirror.updated.timestamp()))
    waiting = f"; {units.counted(mirror.waiting, 'change')} to come" if mirror.waiting else ""
    return f"{age} old, {units.show_size(mirror.size)} of {units.show_size(mirror.quota)} at {mirror.url}{waiting}"


@click.command(cls=shell.Command)
@click.option(
    "--now", is_flag=True, help="Also what was begun in the last ten minutes. A running `put` then fails."
)
def gc(now: bool) -> None:
    """Free the space of unfinished uploads, and of what nothing uses. History stays: `store rm --purge` erases that."""
    collected = session.call(CollectGarbage(0) if now else CollectGarbage())
    shell.emit(collected, lambda _: f"Freed {units.show_size(collected.freed)}.")
