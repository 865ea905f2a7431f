"""Pulling the blocks that a holder lacks from a peer, one letter for each, so that either side may be away.

The asking service gives the request, a subclass of `AskBlock` that says by what right it asks. Its handler at
the other end checks that right, and calls `serve` or `decline`. What has come is on disk, so a pull goes on
after any stop. Requests go to all of a person's devices until one has answered, and then to that one.

A request that one device has declined waits for the others outside the window: they may be away for good.

Once an answer shows that both nodes are online, one letter asks for several blocks, which come through a locker
(`services.transfer.express`). If that fails once, the rest of the pull goes by letters.
"""

from itertools import islice
from typing import Any, NamedTuple, Self

import msgspec

from dag.cid import CID
from dag.errors import Invalid
from identity.didcomm import Attachment, Message
from node.actions import Action
from node.chunk_files import Stored
from node.context import Context
from node.sealing import KEY_SIZE, Sealer
from node.services.transfer import CONSIGNMENT, AskBlock, Collect, Nudge, Ship, TakeBlock
from node.state.directory import DEVICES, Party
from node.units import HOUR, MINUTE

WINDOW = 24  # blocks asked of one party and not yet answered
FIRST_RETRY, MAX_RETRY = MINUTE, 6 * HOUR
FRESH = 30  # seconds for which an answer shows that its sender is online
MAX_ORDERS = 64  # waiting to be shipped

_LABEL, _ORDER = b"pull", b"order"


class State(NamedTuple):
    have: int  # bytes
    lack: int
    whole: bool
    trouble: str | None  # why the last request failed, until a block comes


class Came(NamedTuple):
    """A block, not yet checked."""

    cid: CID
    block: bytes
    written: Stored | None = None


class Order(NamedTuple):
    """A peer's request for several blocks, which has been judged."""

    ask: AskBlock
    holder: bytes
    letter: str
    party: int
    device: bytes
    address: str

    def seal(self, sealer: Sealer) -> bytes:
        return sealer.seal(msgspec.msgpack.encode(self), _ORDER)

    @classmethod
    def open(cls, sealer: Sealer, sealed: bytes) -> Self:
        return msgspec.msgpack.decode(sealer.open(sealed, _ORDER), type=cls)


def start(ctx: Context, holder: bytes, party: Party, ask: AskBlock, then: Action[Any] | None = None) -> None:
    """Pull, or begin again at once. `then` is set as a timer when the holder is whole."""
    _withdraw(ctx, holder, party.id)
    request = ctx.sealer.seal(msgspec.json.encode([ask.TYPE, ask]), _LABEL)
    after = (then.declared.name, msgspec.msgpack.encode(then)) if then else (None, None)
    expires = ctx.now + ctx.settings.seconds("outbox.expiry")
    ctx.db.execute(
        """INSERT OR REPLACE INTO pulls (holder, party, request, then_action, then_arguments, expires)
           VALUES (?, ?, ?, ?, ?, ?)""",
        (holder, party.id, request, *after, expires),
    )
    ctx.timers.set(Nudge(party.id))


def stop(ctx: Context, holder: bytes) -> None:
    """Neither ask for its blocks nor send any ahead."""
    for letter in ctx.outbox.letters(f"{holder.hex()}-"):
        ctx.outbox.cancel(letter)
    for (party,) in ctx.db.execute(
        "DELETE FROM pulls WHERE holder = ? RETURNING party", (holder,)
    ).fetchall():
        _withdraw(ctx, holder, party)


def is_under_way(ctx: Context, holder: bytes) -> bool:
    return bool(ctx.db.execute("SELECT 1 FROM pulls WHERE holder = ?", (holder,)).fetchone())


def state(ctx: Context, holder: bytes) -> State:
    query = "SELECT CASE WHEN count(*) = count(trouble) THEN max(trouble) END FROM pulls WHERE holder = ?"
    (trouble,) = ctx.db.execute(query, (holder,)).fetchone()
    return State(*ctx.chunks.progress(holder), ctx.chunks.is_whole(holder), trouble)


