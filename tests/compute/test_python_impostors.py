"""A requester may send any component as its Python guest. None may pass for trouble on the provider's side."""

import pytest
import wasmtime

from node.compute import Engine, Limits

SIGNATURE = '(param "script" string) (result u8)'


def component(body, signature=SIGNATURE, core="(param i32 i32) (result i32)"):
    return f"""(component
        (core module $m
            (memory (export "memory") 1)
            (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 8)
            (func $run (export "run") {core} {body}))
        (core instance $i (instantiate $m))
        (func (export "run") {signature}
            (canon lift (core func $i "run") (memory (core memory $i "memory")) (realloc (core func $i "realloc")))))"""


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (component("i32.const 0"), "ok"),
        ("(component)", "invalid"),
        ("(module)", "invalid"),
        (component("i32.const 0", "(result u8)", "(result i32)"), "invalid"),
        (component("i32.const 0", '(param "script" u8) (result u8)', "(param i32) (result i32)"), "invalid"),
        (component("i32.const 999", '(param "script" string) (result u32)'), "invalid"),
        (component("(loop br 0) i32.const 0"), "out-of-fuel"),
        (component("(i32.load (i32.const -1))"), "trap"),
        (component("(i32.add (call $run (i32.const 0) (i32.const 0)) (i32.const 1))"), "stack-overflow"),
    ],
    ids=range(9),
)
async def test_any_component_ends_with_a_clear_status(tmp_path, text, status):
    async def load():
        return bytes(wasmtime.wat2wasm(text))

    engine = Engine(tmp_path)
    try:
        outcome = await engine.run("impostor", load, b"", Limits(fuel=10**7), b"pass")
    finally:
        await engine.close()
    assert outcome.status == status, outcome
