"""Mirrors: for each person a key log, and a list of opaque objects that only grows.

The key log is the access list, spelled out in `mirror_keys`. Logs merge as they do everywhere, so nobody
can take back a revocation or a hand-over by showing an older one. Each mirror is on the bill of one
account, and an account has at most one. Objects are numbered under the lock of the mirror's row.
"""

from collections.abc import Sequence
from typing import NamedTuple

from dag import codec
from dag.bases import to_base64url
from dag.errors import Invalid
from identity.card import address_of
from identity.keylog import KeyLog
from relay import wire
from relay.mirror_wire import KEYS, MAX_OBJECT, OVERHEAD, PAGE, SPARE, SPARE_EACH, Entry, Page
from relay.storage import Transaction, accounts
from relay.storage.accounts import id_of
from relay.wire import Refused

DEVICE, REVOKED, ROOT, REPLACED = "device", "revoked", "root", "replaced"  # what a key is to a mirror


class Visit(NamedTuple):
    key: bytes  # which signed the request
    did: str | None
    now: int
    mark: str  # fresh, for whatever this visit changes


class _Mirror(NamedTuple):
    id: str
    overdraft: int  # what the visitor has stored beyond the quota
    last_seq: int
    bytes: int
    mark: str


async def show(tx: Transaction, visit: Visit, shown: KeyLog, *, opening: bool) -> None:
    """Merge a key log, whoever shows it: it proves itself."""
    mirror = id_of(shown.did)
    rows = await tx.rows("SELECT log, account FROM mirrors WHERE id = $1 FOR UPDATE", mirror)
    if not rows:
        if opening and not await _open(tx, visit, shown):
            await show(tx, visit, shown, opening=False)
        return
    ((stored, account),) = rows
    held = KeyLog.load(codec.decode(stored))
    if (log := held.merge(shown)) is not held:
        await tx.rows("UPDATE mirrors SET log = $2 WHERE id = $1", mirror, codec.encode(log.blocks))
        await _spell_out(tx, log)
    if log.is_live(visit.key) and account not in (_account(log, k) for k in log.devices if log.is_live(k)):
        move = """UPDATE mirrors SET account = $2 WHERE id = $1
                  AND (SELECT count(*) FROM accounts WHERE id = ANY($3) AND banned = 0) = 2
                  AND NOT EXISTS (SELECT 1 FROM mirrors WHERE account = $2)"""
        heir = _account(log, visit.key)
        await tx.rows(move, mirror, heir, [account, heir])


async def _open(tx: Transaction, visit: Visit, log: KeyLog) -> bool:
    """False if another request has just opened it."""
    if log.contested or not log.is_live(visit.key):
        raise Refused(wire.DENIED, "only a live device of an uncontested key log can open a mirror")
    mirror, account = id_of(log.did), _account(log, visit.key)
    await accounts.mailbox(tx, account)
    insert = """INSERT INTO mirrors (id, did, account, log, opened, used, mark)
                VALUES ($1, $2, $3, $4, $5, $5, $6) ON CONFLICT DO NOTHING RETURNING 1"""
    if await tx.rows(insert, mirror, log.did, account, codec.encode(log.blocks), visit.now, visit.mark):
        await _spell_out(tx, log)
        return True
    if not await tx.rows("SELECT 1 FROM mirrors WHERE id = $1", mirror):
        raise Refused(wire.DENIED, "this account has a mirror already, for another identity")
    return False


async def _spell_out(tx: Transaction, log: KeyLog) -> None:
    roles = {key: (DEVICE if log.is_live(key) else REVOKED, _account(log, key)) for key in log.devices}
    roles |= {entry.key: (REPLACED, "") for entry in log.entries.values()} | {log.root: (ROOT, "")}
    mirror = id_of(log.did)
    # A void entry can drop out of a log, and with it the devices that it added.
    await tx.rows("UPDATE mirror_keys SET role = $2 WHERE mirror = $1 AND role = $3", mirror, REVOKED, DEVICE)
    await tx.each(
        """INSERT INTO mirror_keys (key, mirror, role, account) VALUES ($1, $2, $3, $4)
           ON CONFLICT (key, mirror) DO UPDATE SET role = excluded.role""",
        [(to_base64url(key), mirror, *role) for key, role in roles.items()],
    )


def _account(log: KeyLog, device: bytes) -> str:
    try:
        return id_of(address_of(log.devices[device].keys))
    except Invalid:  # its keys are no points, so it can have no account
        return ""


async def _enter(tx: Transaction, visit: Visit, *allowed: str) -> _Mirror:
    """Lock the visitor's mirror, or refuse them."""
    key = to_base64url(visit.key)
    mirror = id_of(visit.did) if visit.did else await _of_root(tx, key)
    query = "SELECT account, used, last_seq, bytes, mark FROM mirrors WHERE id = $1 FOR UPDATE"
    if not (rows := await tx.rows(query, mirror)):
        raise Refused(wire.NO_MIRROR, "the relay holds no mirror for this identity")
    ((account, used, *counts),) = rows
    query = "SELECT role, account, overdraft FROM mirror_keys WHERE key = $1 AND mirror = $2"
    ((role, own, overdraft),) = await tx.rows(query, key, mirror) or [("", "", 0)]
    if role == REVOKED:
        raise Refused(wire.REVOKED, "this device has been revoked")
    if role == REPLACED:
        raise Refused(wire.REVOKED, "this root has handed over to another")
    if role not in allowed:
        raise Refused(wire.DENIED, f"this takes the key of a {' or '.join(allowed)} in the mirror's key log")
    if await tx.rows("SELECT 1 FROM accounts WHERE id = ANY($1) AND banned = 1", [account, own]):
        raise Refused(wire.BANNED, "the relay's operator has banned this account")
    if visit.now > used:
        await tx.rows("UPDATE mirrors SET used = $2 WHERE id = $1", mirror, visit.now)
    return _Mirror(mirror, overdraft, *counts)