def advance(ctx: Context, party: Party) -> None:
    """Keep the window to a party full, and end the pulls that are done."""
    execute = ctx.db.execute
    asked = execute("SELECT letter, holder FROM pulling WHERE party = ?", (party.id,)).fetchall()
    for holder in dict.fromkeys(holder for letter, holder in asked if not ctx.outbox.of(letter)):
        if party.id == DEVICES:  # our own files are given up only when every device has declined
            expires = ctx.now + ctx.settings.seconds("outbox.expiry")
            execute("UPDATE pulls SET expires = ? WHERE holder = ? AND party = ?", (expires, holder, DEVICES))
        _fail(ctx, holder, party, "They refused the request, or it expired.")
    query = """SELECT count(*) FROM pulling JOIN pulls USING (holder, party) LEFT JOIN consigned USING (letter)
               WHERE party = ? AND due <= ?"""
    room = WINDOW - execute(query, (party.id, ctx.now)).fetchone()[0]
    query = "SELECT holder, request, device FROM pulls WHERE party = ? AND due <= ? ORDER BY rowid LIMIT ?"
    for holder, request, device in execute(query, (party.id, ctx.now, 2 * WINDOW)).fetchall():
        if ctx.chunks.is_whole(holder):
            _finish(ctx, holder)
        elif room > 0:
            room -= _ask(ctx, holder, party, ctx.sealer.open(request, _LABEL), device, room)
    query = "SELECT min(iif(due > ?1, min(due, ?1 + ?4), ?1 + ?2)) FROM pulls WHERE party = ?3"
    (due,) = execute(query, (ctx.now, HOUR if room < WINDOW else 0, party.id, MAX_RETRY)).fetchone()
    if due is not None:
        ctx.timers.set(Nudge(party.id), after=due - ctx.now)


def _ask(ctx: Context, holder: bytes, party: Party, request: bytes, device: bytes | None, room: int) -> int:
    if not (party.card and party.card.addresses) or party.state == "blocked":
        _fail(ctx, holder, party, "There is no device to ask.")
        return 0
    kind, body = msgspec.json.decode(request)
    query = """SELECT coalesce(consigned.name, pulling.name) FROM pulling LEFT JOIN consigned USING (letter)
               WHERE holder = ? AND party = ?"""
    asked = {name for (name,) in ctx.db.execute(query, (holder, party.id))}
    if device not in party.card.addresses:
        device, room = None, room if len(party.card.addresses) == 1 else int(not asked)
    named = {
        ctx.sealer.name(each.cid.raw): each.cid for each in ctx.chunks.missing(holder, len(asked) + room)
    }
    fresh = [(name, cid) for name, cid in named.items() if name not in asked][:room]
    query = "SELECT 1 FROM pulls WHERE holder = ? AND party = ? AND express"
    size = CONSIGNMENT if device and ctx.db.execute(query, (holder, party.id)).fetchone() else 1
    fresh = fresh[: room - room % size]
    for at in range(0, len(fresh), size):
        names, (cid, *more) = zip(*fresh[at : at + size], strict=True)
        what = {"cid": str(cid), "more": [*map(str, more)], "key": ctx.random(KEY_SIZE) if more else None}
        message = Message(type=kind, body=body | msgspec.to_builtins(what))
        letter = ctx.queue(party, message, "answer", device).id
        ctx.db.execute("INSERT INTO pulling VALUES (?, ?, ?, ?)", (letter, holder, party.id, names[0]))
        if more:
            ctx.db.executemany("INSERT INTO consigned VALUES (?, ?)", [(letter, name) for name in names])
    return len(fresh)


def take(ctx: Context, action: TakeBlock) -> None:
    """An answer, or a block that was sent ahead. Either is of use only to a pull from its sender."""
    party, letter, execute = ctx.peer, ctx.letter.message.thid or "", ctx.db.execute
    query = "SELECT holder FROM pulling WHERE letter = ? AND party = ?"
    (asker,) = execute(query, (letter, party.id)).fetchone() or (b"",)
    several = asker and consigned(ctx, letter)
    if several and action.locker:
        ctx.timers.set(Collect(letter, action.locker))
        return
    try:
        if action.block is None:
            raise Invalid(action.reason)
        if several:
            _by_letters(ctx, asker, party)
        elif action.express and ctx.now < ctx.letter.arrived + FRESH:
            execute(
                "UPDATE pulls SET express = 1 WHERE holder = ? AND party = ? AND express IS NULL",
                (asker, party.id),
            )
        _accept(ctx, party, ctx.letter.device, Came(CID.parse(action.cid), action.block))
    except Invalid as error:
        ctx.outbox.refuse(letter, party.id, ctx.letter.device, "")
        if asker and not ctx.outbox.of(letter):  # no other device of theirs is left to answer
            _fail(ctx, asker, party, " ".join(str(error).split()))
        elif asker:
            due = ctx.now + ctx.settings.seconds("outbox.expiry")
            execute("UPDATE pulls SET due = ? WHERE holder = ? AND party = ?", (due, asker, party.id))
    ctx.timers.set(Nudge(party.id))


def consigned(ctx: Context, letter: str) -> AskBlock | None:
    """What a letter asked for, if that was several blocks and it is still waiting for them."""
    if ctx.db.execute("SELECT 1 FROM consigned WHERE letter = ?", (letter,)).fetchone() and ctx.outbox.of(
        letter
    ):
        return msgspec.convert(ctx.outbox.message(letter).body, AskBlock)
    return None


