"""`repl` and `mcp`: every action by name, for a person or a script, and for another agent."""

import asyncio
import functools
import importlib.util
import os
import sys
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Future
from threading import Thread
from typing import Any, BinaryIO

import click

from node import extras, lisp
from node.catalogue import Catalogue
from node.cli import session, shell
from node.client import Client
from node.errors import BadInput, NodeError, file_trouble
from node.home import Home
from node.lisp.notation import MAX_TEXT, Opened
from node.services.oracle import Mended


@click.command(cls=shell.Command)
@click.argument("forms", nargs=-1)
@session.acting("owner")
@click.option("--keep-going", is_flag=True, help="Do not stop a script at its first error.")
def repl(forms: Sequence[str], agent: str | None, keep_going: bool) -> int:
    """Evaluate s-expressions in which every action is a function: FORMS, a script on standard input, or what you type.

    \b
    passepartout repl '(-> (memex.search "tides") (map :title))'
    passepartout repl '(help)'
    """

    async def work() -> int:
        async with Client.open(shell.chosen_home(), session.ask_passphrase, agent=agent) as client:
            environment = lisp.Environment(client.lasting_call)
            if forms or not shell.interactive():
                return await _script(environment, _each(forms) if forms else _piped(), keep_going)
            from node.cli.repl_terminal import Terminal

            await Terminal(environment, agent).converse(answer)
            return 0

    return session.run_alone(work())


async def answer(environment: lisp.Environment, text: str, approve: lisp.Approve | None = None) -> None:
    """Run one text and print its value, which is then `it`."""
    outcome = await lisp.run(environment, text, approve, _announce)
    if outcome.value is not None:
        environment.defined["it"] = outcome.value
    shell.emit(outcome, lambda _: _lines(outcome.value))


def _lines(value: Any) -> list[str]:
    return [] if value is None else [value.removesuffix("\n") if isinstance(value, str) else lisp.show(value)]


def _announce(mended: Mended) -> None:
    shell.note(f"Repaired{' by the model' * (mended.tier == 2)}: {mended.text.strip()}")
    for line in mended.diagnostics:
        shell.note(f"  {shell.one_line(line)}")


async def _script(environment: lisp.Environment, texts: AsyncIterator[str], keep_going: bool) -> int:
    status = 0
    async for text in texts:
        try:
            await answer(environment, text)
        except NodeError as error:
            if not keep_going:
                raise
            shell.report(error, as_json=shell.wants_json())
            status = status or error.status
    return status


async def _each(forms: Sequence[str]) -> AsyncIterator[str]:
    for form in forms:
        yield form


async def _piped() -> AsyncIterator[str]:
    """Each text as soon as its last line is in, so that a program can converse through a pipe."""
    text, opened = "", Opened()
    async for line in _input_lines():
        if text or line.strip()[:1] not in ("", ";"):
            text, opened = text + line, opened.after(line)
        if text and (not opened or len(text) > MAX_TEXT):
            yield text
            if opened:  # the rest of it must not be taken for forms
                return
            text = ""
    if text:
        yield text


async def _input_lines() -> AsyncIterator[str]:
    stream, encoding = os.fdopen(sys.stdin.fileno(), "rb", closefd=False), "utf-8-sig"
    while line := await _next_line(stream):
        if len(line) > MAX_TEXT:
            raise BadInput(
                f"A line is longer than {MAX_TEXT:,} bytes.", "Send it in parts.", code="too_large"
            )
        try:
            yield line.decode(encoding).replace("\r\n", "\n")
        except UnicodeDecodeError:
            raise BadInput("The input is not UTF-8 text.", "Convert it to UTF-8.") from None
        encoding = "utf-8"


async def _next_line(stream: BinaryIO) -> bytes:
    """In a thread that nothing waits for at exit, on a stream whose lock the interpreter will not want then."""
    line: Future[bytes] = Future()
    line.set_running_or_notify_cancel()

    def read() -> None:
        try:
            line.set_result(stream.readline(MAX_TEXT + 1))
        except OSError as error:
            line.set_exception(file_trouble(error, "read the input"))

    Thread(target=read, daemon=True).start()
    return await asyncio.wrap_future(line)


@click.command(cls=shell.Command)
@session.acting("agent:mcp")
@click.option("--read-only", is_flag=True, help="Offer only actions that read.")
@click.option(
    "--only", multiple=True, metavar="NAME", help="Offer only this action, or a group like memex. Repeatable."
)
@click.option("--all", "everything", is_flag=True, help="List every tool, permitted or not.")
def mcp(agent: str, read_only: bool, only: Sequence[str], everything: bool) -> None:
    """Serve the actions to another agent, over the Model Context Protocol on standard input and output.

    The tools listed are the everyday ones, and any other that a rule permits. The agent can do nothing until you permit
    it, for example:

    \b
    passepartout gate allow agent:mcp --notes
    """
    if not importlib.util.find_spec("mcp"):
        raise extras.missing("mcp", "The MCP server is not installed.", code="no_extra")
    from node import mcp_server

    catalogue = mcp_server.offered(Catalogue.of(), read_only=read_only, only=only)

    async def work() -> None:
        async with Client.open(shell.chosen_home(), session.ask_passphrase, agent=agent) as client:
            if sys.stdin.isatty():
                shell.note(f"Waiting for an MCP client, as agent:{agent}. Ctrl-D stops.")
            of_use = functools.partial(mcp_server.of_use, Home(shell.chosen_home()), agent)
            await mcp_server.serve(client.lasting_call, catalogue, None if only or everything else of_use)

    session.run_alone(work())
