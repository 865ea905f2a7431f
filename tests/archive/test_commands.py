"""`export` and `import` as real processes: through `serve`, killed, and on a full disk."""

import json
import random
import shutil
import subprocess

import pytest

from dag import car
from tests.interop.peers import INSTALLED, SCRIPTS
from tests.node.commands import User
from tests.node.test_command_line import fill

pytestmark = pytest.mark.long

DATA = random.Random(2).randbytes(1_500_000)


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    owner = User(tmp_path_factory.mktemp("owner") / "home").init("olive")
    owner.run("store", "put", "/film", "-", stdin=DATA)
    owner.archive = owner.home.with_name("backup")
    owner.run("export", "-o", owner.archive)
    return owner


def film_of(user, folder):
    user.run("store", "get", "/film", "-o", folder / "film")
    return (folder / "film").read_bytes()


def test_through_serve_and_read_by_ipld_car(owner, tmp_path):
    modules, path = INSTALLED / "node" / "node_modules", tmp_path / "bare.car"
    if not ((modules / "@ipld" / "car").is_dir() and shutil.which("node")):
        pytest.skip("@ipld/car is not installed: run tests/peers/install")
    with owner.serving():
        assert owner.json("export", "--car", "-o", path)["size"] == path.stat().st_size > len(DATA)
        assert owner.json("import", owner.archive, "--phrase-file", owner.sheet)["changed"] == 0
    theirs = json.loads(subprocess.check_output(["node", SCRIPTS / "car.js", modules, path]))
    with path.open("rb") as file:
        cids = [str(cid) for cid, _ in car.read(file)[1]]
    assert theirs == {"version": 1, "roots": cids[:1], "blocks": [{"cid": cid, "good": True} for cid in cids]}
    assert (len(cids), path.stat().st_mode & 0o777) == (6, 0o600)


def test_mistakes_are_named(owner, tmp_path):
    assert "not an archive" in owner.error(2, "export", "-o", owner.sheet)["message"]
    assert "inside the home" in owner.error(2, "export", "-o", owner.home / "backup")["message"]
    assert "--phrase-file" in User(tmp_path / "new").error(2, "import", owner.archive)["hint"]


@pytest.mark.parametrize("room", [1.8, 2.5])
def test_a_full_disk_loses_nothing_and_a_rerun_finishes(owner, small_disk, tmp_path, room):
    (older := small_disk / "backup").write_bytes(start := owner.archive.read_bytes()[:999])
    fill(small_disk)
    assert owner.error(5, "export", "-o", older)["code"] == "disk_full"
    assert (older.read_bytes(), len(list(small_disk.iterdir()))) == (start, 2)

    new, command = User(small_disk / "new"), ("import", owner.archive, "--phrase-file", owner.sheet)
    assert (new.error(5, *command)["code"], new.home.exists()) == ("disk_full", False)
    with (small_disk / "filler").open("ab") as filler:  # room for a home, at first only in its log
        filler.truncate(filler.tell() - int((owner.home / "node.db").stat().st_size * room))
    assert (new.error(5, *command)["code"], new.home.exists()) == ("disk_full", True)
    (small_disk / "filler").unlink()
    assert new.json(*command)["unfinished"] == 0
    assert film_of(new, tmp_path) == DATA


def kill_when(process, found):
    with process:
        while not found():
            assert process.poll() is None, process.stderr.read()
        process.kill()
    assert process.returncode == -9


def test_killed_at_any_stage_a_rerun_finishes_as_the_same_device(tmp_path):
    owner, data = User(tmp_path / "home").init("olive"), random.Random(3).randbytes(24 << 20)
    owner.run("store", "put", "/film", "-", stdin=data)
    (out := tmp_path / "out").mkdir()

    def written():
        with open(f"/proc/{exporting.pid}/io") as counts:  # noqa: PTH123
            return int(counts.readlines()[1].split()[1])

    kill_when(exporting := owner.start("export", "-o", out / "backup"), lambda: written() > 4 << 20)
    assert list(out.iterdir()) == []
    owner.run("export", "-o", out / "backup")

    new, command = User(tmp_path / "new"), ("import", out / "backup", "--phrase-file", owner.sheet)
    kill_when(new.start(*command), new.home.exists)
    kill_when(new.start(*command), lambda: len(list(new.home.glob("chunks/*/*"))) > 6)
    done = new.json(*command)
    assert (done["created"], done["unfinished"], 0 < done["blocks"] < 24) == (False, 0, True)
    assert (len(new.json("id")["devices"]), film_of(new, tmp_path) == data) == (2, True)
