"""Running ACL2 so that its silence is never taken for a proof.

ACL2 exits with 0 whatever happens, and if it falls into raw Lisp it accepts any theorem without a word. So
nothing that it prints is believed. Books are certified in a new folder, each must leave its certificate, and
the answer is read from a file that only ACL2's own loop can write.
"""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from dag.errors import Invalid

VARIABLE = "ACL2"  # names the executable, as in ACL2's own build scripts
TIMEOUT = 600  # seconds for one run; each proof is bounded in steps as well

BOOKS = Path(__file__).with_name("books")

_WRITE_ANSWER = """
(mv-let (channel state) (open-output-channel "answer" :object state)
  (pprogn (print-object$ {} channel state) (close-output-channel channel state)))
"""


class Acl2Error(Invalid):
    """ACL2 is absent, or did not do its work. This says nothing about the policy."""

    def __init__(self, message: str, hint: str) -> None:
        super().__init__(message)
        self.hint = hint


def executable() -> Path | None:
    """Debian's image comes before its `acl2` script, which falls into raw Lisp without the community books."""
    if chosen := os.environ.get(VARIABLE):
        found = shutil.which(chosen)
    else:
        found = max(map(str, Path("/usr/lib").glob("acl2*/saved_acl2")), default=None) or shutil.which("acl2")
    return Path(found).absolute() if found else None


def certify(shipped: Sequence[str], events: Sequence[str], answer: str) -> list[str]:
    """Certify the shipped books in order, then a book of `events`. Give the value of `answer`, a list of atoms."""
    names = [*shipped, "policy"]
    script = " (u)\n".join(f'(certify-book "{name}" 0 nil)' for name in names) + _WRITE_ANSWER.format(answer)
    with TemporaryDirectory(prefix="passepartout-acl2-") as temporary:
        folder = Path(temporary)
        for name in shipped:
            shutil.copyfile(BOOKS / f"{name}.lisp", folder / f"{name}.lisp")
        book = "\n".join(['(in-package "ACL2")', *events])
        (folder / "policy.lisp").write_bytes(book.encode(errors="surrogatepass"))
        transcript = _run(script, folder)
        for name in names:
            if not (folder / f"{name}.cert").exists():
                raise untrusted(f"ACL2 did not certify the book `{name}`", transcript)
        written = (folder / "answer").read_text("latin-1").strip() if (folder / "answer").exists() else ""
    if written != "NIL" and not (written.startswith("(") and written.endswith(")")):
        raise untrusted("ACL2 gave no answer", transcript)
    return [] if written == "NIL" else written[1:-1].split()


def _run(script: str, folder: Path) -> str:
    if (program := executable()) is None:
        raise Acl2Error(
            "ACL2 was not found.",
            f"Install it (`apt install acl2`), or set {VARIABLE} to the path of its executable.",
        )
    (folder / "no-books").mkdir()
    environment = {**os.environ, "ACL2_SYSTEM_BOOKS": str(folder / "no-books"), "ACL2_CUSTOMIZATION": "NONE"}
    try:
        finished = subprocess.run(
            [program],
            input=script.encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=folder,
            env=environment,
            timeout=TIMEOUT,
        )
    except subprocess.TimeoutExpired:
        raise Acl2Error(f"ACL2 did not finish in {TIMEOUT} s.", "Use `--prover z3`.") from None
    except OSError as error:
        raise untrusted(f"{program} cannot be run: {error.strerror}") from None
    return finished.stdout.decode("latin-1")


def untrusted(what: str, transcript: str = "") -> Acl2Error:
    _, error, rest = transcript.partition("ACL2 Error")
    said = f" It said: {' '.join((error + rest).split())[:300]!a}" if error else ""
    return Acl2Error(
        f"{what}, so nothing is proved.{said}",
        f"Set {VARIABLE} to a working ACL2; on Debian that is `saved_acl2`, not the `acl2` script.",
    )
