from node.consulting import consult
from node.context import Context, Task
from node.gate import Decision, Request
from node.outside.judging import Judge, Verdict, not_understood
from node.outside.reach import Reach, reach
from node.services.outside import CheckActs, FindReach
from node.state.decisions import entry
from node.state.private import private_paths


async def check(task: Task, action: CheckActs) -> Verdict:
    def begin(ctx: Context) -> Verdict | list[Request]:
        if action.unclear:
            return _logged(ctx, *not_understood(action.principal, action.unclear))
        judged = _judge(ctx, action).settling(action.acts)
        if judged[0][1].permit and judged[0][1].layer == "default":  # there is nothing to ask about
            return _logged(ctx, *judged[0])
        return [request for request, _ in judged]

    if isinstance(requests := await task.transact(begin), Verdict):
        return requests
    ruling = await consult(task, requests, action.subject, spend=action.spend, repaired=action.repaired)
    return Verdict.of(ruling.request, ruling.decision, ruling.seq, ruling.pending)


def find_reach(ctx: Context, action: FindReach) -> Reach:
    return reach(_judge(ctx, action), action.acts, action.programs)


def _judge(ctx: Context, action: CheckActs | FindReach) -> Judge:
    private = private_paths(ctx.node.home, ctx.db)
    return Judge(ctx.decisions.in_force().policy, action.principal, action.user, private)


def _logged(ctx: Context, request: Request, decision: Decision) -> Verdict:
    ctx.decided.append(entry(ctx.now, request, decision, ctx.decisions.in_force().digest))
    return Verdict.of(request, decision, ctx.decisions.last_seq() + len(ctx.decided))
