"""Accounts, and the addresses whose mail each one collects.

An address belongs to the first account that asks for it, until another proves that it holds the
address's key. Rows are locked addresses first, then accounts in the order of their ids, then mail.
"""

import re
from collections.abc import Sequence
from hashlib import sha256
from typing import NamedTuple

from dag.bases import from_base58, to_base64url
from identity.did import did_of, short_form
from relay.storage import Transaction
from relay.wire import BANNED, NOT_ENROLLED, Refused

MAX_ADDRESSES = 4096  # of one account

SUCCESS, NO_CHANGE, CLIENT_ERROR = "success", "no_change", "client_error"  # of an update
NEW, KNOWN, UNKNOWN, BARRED = "new", "known", "unknown", "barred"  # an account's standing

_PEER3 = re.compile("did:peer:3z(Qm[1-9A-HJ-NP-Za-km-z]{44})")


def id_of(did: str) -> str:
    """The short name under which a DID is stored. Its kids and its long and short forms all share it."""
    did = did_of(did)
    if did.startswith("did:peer:2"):  # its short form holds this hash, in base58, which is slow to write
        digest = sha256(did.removeprefix("did:peer:2").encode()).digest()
    elif match := _PEER3.fullmatch(did):
        digest = from_base58(match[1])[2:]
    else:
        digest = sha256((short_form(did) or did).encode()).digest()
    return to_base64url(digest[:16])


class Mailbox(NamedTuple):
    last_seq: int  # the number given to the newest mail that it ever held
    messages: int
    bytes: int


class Update(NamedTuple):
    address: str
    add: bool
    proved: bool


class Usage(NamedTuple):
    did: str
    messages: int
    bytes: int
    addresses: int
    enrolled: int
    banned: bool
    mirror_bytes: int


class Totals(NamedTuple):
    accounts: int = 0
    messages: int = 0
    bytes: int = 0
    mirrors: int = 0
    mirror_bytes: int = 0


async def mailbox(tx: Transaction, account: str, *, lock: bool = False) -> Mailbox:
    """Raises `Refused` unless the account is in good standing."""
    query = "SELECT banned, last_seq, messages, bytes FROM accounts WHERE id = $1"
    rows = await tx.rows(query + " FOR UPDATE" * lock, account)
    if not rows:
        raise Refused(NOT_ENROLLED, "the relay does not know this account; ask it for mediation again")
    banned, *counts = rows[0]
    if banned:
        raise Refused(BANNED, "the relay's operator has banned this account")
    return Mailbox(*counts)


async def long_form(tx: Transaction, short: str) -> str | None:
    """The DID under which an account enrolled, if `short` stands for it."""
    rows = await tx.rows("SELECT did FROM accounts WHERE id = $1", id_of(short))
    return next((did for (did,) in rows if short_form(did) == short), None)


async def holder(tx: Transaction, address: str) -> str | None:
    """The account that takes mail for an address's id."""
    query = """SELECT account FROM addresses JOIN accounts ON accounts.id = account
               WHERE addresses.id = $1 AND banned = 0"""
    return next((account for (account,) in await tx.rows(query, address)), None)


async def enrol(tx: Transaction, did: str, now: int, *, welcome: bool) -> str:
    """Open an account if it is welcome, and give its standing. One that exists needs no welcome."""
    account = id_of(did)
    insert = "INSERT INTO accounts (id, did, enrolled) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING 1"
    if welcome and await tx.rows(insert, account, did, now):
        return NEW
    for (banned,) in await tx.rows("SELECT banned FROM accounts WHERE id = $1", account):
        return BARRED if banned else KNOWN
    return UNKNOWN


async def update(tx: Transaction, account: str, updates: Sequence[Update]) -> list[str]:
    """Add and remove addresses, giving the result of each. Mail for a removed one still waits."""
    ids = [id_of(each.address) for each in updates]
    held = await tx.rows("SELECT account FROM addresses WHERE id = ANY($1) ORDER BY id FOR UPDATE", ids)
    await lock(tx, [account, *(holder for (holder,) in held)])
    await mailbox(tx, account)
    room = MAX_ADDRESSES - await _address_count(tx, account)
    results = []
    for each in updates:
        result = await (_add(tx, account, each, room) if each.add else _remove(tx, account, each.address))
        if result == SUCCESS:
            room += -1 if each.add else 1
        results.append(result)
    return results


async def _add(tx: Transaction, account: str, claim: Update, room: int) -> str:
    address = id_of(claim.address)
    insert = "INSERT INTO addresses VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING 1"
    if room > 0 and await tx.rows(insert, address, account, claim.address):
        return SUCCESS
    for (holder,) in await tx.rows("SELECT account FROM addresses WHERE id = $1 FOR UPDATE", address):
        if holder == account:
            return NO_CHANGE
        if claim.proved and room > 0:
            await _take(tx, address, holder, account)
            return SUCCESS
    return CLIENT_ERROR


