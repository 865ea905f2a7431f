"""`group`."""

from collections.abc import Iterator, Sequence
from datetime import datetime

import click

from node.actions import Action
from node.cli import session, shell
from node.services.messaging import AddMembers, CreateGroup, GroupInfo, LeaveGroup, ListGroups, RemoveMembers


@click.group(cls=shell.Group, invoke_without_command=True)
@session.listed
@click.pass_context
def group(ctx: click.Context, /, limit: int | None, since: datetime | None) -> None:
    """List your groups. A group's name works wherever a contact's does: `send`, `log`, `sync --with`."""
    if not ctx.invoked_subcommand:
        empty = "You are in no group. Make one with `passepartout group create NAME WHO...`."
        session.emit_listing(session.call(ListGroups(limit, since)), _render, empty)


@group.command()
@click.argument("name")
@click.argument("members", metavar="[WHO]...", nargs=-1)
@click.option("--member", "more", multiple=True, metavar="WHO", help="The same, as an option. Repeatable.")
def create(name: str, members: Sequence[str], more: Sequence[str]) -> None:
    """Make a group of some contacts. They need not know each other."""
    _do(CreateGroup(name, [*members, *more]))


@group.command()
@click.argument("name", metavar="GROUP")
@click.argument("members", metavar="WHO...", nargs=-1, required=True)
def add(name: str, members: Sequence[str]) -> None:
    """Add contacts to a group that you made. They read what is written from now on."""
    _do(AddMembers(name, list(members)))


@group.command()
@click.argument("name", metavar="GROUP")
@click.argument("members", metavar="WHO...", nargs=-1, required=True)
def remove(name: str, members: Sequence[str]) -> None:
    """Remove members from a group that you made. They are told, and get nothing new."""
    _do(RemoveMembers(name, list(members)))


@group.command()
@click.argument("name", metavar="GROUP")
def leave(name: str) -> None:
    """Leave a group that someone else made. You keep what you have read."""
    _do(LeaveGroup(name))


def _do(action: Action[GroupInfo]) -> None:
    shell.emit(session.call(action), lambda info: _render([info]))


def _render(groups: list[GroupInfo]) -> Iterator[str]:
    for info in groups:
        members = ", ".join(m.name + (" (creator)" if m.did == info.creator else "") for m in info.members)
        yield f"{info.name}: {members}" + ("" if info.member else " - you are not in it")
