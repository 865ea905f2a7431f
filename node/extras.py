"""How to install what is missing, in words that work wherever this copy came from.

The command names the packages themselves and this very interpreter. So it needs no checkout or wheel, it cannot land
in another environment, and it never asks an index for a package called passepartout, which is not ours there.
"""

import importlib.metadata
import importlib.util
import re
import shlex
import sys
from pathlib import Path

from node.errors import BadInput


def missing(extra: str, message: str, *, code: str | None = None) -> BadInput:
    hint = f"Install the extra passepartout[{extra}] with: {install_command(*requirements(extra))}"
    return BadInput(message, hint, code=code)


def requirements(extra: str) -> list[str]:
    listed = (line.partition(";") for line in importlib.metadata.requires("passepartout") or ())
    return [wanted.strip() for wanted, _, marker in listed if re.search(f"extra == .{extra}.", marker)]


def install_command(*arguments: str) -> str:
    return shlex.join([*_installer(), *arguments])


def _installer() -> list[str]:
    environment = Path(sys.prefix)
    if (environment / "pipx_metadata.json").exists():
        return ["pipx", "runpip", environment.name, "install"]
    if importlib.util.find_spec("pip"):
        return [sys.executable, "-m", "pip", "install"]
    if (importlib.metadata.distribution("passepartout").read_text("INSTALLER") or "").strip() == "uv":
        return ["uv", "pip", "install", "--python", sys.executable]
    return ["pip", "--python", sys.executable, "install"]
