"""Real relay processes, for tests and benchmarks."""

import json
import os
import select
import socket
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
COMMAND = [sys.executable, "-m", "node", "relay"]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def command(*arguments, env=None):
    """Run `passepartout relay ...` to its end."""
    env = os.environ | (env or {})
    line = [*COMMAND, *map(str, arguments)]
    return subprocess.run(line, cwd=ROOT, env=env, capture_output=True, text=True, timeout=60, check=False)


class RelayProcess:
    """`with RelayProcess(folder, "--rate", "0") as relay:` gives `url`, `did`, `notary_key` and `log`.

    After `stop` or `kill`, `start` brings it back on the same port.
    """

    def __init__(self, folder, *flags, db=None, port=0, env=None):
        self.folder, self.flags, self.port, self.env = Path(folder), flags, port, env or {}
        self.data, self.log = self.folder / "data", self.folder / "relay.log"
        self.place = ["--db", db] if db else ["--data", str(self.data)]
        self.process = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        line = [*COMMAND, "--json", "--listen", f"127.0.0.1:{self.port}", *self.place, *map(str, self.flags)]
        with self.log.open("ab") as log:
            env = os.environ | self.env
            self.process = subprocess.Popen(line, cwd=ROOT, env=env, stdout=subprocess.PIPE, stderr=log)
        with self.process.stdout as output:
            said = output.readline() if select.select([output], [], [], 60)[0] else b""
        if b'"notary_key"' not in said:
            self.kill()
            raise RuntimeError(f"the relay did not start: {said!r} {self.log.read_text()}")
        ready = json.loads(said)
        self.url, self.did, self.notary_key = ready["url"], ready["did"], ready["notary_key"]
        if not self.port and "--url" not in self.flags:
            self.port = int(self.url.rpartition(":")[2])
        return self

    def stop(self):
        """Ask it to stop, and give its exit status."""
        self.process.terminate()
        try:
            return self.process.wait(20)
        finally:
            self.kill()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def events(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def peak_memory(self):
        """The most that it has held, in bytes. Linux only."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return 1024 * int(status.split("VmHWM:")[1].split()[0])
