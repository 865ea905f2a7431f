"""Running the services of docker-compose.yml as local processes, for want of an engine.

Commands, environments, health checks and the order of starting come from the file. Only places change: a
volume is a folder, a port is a free one, and 0.0.0.0 is 127.0.0.1. Services keep their host names, which
resolve to loopback. That matters: the gate judges such a name as it would a private address.
"""

import contextlib
import graphlib
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import yaml

from node.testnet.plan import free_ports
from tests.conftest import ROOT
from tests.node.commands import until
from tests.relay.postgres import find_binaries

FILE = ROOT / "docker-compose.yml"
SERVICES = yaml.safe_load(FILE.read_text())["services"]

_RESOLVER = """
import socket

def getaddrinfo(host, *rest, _real=socket.getaddrinfo, **more):
    if host not in {names!r}:
        raise socket.gaierror(socket.EAI_NONAME, "no such service")
    return _real("127.0.0.1", *rest, **more)

socket.getaddrinfo = getaddrinfo
"""


def image_environment():
    """What the Dockerfile's last stage sets, but for PATH."""
    stage = (ROOT / "Dockerfile").read_text().rpartition("FROM ")[2]
    pairs = (pair.split("=", 1) for line in re.findall("^ENV (.*)", stage, re.M) for pair in line.split())
    return {name: value for name, value in pairs if name != "PATH"}


class Project:
    """`cluster` stands in for the `postgres` image, whose start-up script is not ours to run."""

    def __init__(self, folder, cluster):
        self.folder, self.cluster, self.processes = folder, cluster, {}
        inside = [port.rpartition(":")[2] for each in SERVICES.values() for port in each.get("ports", [])]
        self.ports = dict(zip(inside, free_ports("127.0.0.1", len(inside)), strict=True))
        self.ports["5432"] = cluster.port
        self.image = folder / "image"
        self.image.mkdir()
        (self.image / "node").symlink_to(Path(sys.executable).with_name("passepartout"))
        (self.image / "sitecustomize.py").write_text(_RESOLVER.format(names=["127.0.0.1", *SERVICES]))
        given = SERVICES["postgres"]["environment"]
        place = ["-h", "127.0.0.1", "-p", str(cluster.port), "-U", given["POSTGRES_USER"]]
        subprocess.run([find_binaries() / "createdb", *place, given["POSTGRES_DB"]], check=True)

    def up(self):
        """Like `docker compose up --wait`."""
        order = graphlib.TopologicalSorter(
            {name: each.get("depends_on", {}) for name, each in SERVICES.items()}
        )
        order.prepare()
        while names := order.get_ready():
            for name in names:
                self._start(name)
            for name in names:
                self._await(name)
            order.done(*names)

    def stop(self):
        """The exit status of each service."""
        for process in self.processes.values():
            process.terminate()
        with contextlib.ExitStack() as stack:
            for process in self.processes.values():
                stack.callback(process.kill)
            statuses = {name: process.wait(20) for name, process in self.processes.items()}
        self.cluster.stop()
        return statuses

    def exec(self, name, command):
        how = self._how(name, command)
        return subprocess.run(**how, capture_output=True, text=True, timeout=60, check=False)

    def is_healthy(self, name):
        kind, *words = SERVICES[name]["healthcheck"]["test"]
        return self.exec(name, {"CMD": words, "CMD-SHELL": ["sh", "-c", *words]}[kind]).returncode == 0

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def _start(self, name):
        if name == "postgres":
            self.cluster.start()
            return
        with (self.folder / f"{name}.log").open("ab") as log:
            how = self._how(name, SERVICES[name]["command"])
            self.processes[name] = subprocess.Popen(**how, stdout=log, stderr=log)

    def _await(self, name):
        process = self.processes.get(name)
        if "healthcheck" not in SERVICES[name]:
            assert process.wait(120) == 0, self.log(name)
            return
        until(lambda: self.is_healthy(name) or (process and process.poll() is not None))
        assert not process or process.poll() is None, self.log(name)

    def _how(self, name, command):
        service = SERVICES[name]
        words = shlex.split(command) if isinstance(command, str) else command
        given = image_environment() | service.get("environment", {})
        path = [self.image, Path(sys.executable).parent, find_binaries(), os.defpath]
        env = {variable: self._local(service, value) for variable, value in given.items()}
        env |= {"PATH": os.pathsep.join(map(str, path)), "PYTHONPATH": str(self.image)}
        arguments = [self._local(service, word) for word in words]
        return {"args": arguments, "env": env, "cwd": self.image, "stdin": subprocess.DEVNULL}

    def _local(self, service, text):
        text = re.sub(r"\b\d{4}\b", lambda port: str(self.ports.get(port[0], port[0])), text)
        for volume, place in (mount.split(":") for mount in service.get("volumes", [])):
            if text.startswith(place):
                (self.folder / volume).mkdir(exist_ok=True)
                return f"{self.folder / volume}{text.removeprefix(place)}"
        # What is on no volume cannot be written, as in a read-only container.
        return os.devnull + text if text.startswith("/data") else text.replace("0.0.0.0", "127.0.0.1")
