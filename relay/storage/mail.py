"""Waiting mail. It leaves only when its account acknowledges it or when it expires.

Mail is numbered within its mailbox, under the lock of the account's row, so a reader that has seen one
number can never miss a lower one. Its id is that number and a nonce: a relay restored from a backup gives
out the same numbers again, and an old acknowledgement must not delete new mail.
"""

import re
from collections.abc import Sequence
from typing import NamedTuple

from relay.storage import Row, Transaction, accounts
from relay.wire import OVER_QUOTA, TOO_LARGE, UNKNOWN_RECIPIENT, Mail, Refused

MAX_WAITING = 100_000  # messages for one account, however small
BATCH_BYTES = 1 << 20  # in one delivery, unless a single message is larger
GLANCE_BYTES = 16 << 10  # read before there is known to be room to send them

_ID = re.compile(r"([0-9]{1,18})-([0-9a-f]{1,32})")


class Deposit(NamedTuple):
    address: str  # its id
    envelopes: Sequence[bytes]
    nonce: str
    accepted: int
    expires: int


class Status(NamedTuple):
    last_seq: int
    messages: int
    bytes: int
    oldest: int | None
    newest: int | None


class Waiting(NamedTuple):
    seq: int
    size: int


def seq_of(mail_id: str) -> int:
    """The number in an id, or 0 if it is none of ours."""
    return int(match[1]) if (match := _ID.fullmatch(mail_id)) else 0


async def deposit(tx: Transaction, deposits: Sequence[Deposit], quota: int) -> list[Refused | None]:
    """Keep each deposit whole, or say why not."""
    query = "SELECT id, account FROM addresses WHERE id = ANY($1) ORDER BY id FOR SHARE"
    holders: dict[str, str] = {row[0]: row[1] for row in await tx.rows(query, [d.address for d in deposits])}
    query = """SELECT id, last_seq, messages, bytes FROM accounts
               WHERE id = ANY($1) AND banned = 0 ORDER BY id FOR UPDATE"""
    boxes = {row[0]: accounts.Mailbox(*row[1:]) for row in await tx.rows(query, list(holders.values()))}
    rows: list[Row] = []
    changed: dict[str, accounts.Mailbox] = {}
    outcomes: list[Refused | None] = []
    for address, envelopes, nonce, accepted, expires in deposits:
        account = holders.get(address, "")
        count, size = len(envelopes), sum(map(len, envelopes))
        box = boxes.get(account)
        outcomes.append(_objection(box, count, size, quota))
        if box and not outcomes[-1]:
            for seq, envelope in enumerate(envelopes, box.last_seq + 1):
                rows.append((account, seq, nonce, address, accepted, expires, len(envelope), envelope))
            box = accounts.Mailbox(box.last_seq + count, box.messages + count, box.bytes + size)
            boxes[account] = changed[account] = box
    await tx.each("INSERT INTO mail VALUES ($1, $2, $3, $4, $5, $6, $7, $8)", rows)
    counts = [(account, *box) for account, box in changed.items()]
    await tx.each("UPDATE accounts SET last_seq = $2, messages = $3, bytes = $4 WHERE id = $1", counts)
    await tx.wake(changed)
    return outcomes


def _objection(box: accounts.Mailbox | None, count: int, size: int, quota: int) -> Refused | None:
    if box is None:
        return Refused(UNKNOWN_RECIPIENT, "the relay holds no mailbox for this recipient")
    if size > quota:
        return Refused(TOO_LARGE, f"the message is larger than a whole mailbox, which holds {quota} bytes")
    if box.bytes + size > quota or box.messages + count > MAX_WAITING:
        return Refused(OVER_QUOTA, "the recipient's mailbox is full until they collect their mail", 60)
    return None


