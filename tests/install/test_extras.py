"""The command that installs what is missing. anywhere.py runs it."""

import importlib.metadata
import shlex
import sys
import tomllib

import pytest

from node import extras
from tests.conftest import ROOT
from tests.node.commands import User

EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]


@pytest.mark.parametrize("extra", sorted(EXTRAS.keys() - {"dev"}))
def test_it_names_this_interpreter_and_the_extras_packages(extra):
    named, _, command = extras.missing(extra, "It is missing.").hint.partition(" with: ")
    assert f"passepartout[{extra}]" in named
    assert sys.executable in shlex.split(command)
    assert "passepartout[" not in command
    for wanted in EXTRAS[extra]:
        assert wanted.replace("=", ">").partition(">")[0] in command


def test_it_suits_the_tool_that_made_the_environment(monkeypatch, tmp_path):
    monkeypatch.setattr(sys, "executable", "/my env/python")
    monkeypatch.setitem(sys.modules, "pip", None)
    installed = importlib.metadata.PathDistribution(tmp_path)
    monkeypatch.setattr(importlib.metadata, "distribution", lambda name: installed)
    assert extras.install_command("a>1") == "pip --python '/my env/python' install 'a>1'"
    (tmp_path / "INSTALLER").write_text("uv")
    assert extras.install_command("a>1") == "uv pip install --python '/my env/python' 'a>1'"
    (tmp_path / "pipx_metadata.json").touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert extras.install_command("a>1") == f"pipx runpip {tmp_path.name} install 'a>1'"


@pytest.mark.long
def test_someone_behind_a_proxy_is_told_that_it_is_not_used(tmp_path, server):
    ann = User(tmp_path / "ann")
    ann.env["HTTPS_PROXY"] = server.url
    server.stop()
    assert "uses no proxy" in ann.error(4, "init", "--name", "Ann", "--relay", server.url)["hint"]
