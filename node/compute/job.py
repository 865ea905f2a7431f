"""What a job may use, and how it can end. Nothing here loads wasmtime."""

from dataclasses import dataclass
from typing import Literal

from node.errors import BadInput

WASMTIME = "51.0.0"

# Two nodes agree on a job's output and fuel only if they share a profile. The last part stands for the settings in
# `sandbox.py` and the rules in `world.py` and `wasi.py`: raise it with any change that a job could notice.
PROFILE = f"wasmtime-{WASMTIME}/passepartout-1"

PAGE = 1 << 16
MAX_FUEL = 10**13
MAX_MEMORY = 2 << 30
MAX_OUTPUT = 64 << 20
MAX_INPUT = 64 << 20
MAX_MODULE = 64 << 20
MAX_SCRIPT = 1 << 20
MAX_STDERR = 16 << 10  # the end is kept, since that is where a job says why it failed

Status = Literal[
    "ok",
    "failed",
    "trap",
    "out-of-fuel",
    "out-of-memory",
    "too-much-output",
    "invalid",
    "stack-overflow",
    "timeout",
]
INCONCLUSIVE: frozenset[Status] = frozenset({"stack-overflow", "timeout"})


@dataclass(frozen=True, slots=True)
class Limits:
    """Fuel is about one for each WebAssembly instruction. Memory and output are in bytes."""

    fuel: int = 10**10
    memory: int = 256 << 20
    output: int = 16 << 20

    def __post_init__(self) -> None:
        ranges = ("fuel", 1, MAX_FUEL), ("memory", PAGE, MAX_MEMORY), ("output", 0, MAX_OUTPUT)
        for name, least, most in ranges:
            if not least <= (given := getattr(self, name)) <= most:
                hint = f"Choose from {least:,} to {most:,}."
                raise BadInput(f"{given:,} cannot be a job's limit on {name}.", hint)

    @property
    def seconds(self) -> float:
        """The wall time allowed: enough to burn the fuel on a machine some fifty times slower than most."""
        return 30 + self.fuel / 5e7


@dataclass(frozen=True, slots=True)
class Program:
    """A module in binary form and, if that is the Python guest, the script for it to run."""

    module: bytes
    script: bytes | None = None


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a run ended. `exit_code` is 0 unless the job itself gave another; `detail` is a sentence for people."""

    status: Status
    exit_code: int = 0
    output: bytes = b""
    stderr: bytes = b""
    fuel: int = 0
    detail: str = ""

    @property
    def conclusive(self) -> bool:
        """Whether every honest node must end the same way. Trouble on the host counts as a timeout."""
        return self.status not in INCONCLUSIVE
