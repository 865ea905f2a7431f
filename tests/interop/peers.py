"""Other people's DIDComm libraries, each in a process and an environment of its own (see tests/peers)."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

SCRIPTS = Path(__file__).parent.parent / "peers"
INSTALLED = Path(__file__).parent.parent.parent / ".peers"


class NotInstalled(Exception):
    pass


class Refused(Exception):
    """The peer answered with an error."""


class Received(NamedTuple):
    """A message as the peer opened it, with the DIDs that it found proved."""

    message: dict
    encrypted: bool
    authcrypted_by: str | None
    signed_by: str | None
    prior: str | None

    @classmethod
    def of(cls, answer):
        kids = (answer[name] for name in ("authcrypted_by", "signed_by", "prior_key"))
        return cls(answer["message"], answer["encrypted"], *(kid and kid.partition("#")[0] for kid in kids))

    @property
    def sender(self):
        return self.authcrypted_by or self.signed_by

    @property
    def text(self):
        return self.message["body"].get("content")


class Process:
    """A script of tests/peers, spoken to in JSON lines. Calls block: in an async test, use a thread."""

    def __init__(self, script):
        if script.endswith(".py"):
            folder, program = INSTALLED / "python", str(INSTALLED / "python" / "bin" / "python")
        else:
            folder, program = INSTALLED / "node", "node"
        if not ((folder / "installed").exists() and shutil.which(program)):
            raise NotInstalled(f"the {folder.name} peer is not installed: run tests/peers/install")
        self._process = subprocess.Popen(
            [program, SCRIPTS / script],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            env=os.environ | {"NODE_PATH": str(INSTALLED / "node" / "node_modules")},
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.communicate()

    def call(self, call, **arguments):
        print(json.dumps({"call": call, **arguments}), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        if not line:
            raise RuntimeError(f"the peer died: {self._process.stderr.read()}")
        answer = json.loads(line)
        if "error" in answer:
            raise Refused(answer["error"])
        return answer["result"]


class Library(Process):
    """`driver.py` (didcomm) or `driver.js` (didcomm-node). It makes and keeps its own secrets."""

    def create(self, signing="Ed25519", agreement="X25519", uri=None, routing_keys=()):
        return self.call("create", signing=signing, agreement=agreement, uri=uri, routing_keys=routing_keys)

    def pack(self, message, **mode):
        """`mode` is any of: to, authcrypt, sign, hide_sender, enc, forward, prior."""
        return self.call("pack", message=message, **mode).encode()

    def unpack(self, envelope):
        return Received.of(self.call("unpack", envelope=envelope.decode()))


class Agent(Process):
    """The stock agent. After `mediate`, `did` is where it takes mail."""

    def __init__(self):
        super().__init__("agent.js")
        self.did = None

    def mediate(self, url, version="3.0"):
        """Get mediation from the relay at `url`, by that version of coordinate-mediation."""
        self.did = self.call("mediate", url=url, version=version)

    def invite(self):
        """An out-of-band invitation: its URL and its id."""
        invitation = self.call("invite")
        return invitation["url"], invitation["id"]

    def join(self, url, text="hello", signed=False):
        """Answer an invitation with a basic message. Gives the inviter's DID."""
        return self.call("join", url=url, text=text, signed=signed)

    def send(self, to, text, signed=False, **headers):
        """Send a basic message by authcrypt, or if `signed` by anoncrypt(signed). Gives its id."""
        return self.call("send", to=to, text=text, signed=signed, headers=headers)

    def ping(self, to):
        return self.call("ping", to=to)

    def rotate(self):
        """Move to a new DID. Every later message carries `from_prior`; the old DID still takes mail."""
        self.did = self.call("rotate")
        return self.did

    def pickup(self):
        """Fetch, open and acknowledge all waiting mail, answering any pings."""
        return [Received.of(answer) for answer in self.call("pickup")]

    def waiting(self):
        return self.call("waiting")
