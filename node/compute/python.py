"""Turns a Python script into a job: checks it, and pairs it with the guest, which is CPython for WebAssembly.

One guest serves every script. No two builds of it are alike (each draws its own secret for `hash`), so the requester
builds it once, keeps it, and sends it by CID like any module. A provider needs nothing but wasmtime.
"""

import fcntl
import hashlib
import importlib.metadata
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from node import extras
from node.compute.python_check import check_script
from node.errors import HomeTrouble, disk_full, is_disk_full

SOURCES = Path(__file__).with_name("python-guest")
BUILD_SECONDS = 600


def prepare_script(name: str, source: bytes) -> tuple[bytes, bytes]:
    """The guest and the script for it. The first call on a machine builds the guest, which takes some seconds."""
    check_script(name, source)
    return guest(_user_cache()), source


def is_built() -> bool:
    """Whether `prepare_script` will be quick."""
    return any((_user_cache() / _recipe()).glob("*.wasm"))


def guest(cache: Path) -> bytes:
    """The guest that is kept in `cache`, built first if it is missing or damaged."""
    folder = cache / _recipe()
    try:
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # two builds would give one script two identities
            return _kept(folder) or _build(folder)
    except OSError as error:
        if is_disk_full(error):
            raise disk_full() from None
        hint = "Check its permissions, or name another folder in XDG_CACHE_HOME."
        raise HomeTrouble(f"Cannot keep the Python guest in {cache}: {error.strerror}.", hint) from None


def _user_cache() -> Path:
    import platformdirs

    return platformdirs.user_cache_path("passepartout") / "python"


def _recipe() -> str:
    """A name for everything that a build depends on."""
    try:
        version = importlib.metadata.version("componentize-py")
    except importlib.metadata.PackageNotFoundError:
        message = "Python jobs need componentize-py, though their providers do not."
        raise extras.missing("python", message, code="missing_extra") from None
    return f"{version}-{_digest(b''.join(path.read_bytes() for path in _sources()))}"


def _sources() -> list[Path]:
    return [SOURCES / "job.wit", *sorted(SOURCES.glob("*.py"))]


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:24]


def _kept(folder: Path) -> bytes | None:
    for path in folder.glob("*.wasm"):
        if _digest(module := path.read_bytes()) == path.stem:
            return module
        path.unlink()
    return None


def _build(folder: Path) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        work = Path(scratch)
        for path in _sources():
            shutil.copy(path, work)
        _componentize(work)
        module = (work / "guest.wasm").read_bytes()
    (folder / f"{_digest(module)}.wasm").write_bytes(module)  # if this is cut short, the name gives it away
    return module


def _componentize(work: Path) -> None:
    # The builder searches the current environment's packages. It is shown an empty one, so that the guest, which
    # goes to other people, holds nothing of this machine.
    (work / "empty/lib/site-packages").mkdir(parents=True)
    environment = os.environ | {"VIRTUAL_ENV": str(work / "empty"), "RUST_BACKTRACE": "0"}
    command = [sys.executable, "-P", "-c", "import componentize_py; componentize_py.script()"]
    command += ["--quiet", "--wit-path", "job.wit", "componentize", "guest", "--output", "guest.wasm"]
    try:
        subprocess.run(
            command,
            cwd=work,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=BUILD_SECONDS,
            check=True,
        )
    except subprocess.SubprocessError as error:
        said = (getattr(error, "stderr", None) or b"").decode(errors="replace").strip()
        cause = said.splitlines()[-1].strip() if said else "the builder was stopped"
        again = extras.install_command("--force-reinstall", *extras.requirements("python"))
        hint = f"Try again. If it fails again, reinstall with: {again}"
        raise HomeTrouble(f"The Python guest could not be built: {cause}.", hint, code="guest") from error
