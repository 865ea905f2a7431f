"""What can go wrong for a user. Each error names its cause, carries a hint, and fixes the exit status."""

import errno
import os
from typing import ClassVar


class NodeError(Exception):
    """`code` is stable and meant for programs; `message` and `hint` are for people."""

    status: ClassVar[int] = 70
    code = "internal"

    def __init__(self, message: str, hint: str = "", *, code: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        if code:
            self.code = code


class NotFound(NodeError):
    """There is no such contact, message or setting."""

    status = 1
    code = "not_found"


class BadInput(NodeError):
    """The request cannot be right, whatever the state of the node."""

    status = 2
    code = "bad_input"


class Denied(NodeError):
    """The gate, here or at the peer, said no."""

    status = 3
    code = "denied"


class Unreachable(NodeError):
    """A relay or a peer did not answer in time."""

    status = 4
    code = "unreachable"


class HomeTrouble(NodeError):
    """The home is missing, damaged or busy, or the disk is full."""

    status = 5
    code = "home"


BY_STATUS = {kind.status: kind for kind in NodeError.__subclasses__()}


def disk_full() -> HomeTrouble:
    hint = "Free some space and run the command again. Nothing that was stored is lost."
    return HomeTrouble("The disk is full.", hint, code="disk_full")


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def file_trouble(error: OSError, doing: str) -> NodeError:
    """Explain a failure on a file that the user named. `doing` is like "read notes.txt"."""
    if is_disk_full(error):
        return disk_full()
    return BadInput(f"Cannot {doing}: {error.strerror or error}.", "Check the path and its permissions.")


def about_proxies() -> str:
    """More for the hint when a relay cannot be reached, with a space before it; or nothing."""
    if not any(map(os.environ.get, ("HTTPS_PROXY", "https_proxy"))):
        return ""
    return " HTTPS_PROXY is set, but a node uses no proxy: it must reach its relay directly."


def bad_invitation(cause: Exception) -> BadInput:
    hint = "Copy the whole link, to its very end, and put it in quotes; or ask for a new one."
    return BadInput(f"That invitation cannot be used: {cause}.", hint, code="bad_invitation")
