"""Finding each Python that is supported. As a program, it prints the versions that are missing."""

import os
import shutil
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
VERSIONS = ("3.11", "3.12", "3.13")


def interpreter(version):
    """One on the PATH, or kept by pyenv, uv or .ci/run. A name on the PATH may be a shim that leads nowhere."""
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = [
        shutil.which(f"python{version}"),
        *pyenv.glob(f"versions/{version}.*/bin/python"),
        *Path.home().glob(f".local/share/uv/python/cpython-{version}.*/bin/python"),
        *ROOT.glob(f".peers/python{version}/bin/python"),
    ]
    for python in filter(None, found):
        if not subprocess.run(
            [python, "-c", "import ensurepip"], capture_output=True, check=False
        ).returncode:
            return python
    return None


if __name__ == "__main__":
    print(*(version for version in VERSIONS if not interpreter(version)))
