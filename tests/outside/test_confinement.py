"""Harmless programs, really confined, on files and sockets that the test made."""

import socket
import sys

import msgspec
import pytest

from node import confine, confined
from node.gate import Policy, default_policy_text, everyday
from node.outside.judging import Judge
from node.outside.reach import reach
from tests.outside.desk import AGENT

VERSION = confine.landlock_version()
PYTHONS = [f"{sys.prefix}/bin", f"{sys.base_prefix}/bin"]

needs_landlock = pytest.mark.skipif(not VERSION, reason="this kernel has no Landlock")


def connecting(listener):
    return [
        sys.executable,
        "-Sc",
        f"import socket; socket.socket({listener.family:d}).connect({listener.getsockname()!r})",
    ]


@needs_landlock
def test_a_program_has_its_project_and_no_more_and_refusals_are_noticed(desk, monkeypatch):
    monkeypatch.chdir(desk.project)
    monkeypatch.setenv("LC_ALL", "C")
    granted = reach(desk.judge, [], [])
    assert confined.run(["sh", "-c", 'cp README.md copy && touch "$TMPDIR/a"'], granted, VERSION) == (0, [])
    assert (desk.project / "copy").read_text() == "made up\n"
    status, refusals = confined.run(["sh", "-c", "cat shortcut/diary.txt; touch ../made"], granted, VERSION)
    assert status == 1
    assert refusals == [("file.read", f"{desk.user}/notes/diary.txt"), ("file.write", f"{desk.user}/made")]
    assert not (desk.user / "made").exists()


@needs_landlock
def test_a_wide_permit_still_leaves_out_the_home_keys_and_start_up_files(desk, monkeypatch):
    monkeypatch.chdir(desk.user)
    rules = [everyday.Everyday("permit", AGENT, what, (str(desk.user),)) for what in ("read", "write")]
    policy = Policy.parse(everyday.add(default_policy_text().encode(), rules))
    for who in (AGENT, "owner"):
        granted = reach(Judge(policy, who, str(desk.user), desk.judge.private), [], [])
        assert (
            confined.run(
                ["sh", "-c", "ls && cat notes/diary.txt .bashrc && touch notes/a"], granted, VERSION
            )[0]
            == 0
        )
        closed = ["cat node/node.db", "touch node/a"]
        for line in closed + ["cat .ssh/id_ed25519", ": >> .bashrc", "touch .zshrc"] * (who == AGENT):
            assert confined.run(["sh", "-c", line], granted, VERSION)[0], line


@needs_landlock
@pytest.mark.parametrize("version", sorted({min(VERSION, 5), VERSION}))
def test_no_socket_in_the_home_can_be_reached(desk, version, monkeypatch):
    monkeypatch.chdir(desk.user / "node")
    granted = reach(desk.judge, [], PYTHONS)
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{version}.sock")
        listener.listen()
        assert confined.run(connecting(listener), granted, 0)[0] == 0
        assert confined.run([sys.executable, "-Sc", "import socket"], granted, version)[0] == 0
        assert confined.run(connecting(listener), granted, version)[0] == 1


@needs_landlock
def test_the_network_is_closed_unless_some_host_is_permitted(desk):
    granted = reach(desk.judge, [], PYTHONS)
    assert granted.network
    assert not reach(Judge(desk.policy, "agent:other", str(desk.user), []), [], []).network
    with socket.create_server(("127.0.0.1", 0)) as listener:
        for network, status in ((True, 0), (False, 1)):
            limited = msgspec.structs.replace(granted, network=network)
            assert confined.run(connecting(listener), limited, VERSION)[0] == status


def test_a_complaint_that_the_confinement_does_not_explain_is_ignored(desk):
    granted = reach(desk.judge, [], [])
    assert not list(confined.refused(f"cat: {desk.project}/README.md: Permission denied", granted))
    assert not list(confined.refused("git@docs.example/a: Permission denied (publickey).", granted))


def test_an_old_kernels_shortfalls_are_named():
    assert "no Landlock" in confine.shortfalls(0, network=True)[0]
    assert len(confine.shortfalls(2, network=True)) > len(confine.shortfalls(9, network=True))
