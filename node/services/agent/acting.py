"""Running forms as an agent, and keeping the trail of the notes that it has been shown."""

import asyncio
import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from msgspec.structs import replace

from node import lisp
from node.actions import Action
from node.catalogue import Catalogue, plain
from node.context import Principal, Task
from node.errors import BadInput, Denied, NodeError, NotFound
from node.lisp import procedures
from node.services.agent import RunProcedure, Taken
from node.services.memex import memory

LIMITS = lisp.Limits(steps=200_000, calls=25)  # for one form of the model's
PATIENCE = 120  # seconds for it
MAX_RESULT = 4_000  # characters of it that the model is shown
MAX_PROCEDURES = 50  # that it is offered, the newest


def catalogue_of(task: Task) -> Catalogue:
    """Without the agent's own actions, as one inside another would have no bound."""
    return Catalogue.of(task.node.registry).only(lambda entry: not entry.name.startswith("agent."))


async def run_procedure(task: Task, action: RunProcedure) -> Any:
    known = await task.dispatch(memory.Recall(kind="procedure", limit=10**9))
    templates = {each.procedure.name: each.procedure.template for each in known if each.procedure}
    if not (template := templates.get(action.name)):
        hint = "`passepartout memex memory list --kind procedure` lists them."
        raise NotFound(f"You remember no procedure {action.name!r}.", hint)
    parameters = procedures.check(action.name, template)
    if len(parameters) != len(action.arguments):
        usage = f"It takes: {', '.join(parameters) or 'nothing'}."
        raise BadInput(f"{action.name} was given {len(action.arguments)} arguments.", usage)
    principal = task.principal._replace(
        approved=False
    )  # the owner approved a name, and did not see the steps
    names = {f"argument-{place}": value for place, value in enumerate(action.arguments)}
    return await lisp.evaluate(
        f"({template}\n{' '.join(names)})",
        lambda step: task.node.dispatch(principal, step),
        catalogue_of(task),
        names=names,
    )


class Hands:
    """The only way in which `ask` reads or does anything."""

    def __init__(self, task: Task, principal: Principal) -> None:
        self.principal = principal
        self._trail: set[memory.Source] = set()
        self.environment = lisp.Environment(self.call, catalogue_of(task), LIMITS)
        self._task = task
        self._began = time.time()  # by the disk's clock, not the node's
        self._tried: set[str] = set()
        self._done: list[str] = []
        self._denials: list[Denied] = []

    async def may(self, action: Action[Any]) -> bool:
        """By a rule: the model is not asked what it may itself be shown."""
        return await self._task.transact(lambda ctx: ctx.node.permits(ctx, self.principal, action))

    async def call(self, action: Action[Any]) -> Any:
        """Whatever it remembers may have come from anything that it has seen, whether or not it says so."""
        if isinstance(action, memory.Teach) or (isinstance(action, memory.Remember) and not action.to):
            action = replace(action, sources=await asyncio.to_thread(self.sources))
        try:
            result = await self._task.node.dispatch(self.principal, action)
        except Denied as denial:
            self._denials.append(denial)
            raise
        self._done.append(action.declared.name)
        self._trail.update(_notes_in(plain(result)))
        return result

    def sources(self) -> list[memory.Source]:
        """The notes that it has seen. They are known by line, so none may have been edited since."""
        if len(self._trail) > memory.MAX_SOURCES:
            raise BadInput(f"A memory can draw on at most {memory.MAX_SOURCES:,} notes.", "Ask for less.")
        with contextlib.suppress(OSError, ValueError):
            if all(Path(source.file).stat().st_ctime <= self._began for source in self._trail):
                return sorted(self._trail)
        raise BadInput("A note that it read has changed meanwhile.", "Ask again.", code="changed")

    async def learn(self, known: list[memory.Memory]) -> list[str]:
        """Make procedures functions, and say how each is called. One that has been spoilt by hand is left out."""
        offered = []
        for each in known:
            if procedure := each.procedure:
                with contextlib.suppress(BadInput):
                    parameters = procedures.check(procedure.name, procedure.template)
                    await self.environment.evaluate(f"(def {procedure.name} {procedure.template}\n)")
                    offered.append(f"({' '.join([procedure.name, *parameters])}) {each.text}")
        return offered

    async def take(self, form: str) -> Taken:
        """A denial counts as one even if the form caught it."""
        self._done, self._denials = [], []
        outcome: Literal["done", "denied", "failed"] = "failed"
        repairs: list[object] = []
        try:
            if (same := " ".join(form.split())) in self._tried:
                raise BadInput("That was run already, and is not run twice.", "Do something else, or answer.")
            self._tried.add(same)
            async with asyncio.timeout(PATIENCE):
                value = (await lisp.run(self.environment, form, announce=repairs.append)).value
            outcome, result = "done", value if isinstance(value, str) else lisp.show(value, None)
        except TimeoutError:
            result = f"It took more than {PATIENCE} s, and was stopped."
        except Denied as denial:
            self._denials.append(denial)
        except NodeError as error:
            result = f"{error.message} {error.hint}"
        if self._denials:
            outcome, result = "denied", f"{self._denials[0].message} {self._denials[0].hint}"
        return Taken(form, outcome, _cut(result), bool(repairs), self._done.copy())


def _cut(text: str) -> str:
    return (
        text
        if len(text) <= MAX_RESULT
        else f"{text[:MAX_RESULT]}… ({len(text) - MAX_RESULT:,} more characters)"
    )


def _notes_in(value: Any) -> Iterator[memory.Source]:
    """A result names a note by its `file` and `line`."""
    match value:
        case {"file": str(file), "line": int(line)}:
            yield memory.Source(file, line)
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _notes_in(each)
