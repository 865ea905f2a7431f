"""The store's commands as real processes: with and without `serve`, killed, and on a full disk."""

import contextlib
import json
import os
import random
import socket
import time

import pytest

from node.store.folders import part_name
from tests.node.commands import User
from tests.relay.running import RelayProcess

pytestmark = pytest.mark.long

MIB = 1 << 20
served = pytest.mark.parametrize("served", [False, True])


@pytest.fixture
def ada(tmp_path):
    return User(tmp_path / "ada").init("ada")


def raw(user, *arguments):
    with user.start("store", *arguments) as process:
        return process.communicate()[0]


def kill_when(process, reached, victim=None):
    with process:
        while not reached():
            assert process.poll() is None, "it ended first"
            time.sleep(0.001)
        (victim or process).kill()
    assert process.returncode


@served
def test_records_and_folders_go_in_and_come_out(ada, tmp_path, served):
    record, large = (
        b'\xef\xbb\xbf{"done": true,\r\n"by": {"age": 36}}\r\n',
        random.Random(1).randbytes(5 * MIB),
    )
    (top := tmp_path / "in" / "deep").mkdir(parents=True)
    (top / "large").write_bytes(large)
    (top / "note.json").write_bytes(record)
    (top / "link").symlink_to("large")
    (top / "two\nlines").touch()
    with socket.socket(socket.AF_UNIX) as listener, contextlib.chdir(top):
        listener.bind("socket")
    with ada.serving() if served else contextlib.nullcontext():
        put = ada.json("store", "put", "/in", top.parent, "-r")
        assert [file["path"] for file in put["files"]] == ["/in/deep/large", "/in/deep/note.json"]
        assert [each["reason"].split()[-1] for each in put["skipped"]] == ["link", "socket", "character"]
        assert ada.json("store", "put", "piped", stdin=large)["cid"] == put["files"][0]["cid"]
        (found,) = ada.json("store", "ls", "--where", "by.age=36.0", "--where", "done=yes")
        assert (found["path"], found["size"]) == ("/in/deep/note.json", len(record))
        assert raw(ada, "get", "/piped") == large
        assert "Cut at 1" in ada.run("store", "ls", "--limit", "1")
        ada.run("store", "get", "/in", "-r", "-o", out := tmp_path / "out")
        assert {f.name: f.read_bytes() for f in (out / "deep").iterdir()} == {
            "large": large,
            "note.json": record,
        }
        assert ada.json("store", "rm", "/", "-r", "--purge")["paths"] == 3
        assert ada.error(1, "store", "get", "/piped")["code"] == "unknown_path"
    assert list(ada.home.glob("chunks/*/*")) == []


def test_a_write_is_passed_on_at_once_and_a_relay_that_is_down_is_no_error(tmp_path):
    with RelayProcess(tmp_path / "relay") as relay:
        ada = User(tmp_path / "ada").init("ada", relay)
        ada.run("store", "put", "/a", stdin=b"mirrored")
        (again := User(tmp_path / "again")).run("recover", "--phrase-file", ada.sheet)
        assert raw(again, "get", "/a") == b"mirrored"
    assert ada.run("store", "put", "/b", stdin=b"{}") == "Stored /b: a record of 2 bytes.\n"


@served
def test_a_kill_during_put_or_get_loses_nothing_and_a_rerun_finishes(ada, tmp_path, served):
    (source := tmp_path / "source").write_bytes(large := random.Random(2).randbytes(48 * MIB))
    ada.run("store", "put", "/f", stdin=b"acknowledged")
    out, part = tmp_path / "out", tmp_path / part_name("out")

    def killed(reached, *arguments):
        with ada.serving() if served else contextlib.nullcontext() as serve:
            kill_when(ada.start("store", *arguments), reached, serve)

    killed(lambda: len(list(ada.home.glob("chunks/*/*"))) > 8, "put", "/f", source)
    assert raw(ada, "get", "/f") == b"acknowledged"
    ada.run("store", "put", "/f", source)
    killed(lambda: part.exists() and part.stat().st_size > MIB, "get", "/f", "-o", out)
    assert not out.exists()
    begun = part.stat().st_ino
    ada.run("store", "get", "/f", "-o", out)
    assert (out.read_bytes() == large, out.stat().st_ino, part.exists()) == (True, begun, False)


@served
def test_a_full_disk_during_put_or_get_loses_nothing_and_a_rerun_finishes(small_disk, tmp_path, served):
    ada = User(small_disk / "ada").init("ada")
    ada.log = tmp_path / "serve.log"
    large, filler, out = random.Random(3).randbytes(5 * MIB), small_disk / "filler", small_disk / "out"

    def leave_two_mib():
        room = os.statvfs(small_disk)
        filler.write_bytes(bytes(room.f_bavail * room.f_frsize - 2 * MIB))

    with ada.serving() if served else contextlib.nullcontext():
        ada.run("store", "put", "/f", stdin=b"acknowledged")
        leave_two_mib()
        assert ada.error(5, "store", "put", "/f", stdin=large)["code"] == "disk_full"
        assert raw(ada, "get", "/f") == b"acknowledged"
        filler.unlink()
        ada.run("store", "put", "/f", stdin=large)
        leave_two_mib()
        assert ada.error(5, "store", "get", "/f", "-o", out)["code"] == "disk_full"
        assert sorted(file.name for file in small_disk.iterdir() if "ada" not in file.name) == ["filler"]
        filler.unlink()
        assert json.loads(raw(ada, "get", "/f", "-o", out, "--json"))["fetched"]
    assert out.read_bytes() == large
