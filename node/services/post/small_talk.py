"""Pings, feature queries and problem reports."""

from identity.didcomm import Message, protocols
from node.context import Context
from node.services.post import Complain, Ping, Pong, Problem, QueryFeatures

MAX_REASON = 300  # characters


def ping(ctx: Context, action: Ping) -> None:
    if action.response_requested:
        ctx.reply(protocols.reply(ctx.letter.message, Pong.TYPE, {}))


def pong(ctx: Context, action: Pong) -> None:
    ctx.outbox.answered(ctx.letter.message.thid or "", ctx.peer.id, ctx.letter.device, "answer")


def disclose(ctx: Context, action: QueryFeatures) -> None:
    spoken = sorted({kind.rpartition("/")[0] for kind in ctx.node.registry.inbound})
    ctx.reply(protocols.disclose(ctx.letter.message, spoken))


def complain(ctx: Context, action: Complain) -> None:
    body = {"code": "e.m.trust" if action.denied else "e.m.msg", "comment": action.reason[:MAX_REASON]}
    report = Message(type=Problem.TYPE, pthid=action.thread, body=body)
    ctx.queue(ctx.directory[action.party], report, "relayed", action.device)


def problem(ctx: Context, action: Problem) -> None:
    if action.code.startswith("e."):  # the others are warnings
        said = " ".join(str(action.comment or action.code)[:MAX_REASON].split())
        ctx.outbox.refuse(
            ctx.letter.message.pthid or "", ctx.peer.id, ctx.letter.device, f"They said: {said}"
        )
