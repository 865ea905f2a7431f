"""A file is whole or absent, a secret is private, and nothing is left behind."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dag import files


def failing(code):
    def fail(*_):
        raise OSError(code, os.strerror(code))

    return fail


@pytest.fixture(params=["hard links", "no hard links"])
def folder(request, tmp_path, monkeypatch):
    if request.param == "no hard links":
        monkeypatch.setattr(Path, "hardlink_to", failing(errno.EPERM))
    umask = os.umask(0)
    yield tmp_path
    os.umask(umask)


def test_a_secret_is_private_and_never_overwritten(folder):
    path = folder / "key"
    files.create_secret(path, b"first")
    with pytest.raises(FileExistsError) as refusal:
        files.create_secret(path, b"second")
    assert refusal.value.filename == str(path)
    assert (path.read_bytes(), path.stat().st_mode & 0o777, list(folder.iterdir())) == (
        b"first",
        0o600,
        [path],
    )


def test_a_secret_is_not_written_through_a_link(folder):
    (folder / "key").symlink_to(folder / "elsewhere")
    with pytest.raises(FileExistsError):
        files.create_secret(folder / "key", b"secret")
    assert not (folder / "elsewhere").exists()


def test_of_many_who_create_a_secret_at_once_one_succeeds(folder):
    with ThreadPoolExecutor(8) as pool:
        attempts = [pool.submit(files.create_secret, folder / "key", bytes([n])) for n in range(16)]
    (winner,) = [n for n, attempt in enumerate(attempts) if not attempt.exception()]
    assert [path.read_bytes() for path in folder.iterdir()] == [bytes([winner])]


def test_a_full_disk_keeps_the_old_file_and_leaves_nothing(folder, monkeypatch):
    files.replace(folder / "old", b"older")
    files.replace(folder / "old", b"old")
    monkeypatch.setattr(os, "fsync", failing(errno.ENOSPC))
    for write, name in ((files.replace, "old"), (files.create_secret, "new")):
        with pytest.raises(OSError, match=f"No space left.*{name}'"):
            write(folder / name, b"new")
    assert [(path.name, path.read_bytes()) for path in folder.iterdir()] == [("old", b"old")]


def test_a_claimed_name_is_given_up_if_it_cannot_be_filled(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "hardlink_to", failing(errno.EPERM))
    monkeypatch.setattr(Path, "replace", failing(errno.EIO))
    with pytest.raises(OSError, match="Input/output"):
        files.create_secret(tmp_path / "key", b"secret")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["missing/x", "file/x", "folder", "."])
def test_an_error_names_the_file_that_was_asked_for(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    Path("folder").mkdir()
    with pytest.raises(OSError, match=f"'{name}'$"):
        files.replace(Path(name), b"data")
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "folder"]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with os.fdopen(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        files.replace(pipe, b"data")
        assert reader.read() == b"data"
    assert pipe.is_fifo()


def test_a_folder_that_cannot_be_synced_is_no_error_but_a_failing_disk_is(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "fsync", failing(errno.EINVAL))
    files.sync_folder(tmp_path)
    monkeypatch.setattr(os, "fsync", failing(errno.EIO))
    with pytest.raises(OSError, match="Input/output"):
        files.sync_folder(tmp_path)
