"""`serve --install`: a user service, for systemd or launchd, that keeps a home online."""

import hashlib
import os
import plistlib
import re
import shlex
import sys
from pathlib import Path

from msgspec import Struct

from dag import files
from node import home_key
from node.errors import BadInput, file_trouble
from node.home import Home
from node.web.site import Site

_UNIT = """\
[Unit]
Description=Passepartout node

[Service]
ExecStart={command}
{environment}Restart=on-failure
RestartSec=10

[Install]
WantedBy=default.target
"""


class Installed(Struct):
    file: str
    start: str  # the command that starts it, now and at each login


def install(home: Home, site: Site | None = None) -> Installed:
    """With a `site` it serves the page too, at which a passphrase can be given."""
    home.require()
    if site and not site.port:
        raise BadInput("A service's page needs a port that stays the same.", "Give --web one that is not 0.")
    variables = {}
    if home_key.is_protected(home):
        if path := os.environ.get("PASSEPARTOUT_PASSPHRASE_FILE"):
            variables["PASSEPARTOUT_PASSPHRASE_FILE"] = str(Path(path).absolute())
        elif not site:
            hint = "Set PASSEPARTOUT_PASSPHRASE_FILE to a file that holds it, and run this again."
            raise BadInput("A service cannot ask for this home's passphrase.", hint)
    name = f"passepartout-{hashlib.sha256(os.fsencode(home.folder)).hexdigest()[:8]}"
    command = [sys.executable, "-P", "-m", "node", "--home", str(home.folder), "serve"]
    command += [*site.options, "--no-link"] if site else []
    file, text, start = (_launchd if sys.platform == "darwin" else _systemd)(name, command, variables)
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        files.replace(file, text)
    except OSError as error:
        raise file_trouble(error, f"write {file}") from None
    return Installed(str(file), start)


def _systemd(name: str, command: list[str], variables: dict[str, str]) -> tuple[Path, bytes, str]:
    def quoted(word: str) -> str:
        return '"' + re.sub(r'[\x00-\x1f"\\]', lambda c: f"\\x{ord(c[0]):02x}", word).replace("%", "%%") + '"'

    unit = _UNIT.format(
        command=" ".join(map(quoted, command)).replace("$", "$$"),
        environment="".join(f"Environment={quoted(f'{key}={value}')}\n" for key, value in variables.items()),
    )
    folder = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "systemd" / "user"
    return folder / f"{name}.service", os.fsencode(unit), f"systemctl --user enable --now {name}"


def _launchd(name: str, command: list[str], variables: dict[str, str]) -> tuple[Path, bytes, str]:
    job = {"Label": name, "ProgramArguments": command, "EnvironmentVariables": variables, "KeepAlive": True}
    file = Path.home() / "Library" / "LaunchAgents" / f"{name}.plist"
    return file, plistlib.dumps(job), f"launchctl load -w {shlex.quote(str(file))}"
