"""Having events and receipts timed by our relay's notary. The notary sees only a salted hash."""

import msgspec

from dag.checkpoint import Stamp
from dag.cid import CID
from dag.commitment import SALT_SIZE
from node.context import Context, Task
from node.errors import BadInput, Denied, Unreachable
from node.proof.format import leaf
from node.services.messaging import Notarize
from node.state.relays import Relay
from relay import client

AT_ONCE = 256


def notaries(ctx: Context) -> list[Relay]:
    return [relay for relay in ctx.relays.listed() if relay.notary_key]


def require_notary(ctx: Context) -> None:
    if not notaries(ctx):
        hint = "Add a Passepartout relay with `passepartout relays add URL`."
        raise BadInput("None of your relays is a notary.", hint, code="no_notary")


def want(ctx: Context, subject: CID) -> None:
    row = (subject, ctx.random(SALT_SIZE))
    if ctx.db.execute("INSERT OR IGNORE INTO stamps VALUES (?, ?, NULL)", row).rowcount:
        ctx.timers.set(Notarize())


def is_wanted(ctx: Context, subject: CID) -> bool:
    return bool(ctx.db.execute("SELECT 1 FROM stamps WHERE subject = ?", (subject,)).fetchone())


def get(ctx: Context, subject: CID) -> tuple[bytes, Stamp] | None:
    """The salt and the stamp, once there is one."""
    row = ctx.db.execute(
        "SELECT salt, stamp FROM stamps WHERE subject = ? AND stamp NOT NULL", (subject,)
    ).fetchone()
    return (row[0], msgspec.json.decode(row[1], type=Stamp)) if row else None


async def notarize(task: Task, action: Notarize) -> None:
    query = "SELECT subject, salt FROM stamps WHERE stamp IS NULL LIMIT ?"
    while waiting := await task.transact(lambda ctx: ctx.db.execute(query, (AT_ONCE,)).fetchall()):
        given = await _stamp(task, [leaf(salt, CID(subject)) for subject, salt in waiting])
        rows = [
            (msgspec.json.encode(stamp), subject) for stamp, (subject, _) in zip(given, waiting, strict=True)
        ]
        await _keep(task, rows)


async def _keep(task: Task, rows: list[tuple[bytes, bytes]]) -> None:
    """The first stamp is the earliest, so it is never replaced."""
    query = "UPDATE stamps SET stamp = ? WHERE subject = ? AND stamp IS NULL"
    await task.transact(lambda ctx: ctx.db.executemany(query, rows).rowcount)


async def _stamp(task: Task, leaves: list[bytes]) -> list[Stamp]:
    reason = "none of your relays is a notary"
    for relay in await task.transact(notaries):
        try:
            given = await client.stamp(task.network, relay.endpoint, leaves)
        except (client.Unreachable, client.Refused, Denied) as error:
            reason = str(error)
            continue
        if all(stamp.keys[0] == relay.notary_key for stamp in given):
            return given
        reason = f"{relay.url} signed with another key than it had; `relays add` it again to accept that"
    raise Unreachable(f"No notary could be reached: {reason}.", "It is tried again at each `sync`.")
