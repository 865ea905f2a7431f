"""Pings, feature queries and problem reports."""

from msgspec.structs import asdict

from identity.didcomm import Message, problems, protocols
from identity.didcomm.naming import our_id
from node.context import Context
from node.services.post import Complain, Ping, Pong, Problem, QueryFeatures

MAX_REASON = 300  # characters


def ping(ctx: Context, action: Ping) -> None:
    if action.response_requested:
        ctx.reply(protocols.reply(ctx.letter.message, Pong.TYPE, {}))


def pong(ctx: Context, action: Pong) -> None:
    ctx.outbox.answered(our_id(ctx.letter.message.thid), ctx.peer.id, ctx.letter.device, "answer")


def disclose(ctx: Context, action: QueryFeatures) -> None:
    spoken = sorted({kind.rpartition("/")[0] for kind in ctx.node.registry.inbound})
    ctx.reply(protocols.disclose(ctx.letter.message, spoken, ["from_prior", "passepartout"]))


def complain(ctx: Context, action: Complain) -> None:
    party, reason = ctx.directory[action.party], action.reason[:MAX_REASON]
    code, comment = ("e.m.trust", "Not allowed: {1}") if action.denied else ("e.m.msg", "Bad message: {1}")
    # Some nodes show the comment and nothing else, so for a node the reason stands there.
    said = {"comment": reason} if party.card else {"comment": comment, "args": [reason]}
    ack = [action.about or action.thread]
    report = Message(type=Problem.TYPE, pthid=action.thread, ack=ack, body={"code": code, **said})
    ctx.queue(party, report, "relayed", action.device)


def problem(ctx: Context, action: Problem) -> None:
    if action.code.startswith("e."):  # the others are warnings
        words = str(action.comment) if ctx.peer.card and action.comment else problems.in_words(asdict(action))
        reason, report = f"They said: {' '.join(words[:MAX_REASON].split())}", ctx.letter.message
        if ctx.letter.device:
            ctx.outbox.refuse(our_id(report.pthid), ctx.peer.id, ctx.letter.device, reason)
        else:  # `pthid` names only the first message of a thread, and `ack` ends with the one at fault
            ctx.outbox.disputed(our_id(report.ack[-1] if report.ack else report.pthid), ctx.peer.id, reason)
