import os

import pytest

from node.errors import BadInput
from node.market import sweep_files


@pytest.fixture
def inputs(tmp_path):
    (tmp_path / "in" / "deep").mkdir(parents=True)
    for name in ("b.json", "a b.json", "deep/é.json"):
        (tmp_path / "in" / name).write_text(name)
    return tmp_path / "in"


def test_only_what_the_user_meant_is_an_input(inputs, tmp_path):
    litter = [".DS_Store", "Thumbs.db", "b.json~", "#b.json#", "~$book.xlsx", os.fsdecode(b"\xff")]
    for name in litter:
        (inputs / name).touch()
    os.mkfifo(inputs / "pipe")
    (inputs / "again").symlink_to(inputs)
    (inputs / "broken").symlink_to(tmp_path / "nothing")
    (inputs / "link.json").symlink_to(inputs / "b.json")
    (inputs / "out").mkdir()
    (inputs / "out" / "b.json").touch()

    found, skipped = sweep_files.gather(inputs, inputs / "out", 10)
    assert list(found) == ["a b.json", "b.json", "deep/é.json", "link.json"]
    assert {each.name for each in skipped} == {*litter[:-1], "\ufffd", "pipe", "again", "broken"}


def test_no_output_may_take_an_inputs_place(inputs, tmp_path):
    (tmp_path / "alias").symlink_to(inputs)
    (inputs / "in").mkdir()
    (inputs / "in" / "b.json").touch()
    for out in (inputs, tmp_path / "alias", tmp_path):
        with pytest.raises(BadInput, match="inputs"):
            sweep_files.gather(inputs, out, 10)


def test_a_folder_that_will_not_do(inputs, tmp_path):
    (tmp_path / "empty").mkdir()
    for folder, most, said in [
        (tmp_path / "empty", 10, "no input"),
        (tmp_path / "missing", 10, "No such file"),
        (inputs / "b.json", 10, "Not a directory"),
        (inputs, 2, "more than 2 files"),
    ]:
        with pytest.raises(BadInput, match=said):
            sweep_files.gather(folder, tmp_path / "out", most)
    with pytest.raises(BadInput, match="Cannot write into"):
        sweep_files.make_ready(inputs / "b.json")


@pytest.mark.parametrize("name", ["", ".", "/etc/x", "../x", "a/../../x", "a\0"])
def test_a_name_stays_inside_the_folder(name, tmp_path):
    with pytest.raises(BadInput):
        sweep_files.place_of(tmp_path, name)


def test_an_output_that_is_right_is_left_alone(tmp_path):
    file = tmp_path / "deep" / "a"
    sweep_files.write(file, b"1")
    written = file.stat().st_ino
    sweep_files.write(file, b"1")
    assert file.stat().st_ino == written
    sweep_files.write(file, b"2")
    assert [each.read_bytes() for each in file.parent.iterdir()] == [b"2"]
