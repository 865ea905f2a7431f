"""`repl` at a terminal: editing, completion and approvals. History stays in memory, as a form may hold a secret."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Iterator

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from node.cli import shell
from node.errors import NodeError
from node.lisp import Approve, Environment
from node.lisp.completion import complete, usage
from node.lisp.notation import Opened

Answer = Callable[[Environment, str, Approve], Awaitable[None]]


class Terminal(Completer):
    def __init__(self, environment: Environment, agent: str | None) -> None:
        self._environment = environment
        keys = KeyBindings()
        keys.add("enter")(_enter)
        self._editor: PromptSession[str] = PromptSession(
            f"agent:{agent}> " if agent else "> ",
            multiline=True,
            key_bindings=keys,
            completer=self,
            complete_while_typing=False,
            bottom_toolbar=self._usage,
        )

    async def converse(self, answer: Answer) -> None:
        shell.note("(help) explains, Tab completes, and Ctrl-D leaves.")
        while True:
            try:
                text = (await self._editor.prompt_async()).strip()
            except KeyboardInterrupt:
                continue
            except EOFError:
                return
            if text.strip("()") in ("exit", "quit"):
                return
            await _survive(answer(self._environment, "(help)" if text == "help" else text, _approve))

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterator[Completion]:
        typed, offers = complete(self._environment, document.text_before_cursor)
        return (Completion(offer.word, -len(typed), display_meta=offer.help) for offer in offers)

    def _usage(self) -> str:
        return usage(self._environment, self._editor.default_buffer.document.text_before_cursor)


def _enter(event: KeyPressEvent) -> None:
    """Take the chosen completion; or go on with an open form, unless the line is empty; or submit."""
    buffer = event.current_buffer
    opened = Opened().after(buffer.text)
    if buffer.complete_state and buffer.complete_state.current_completion:
        buffer.complete_state = None
    elif opened and buffer.document.current_line.strip():
        buffer.insert_text("\n" + ("" if opened.string else "  " * opened.forms))
    else:
        buffer.validate_and_handle()


async def _survive(work: Awaitable[None]) -> None:
    """An error or Ctrl-C ends the form, and not the session."""
    task, loop = asyncio.ensure_future(work), asyncio.get_running_loop()
    loop.add_signal_handler(signal.SIGINT, task.cancel)
    try:
        await asyncio.wait([task])
    finally:
        loop.remove_signal_handler(signal.SIGINT)
    if task.cancelled():
        shell.note("Interrupted. What was done by then stays done.")
    elif isinstance(error := task.exception(), NodeError):
        shell.report(error, as_json=False)
    elif error:
        shell.note(f"Something unexpected happened: {error!r}. This is a bug.")


async def _approve(call: str) -> bool:
    shell.note(f"The repaired form would do: {call}")
    try:
        typed: str = await PromptSession[str]().prompt_async("Do it? [y/N] ", handle_sigint=False)
    except (EOFError, KeyboardInterrupt):
        return False
    return typed.strip().lower() in ("y", "yes")
