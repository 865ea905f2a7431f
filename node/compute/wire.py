"""What an engine and a worker say to each other: one request and one reply, each in msgpack after its length.

A worker has run a stranger's code, so its reply is bounded and read as data.
"""

import struct

import msgspec

from node.compute.job import MAX_OUTPUT, Limits, Outcome

LENGTH = struct.Struct("!I")
MAX_REPLY = MAX_OUTPUT + (1 << 20)
COMPILE_SECONDS = 300


class Compile(msgspec.Struct, tag=True):
    """Write machine code to the file `compiled`. The reply is None, or why that cannot be done."""

    module: bytes
    component: bool
    compiled: bytes

    @property
    def seconds(self) -> float:
        return COMPILE_SECONDS


class Run(msgspec.Struct, tag=True):
    """Run the machine code in the file `compiled`. The reply is the outcome, or None if the file will not load."""

    compiled: bytes
    stdin: bytes
    limits: Limits
    script: bytes | None

    @property
    def seconds(self) -> float:
        return self.limits.seconds


requests: msgspec.msgpack.Decoder[Compile | Run] = msgspec.msgpack.Decoder(Compile | Run)
replies: msgspec.msgpack.Decoder[Outcome | None] = msgspec.msgpack.Decoder(Outcome | None)


def framed(message: Compile | Run | Outcome | None) -> bytes:
    body = msgspec.msgpack.encode(message)
    return LENGTH.pack(len(body)) + body
