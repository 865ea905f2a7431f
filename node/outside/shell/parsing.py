"""A line's syntax tree, from `shfmt --to-json`."""

import os
import re
import subprocess
import sys
from typing import Any

import msgspec

from node.outside.acts import Unclear

MAX_LINE = 200_000  # characters
PATIENCE = 10  # seconds

Tree = dict[str, Any]

# Most lines are only plain words, and need no process to read them.
_PLAIN = re.compile(r"[a-z][\w.-]*(?: [\w./:=,@%+-]+)*", re.ASCII)
_RESERVED = re.compile(
    r"(if|then|elif|else|fi|for|select|while|until|do|done|case|esac|function|time|coproc"
    r"|let|export|declare|typeset|local|readonly|nameref)\b"
)


def parse(line: str) -> list[Tree]:
    """Its statements."""
    if len(line) > MAX_LINE:
        raise Unclear(f"what a line of over {MAX_LINE:,} characters does")
    # shfmt takes a carriage return for a space and bash does not, so they could disagree on what is a comment.
    if re.search("[\0-\x08\r\ud800-\udfff]", line):
        raise Unclear(
            "what a line does that holds a control character, an unknown part or bytes that are not UTF-8"
        )
    if _PLAIN.fullmatch(line) and not _RESERVED.match(line):
        words = [{"Parts": [{"Type": "Lit", "Value": word}]} for word in line.split()]
        return [{"Cmd": {"Type": "CallExpr", "Args": words}}]
    command = [_shfmt(), "--language-dialect=bash", "--to-json"]
    try:
        done = subprocess.run(
            command, input=line.encode(), capture_output=True, timeout=PATIENCE, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unclear(
            f"what the line does, because shfmt (of the package shfmt-py) failed: {error}"
        ) from None
    if done.returncode:
        raise Unclear(
            f"what the line does, as it is not valid bash: {done.stderr.decode(errors='replace')[:200].strip()}"
        )
    if re.search(
        rb'(?m)^\s*"Text": ".*\\n",?$', done.stdout
    ):  # shfmt joins the next line to it, and bash does not
        raise Unclear("what follows a comment that ends in a backslash")
    statements: list[Tree] = msgspec.json.decode(done.stdout).get("Stmts", [])
    return statements


def _shfmt() -> str:
    """The one installed with us. PATH is not searched: the agent may be able to write there."""
    beside = os.path.join(os.path.dirname(sys.executable), "shfmt")
    if os.path.exists(beside):
        return beside
    from importlib import metadata

    try:
        return next(str(file.locate()) for file in metadata.files("shfmt-py") or () if file.name == "shfmt")
    except (metadata.PackageNotFoundError, StopIteration):
        return beside
