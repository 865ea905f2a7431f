"""Gathering what a proof needs. Whatever is to stay hidden is simply left out."""

import asyncio

from msgspec import UNSET

from dag.bases import to_base64
from dag.cid import CID
from dag.commitment import digest
from identity.credential import Credential
from identity.keylog import KeyLog
from node.content import Content
from node.context import Context, Task
from node.errors import BadInput, NotFound, Unreachable
from node.proof import format as file
from node.proof import naming
from node.services.credentials import ReadKeyLog
from node.services.messaging import Notarize, Prove, stamps
from node.services.messaging.history import History, Row
from node.services.post import PATIENCE, Sync


async def prove(task: Task, action: Prove) -> bytes:
    row, awaited = await task.transact(lambda ctx: _subject(ctx, action))
    vouched = []
    if action.credentials:
        given = await asyncio.to_thread(naming.read, action.credentials)
        vouched = await task.transact(lambda ctx: _vouched(ctx, row, action, given))
    if awaited and not action.hide_recipient:
        await task.upkeep(Sync(hurry=False, patience=PATIENCE))  # the receipt may be waiting at our relay
    if await task.transact(lambda ctx: _order_stamps(ctx, row.event, action)):
        try:
            await task.upkeep(Notarize())
        except Unreachable:
            if action.notarize:  # otherwise the proof shows no time, and says so
                raise
    token = await stamps.token(task, row.event, action.tsa)
    proof = await task.transact(lambda ctx: _assemble(ctx, row, action, token, vouched).encode())
    return await _certify(task, proof, action) if action.html else proof


async def _certify(task: Task, proof: bytes, action: Prove) -> bytes:
    from node.proof import certificate
    from node.proof.verify import verify

    verdict = await asyncio.to_thread(verify, proof)
    if verdict.failed:
        problem = f"The proof would not hold, so there is no certificate: {verdict.failed.reason}."
        raise BadInput(problem, "Sync, and try again.", code="not_provable")
    names, relay = ({}, None) if action.hide_names else await task.transact(_labels)
    return certificate.write(proof, verdict, names, None if action.hide_recipient else relay)


def _labels(ctx: Context) -> tuple[dict[str, str], str | None]:
    """What we call people, and a relay of ours that serves the verifier."""
    names = {party.did: party.name for party in ctx.directory.all("contact")} | {ctx.me.did: ctx.me.name}
    return names, next((relay.endpoint for relay in ctx.relays.listed() if relay.notary_key), None)


def _subject(ctx: Context, action: Prove) -> tuple[Row, bool]:
    """The message, and whether a receipt for it may still come."""
    history = History(ctx)
    row = history.find(action.id)
    if not row.signed and row.author is not None:
        hint = "Only messages from Passepartout nodes, and your own, can be proved."
        raise BadInput("That message came from an agent that signs no events.", hint, code="not_provable")
    if (action.reveal_content or action.checkable) and history.content(row.event).text is None:
        hint = "Leave out --reveal and --checkable: sender, recipient and time can still be proved."
        raise NotFound("That message's content was forgotten.", hint, code="forgotten")
    return row, any(delivery.due is not None for delivery in ctx.outbox.of(str(row.event)))


def _vouched(ctx: Context, row: Row, action: Prove, given: dict[str, Credential]) -> list[file.Vouched]:
    def known(did: str) -> KeyLog | None:
        return KeyLog.load(blocks) if (blocks := ctx.dispatch(ReadKeyLog(did))) else None

    author, to = ctx.dag[row.event].body.author, set(History(ctx).content(row.event).to)
    hidden = to - {author} if action.hide_recipient else set()
    return naming.bind(given, {author} | to - hidden, hidden, known, ctx.now)


def _order_stamps(ctx: Context, event: CID, action: Prove) -> bool:
    """Whether a stamp that the proof should show has yet to come."""
    subjects = [event, *(receipt.cid for receipt in History(ctx).receipts(event))]
    if action.notarize:
        stamps.require_notary(ctx)
        for subject in subjects:
            stamps.want(ctx, subject)
    needed = subjects if action.notarize else [event]
    return any(stamps.is_wanted(ctx, subject) and not stamps.get(ctx, subject) for subject in needed)


def _assemble(
    ctx: Context, row: Row, action: Prove, token: file.Token | None, vouched: list[file.Vouched]
) -> file.Proof:
    history, event = History(ctx), ctx.dag[row.event]
    content, author = history.content(row.event), event.body.author
    receipts = [
        file.Received(r.body.by, to_base64(r.block), _key_log(ctx, r.body.by), _timing(ctx, r.cid))
        for r in ([] if action.hide_recipient else history.receipts(row.event))
    ]
    return file.Proof.of(
        sender=file.Sender(author, str(event.cid), to_base64(event.block), _key_log(ctx, author)),
        to=None if action.hide_recipient else file.Shown(to_base64(content.salts["to"]), content.to),
        content=_shown(content) if action.reveal_content else None,
        checkable=_checkable(content) if action.checkable and not action.reveal_content else None,
        time=_timing(ctx, row.event),
        tsa=token,
        receipts=receipts,
        credentials=vouched or UNSET,
    )


def _shown(content: Content) -> dict[str, file.Shown]:
    values = content.values().items()
    return {
        field: file.Shown(to_base64(content.salts[field]), value) for field, value in values if field != "to"
    }


def _checkable(content: Content) -> dict[str, file.Checkable]:
    return {
        field: file.Checkable(to_base64(content.salts[field]), to_base64(digest(content.salts[field], value)))
        for field, value in content.values().items()
        if file.is_checkable(field)
    }


def _key_log(ctx: Context, did: str) -> file.Keys:
    party = ctx.directory.get(did)
    log: KeyLog = party.card.log if party and party.card else ctx.me.card.log
    return file.Keys([str(head) for head in log.heads], [to_base64(block) for block in log.blocks])


def _timing(ctx: Context, subject: CID) -> file.Timing | None:
    found = stamps.get(ctx, subject)
    return file.Timing(to_base64(found[0]), found[1]) if found else None
