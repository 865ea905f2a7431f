"""Downloads into files and folders, from a store that may stop or lie."""

import io
import os
import random
from datetime import UTC, datetime

import pytest

from dag import blob
from node import BadInput, NotFound, Unreachable
from node.services.store import Entry, Page
from node.store.client import AnyStore, unwatched
from node.store.download import save
from node.store.files import save_folder
from node.store.folders import gather, part_name

LARGE = random.Random(1).randbytes(3 * blob.CHUNK + 5)


class Remote(AnyStore):
    """Whatever another node might say. It sends pieces of an odd length, and stops after `budget` bytes."""

    stat = write = remove = None

    def __init__(self, files, budget=10**9):
        self.files, self.budget, self.sent = files, budget, 0
        self.entries = [
            Entry(path, str(blob.identify(io.BytesIO(data)).cid), len(data), datetime.now(UTC), "v")
            for path, data in files.items()
        ]

    async def page(self, prefix, where, since, after, limit):
        return Page([], "/for/ever")

    async def read(self, entry, start=0, advance=unwatched):
        for at in range(start, len(data := self.files[entry.path]), 700_001):
            if self.sent >= self.budget:
                raise Unreachable("They are gone.")
            self.sent += len(piece := data[at : at + 700_001])
            yield piece


def tree(top):
    return {
        str(f.relative_to(top)): f.read_bytes() for f in top.rglob("*") if f.is_file() and not f.is_symlink()
    }


async def fill(files, top, prefix="/p"):
    remote = Remote(files)
    return remote, await save_folder(remote, remote.entries, prefix, top)


async def test_a_cut_off_download_goes_on_and_an_unchanged_file_is_not_fetched(tmp_path):
    (file := tmp_path / "out").write_bytes(b"as it was")
    file.chmod(0o750)
    remote = Remote({"/f": LARGE}, budget=2 * blob.CHUNK)
    with pytest.raises(Unreachable):
        await save(remote, remote.entries[0], file)
    assert file.read_bytes() == b"as it was"
    for expected in (blob.CHUNK + 5, 0):
        remote = Remote({"/f": LARGE})
        assert (await save(remote, remote.entries[0], file)).fetched == bool(expected)
        assert remote.sent == expected
    assert (tree(tmp_path), file.stat().st_mode & 0o777) == ({"out": LARGE}, 0o750)


async def test_what_another_version_left_is_not_kept(tmp_path):
    (tmp_path / part_name("out")).write_bytes(bytes(2 * blob.CHUNK))
    remote = Remote({"/f": LARGE})
    await save(remote, remote.entries[0], tmp_path / "out")
    assert tree(tmp_path) == {"out": LARGE}


@pytest.mark.parametrize("sent", [b"other", b"righ", b"right and more"])
async def test_content_that_is_not_its_cids_is_never_saved(tmp_path, sent):
    remote = Remote({"/f": b"right"})
    remote.files["/f"] = sent
    with pytest.raises(NotFound, match="does not match"):
        await save(remote, remote.entries[0], tmp_path / "out")
    assert tree(tmp_path) == {}


async def test_no_name_leads_out_of_the_folder(tmp_path):
    (top := tmp_path / "top").mkdir()
    (outside := tmp_path / "outside").mkdir()
    (outside / "file").write_bytes(b"mine")
    (top / "folder").symlink_to(outside)
    for name in ("file", part_name("draft")):
        (top / name).symlink_to(outside / "file")
    bad = [
        "/p/../outside/file",
        "/p/folder/file",
        "/p/file",
        "/p/draft",
        "/pq/x",
        f"/p/{outside}/file",
        "/p/a\0",
    ]
    _, outcome = await fill(dict.fromkeys([*bad, "/p/good/x"], b"theirs"), top)
    assert sorted(name for name, _ in outcome.skipped) == sorted(bad)
    assert tree(tmp_path) == {"outside/file": b"mine", "top/good/x": b"theirs"}


async def test_no_file_takes_anothers_place(tmp_path):
    names = ["", "/a.txt", "/a.txt/b", "/a (2).txt", "/x", f"/{part_name('x')}"]
    files = {f"/p{name}": name.encode() or b"itself" for name in names}
    for _ in range(2):
        _, outcome = await fill(files, tmp_path)
        assert {each.entry.path: each.file.read_bytes() for each in outcome.saved} == files
        assert (len(tree(tmp_path)), tree(tmp_path)["a.txt/b"]) == (len(files), b"/a.txt/b")
    assert not any(each.fetched for each in outcome.saved)


async def test_on_a_disk_that_folds_case_names_are_kept_apart(tmp_path, monkeypatch):
    def folding(call, names):
        def folded(*given, **options):
            if options.keys() & {"dir_fd", "src_dir_fd"}:
                given = [*(name.lower() for name in given[:names]), *given[names:]]
            return call(*given, **options)

        return folded

    for call, names in {"open": 1, "lstat": 1, "mkdir": 1, "chmod": 1, "unlink": 1, "replace": 2}.items():
        monkeypatch.setattr(os, call, folding(getattr(os, call), names))
    files = {f"/p/{name}": name.encode() for name in ("README", "readme", "A/x", "a/x", "B", "b/c")}
    for _ in range(2):
        remote, _ = await fill(files, tmp_path)
        assert sorted(tree(tmp_path).values()) == sorted(files.values())
    assert (remote.sent, tree(tmp_path)["readme (2)"]) == (0, b"readme")


async def test_a_listing_that_never_ends_is_refused():
    with pytest.raises(BadInput, match="does not move on"):
        await Remote({}).ls()


def test_gathering_passes_over_the_home_and_a_second_spelling(tmp_path):
    (home := tmp_path / "home").mkdir()
    for name in ("home/key", "caf\u00e9", "cafe\u0301", part_name("x")):
        (tmp_path / name).touch()
    found, skipped = gather(tmp_path, "/", home)
    assert ([each.path for each in found], len(skipped)) == (["/caf\u00e9"], 3)
