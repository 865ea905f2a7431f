"""`store grant`, `revoke`, `grants`, `shared` and `audit`."""

import contextlib
import shlex
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import TypeVar

import click

from node import names, units
from node.actions import Action
from node.cli import session, shell
from node.client import GLANCE, Client
from node.errors import Denied, NotFound
from node.services.post import Sync
from node.services.store import sharing

T = TypeVar("T")

SHOWN = 50  # requests, unless asked for more

_all = click.option("--all", "ended", is_flag=True, help="Also those that are revoked, expired or void.")


def _after_mail(action: Action[T]) -> T:
    """Grants, revocations and requests may be waiting at the relay."""

    async def work(client: Client) -> T:
        session.warn_about(await client.call(Sync(hurry=False, patience=GLANCE)))
        return await client.call(action)

    return session.run(work)


@click.command(cls=shell.Command)
@click.argument("who")
@click.argument("prefix")
@click.option(
    "--can", required=True, multiple=True, metavar="read[,write]", help="read, write, or read,write."
)
@click.option(
    "--expires", type=session.Moment(past=False), help="When it ends: 7d, or a date. [default: never]"
)
@click.option(
    "--from", "owner", metavar="OWNER", help="Pass on part of a grant that you hold on OWNER's store."
)
def grant(who: str, prefix: str, can: Sequence[str], expires: datetime | None, owner: str | None) -> None:
    """Let a contact read or write at and under PREFIX. They are told, and may pass it on."""
    action = sharing.Give(who, prefix, " ".join(can).replace(",", " ").split(), expires, owner)
    if owner is not None:
        shell.emit(_after_mail(action), _given)
        return

    async def give(client: Client) -> None:
        shell.emit(info := await session.call_by_name(client, action), _given)
        if shell.wants_json():
            return
        if "write" not in info.can and not (await client.store.ls(info.prefix, limit=1)).items:
            shell.note(f"Nothing is stored under {info.prefix} yet. `passepartout store ls` lists what is.")
        if not client.store.is_served:
            shell.note("Your node answers them only while `passepartout serve` runs, or at each `sync`.")

    session.run(give)


def _given(info: sharing.GrantInfo) -> Iterator[str]:
    whose = f" in {info.owner_name}'s store" if info.via else ""
    yield f"{info.to_name} may {' and '.join(info.can)} {info.prefix}{whose} {_until(info)}."
    yield "They will find it in `passepartout inbox`, and in `store shared`."
    yield f"To end it: passepartout store revoke {sharing.short(info.id)}"


def _until(info: sharing.GrantInfo) -> str:
    return f"until {units.show_moment(info.expires)}" if info.expires else "until it is revoked"


async def tell(client: Client, *, peek: bool) -> None:
    """Say what has newly been shared with us. It is for `inbox`, which a policy that forbids this must not stop."""
    with contextlib.suppress(Denied):
        shell.emit(await client.call(sharing.ReadNews(peek)), _news)


def _news(infos: list[sharing.GrantInfo]) -> Iterator[str]:
    for info in infos:
        giver, whose = (info.via[-1], f" in {info.owner_name}'s store") if info.via else (info.owner_name, "")
        said = f"{giver} lets you {' and '.join(info.can)} {info.prefix}{whose} {_until(info)}."
        yield f"{units.show_moment(info.time)}  {shell.one_line(said)}"
        if "read" in info.can:
            use = ["get", info.prefix, "-r", "--from", info.owner_name]
        else:
            use = ["put", f"{info.prefix.rstrip('/')}/", "FILE", "--to", info.owner_name]
        yield f"  passepartout store {shlex.join(use)}"


@click.command(cls=shell.Command)
@click.argument("grant_id", metavar="[ID]", required=False)
@click.option("--who", metavar="WHO", help="End every grant of yours that this person holds.")
def revoke(grant_id: str | None, who: str | None) -> None:
    """End a grant, and all that were passed on from it. Its holders are told."""
    if grant_id is not None and who is None:
        shell.emit(session.call(sharing.Revoke(grant_id)), _revoked)
    elif who is not None and grant_id is None:
        ended = session.run(lambda client: _revoke_all(client, who))
        shell.emit(ended, lambda _: [line for info in ended for line in _revoked(info)])
    else:
        raise click.UsageError("Give a grant's ID, or --who.")


