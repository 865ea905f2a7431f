"""A private PostgreSQL cluster on loopback, which can be stopped, killed and started again."""

import contextlib
import itertools
import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from tests.relay.running import free_port


def find_binaries():
    """The folder of the newest `initdb`, or None."""
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    found = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    return max((path.parent for path in found), key=lambda path: float(path.parent.name), default=None)


def _as_ordinary_user():
    """PostgreSQL will not run as root."""
    if os.geteuid():
        return {}
    try:
        user = pwd.getpwnam("postgres")
    except KeyError:
        user = pwd.getpwnam("nobody")
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


class Cluster:
    """`with Cluster() as cluster:` runs one in a temporary folder; `new_database()` gives a URL."""

    def __init__(self):
        self._binaries = find_binaries()
        self._names = (f"relay{number}" for number in itertools.count())
        self.port = free_port()
        self.process = None

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="passepartout-postgres-"))
        user = _as_ordinary_user()
        if user:
            os.chown(self.folder, user["user"], user["group"])
        self._how = {"cwd": self.folder, "env": os.environ | {"LC_ALL": "C"}, **user}
        try:
            self._run("initdb", "-D", "data", "-U", "relay", "-A", "trust", "-E", "UTF8", "--no-sync")
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def new_database(self):
        name = next(self._names)
        self._run("createdb", *self._address, name)
        return f"postgresql://relay@127.0.0.1:{self.port}/{name}"

    def dump(self, url):
        """Plain SQL, without the lines that only `psql` of one version reads."""
        lines = self._run("pg_dump", "--inserts", "--no-owner", url).decode().splitlines(keepends=True)
        return "".join(line for line in lines if not line.startswith(("\\", "--")))

    def start(self):
        line = [self._binaries / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        deadline = time.monotonic() + 60
        while time.monotonic() < deadline:
            if self.process is None or self.process.poll() is not None:  # a killed one's memory may linger
                with (self.folder / "log").open("ab") as log:
                    self.process = subprocess.Popen(line, stdout=log, stderr=log, **self._how)
            with contextlib.suppress(subprocess.CalledProcessError):
                self._run("pg_isready", *self._address, "-d", "postgres")
                return self
            time.sleep(0.05)
        raise RuntimeError(f"PostgreSQL did not start: {(self.folder / 'log').read_text()[-2000:]}")

    def stop(self):
        """A fast shutdown: clients are cut off, and the data is left clean."""
        if self.process:
            self.process.send_signal(signal.SIGINT)
            self.process.wait(60)

    def kill(self):
        """SIGKILL for the server and each of its children, so that the next start must recover."""
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGSTOP)  # it must not fork, or reap, while they are listed
            self._signal_children(signal.SIGKILL)
            self.process.kill()
            self.process.wait()

    def restart(self):
        self.stop()
        self.start()

    @contextlib.contextmanager
    def frozen(self):
        """For the length of the block, connections stay open and nothing is answered."""
        self.process.send_signal(signal.SIGSTOP)
        self._signal_children(signal.SIGSTOP)
        try:
            yield
        finally:
            self._signal_children(signal.SIGCONT)
            self.process.send_signal(signal.SIGCONT)

    def _signal_children(self, number):
        listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, check=True).stdout
        for pid, parent in (map(int, line.split()) for line in listing.splitlines()):
            if parent == self.process.pid:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, number)

    @property
    def _address(self):
        return ["-h", "127.0.0.1", "-p", str(self.port), "-U", "relay"]

    def _run(self, program, *arguments):
        line = [self._binaries / program, *arguments]
        return subprocess.run(line, capture_output=True, check=True, **self._how).stdout
