"""A long history does not pour onto a terminal, and a program still gets all of it."""

import asyncio
import contextlib
import os
import pty

import pytest

from tests.node.commands import User
from tests.scale.homes import Size, populate


def on_a_terminal(user, *arguments):
    screen, terminal = pty.openpty()
    with (
        user.start(*arguments, stdout=terminal, stderr=terminal),
        os.fdopen(screen, "rb", buffering=0) as shown,
    ):
        os.close(terminal)
        output = b""
        with contextlib.suppress(OSError):  # which is how Linux ends it
            while more := shown.read(1 << 16):
                output += more
    return output.decode()


@pytest.mark.long
@pytest.mark.parametrize(("command", "count"), [(["log", "p0"], 2_079), (["inbox", "--all"], 1_049)])
async def test_a_terminal_gets_the_last_thousand(alice, command, count):
    await populate(alice, Size(2_100, 1, 2), apart=1)
    shown = await asyncio.to_thread(on_a_terminal, User(alice.folder), *command)
    assert shown.count("Message ") == 1_000
    assert "Raise --limit" in shown
    assert len(await asyncio.to_thread(User(alice.folder).json, *command)) == count
