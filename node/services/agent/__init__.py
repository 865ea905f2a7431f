"""The agent: it retrieves, plans, acts, reflects and writes back. docs/agent.md is the manual.

Whoever asks, every step is an action of `agent:NAME`'s. So what the model reads and does is bounded by the gate,
and not by its instructions, which any note or message may contradict.
"""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from node.actions import Action, Service

DEFAULT = "assistant"
MAX_QUESTION = 2_000  # characters

service = Service("agent", __name__)


class Taken(Struct):
    """One form that the model wrote, and what came of it."""

    form: str
    outcome: Literal["done", "denied", "failed"]
    result: str  # as the model was shown it
    repaired: bool
    actions: list[str]  # those that were done, even if a later one was not
    lesson: str | None = None  # what the model made of a setback


class Answer(Struct):
    agent: str
    outcome: Literal["answered", "no_model", "no_answer"]
    answer: str | None
    found: str  # the notes that were retrieved, in Org
    recalled: list[str]
    steps: list[Taken] = field(default_factory=list)
    remembered: bool = False
    notices: list[str] = field(default_factory=list)


@service.action("agent.ask", "write", "asking:ask")
class AskAgent(Action[Answer]):
    """Have an agent answer a question or do a task. Only the owner may name an agent other than the caller."""

    text: Annotated[str, Meta(max_length=MAX_QUESTION)]
    agent: str | None = None
    steps: Annotated[int, Meta(ge=0, le=50)] = 8
    attempts: Annotated[int, Meta(ge=1, le=10)] = 3
    tokens: Annotated[int, Meta(ge=100, le=30_000)] = 3_000
    remember: bool = True


@service.action("agent.run", "write", "acting:run_procedure")
class RunProcedure(Action[Any]):
    """Run a procedure that you remember, with these arguments in order. The gate judges each of its steps."""

    name: Annotated[str, Meta(max_length=64)]
    arguments: list[Any] = field(default_factory=list)
