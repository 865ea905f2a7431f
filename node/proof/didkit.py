"""Having didkit check a linked-data proof.

It runs in a process of its own: making a graph canonical can take for ever, and a stranger chose the graph.
It has only the contexts that it was built with, and is never asked for a status list, so it fetches nothing.
"""

import importlib.util
import subprocess
import sys

import msgspec

from dag.errors import Invalid
from identity.credential import Unsupported
from node.errors import BadInput

PATIENCE = 20  # seconds

_PROGRAM = """
import asyncio, json, os, sys, didkit

async def check():
    try:
        answer = await didkit.verify_credential(sys.stdin.buffer.read().decode(), "{}")
    except didkit.DIDKitException as error:
        answer = json.dumps({"checks": [], "errors": [str(error)]})
    sys.stdout.buffer.write(answer.encode())
    sys.stdout.flush()
    os._exit(0)  # its threads do not always survive the interpreter's shutdown

asyncio.run(check())
"""


class _Answer(msgspec.Struct):
    checks: list[str]
    errors: list[str]


def check(credential: bytes) -> None:
    if not importlib.util.find_spec("didkit"):
        from node import extras

        message = "That is a linked-data credential, which takes didkit to check."
        if sys.version_info >= (3, 13):
            hint = (
                "didkit has no build for this Python. Install passepartout[didkit] under Python 3.11 or 3.12."
            )
            raise BadInput(message, hint, code="needs_didkit")
        raise extras.missing("didkit", message, code="needs_didkit")
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-c", _PROGRAM], input=credential, capture_output=True, timeout=PATIENCE
        )
        answer = msgspec.json.decode(done.stdout, type=_Answer)
    except subprocess.TimeoutExpired:
        raise Unsupported(f"didkit did not finish with it in {PATIENCE} seconds") from None
    except msgspec.DecodeError:
        raise Unsupported("didkit failed on it") from None
    said = "; ".join(answer.errors)[:300]
    if "unknown context" in said.lower() or "loading remote context" in said.lower():
        raise Unsupported("it names a JSON-LD context that didkit does not carry, and none is fetched")
    if answer.errors or "proof" not in answer.checks:
        raise Invalid(f"its proof does not hold ({said})")