async def status(tx: Transaction, account: str, address: str | None = None) -> Status:
    box = await accounts.mailbox(tx, account)
    if address:
        query = """SELECT count(*), coalesce(sum(size), 0), min(accepted), max(accepted) FROM mail
                   WHERE account = $1 AND address = $2"""
        ((messages, size, oldest, newest),) = await tx.rows(query, account, address)
        return Status(box.last_seq, messages, int(size), oldest, newest)
    query = """SELECT (SELECT accepted FROM mail WHERE account = $1 ORDER BY seq LIMIT 1),
                      (SELECT accepted FROM mail WHERE account = $1 ORDER BY seq DESC LIMIT 1)"""
    ((oldest, newest),) = await tx.rows(query, account)
    return Status(*box, oldest, newest)


async def waiting(
    tx: Transaction, account: str, address: str | None, after: int, limit: int
) -> list[Waiting]:
    """What the next delivery would hold: the oldest mail numbered above `after`."""
    query = """SELECT seq, size FROM mail WHERE account = $1 AND seq > $2 AND (address = $3 OR $3 = '')
               ORDER BY seq LIMIT $4"""
    batch: list[Waiting] = []
    total = 0
    for seq, size in await tx.rows(query, account, after, address or "", limit):
        total += size
        if batch and total > BATCH_BYTES:
            break
        batch.append(Waiting(seq, size))
    return batch


async def glance(
    tx: Transaction, account: str, address: str | None, after: int, limit: int
) -> tuple[list[Waiting], list[Mail], bool]:
    """What is `waiting`; that mail itself, if it is little; and whether more may lie behind it."""
    last_seq = (await accounts.mailbox(tx, account)).last_seq
    batch = await waiting(tx, account, address, after, limit) if last_seq > after else []
    little = batch and sum(each.size for each in batch) <= GLANCE_BYTES
    found = await read(tx, account, [each.seq for each in batch]) if little else []
    return batch, found, bool(batch) and batch[-1].seq < last_seq


async def read(tx: Transaction, account: str, seqs: list[int]) -> list[Mail]:
    query = (
        "SELECT seq, nonce, envelope, accepted FROM mail WHERE account = $1 AND seq = ANY($2) ORDER BY seq"
    )
    rows = await tx.rows(query, account, seqs)
    return [Mail(f"{seq}-{nonce}", envelope, accepted) for seq, nonce, envelope, accepted in rows]


async def acknowledge(tx: Transaction, account: str, ids: Sequence[str]) -> tuple[int, Status]:
    """Delete this mail, passing over ids that are not in the mailbox. Gives the count and what is left."""
    await accounts.mailbox(tx, account, lock=True)
    named = {(int(match[1]), match[2]) for match in map(_ID.fullmatch, ids) if match}
    query = "SELECT seq, nonce, size FROM mail WHERE account = $1 AND seq = ANY($2)"
    rows = await tx.rows(query, account, [seq for seq, _ in named])
    if sizes := {seq: size for seq, nonce, size in rows if (seq, nonce) in named}:
        await tx.rows("DELETE FROM mail WHERE account = $1 AND seq = ANY($2)", account, list(sizes))
        await accounts.adjust(tx, [(account, 0, -len(sizes), -sum(sizes.values()))])
    return len(sizes), await status(tx, account)


async def expire(tx: Transaction, now: int, limit: int) -> int:
    """Delete up to `limit` messages whose time is up, and say how many."""
    due = await tx.rows(
        "SELECT account, seq FROM mail WHERE expires <= $1 ORDER BY expires LIMIT $2", now, limit
    )
    seqs: dict[str, list[int]] = {}
    for account, seq in due:
        seqs.setdefault(account, []).append(seq)
    await accounts.lock(tx, list(seqs))
    deleted = 0
    for account, doomed in seqs.items():
        delete = "DELETE FROM mail WHERE account = $1 AND seq = ANY($2) RETURNING size"
        sizes = [size for (size,) in await tx.rows(delete, account, doomed)]
        await accounts.adjust(tx, [(account, 0, -len(sizes), -sum(sizes))])
        deleted += len(sizes)
    return deleted
