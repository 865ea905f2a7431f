"""`relays`: the ones that hold this node's mail."""

import click

from node.actions import Action
from node.cli import session, shell
from node.services.post import AddRelay, ListRelays, RelayInfo, RemoveRelay


@click.group(cls=shell.Group, invoke_without_command=True)
@click.pass_context
def relays(ctx: click.Context, /) -> None:
    """List the relays that hold your mail. Senders try them in this order."""
    if not ctx.invoked_subcommand:
        _show(ListRelays())


@relays.command()
@click.argument("url")
def add(url: str) -> None:
    """Take mail at one more relay, and tell your contacts. URL may end in #TOKEN, or be a mediator's DID."""
    _show(AddRelay(url))


@relays.command()
@click.argument("url")
def remove(url: str) -> None:
    """Leave a relay, and tell your contacts. It is still emptied for 30 days, or until you remove it again."""
    _show(RemoveRelay(url))


def _show(action: Action[list[RelayInfo]]) -> None:
    none = "You have no relay. Add one with `passepartout relays add URL`."
    shell.emit(session.call(action), lambda found: [relay.url for relay in found] or none)
