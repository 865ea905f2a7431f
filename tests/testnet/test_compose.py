"""docker-compose.yml and the Dockerfile, as far as they can be tried with no engine."""

import json
import re
import shutil
import subprocess
import tomllib

import pytest
import yaml

from tests.conftest import ROOT
from tests.relay.postgres import Cluster, find_binaries
from tests.testnet.compose import FILE, SERVICES, Project

PEOPLE = ["alice", "bob", "carol", "dave", "erin"]


def test_compose_accepts_the_file():
    if not shutil.which("docker-compose"):
        pytest.skip("docker-compose is not installed")
    done = subprocess.run(
        ["docker-compose", "-f", FILE, "config"], capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    read = yaml.safe_load(done.stdout)["services"]
    assert read.keys() == SERVICES.keys()
    for name, service in SERVICES.items():  # it reads what the next test runs
        assert read[name].get("environment") == service.get("environment")
        assert read[name].get("healthcheck", {}).get("test") == service.get("healthcheck", {}).get("test")


def test_nothing_is_published_beyond_loopback_or_runs_as_root():
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert {port.split(":")[0] for port in ports} == {"127.0.0.1"}
    assert re.findall("^USER (.*)", (ROOT / "Dockerfile").read_text(), re.M) == ["10001"]
    assert not any("user" in service for service in SERVICES.values())


def test_the_image_is_given_every_package():
    found = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]["find"]
    kept = (ROOT / ".dockerignore").read_text().splitlines()
    assert {f"!{package.rstrip('*')}" for package in found["include"]} <= set(kept)


@pytest.fixture
def project(tmp_path):
    if not find_binaries():
        pytest.skip("PostgreSQL is not installed")
    with Cluster() as cluster:
        project = Project(tmp_path, cluster)
        try:
            yield project
        finally:
            project.stop()


@pytest.mark.long
def test_the_services_run_as_written_and_come_back(project):
    def run(name, command):
        done = project.exec(name, f"{command} --json")
        assert done.returncode == 0, done.stdout + done.stderr
        return json.loads(done.stdout)

    project.up()
    assert [contact["name"] for contact in run("carol", "node contacts")] == [
        p for p in PEOPLE if p != "carol"
    ]
    sent = run("alice", "node send bob hi --wait --notarize")  # from one relay to the other, and back
    assert (sent["status"], sent["notarized"]) == ("delivered", True)
    run("alice", f"node prove {sent['id']} -o /data/proof.json")
    proof = (project.folder / "homes" / "proof.json").read_text()
    for relay in ("relay1", "relay2"):
        assert re.search('"notary_key": "([^"]+)"', project.log(relay))[1] in proof

    assert set(project.stop().values()) == {0}
    assert not any(map(project.is_healthy, ["postgres", "relay1", "alice"]))

    project.up()
    assert run("alice", "node send bob again --wait")["status"] == "delivered"
    assert [message["text"] for message in run("bob", "node inbox")] == ["hi", "again"]
