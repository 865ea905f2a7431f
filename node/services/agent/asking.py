"""The loop. With `steps` forms and `attempts` setbacks at most, the model is asked at most steps + attempts times."""

import asyncio
import shlex

from node import llm
from node.context import OWNER, Principal, Task
from node.errors import BadInput, Denied, NodeError
from node.services.agent import DEFAULT, Answer, AskAgent
from node.services.agent.acting import MAX_PROCEDURES, Hands
from node.services.agent.planning import Planner, usable
from node.services.memex import Retrieve, memory

RECALLED = 8  # memories


async def ask(task: Task, action: AskAgent) -> Answer:
    if not action.text.strip():
        raise BadInput("There is no question.", "Give some text.")
    hands, model = Hands(task, _agent(task.principal, action.agent)), await llm.configured(task)
    answer = Answer(hands.principal.name, "no_answer" if model else "no_model", None, "", [])
    if not await _retrieve(hands, action, answer):
        refusal = Denied(f"No rule lets {answer.agent} read your notes.", _how_to_permit(answer.agent))
        answer.notices.append(f"{refusal.message} {refusal.hint}")
        if not model and (action.agent or task.principal.name != OWNER.name):
            raise refusal
        if not model:  # the owner is the only reader
            answer.notices.append("This is what you may see yourself.")
            await _retrieve(Hands(task, task.principal), action, answer)
    if not model:
        answer.notices.append(
            "No model is set, so nothing was planned or done. `config` sets llm.url and llm.model."
        )
        return answer
    try:
        answer.answer = await _work(hands, await _planner(task, hands, model, action, answer), action, answer)
        answer.outcome = "answered"
    except llm.NoAnswer as error:
        answer.notices.append(f"{error.message} {error.hint}")
    if action.remember:
        await _write_back(task, hands, action, answer)
    return answer


def _agent(caller: Principal, name: str | None) -> Principal:
    """An approval of the question is none of the steps, which the owner did not see."""
    named = None if name is None else Principal.agent(name)
    if caller.name == OWNER.name:
        return named or Principal.agent(DEFAULT)
    if not caller.name.startswith("agent:") or (named and named.name != caller.name):
        raise Denied("Only the owner may ask as another agent.", "Leave out `agent`.")
    return caller._replace(approved=False)


async def _retrieve(hands: Hands, action: AskAgent, answer: Answer) -> bool:
    """Whether it may read notes at all."""
    if await hands.may(recall := memory.Recall(action.text, limit=RECALLED)):
        answer.recalled = [_worded(each) for each in await hands.call(recall) if not each.procedure]
    if may := await hands.may(retrieve := Retrieve(action.text, action.tokens)):
        answer.found = (await hands.call(retrieve)).text
    return may


async def _planner(task: Task, hands: Hands, model: llm.Model, action: AskAgent, answer: Answer) -> Planner:
    recall = memory.Recall(kind="procedure", limit=MAX_PROCEDURES)
    procedures = await hands.learn(await hands.call(recall)) if await hands.may(recall) else []
    policy, now = await task.transact(lambda ctx: (ctx.decisions.in_force()[0], ctx.now))
    actions = usable(hands.environment.catalogue, hands.principal, policy)
    given = {"notes": answer.found, "memories": answer.recalled, "procedures": procedures}
    return Planner(model, actions, now, **given, request=action.text)


async def _work(hands: Hands, planner: Planner, action: AskAgent, answer: Answer) -> str:
    setbacks, steps = 0, answer.steps
    while len(steps) < action.steps and setbacks < action.attempts:
        move = await planner.plan(steps)
        if not move.form:
            return move.answer or await _concluded(planner, answer)
        steps.append(await hands.take(move.form))
        if steps[-1].outcome != "done" and (setbacks := setbacks + 1) < action.attempts:
            steps[-1].lesson = await planner.reflect(steps)
    if steps:
        limit = f"setbacks ({setbacks})" if setbacks == action.attempts else f"steps ({len(steps)})"
        answer.notices.append(f"The agent was stopped at its limit of {limit}.")
    return await _concluded(planner, answer)


async def _concluded(planner: Planner, answer: Answer) -> str:
    if not (text := await planner.conclude(answer.steps)):
        raise llm.NoAnswer("it said nothing")
    return text


async def _write_back(task: Task, hands: Hands, action: AskAgent, answer: Answer) -> None:
    """Into working memory only: the model's words last if they are of use again, or if it asks to remember them."""
    steps = [memory.Step(step.form, step.outcome, step.result, step.repaired) for step in answer.steps]
    shown = "\n".join([answer.found, *answer.recalled]).strip()
    episode = memory.Episode(action.text, shown, steps, answer.answer)
    told: list[tuple[str, memory.Told]] = [
        (step.lesson, "reflection") for step in answer.steps if step.lesson
    ]
    if answer.answer:
        told.append((f"Asked: {action.text}\nAnswered: {answer.answer}"[: memory.MAX_TEXT], "episodic"))
    try:
        sources = await asyncio.to_thread(hands.sources)
        await task.upkeep(memory.RecordEpisode(answer.agent.removeprefix("agent:"), episode, sources))
        for text, kind in told:
            if await hands.may(remember := memory.Remember(text, kind=kind, working=True)):
                await hands.call(remember)
                answer.remembered = True
    except NodeError as error:
        answer.notices.append(f"It could not remember this: {error.message}")


def _worded(known: memory.Memory) -> str:
    return f"({known.kind}{', disputed' if known.conflicts else ''}) {known.text}"


def _how_to_permit(agent: str) -> str:
    memories = "--action memory.recall --action memex.remember"
    return f"To let it: passepartout gate allow {shlex.quote(agent)} --notes {memories}"
