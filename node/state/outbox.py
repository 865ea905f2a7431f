"""What waits to be sent. A letter is stored once, with a delivery for each device that should get it.

    queued --a relay takes it--> relayed --the answer comes--> delivered
       '---------------------------'--> refused, expired or cancelled

A queued delivery is retried soon. A relayed one is sent again, ever more rarely, until it is answered,
because a relay may lose it. A stock agent answers nothing, so for it `relayed` is the end. A letter is
packed anew for each try, and so follows its recipient to a new address.

Those who stay away leave a backlog of relayed deliveries, which sending to others must never read through.
"""

import json
import math
import sqlite3
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from typing import Literal, NamedTuple

import msgspec

from identity.didcomm import Message
from node.sealing import Sealer
from node.state.directory import DEVICES, Party
from node.state.settings import Settings
from node.units import DAY, MINUTE

Status = Literal["queued", "relayed", "delivered", "refused", "expired", "cancelled"]
# What ends the retries. Only those that wait for a receipt are remembered once they end.
Until = Literal["relayed", "answer", "receipt"]

MAX_RETRY = 10 * MINUTE
MAX_ANSWERS, MAX_ANSWER_BYTES = (
    256,
    64 << 20,
)  # waiting for one party, of letters that await nothing themselves
MAX_RESEND = 7 * DAY

_BEST_FIRST: tuple[Status, ...] = ("delivered", "relayed", "queued", "cancelled", "expired", "refused")
_LETTER = msgspec.json.Decoder(Message)  # our own, so it needs none of a stranger's limits
_EACH = "(SELECT value FROM json_each(?))"
_COLUMNS = "id, letter, party, device, status, reason, created, due, relayed"
_UNRECEIPTED = """until = 'receipt' AND NOT EXISTS (SELECT 1 FROM deliveries AS other WHERE status = 'delivered'
                  AND (letter, party) = (deliveries.letter, deliveries.party))"""


class Delivery(NamedTuple):
    id: int
    letter: str
    party: int
    device: bytes  # empty for a stock agent
    status: Status
    reason: str | None
    created: float
    due: float | None  # None once it has ended
    relayed: int  # how many times a relay has taken it


