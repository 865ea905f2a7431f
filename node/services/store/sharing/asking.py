"""Requests to a peer's store. Each is a row, and a letter that is sent again until one of their devices answers.

Asking the same again takes up that row, so a command can be rerun to finish. An answer serves one command. A
write of ours makes all that we had asked before, about its path or any above it, stale.
"""

import logging
from functools import partial

import msgspec

from dag import codec
from dag.blob import CHUNK, Blob
from dag.errors import Invalid
from node import transfers
from node.context import Context, Task
from node.errors import BadInput, Denied, NodeError, NotFound
from node.services.store import FILE, Entry, Page, Removed, Written
from node.services.store.sharing import (
    MAX_INLINE,
    MAX_PAGE,
    Answer,
    Asking,
    AskOffered,
    AskToRead,
    AskToWrite,
    CountSent,
    KeepAnswers,
    Operation,
    Reply,
    Request,
    Tidy,
    fetching,
    invoking,
    wire,
)
from node.services.store.shelf import blob_of
from node.state.directory import Party
from node.store import paths, records
from node.units import DAY, HOUR

log = logging.getLogger(__name__)

FRESH, FRESH_QUEUED = HOUR, 7 * DAY  # for how long an answer serves a rerun
GRACE = 2.0  # seconds for which a no from one of their devices waits for a yes from another
FORMALITY = 3.0  # seconds of waiting for an answer that can only be no


async def ask_to_read(task: Task, action: AskToRead) -> Reply:
    if action.limit is None:
        return await _ask(task, action.who, "get", wire.Arguments(paths.path(action.path)), action.how)
    records.conditions(action.where)
    since, limit = max(0, int(action.since.timestamp())) if action.since else 0, min(action.limit, MAX_PAGE)
    arguments = wire.Arguments(paths.prefix(action.path), action.where, since, action.after, limit)
    return await _ask(task, action.who, "list", arguments, action.how)


async def ask_to_write(task: Task, action: AskToWrite) -> Reply:
    path = paths.prefix(action.path) if action.recursive else paths.path(action.path)
    if not (uploaded := action.uploaded):
        return await _ask(
            task, action.who, "remove", wire.Arguments(path, recursive=action.recursive), action.how
        )
    try:
        blob = await task.transact(lambda ctx: ctx.uploads.finish(uploaded.upload, uploaded.size))
        arguments = wire.Arguments(path, cid=str(blob.cid), size=blob.size)
        return await _ask(task, action.who, "put", arguments, action.how, blob)
    finally:
        await task.transact(lambda ctx: ctx.uploads.drop(uploaded.upload))
        if uploaded.size > MAX_INLINE:
            await task.node.scrub()


async def _ask(
    task: Task, who: str, operation: Operation, asked: wire.Arguments, how: Asking, blob: Blob | None = None
) -> Reply:
    def begin(ctx: Context) -> tuple[Party, str, Denied | None]:
        owner = invoking.owner_of(ctx, who)
        grant, lack = invoking.choose(ctx, owner, operation, asked.path)
        key = ctx.sealer.name(codec.encode([operation, asked, grant and grant.id]))
        query = "SELECT id, letter, answer FROM requests WHERE party = ? AND key = ? AND NOT is_used AND expires > ?"
        if row := ctx.db.execute(query, (owner.id, key, ctx.now)).fetchone():
            if not row[2] and ctx.outbox.of(row[1]):  # they may have a new device by now
                ctx.outbox.put(ctx.outbox.message(row[1]), [owner], "answer")
            return owner, row[0], lack
        if wire.RIGHT[operation] == "write":
            _outdate(ctx, owner, asked.path)
        said = msgspec.structs.replace(asked, ahead=how.queue and operation == "get")
        token = invoking.sign(ctx, owner, grant, operation, said)
        request, content = str(token.cid), None
        if blob:
            ctx.chunks.hold(_holder(request), blob, reuse=True)
            content = ctx.chunks.span(_holder(request), blob).read() if blob.size <= MAX_INLINE else None
        letter = ctx.post(owner, Request(token.block, grant.blocks if grant else [], content), until="answer")
        if blob and content is None and how.queue and not lack:
            transfers.send_ahead(ctx, _holder(request), [owner])
        expires = token.payload.exp or 0
        ctx.db.execute(
            """INSERT INTO requests (id, party, key, operation, path, letter, is_queued, expires)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?)""",
            (request, owner.id, key, operation, asked.path, letter.id, how.queue, expires),
        )
        ctx.timers.set(Tidy(), after=expires - ctx.now)
        return owner, request, lack

    owner, request, lack = await task.transact(begin)
    await invoking.send(task, owner.id)
    look = partial(_look, request)
    timeout, served = 0 if how.queue else min(how.timeout, FORMALITY) if lack else how.timeout, None
    while not (answer := await invoking.wait(task, look, timeout)):
        before, served = served, await task.transact(partial(_served, request))
        if how.queue or lack or not served or served == before:  # a large write is patient while it moves
            answer = await task.transact(partial(_look, request, hasty=True))
            break
    if answer:
        return _reply(owner, request, operation, asked, answer)
    if lack:
        await task.transact(partial(_forget, request))
        raise lack
    if how.queue:
        return Reply(request)
    raise await task.transact(lambda ctx: invoking.silence(ctx, owner))


