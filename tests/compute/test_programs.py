"""A user's file is read however it was saved, or refused with its cause."""

import pytest

from node import BadInput
from node.compute import prepare

TEXT = ';; café\n(module\n  (func (export "_start")))\n'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_is_the_same_module_however_it_was_saved(encoding, newline):
    program = prepare("JOB.WAT", TEXT.replace("\n", newline).encode(encoding))
    assert program == prepare("job.wat", TEXT.encode()) == prepare("a.out", program.module)


@pytest.mark.parametrize(
    ("name", "data", "said"),
    [
        ("job.c", b"int main;", "not a .wasm, .wat or .py"),
        ("job.wasm", b"", "not WebAssembly"),
        ("job.wasm", b"\x7fELF", "not WebAssembly"),
        ("job.wasm", b"\0asm\1\0\0\0\1\x7f", "end-of-file"),
        ("job.wat", b"", "line 1"),
        ("job.wat", b"(component)", "a component"),
        ("job.wat", b"(module\n (func nonsense))", "line 2, column 8"),
        ("job.wat", b"(module (func i32.add))", "type mismatch"),
        ("job.wat", TEXT.encode("utf-16"), "not UTF-8"),
    ],
)
def test_what_cannot_run_is_refused(name, data, said):
    with pytest.raises(BadInput, match=said) as refused:
        prepare(name, data)
    assert name in refused.value.message
    assert refused.value.hint
