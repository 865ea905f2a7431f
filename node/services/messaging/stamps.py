"""Having events and receipts timed by our relay's notary, or an RFC 3161 authority. Each sees only a salted hash."""

import hashlib
from functools import partial

import msgspec

from dag.bases import to_base64
from dag.checkpoint import Stamp
from dag.cid import CID
from dag.commitment import SALT_SIZE
from dag.errors import Invalid
from node.context import Context, Task
from node.errors import BadInput, Denied, Unreachable
from node.proof.format import Token, leaf
from node.services.messaging import STAMP, Notarize
from node.state.relays import Relay
from relay import client
from relay.transport import Target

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

    def keep(ctx: Context) -> None:
        ctx.db.executemany(query, rows)
        for _, subject in rows:
            ctx.changes.note(STAMP, subject)

    await task.transact(keep)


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


async def token(task: Task, event: CID, url: str | None) -> Token | None:
    """The event's first token from that authority, fetched if need be; with none named, its first from any."""
    query = "SELECT salt, reply FROM tokens WHERE subject = ? AND url = coalesce(?, url) ORDER BY rowid"
    found = await task.transact(lambda ctx: ctx.db.execute(query, (event, url)).fetchone())
    if url and not found:
        salt = task.node.world.random(SALT_SIZE)
        found = (salt, await _ask_authority(task, url, leaf(salt, event)))
        await task.transact(partial(_keep_token, event, url, *found))
    return (
        Token(to_base64(found[0]), to_base64(found[1]), hashlib.sha256(found[1]).hexdigest())
        if found
        else None
    )


def _keep_token(event: CID, url: str, salt: bytes, reply: bytes, ctx: Context) -> None:
    ctx.db.execute("INSERT OR IGNORE INTO tokens VALUES (?, ?, ?, ?)", (event, url, salt, reply))
    ctx.changes.note(STAMP, event.raw)


async def _ask_authority(task: Task, url: str, data: bytes) -> bytes:
    from node.proof import tsa

    try:
        Target.parse(url)
    except client.Unreachable as error:
        raise BadInput(f"{error}.", "Give the URL of an RFC 3161 time-stamping authority.") from None
    try:
        response = await task.network.request("POST", url, tsa.query(data), tsa.QUERY, limit=tsa.MAX_REPLY)
        if response.status != 200:
            raise Invalid(f"it gave HTTP {response.status}")
        tsa.check(response.body, data, [])
    except (client.Unreachable, Invalid) as error:
        raise Unreachable(
            f"No time stamp came from {url}: {error}.", "Check the URL, or try another."
        ) from None
    return response.body