def _outdate(ctx: Context, owner: Party, path: str) -> None:
    above = paths.prefixes(path)
    related = f"(path IN ({', '.join('?' * len(above))}) OR path > ? AND path < ?)"
    query = f"UPDATE requests SET is_used = 1, key = x'' WHERE party = ? AND {related}"
    ctx.db.execute(query, (owner.id, *above, *paths.below(path)))


def _look(request: str, ctx: Context, *, hasty: bool = False) -> Answer | None:
    """Take the answer, if it has come."""
    query = "SELECT letter, answer, settles FROM requests WHERE id = ?"
    letter, sealed, settles = ctx.db.execute(query, (request,)).fetchone() or ("", None, 0)
    if ctx.outbox.of(letter) and not (sealed and (hasty or ctx.now >= settles)):
        return None
    ctx.db.execute("UPDATE requests SET is_used = 1 WHERE id = ?", (request,))
    _withdraw(ctx, request)
    if not sealed:
        return Answer("denied", "Their node did not take the request.")
    return msgspec.msgpack.decode(ctx.sealer.open(sealed, request.encode()), type=Answer)


def _served(request: str, ctx: Context) -> int:
    return int((ctx.db.execute("SELECT served FROM requests WHERE id = ?", (request,)).fetchone() or (0,))[0])


def _reply(owner: Party, request: str, operation: Operation, asked: wire.Arguments, answer: Answer) -> Reply:
    if answer.outcome != "done":
        raise _failure(owner.name, operation, asked.path, answer)
    try:
        if operation == "list":
            listed = msgspec.convert(answer.result, wire.Listed)
            for entry in listed.entries:
                _check(entry, paths.covers(asked.path, entry.path))
            if listed.more and (listed.after or "") <= (asked.after or ""):
                raise Invalid("the listing does not move on")
            return Reply(request, page=Page(listed.entries, listed.after if listed.more else None))
        if operation == "get":
            entry = msgspec.convert(answer.result, Entry)
            return Reply(request, entry=_check(entry, entry.path == asked.path))
        changed = msgspec.convert(answer.result, wire.Changed)
    except (Invalid, msgspec.ValidationError) as error:
        hint = "Their node is at fault. Nothing of it was used."
        raise BadInput(f"{owner.name}'s answer cannot be right: {error}.", hint, code="bad_answer") from None
    if operation == "remove":
        return Reply(request, removed=Removed(asked.path, changed.paths), more=changed.more)
    written = Written(asked.path, asked.cid, asked.size, changed.type or FILE, changed.version)
    written.status = "unchanged" if changed.unchanged else "stored"
    return Reply(request, written=written)


def _check(entry: Entry, was_asked_for: bool) -> Entry:
    if not was_asked_for or not paths.is_path(entry.path):
        raise Invalid("it names a path that is malformed, or was not asked for")
    if len(entry.version) > 128 or len(entry.type) > 128 or not entry.time.tzinfo:
        raise Invalid("an entry is malformed")
    blob_of(entry)
    return entry