async def _of_root(tx: Transaction, key: str) -> str:
    """A key is a root only where it has signed, so nobody else can put a mirror in its way."""
    query = """SELECT mirror FROM mirror_keys JOIN mirrors ON id = mirror WHERE key = $1 AND role = ANY($2)
               ORDER BY role DESC, opened, id LIMIT 1"""
    return next((str(mirror) for (mirror,) in await tx.rows(query, key, [ROOT, REPLACED])), "")


async def page(tx: Transaction, visit: Visit, after: int, quota: int) -> Page:
    mirror = await _enter(tx, visit, DEVICE, ROOT)
    query = """SELECT seq, name, size, accepted, author, mark FROM mirror_objects
               WHERE mirror = $1 AND seq > $2 ORDER BY seq LIMIT $3"""
    entries = [Entry(*row) for row in await tx.rows(query, mirror.id, after, PAGE)]
    ((log,),) = await tx.rows("SELECT log FROM mirrors WHERE id = $1", mirror.id)
    more = bool(entries) and entries[-1].seq < mirror.last_seq
    return Page(codec.decode(log), mirror.bytes, quota, mirror.mark, entries, more)


async def append(tx: Transaction, visit: Visit, name: str, data: bytes, quota: int) -> tuple[Entry, int]:
    """Gives the entry that has this name, new or not, and the bytes that were added."""
    mirror = await _enter(tx, visit, DEVICE)
    query = (
        "SELECT seq, name, size, accepted, author, mark FROM mirror_objects WHERE mirror = $1 AND name = $2"
    )
    for row in await tx.rows(query, mirror.id, name):
        return Entry(*row), 0
    cost = len(data) + OVERHEAD
    if mirror.bytes + cost > quota:
        spare = min(SPARE_EACH - mirror.overdraft, quota + SPARE - mirror.bytes)
        if not name.startswith(KEYS) or cost > spare:
            raise Refused(wire.OVER_QUOTA, f"the mirror is full: it holds {quota} bytes")
        charge = "UPDATE mirror_keys SET overdraft = overdraft + $3 WHERE key = $1 AND mirror = $2"
        await tx.rows(charge, to_base64url(visit.key), mirror.id, cost)
    entry = Entry(mirror.last_seq + 1, name, len(data), visit.now, visit.key, visit.mark)
    insert = "INSERT INTO mirror_objects VALUES ($1, $2, $3, $4, $5, $6, $7, $8)"
    await tx.rows(insert, mirror.id, entry.seq, name, len(data), visit.now, visit.key, visit.mark, data)
    count = "UPDATE mirrors SET last_seq = $2, bytes = bytes + $3, mark = $4 WHERE id = $1"
    await tx.rows(count, mirror.id, entry.seq, cost, visit.mark)
    return entry, cost


async def measure(tx: Transaction, visit: Visit, names: Sequence[str]) -> tuple[str, list[str], int]:
    """The mirror, the first names whose objects fit in one answer, and their size."""
    mirror = await _enter(tx, visit, DEVICE, ROOT)
    query = "SELECT name, size FROM mirror_objects WHERE mirror = $1 AND name = ANY($2)"
    sizes = {row[0]: row[1] for row in await tx.rows(query, mirror.id, list(names))}
    fitting, total = [], 0
    for name in names:
        if total + sizes.get(name, 0) > MAX_OBJECT:
            break
        fitting.append(name)
        total += sizes.get(name, 0)
    return mirror.id, fitting, total


async def read(tx: Transaction, mirror: str, names: list[str]) -> list[bytes | None]:
    query = "SELECT name, data FROM mirror_objects WHERE mirror = $1 AND name = ANY($2)"
    found = {row[0]: row[1] for row in await tx.rows(query, mirror, names)}
    return [found.get(name) for name in names]


async def clear(tx: Transaction, visit: Visit, mark: str) -> int:
    """Delete every object, and give the bytes freed. The key log stays."""
    mirror = await _enter(tx, visit, ROOT)
    if mark != mirror.mark:
        raise Refused(wire.CHANGED, "the mirror has changed since it was listed")
    await tx.rows("DELETE FROM mirror_objects WHERE mirror = $1", mirror.id)
    await tx.rows("UPDATE mirror_keys SET overdraft = 0 WHERE mirror = $1", mirror.id)
    await tx.rows(
        "UPDATE mirrors SET last_seq = 0, bytes = 0, mark = $2 WHERE id = $1", mirror.id, visit.mark
    )
    return mirror.bytes


async def expire(tx: Transaction, before: int) -> bool:
    """Delete one mirror that nobody has used since `before`, if there is one."""
    due = await tx.rows("SELECT id FROM mirrors WHERE used < $1 ORDER BY used LIMIT 1 FOR UPDATE", before)
    for (mirror,) in due:
        await accounts.drop_mirror(tx, mirror)
    return bool(due)