def take_consigned(ctx: Context, letter: str, blocks: list[Came]) -> None:
    """Take what a locker held, which is nothing if it failed. Raises `Invalid` for a false block."""
    query = "SELECT holder, party, device FROM pulling JOIN pulls USING (holder, party) WHERE letter = ?"
    for holder, number, device in ctx.db.execute(query, (letter,)).fetchall():
        party = ctx.directory[number]
        ctx.db.execute("DELETE FROM pulling WHERE letter = ?", (letter,))
        ctx.outbox.withdraw(letter, party.id)
        if not blocks:
            _by_letters(ctx, holder, party)
        for each in blocks:
            _accept(ctx, party, device, each)
        ctx.timers.set(Nudge(party.id))


def _by_letters(ctx: Context, holder: bytes, party: Party) -> None:
    ctx.db.execute("UPDATE pulls SET express = 0 WHERE holder = ? AND party = ?", (holder, party.id))


def _accept(ctx: Context, party: Party, device: bytes, came: Came) -> None:
    execute, cid = ctx.db.execute, came.cid
    for holder in ctx.chunks.lacking(cid, from_peer=party.state != "devices"):
        pull = (holder, party.id)
        if execute("SELECT 1 FROM pulls WHERE holder = ? AND party = ?", pull).fetchone():
            ctx.chunks.offer(holder, *came)
            update = """UPDATE pulls SET device = ?, failures = 0, trouble = NULL, due = 0
                        WHERE holder = ? AND party = ?"""
            execute(update, (device, *pull))
            if ctx.chunks.is_whole(holder):
                _finish(ctx, holder)
    query = "DELETE FROM pulling WHERE party = ? AND name = ? RETURNING letter"
    for (answered,) in execute(query, (party.id, ctx.sealer.name(cid.raw))).fetchall():
        ctx.outbox.withdraw(answered, party.id)


def _fail(ctx: Context, holder: bytes, party: Party, trouble: str) -> None:
    _withdraw(ctx, holder, party.id)
    ctx.db.execute(
        """UPDATE pulls SET trouble = ?, device = NULL, failures = failures + 1,
           due = ? + min(?, ? << min(failures, 16)) WHERE holder = ? AND party = ?""",
        (trouble, ctx.now, MAX_RETRY, FIRST_RETRY, holder, party.id),
    )
    query = "DELETE FROM pulls WHERE holder = ? AND party = ? AND expires < ?"
    ctx.db.execute(query, (holder, party.id, ctx.now))


def _finish(ctx: Context, holder: bytes) -> None:
    query = "SELECT then_action, then_arguments FROM pulls WHERE holder = ? AND then_action NOT NULL"
    for action, arguments in ctx.db.execute(query, (holder,)).fetchall():
        ctx.timers.set(ctx.node.registry.decode(action, arguments))
    stop(ctx, holder)
    ctx.spread()  # the mirror can take it now


def _withdraw(ctx: Context, holder: bytes, party: int) -> None:
    query = "DELETE FROM pulling WHERE holder = ? AND party = ? RETURNING letter"
    for (letter,) in ctx.db.execute(query, (holder, party)).fetchall():
        ctx.outbox.withdraw(letter, party)


def serve(ctx: Context, action: AskBlock, holder: bytes) -> None:
    """Answer with what is asked for, if this holder has it."""
    letter = ctx.letter
    if action.key and ctx.node.is_online and ctx.timers.count(Ship) < MAX_ORDERS:
        ask = AskBlock(cid=str(CID.parse(action.cid)), more=action.more, key=action.key)
        order = Order(ask, holder, letter.message.id, ctx.peer.id, letter.device, letter.address)
        ctx.timers.set(Ship(order.seal(ctx.sealer)))
    else:
        ctx.reply(answer_with(ctx, action.cid, holder, letter.message.id))


def answer_with(ctx: Context, cid: str, holder: bytes, thread: str) -> Message:
    if not (stored := ctx.chunks.find(CID.parse(cid), holder)):
        return _declining(cid, "They do not have it.", thread)
    message = _carrying(cid, ctx.chunks.files.read(stored), thread)
    message.body["express"] = ctx.node.is_online
    return message


def decline(ctx: Context, action: AskBlock, reason: str) -> None:
    ctx.reply(_declining(action.cid, reason, ctx.letter.message.id))


def _declining(cid: str, reason: str, thread: str) -> Message:
    return Message(type=TakeBlock.TYPE, thid=thread, body={"cid": cid, "reason": reason})


def send_ahead(ctx: Context, holder: bytes, to: list[Party]) -> None:
    """Send a window of blocks unasked, after the letter that will start their pull, in case we are away then."""
    for number, each in enumerate(islice(ctx.chunks.held(holder), WINDOW)):
        if stored := ctx.chunks.find(each.cid):
            message = _carrying(str(each.cid), ctx.chunks.files.read(stored), None)
            message.id = f"{holder.hex()}-{number}"
            ctx.outbox.put(message, to, "relayed")


def _carrying(cid: str, block: bytes, thread: str | None) -> Message:
    return Message(
        type=TakeBlock.TYPE, thid=thread, body={"cid": cid}, attachments=[Attachment.of_bytes(block)]
    )