def _failure(name: str, operation: Operation, path: str, answer: Answer) -> NodeError:
    said = " ".join(answer.reason.split())
    if answer.outcome == "denied":
        hint = "`passepartout store shared` lists what you may do."
        return Denied(f"{name} did not let you {wire.RIGHT[operation]} {path}. {said}", hint)
    if answer.outcome == "is_folder":
        return NotFound(f"{path} is a folder.", "Add -r for all that is under it.", code="is_folder")
    if answer.outcome == "not_found":
        hint = f"`passepartout store ls --from {name}` lists what there is."
        return NotFound(f"{name} has nothing at {path}.", hint, code="unknown_path")
    return BadInput(f"{name}'s store refused that. {said}", "Nothing was changed there.", code="refused")


def take_answer(ctx: Context, action: Answer) -> None:
    letter, party = ctx.letter.message.thid or "", ctx.peer
    query = "SELECT id, operation, path, is_queued FROM requests WHERE letter = ? AND party = ?"
    row = ctx.db.execute(query, (letter, party.id)).fetchone()
    if not row or not ctx.outbox.of(letter):
        return
    request, operation, path, is_queued = row
    ctx.outbox.answered(letter, party.id, ctx.letter.device, "answer")
    content, action.data = action.data, None
    expires = ctx.letter.arrived + (FRESH_QUEUED if is_queued else FRESH)
    ctx.db.execute(
        "UPDATE requests SET answer = ?, settles = ?, expires = ? WHERE id = ?",
        (
            ctx.sealer.seal(msgspec.msgpack.encode(action), request.encode()),
            ctx.now + GRACE,
            expires,
            request,
        ),
    )
    ctx.timers.set(Tidy(), after=expires - ctx.now)
    if action.outcome == "done" or not ctx.outbox.of(letter):
        _withdraw(ctx, request)
    if action.outcome != "done" and is_queued:
        log.warning("%s", _failure(party.name, operation, path, action).message)
    elif action.outcome == "done" and operation == "get":
        fetching.prepare(ctx, party, path, action.result, content, pull=is_queued)


def serve_offered(ctx: Context, action: AskOffered) -> None:
    query = "UPDATE requests SET served = served + 1 WHERE id = ? AND party = ?"
    if ctx.db.execute(query, (action.request, ctx.peer.id)).rowcount:
        transfers.serve(ctx, action, _holder(action.request))
    else:
        transfers.decline(ctx, action, "They do not have it.")


def count_sent(ctx: Context, action: CountSent) -> int:
    query = "SELECT total(served) FROM requests WHERE party = ? AND path = ? AND NOT is_used"
    return CHUNK * int(
        ctx.db.execute(query, (invoking.owner_of(ctx, action.who).id, action.path)).fetchone()[0]
    )


def keep_answers(ctx: Context, action: KeepAnswers) -> None:
    query = "UPDATE requests SET is_used = 0 WHERE id = ? AND answer NOT NULL"
    ctx.db.executemany(query, [(request,) for request in action.requests])


def tidy(ctx: Context, action: Tidy) -> None:
    """An answer is dated by the relay, so one that has only just been taken is spared: a command may be waiting."""
    query = "SELECT id FROM requests WHERE expires <= ? AND coalesce(settles, 0) < ?"
    for (request,) in ctx.db.execute(query, (ctx.now, ctx.now - FRESH)).fetchall():
        _forget(request, ctx)
    for (holder,) in ctx.db.execute("SELECT holder FROM fetches WHERE expires <= ?", (ctx.now,)).fetchall():
        fetching.drop(ctx, holder)
    query = "SELECT min(expires) FROM (SELECT expires FROM requests UNION ALL SELECT expires FROM fetches)"
    if (due := ctx.db.execute(query).fetchone()[0]) is not None:
        ctx.timers.set(action, after=max(due - ctx.now, FRESH))


def _withdraw(ctx: Context, request: str) -> None:
    for letter, party in ctx.db.execute(
        "SELECT letter, party FROM requests WHERE id = ?", (request,)
    ).fetchall():
        ctx.outbox.withdraw(letter, party)
    invoking.release(ctx, _holder(request))


def _forget(request: str, ctx: Context) -> None:
    _withdraw(ctx, request)
    ctx.db.execute("DELETE FROM requests WHERE id = ?", (request,))


def _holder(request: str) -> bytes:
    return b"offered/" + request.encode()