class Outbox:
    def __init__(self, db: sqlite3.Connection, now: float, settings: Settings, sealer: Sealer) -> None:
        self._db = db
        self._sealer = sealer
        self._now = now
        self._settings = settings
        self.moved: list[
            tuple[str, Status]
        ] = []  # a letter, and what a try or an answer has made of a delivery

    def put(self, message: Message, to: Iterable[Party], until: Until, device: bytes | None = None) -> None:
        """Queue a message for every live device of each party, or for one device."""
        self.put_all([message], to, until, device)

    def put_all(
        self, messages: Sequence[Message], to: Iterable[Party], until: Until, device: bytes | None = None
    ) -> list[int]:
        """Likewise several. Gives the parties that have a device to send them to."""
        times = (self._now, self._now + self._settings.seconds("outbox.expiry"), self._now)
        devices = [
            (party.id, key)
            for party in to
            for key in (party.card.addresses if party.card else [b""])
            if device in (None, key)
        ]
        if devices:
            self._db.executemany(
                "INSERT OR IGNORE INTO letters VALUES (?, ?)",
                [(each.id, self._sealer.seal(each.encode(), each.id.encode())) for each in messages],
            )
            self._db.executemany(
                """INSERT OR IGNORE INTO deliveries (letter, party, device, until, status, created, expires, due)
                   VALUES (?, ?, ?, ?, 'queued', ?, ?, ?)""",
                [(message.id, *whose, until, *times) for message in messages for whose in devices],
            )
        return sorted({party for party, _ in devices})

    def take_back(self, party: int, device: bytes, wanted: Callable[[Message], bool]) -> None:
        """Remove the newest letter that awaits no answer, if `wanted`. If it is just being sent, it still goes."""
        newest = (
            "party = ? AND device = ? AND status = 'queued' AND until = 'relayed' ORDER BY id DESC LIMIT 1"
        )
        for delivery in list(self._select(newest, party, device)):
            if wanted(self.message(delivery.letter)):
                self._end("cancelled", None, "id = ?", delivery.id)

    def trim(self, party: int) -> None:
        """Peers can make us write answers, so only the newest are kept. Whatever lacks one is asked again."""
        self._end(
            "cancelled",
            None,
            """id IN (SELECT id FROM (
                   SELECT deliveries.id, row_number() OVER newer AS count, sum(length(message)) OVER newer AS size
                   FROM deliveries JOIN letters ON letters.id = letter
                   WHERE party = ? AND status = 'queued' AND until = 'relayed'
                   WINDOW newer AS (ORDER BY deliveries.id DESC)) WHERE count > ? OR size > ?)""",
            *(party, MAX_ANSWERS, MAX_ANSWER_BYTES),
        )

    def follow(self, party: Party, before: Container[bytes]) -> None:
        """After a change to a party's devices: what is unanswered goes to the new ones, and not to the revoked.

        A letter to a device of our own rests on what that one has, so no other gets it.
        """
        devices = list(party.card.addresses) if party.card else [b""]
        heirs = [] if party.id == DEVICES else devices
        pending = list(self._select("party = ? AND due IS NOT NULL", party.id))
        for delivery in pending:
            revoked = delivery.device not in devices
            self._db.executemany(
                """INSERT OR IGNORE INTO deliveries (letter, party, device, until, status, created, expires, due)
                   SELECT letter, party, ?, until, 'queued', created, expires, ? FROM deliveries
                   WHERE id = ? AND (? OR until = 'receipt' OR (? AND until = 'answer'))""",
                [(device, self._now, delivery.id, revoked, device not in before) for device in heirs],
            )
            if revoked:
                self._end("cancelled", "That device was revoked.", "id = ?", delivery.id)
        self.hurry(party.id, relayed_too=True)

    def _select(self, condition: str, *values: object) -> Iterator[Delivery]:
        return map(
            Delivery._make, self._db.execute(f"SELECT {_COLUMNS} FROM deliveries WHERE {condition}", values)
        )

    def message(self, letter: str) -> Message:
        (sealed,) = self._db.execute("SELECT message FROM letters WHERE id = ?", (letter,)).fetchone()
        return _LETTER.decode(self._sealer.open(sealed, letter.encode()))

    def letters(self, prefix: str) -> list[str]:
        query = "SELECT id FROM letters WHERE id >= ?1 AND id < ?1 || '~'"
        return [letter for (letter,) in self._db.execute(query, (prefix,))]

    def of(self, letter: str, party: int | None = None) -> list[Delivery]:
        if party is not None:
            return list(self._select("letter = ? AND party = ? ORDER BY id", letter, party))
        return list(self._select("letter = ? ORDER BY id", letter))

    def verdict(self, letter: str) -> Delivery | None:
        """The delivery that stands for the letter: the worst of its parties'."""
        return max(self.verdicts(letter).values(), key=_rank, default=None)

    def verdicts(self, letter: str) -> dict[int, Delivery]:
        """For each party, the delivery to the device that it has got furthest towards."""
        best: dict[int, Delivery] = {}
        for delivery in sorted(self.of(letter), key=_rank):
            best.setdefault(delivery.party, delivery)
        return best

    def unreceipted(self, party: int | None = None, since: float = 0, limit: int = -1) -> list[Delivery]:
        """Of those that wait for a receipt, each party's last that is under way or has failed, oldest first."""
        waits = "until = 'receipt' AND (due IS NOT NULL OR status IN ('refused', 'expired'))"
        later = f"""SELECT 1 FROM deliveries AS later WHERE (letter, party) = (deliveries.letter, deliveries.party)
                    AND (+created, id) > (deliveries.created, deliveries.id) AND {waits}"""
        condition = f"""party = coalesce(?, party) AND created >= ? AND {waits} AND {_UNRECEIPTED}
                        AND NOT EXISTS ({later}) ORDER BY created, id LIMIT ?"""
        return list(self._select(condition, party, since, limit))

    def count_unreceipted(self) -> int:
        """How many letters are under way to someone whose receipt has not come."""
        awaited = f"SELECT 1 FROM deliveries WHERE letter = letters.id AND due IS NOT NULL AND {_UNRECEIPTED}"
        return int(self._db.execute(f"SELECT count(*) FROM letters WHERE EXISTS ({awaited})").fetchone()[0])

    def obstacles(self) -> dict[int, str]:
        """For each party whose mail is queued after a failure, why."""
        query = "SELECT party, reason FROM deliveries WHERE status = 'queued' AND reason NOT NULL"
        return dict(self._db.execute(f"{query} GROUP BY party"))

    def due(self, party: int, limit: int) -> list[Delivery]:
        self._end(
            "expired",
            "Nobody took it in time.",
            "party = ?3 AND due <= ?4 AND expires <= ?4",
            party,
            self._now,
        )
        return list(self._select("party = ? AND due <= ? ORDER BY id LIMIT ?", party, self._now, limit))

    def is_due(self, party: int) -> bool:
        query = "SELECT 1 FROM deliveries WHERE party = ? AND due <= ?"
        return bool(self._db.execute(query, (party, self._now)).fetchone())

    def schedule(self, within: float = math.inf) -> dict[int, float]:
        """For each party with mail that is due within so many seconds, when it is."""
        query = "SELECT party, min(due) FROM deliveries INDEXED BY deliveries_by_due WHERE due <= ? GROUP BY party"
        return dict(self._db.execute(query, (self._now + within,)))

    def hurry(self, party: int | None = None, *, relayed_too: bool = False) -> None:
        """Make what is queued due now."""
        which = "due > :now" if relayed_too else "+due > :now AND status = 'queued'"
        whose = "" if party is None else "AND party = :party"
        values = {"now": self._now, "party": party}
        self._db.execute(f"UPDATE deliveries SET due = :now WHERE {which} {whose}", values)

    def relayed(self, *deliveries: Delivery) -> None:
        resend = self._settings.seconds("outbox.resend")
        for delivery in deliveries:
            under_way = self._db.execute(
                """UPDATE deliveries SET status = 'relayed', reason = NULL, failures = 0, relayed = relayed + 1,
                   due = min(?, expires) WHERE id = ? AND due IS NOT NULL RETURNING until""",
                (self._now + min(resend * 4 ** min(delivery.relayed, 16), MAX_RESEND), delivery.id),
            ).fetchall()
            if under_way:
                self.moved.append((delivery.letter, "relayed"))
            if under_way == [("relayed",)] or not delivery.device:
                self._end("relayed", None, "id = ?", delivery.id)

    def postpone(self, party: int, device: bytes, reason: str, wait: float = 0) -> None:
        """Try later all that is due for a device, together, so that its order is kept."""
        where = (
            "party = :party AND device = :device AND due IS NOT NULL AND (status = 'queued' OR due <= :now)"
        )
        values = {"party": party, "device": device, "now": self._now}
        failures, oldest = self._db.execute(
            f"SELECT max(failures), min(created) FROM deliveries WHERE {where}", values
        ).fetchone()
        # Each new message is a try too, so a burst of them must not make a short outage look long.
        backoff = min(2 ** min(failures or 0, 16), 1 + max(self._now - (oldest or self._now), 0))
        due = self._now + min(MAX_RETRY, max(wait, backoff))
        postponed = self._db.execute(
            f"""UPDATE deliveries SET reason = :why, failures = failures + 1, due = min(expires, :due)
                WHERE {where} RETURNING letter""",
            {**values, "why": reason, "due": due},
        )
        self.moved += [(letter, "queued") for (letter,) in postponed]

    def refuse(self, letter: str, party: int, device: bytes, reason: str) -> None:
        self._end("refused", reason, "letter = ? AND party = ? AND device = ?", letter, party, device)

    def disputed(self, letter: str, party: int, reason: str) -> None:
        """A stock agent refuses a letter. Its delivery has most likely ended, as such agents send no receipt."""
        self.refuse(letter, party, b"", reason)
        query = """UPDATE deliveries SET status = 'refused', reason = ?
                   WHERE (letter, party, device, status) = (?, ?, x'', 'relayed')"""
        if self._db.execute(query, (reason, letter, party)).rowcount:
            self.moved.append((letter, "refused"))

    def answered(self, letter: str, party: int, device: bytes, until: Until) -> None:
        """What a delivery waited for has come. That settles it, even if we had given up."""
        self.all_answered([letter], party, device, until)

    def all_answered(self, letters: list[str], party: int, device: bytes, until: Until) -> None:
        where = """id IN (SELECT sent.id FROM json_each(?) CROSS JOIN deliveries AS sent
                          ON (letter, party, device, until) = (value, ?, ?, ?))"""
        values = (json.dumps(letters), party, device, until)
        if len(self._ending("delivered", None, where, *values)) < len(letters):
            query = f"UPDATE deliveries SET status = 'delivered', reason = NULL WHERE {where}"
            self._db.execute(query, values)

    def cancel(self, letter: str) -> bool:
        """Stop sending a letter, or dismiss its failure. Whether there was anything to stop or dismiss."""
        failed = (
            "UPDATE deliveries SET status = 'cancelled' WHERE letter = ? AND status IN ('refused', 'expired')"
        )
        return bool(self._db.execute(failed, (letter,)).rowcount) | self._end(
            "cancelled", None, "letter = ?", letter
        )

    def withdraw(self, letter: str, party: int) -> None:
        """Take one party off a letter, as if it had never been for them."""
        self._end("cancelled", None, "letter = ? AND party = ?", letter, party)
        self._db.execute("DELETE FROM deliveries WHERE letter = ? AND party = ?", (letter, party))

    def cancel_to(self, party: int) -> None:
        self._end("cancelled", None, "party = ?", party)

    def _end(self, status: Status, reason: str | None, condition: str, *values: object) -> bool:
        return bool(self._ending(status, reason, condition, *values))

    def _ending(self, status: Status, reason: str | None, condition: str, *values: object) -> list[str]:
        """Gives their letters. A statement for each would cost the square of their number, in undo journals."""
        ended = self._db.execute(
            f"""UPDATE deliveries SET status = ?, reason = ?, due = NULL WHERE due IS NOT NULL AND {condition}
                RETURNING id, letter, until""",
            (status, reason, *values),
        ).fetchall()
        if forgotten := [delivery for delivery, _, until in ended if until != "receipt"]:
            self._db.execute(f"DELETE FROM deliveries WHERE id IN {_EACH}", (json.dumps(forgotten),))
        if letters := [letter for _, letter, _ in ended]:
            self.moved += [(letter, status) for letter in letters]
            under_way = "SELECT 1 FROM deliveries WHERE letter = letters.id AND due IS NOT NULL"
            query = f"DELETE FROM letters WHERE id IN {_EACH} AND NOT EXISTS ({under_way})"
            self._db.execute(query, (json.dumps(letters),))
        return letters

    def failing(self) -> set[str]:
        """URLs that failed lately, and so are tried last."""
        return {
            url for (url,) in self._db.execute("SELECT url FROM failing_urls WHERE until > ?", (self._now,))
        }

    def tried(self, url: str, *, worked: bool) -> None:
        if worked:
            self._db.execute("DELETE FROM failing_urls WHERE url = ?", (url,))
            return
        self._db.execute("DELETE FROM failing_urls WHERE until < ?", (self._now - DAY,))
        self._db.execute(
            """INSERT INTO failing_urls VALUES (?1, 1, ?2 + 15) ON CONFLICT DO UPDATE
               SET failures = failures + 1, until = ?2 + min(?3, 15 << min(failures, 16))""",
            (url, self._now, MAX_RETRY),
        )


def _rank(delivery: Delivery) -> int:
    return _BEST_FIRST.index(delivery.status)