async def _revoke_all(client: Client, who: str) -> list[sharing.Revoked]:
    await session.catch_up(client)  # another device of ours, or a holder, may have given them one
    held = [
        info.id
        for info in (await client.call(sharing.ListGiven(ended=True))).items
        if info.state in ("active", "suspended")
        and (who.strip() == info.to or names.fold(who) == names.fold(info.to_name))
    ]
    if not held:
        raise NotFound(f"{who[:100]!r} holds no grant of yours.", "`passepartout store grants` lists them.")
    ended = [await client.call(sharing.Revoke(each)) for each in held]
    for info in ended:
        info.remaining = [other for other in info.remaining if other.id not in held]
    return ended


def _revoked(info: sharing.Revoked) -> Iterator[str]:
    what = f"{info.to_name}'s grant on {info.prefix}"
    if info.already:
        yield f"{what} was revoked already."
        return
    yield f"Revoked {what}" + (
        f", and {units.counted(info.passed_on, 'grant')} passed on from it." if info.passed_on else "."
    )
    for other in info.remaining:
        yield f"{info.to_name} still holds {sharing.short(other.id)}: {','.join(other.can)} {other.prefix}."


@click.command(cls=shell.Command, short_help="List the grants that you gave.")
@_all
@session.listed
def grants(ended: bool, limit: int | None, since: datetime | None) -> None:
    """List the grants that you gave, and those that were passed on from them."""
    empty = "No grant of yours is in force. Give one with `passepartout store grant WHO PREFIX --can read`."
    found = _after_mail(sharing.ListGiven(ended, limit, since))
    session.emit_listing(found, lambda infos: _table(infos, given=True), empty)
    _note_hidden(found)


@click.command(cls=shell.Command)
@click.option("--from", "owner", metavar="WHO", help="Only those on this person's store.")
@_all
@session.listed
def shared(owner: str | None, ended: bool, limit: int | None, since: datetime | None) -> None:
    """List what others have shared with you."""
    found = _after_mail(sharing.ListShared(owner, ended, limit, since))
    session.emit_listing(found, _held, "Nothing is shared with you.")
    _note_hidden(found)


def _held(infos: list[sharing.GrantInfo]) -> Iterator[str]:
    yield from _table(infos, given=False)
    for info in [info for info in infos if info.state == "active" and "read" in info.can][-1:]:
        yield f"To look: passepartout store ls {shlex.quote(info.prefix)} --from {shlex.quote(info.owner_name)}"


def _table(infos: list[sharing.GrantInfo], *, given: bool) -> list[str]:
    rows = [
        (
            sharing.short(info.id),
            info.owner_name,
            info.prefix,
            *([info.to_name] if given else []),
            ",".join(info.can),
            units.show_moment(info.expires) if info.expires else "never",
            info.state,
            " > ".join(info.via),
        )
        for info in infos
    ]
    via = "VIA" if any(info.via for info in infos) else ""
    return shell.table(
        [("ID", "STORE", "PREFIX", *(["TO"] if given else []), "CAN", "EXPIRES", "STATE", via), *rows]
    )


def _note_hidden(found: sharing.Grants) -> None:
    if found.hidden and not shell.wants_json():
        counts = ", ".join(f"{count:,} {state}" for state, count in sorted(found.hidden.items()))
        why = " A grant is void once a device that issued it is revoked." if "void" in found.hidden else ""
        shell.note(f"Not shown: {counts}. Add --all to list them.{why}")


@click.command(cls=shell.Command, short_help="List who asked what of your store.")
@click.option("--who", metavar="WHO", help="Only this person's.")
@click.option("--denied", is_flag=True, help="Only denials.")
@session.listed
def audit(who: str | None, denied: bool, limit: int | None, since: datetime | None) -> None:
    """List who asked what of your store, oldest first, and whether it was permitted."""
    found = _after_mail(
        sharing.ReadAudit(limit or (None if since or shell.wants_json() else SHOWN), since, who, denied)
    )
    session.emit_listing(found, lambda visits: shell.table(list(map(_row, visits))), "No requests.")


def _row(visit: sharing.Visit) -> tuple[str, ...]:
    outcome = "" if visit.outcome in ("done", "denied") else visit.outcome.replace("_", " ")
    if visit.size is None:
        amount = ""
    elif visit.operation in ("list", "remove"):
        amount = units.counted(visit.size, "path")
    else:
        amount = units.show_size(visit.size)
    detail = ": ".join(filter(None, [outcome, visit.reason or amount]))
    return units.show_moment(visit.time), visit.name[:32], visit.operation, visit.path, visit.decision, detail


COMMANDS = [grant, revoke, grants, shared, audit]
