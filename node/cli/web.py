"""`web`: links to the page, tokens for agents, and the API's description. And the page's part of `serve`."""

import asyncio
import contextlib
import html
import json
import tempfile
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from node import units
from node.cli import session, shell
from node.client import Client
from node.home import Home
from node.services.web import AddToken, Link, ListTokens, MakeLink, NewToken, RevokeTokens, Token
from node.web.site import Site

if TYPE_CHECKING:
    from node.web.serving import Announcement

OPENING = 30  # seconds that a browser is given to follow a link

_WAITING = {
    "setup": "There is no identity here yet. Open this link to make one, or to recover one:",
    "locked": "This home has a passphrase. Open this link to unlock it:",
    "ready": "Open this link, and keep it to yourself: whoever has it acts as you.",
}


async def serve_page(site: Site, stop: asyncio.Event, *, link: bool) -> None:
    from node.web import serving

    def announce(now: "Announcement") -> None:
        if "#" in now.url and not shell.wants_json():
            shell.note(_WAITING[now.status])
        shell.emit(now, lambda _: [now.url, *["ready"] * (now.status == "ready")])

    if site.warning:
        shell.note(site.warning)
    served = asyncio.create_task(serving.serve(Home(shell.chosen_home()), site, announce, link=link))
    stopped = asyncio.create_task(stop.wait())
    await asyncio.wait([served, stopped], return_when="FIRST_COMPLETED")
    served.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await served


@click.group(cls=shell.Group, invoke_without_command=True)
@click.option("--open", "opening", is_flag=True, help="Also open it in your browser.")
@click.pass_context
def web(ctx: click.Context, /, opening: bool) -> None:
    """Print a fresh link to the page that `serve --web` is serving. Whoever has it acts as you."""

    async def work(client: Client) -> None:
        link = await client.call(MakeLink())
        shell.emit(link, lambda _: link.url)
        if opening and not await _opened(client, link):
            shell.note("No browser opened it. Copy the link into one.")

    if not ctx.invoked_subcommand:
        session.run(work)


async def _opened(client: Client, link: Link) -> bool:
    """By way of a private file, since other users of this machine can read a browser's command line."""
    import webbrowser

    with tempfile.NamedTemporaryFile("w", suffix=".html") as file:
        print(f'<meta http-equiv="refresh" content="0;url={html.escape(link.url)}">', file=file, flush=True)
        if await asyncio.to_thread(webbrowser.open, Path(file.name).as_uri()):
            for _ in range(OPENING):
                if any(each.id == link.id and each.used for each in (await client.call(ListTokens())).items):
                    return True
                await asyncio.sleep(1)
    return False


@web.group(invoke_without_command=True)
@click.pass_context
def token(ctx: click.Context, /) -> None:
    """Add, list or revoke tokens for the HTTP API."""
    if not ctx.invoked_subcommand:
        ctx.invoke(list_tokens)


@token.command()
@click.argument("agent", metavar="agent:NAME")
@click.option("--expires", type=session.Moment(past=False), help="When it ends: 30d, or a date [90d].")
@click.option("--forever", is_flag=True, help="It never expires.")
def add(agent: str, expires: datetime | None, forever: bool) -> None:
    """Make a token that acts as an agent, which may do nothing until the gate permits it."""
    made: NewToken = session.call(AddToken(agent, expires, forever))
    shell.emit(made, lambda _: made.token)
    if not shell.wants_json():
        rule = f'(permit reads-{made.id} "It may read." :when (and (= principal "{made.principal}") (= effect "read")))'
        shell.note(f"That is {made.principal}'s token, shown this once. It expires: {_when(made.expires)}.")
        shell.note(f"Next, say what it may do, like: passepartout gate rule add '{rule}'")


@token.command("list")
@session.listed
def list_tokens(limit: int | None, since: datetime | None) -> None:
    """List the tokens in force. Those of `owner` are links to the page."""

    def render(found: list[Token]) -> Iterator[str]:
        rows = [(t.id, t.principal, _when(t.created), _when(t.used), _when(t.expires)) for t in found]
        yield from shell.table([("Id", "Acts as", "Made", "Used", "Expires"), *rows])

    none = "There are no tokens. Make one with `passepartout web token add agent:NAME`."
    session.emit_listing(session.call(ListTokens(limit, since)), render, none)


@token.command()
@click.argument("which", metavar="ID|agent:NAME|owner")
def revoke(which: str) -> None:
    """End a token at once, or all of an agent's. `owner` signs every browser out."""
    ended = session.call(RevokeTokens(which))
    shell.emit(ended, lambda _: f"Revoked {units.counted(len(ended), 'token')}.")


@web.command()
def openapi() -> None:
    """Print the HTTP API's description, as OpenAPI 3.1. Needs no home."""
    from node.catalogue import Catalogue
    from node.web.openapi import describe

    shell.emit(describe(Catalogue.of()), lambda whole: json.dumps(whole, indent=1))


def _when(moment: datetime | None) -> str:
    return units.show_moment(moment) if moment else "never"