async def _take(tx: Transaction, address: str, loser: str, winner: str) -> None:
    """Move an address and its waiting mail, in order, whatever that does to the winner's quota."""
    await tx.rows("UPDATE addresses SET account = $1 WHERE id = $2", winner, address)
    query = "SELECT seq, size FROM mail WHERE account = $1 AND address = $2 ORDER BY seq"
    if mail := await tx.rows(query, loser, address):
        first = (await mailbox(tx, winner)).last_seq + 1
        moves = [(winner, new, loser, old) for new, (old, _) in enumerate(mail, first)]
        await tx.each("UPDATE mail SET account = $1, seq = $2 WHERE account = $3 AND seq = $4", moves)
        count, size = len(mail), sum(size for _, size in mail)
        await adjust(tx, [(winner, count, count, size), (loser, 0, -count, -size)])
        await tx.wake([winner])


async def _remove(tx: Transaction, account: str, did: str) -> str:
    delete = "DELETE FROM addresses WHERE id = $1 AND account = $2 RETURNING 1"
    return SUCCESS if await tx.rows(delete, id_of(did), account) else NO_CHANGE


async def addresses(tx: Transaction, account: str, offset: int, limit: int) -> tuple[list[str], int]:
    """One page of an account's addresses, and how many it has."""
    await mailbox(tx, account)
    query = "SELECT did FROM addresses WHERE account = $1 ORDER BY id LIMIT $2 OFFSET $3"
    page = [did for (did,) in await tx.rows(query, account, limit, offset)]
    return page, await _address_count(tx, account)


async def _address_count(tx: Transaction, account: str) -> int:
    ((count,),) = await tx.rows("SELECT count(*) FROM addresses WHERE account = $1", account)
    return int(count)


async def lock(tx: Transaction, accounts: list[str]) -> None:
    await tx.rows("SELECT 1 FROM accounts WHERE id = ANY($1) ORDER BY id FOR UPDATE", accounts)


async def adjust(tx: Transaction, changes: Sequence[tuple[str, int, int, int]]) -> None:
    """Add to the counts of accounts. Each change is (account, sequence numbers, messages, bytes)."""
    await tx.each(
        """UPDATE accounts SET last_seq = last_seq + $2, messages = messages + $3, bytes = bytes + $4
           WHERE id = $1""",
        changes,
    )


async def ban(tx: Transaction, did: str, *, banned: bool, purge: bool) -> str | None:
    """Ban or pardon an account, named by its DID, an address or its mirror's owner. Gives its DID, if any."""
    name = id_of(did)
    found = await tx.rows("SELECT id FROM accounts WHERE id = $1", name)
    found = found or await tx.rows("SELECT account FROM mirrors WHERE id = $1", name)
    for (account,) in found or await tx.rows("SELECT account FROM addresses WHERE id = $1", name):
        change = "UPDATE accounts SET banned = $2 WHERE id = $1 RETURNING did"
        ((owner,),) = await tx.rows(change, account, int(banned))
        if purge:
            await tx.rows("DELETE FROM mail WHERE account = $1", account)
            await tx.rows("UPDATE accounts SET messages = 0, bytes = 0 WHERE id = $1", account)
            for (mirror,) in await tx.rows("SELECT id FROM mirrors WHERE account = $1 FOR UPDATE", account):
                await drop_mirror(tx, mirror)
        return str(owner)
    return None


async def drop_mirror(tx: Transaction, mirror: str) -> None:
    await tx.rows("DELETE FROM mirror_objects WHERE mirror = $1", mirror)
    await tx.rows("DELETE FROM mirror_keys WHERE mirror = $1", mirror)
    await tx.rows("DELETE FROM mirrors WHERE id = $1", mirror)


async def totals(tx: Transaction) -> Totals:
    (row,) = await tx.rows(
        "SELECT count(*), coalesce(sum(messages), 0), coalesce(sum(bytes), 0) FROM accounts"
    )
    (mirrors,) = await tx.rows("SELECT count(*), coalesce(sum(bytes + length(log)), 0) FROM mirrors")
    return Totals(*map(int, (*row, *mirrors)))


async def usage(tx: Transaction, limit: int) -> list[Usage]:
    """The accounts that hold the most."""
    query = """SELECT a.did, messages, a.bytes, (SELECT count(*) FROM addresses WHERE account = a.id),
               enrolled, banned, coalesce(m.bytes, 0) FROM accounts a LEFT JOIN mirrors m ON m.account = a.id
               ORDER BY a.bytes + coalesce(m.bytes, 0) DESC, a.id LIMIT $1"""
    return [Usage(*row)._replace(banned=bool(row[-2])) for row in await tx.rows(query, limit)]
