"""`nostr-relay`, in an environment of its own under .peers/, with the storage and checks that it ships with."""

import json
import subprocess
import sys
from pathlib import Path

REQUIREMENT = "nostr-relay==1.14"
VENV = Path(__file__).parent.parent / ".peers" / "nostr"

_CONFIG = """
storage:
  sqlalchemy.url: sqlite+aiosqlite:///nostr.sqlite3
  validators:
    - nostr_relay.validators.is_not_too_large
    - nostr_relay.validators.is_signed
    - nostr_relay.validators.is_recent
    - nostr_relay.validators.is_not_hellthread
gunicorn: {bind: "127.0.0.1:%d", loglevel: warning}
authentication: {enabled: false}
"""

_SIGN = """
import os, sys
from aionostr.event import Event
from aionostr.key import PrivateKey

key = PrivateKey()
for number in range(int(sys.argv[1])):
    to = [["p", f"{number % int(sys.argv[3]):064x}"]]
    event = Event(pubkey=key.public_key.hex(), kind=4, tags=to, content=os.urandom(int(sys.argv[2]) // 2).hex())
    event.sign(key.hex())
    print(event.to_message())
"""


def install() -> None:
    marker = VENV / "installed"
    if not marker.exists() or marker.read_text() != REQUIREMENT:
        subprocess.run([sys.executable, "-m", "venv", "--clear", VENV], check=True)
        subprocess.run(
            [VENV / "bin/pip", "install", "-qq", "--disable-pip-version-check", REQUIREMENT], check=True
        )
        marker.write_text(REQUIREMENT)


def command(folder: Path, port: int) -> list[str | Path]:
    """Serves from one process, when run in `folder`."""
    (folder / "config.yaml").write_text(_CONFIG % port)
    return [VENV / "bin/nostr-relay", "-c", "config.yaml", "serve", "--use-uvicorn"]


def events(count: int, size: int, recipients: int) -> list[str]:
    """Signed direct messages, ready for a WebSocket."""
    line = [VENV / "bin/python", "-c", _SIGN, str(count), str(size), str(recipients)]
    return subprocess.run(line, capture_output=True, text=True, check=True).stdout.splitlines()


def check_stored(answer: str) -> None:
    kind, _, stored, *_ = json.loads(answer)
    if (kind, stored) != ("OK", True):
        raise RuntimeError(f"nostr-relay did not store an event: {answer}")
