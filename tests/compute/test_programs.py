"""A user's file is read however it was saved, or refused with its cause."""

import contextlib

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


@pytest.mark.parametrize(
    ("fields", "allowed"),
    [
        ("(func (drop (v128.const i64x2 0 0)))", True),
        ("(func (return_call 0))", True),
        ("(type (func)) (func (param (ref 0)) (call_ref 0 (local.get 0)))", True),
        ("(global i32 (i32.add (i32.const 1) (i32.const 2)))", True),
        ("(func (result i64 i64) (i64.mul_wide_u (i64.const 1) (i64.const 2)))", True),
        ("(table 1 externref)", False),
        ("(memory 1 1 shared)", False),
        ("(func (param v128) (drop (i32x4.relaxed_trunc_f32x4_s (local.get 0))))", False),
        ("(tag)", False),
        ("(type (struct))", False),
        ("(memory i64 1)", False),
        ("(memory 1) (memory 1)", False),
    ],
)
def test_the_profile_has_just_the_features_that_its_page_lists(fields, allowed):
    """Some are on only by wasmtime's default, and a setting that its `Config` lacks would be ignored in silence."""
    with contextlib.nullcontext() if allowed else pytest.raises(BadInput, match="cannot be run"):
        assert prepare("job.wat", f"(module {fields})".encode()).module
