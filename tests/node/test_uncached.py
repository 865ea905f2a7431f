"""Bytes are the same whether or not the system lets them go past its cache."""

import errno
import fcntl
import os
import random
from pathlib import Path

import pytest

from node import uncached

DATA = random.Random(2).randbytes(2 * uncached.BUFFER + uncached.LEAST + 29)


@pytest.fixture(params=["as it is", "no such flag", "flag refused"])
def system(request, monkeypatch):
    def refusing(file, command, flags=0, real=fcntl.fcntl):
        if flags & getattr(os, "O_DIRECT", 0):
            raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
        return real(file, command, flags)

    if request.param == "no such flag":
        monkeypatch.delattr(os, "O_DIRECT", raising=False)
    elif request.param == "flag refused":
        monkeypatch.setattr(fcntl, "fcntl", refusing)


@pytest.mark.parametrize("start", [0, 1])  # a disk takes nothing directly at an odd place
@pytest.mark.parametrize("size", [0, 5, uncached.LEAST, uncached.LEAST + 29, len(DATA)])
def test_what_is_written_reads_back(system, tmp_path, start, size):
    with (tmp_path / "file").open("w+b", buffering=0) as file:
        flags = fcntl.fcntl(file, fcntl.F_GETFL)
        file.write(bytes(start))
        uncached.write_copy(file, DATA[:size])
        file.seek(start)
        with uncached.buffer() as room:
            assert bytes(uncached.read(file, room)) == DATA[: min(size, uncached.BUFFER)]
        assert fcntl.fcntl(file, fcntl.F_GETFL) == flags
    assert (tmp_path / "file").read_bytes() == bytes(start) + DATA[:size]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_not_taken_for_a_refusal():
    with Path("/dev/full").open("wb", buffering=0) as file, pytest.raises(OSError, match="No space"):
        uncached.write_copy(file, DATA[: uncached.LEAST])


def test_no_buffer_is_lent_twice_at_once():
    with uncached.buffer() as one, uncached.buffer() as other:
        one[0], other[0] = 1, 2
        assert one[0] == 1
