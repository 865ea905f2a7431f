"""What a job sees, and how each kind of bad job ends."""

import struct
from importlib import metadata

import pytest
import pytest_asyncio
import wasmtime

from node import BadInput
from node.compute import PROFILE, Engine, Limits, sandbox, wasi
from node.compute.job import MAX_INPUT, MAX_STDERR, PAGE, WASMTIME
from node.compute.world import EPOCH
from tests.compute.jobs import ECHO, FOREVER, job, run

FUEL = 10**8
GROW = "(i32.ne (memory.grow (i32.const 16)) (i32.const -1))"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def engine(tmp_path_factory):
    engine = Engine(tmp_path_factory.mktemp("cache"))
    yield engine
    await engine.close()


pytestmark = pytest.mark.asyncio(loop_scope="module")


async def test_bytes_pass_from_stdin_to_stdout(engine):
    data = bytes(range(256)) * 4_000
    outcome = await run(engine, job(ECHO), data, output=len(data))
    assert (outcome.status, outcome.output, outcome.conclusive) == ("ok", data, True)


@pytest.mark.parametrize(
    ("body", "status", "said"),
    [
        (FOREVER, "out-of-fuel", "100,000,000 fuel"),
        (f"(loop (br_if 0 {GROW})) (call $exit (i32.const 1))", "out-of-memory", "8.4 MB"),
        ("(drop (memory.grow (i32.const 30000))) unreachable", "out-of-memory", "8.4 MB"),
        (f"(loop (drop {GROW}) (br 0))", "out-of-memory", "8.4 MB"),
        (
            "(loop (call $say (i32.const 1) (i32.const 0) (i32.const 999)) (br 0))",
            "too-much-output",
            "5.0 kB",
        ),
        ("(loop (call $say (i32.const 2) (i32.const 0) (i32.const 60000)) (br 0))", "out-of-fuel", "fuel"),
        ("(loop (memory.fill (i32.const 0) (i32.const 0) (i32.const 65536)) (br 0))", "out-of-fuel", "fuel"),
        ("(call $main)", "stack-overflow", "nested"),
        ("unreachable", "trap", "unreachable"),
        ("(drop (i32.div_u (i32.const 1) (local.get $n)))", "trap", "divide by zero, in main"),
        ("(drop (i32.load offset=4294967295 (i32.const -1)))", "trap", "out of bounds"),
        ("(drop (i32.load8_u (i32.const 65536)))", "trap", "out of bounds"),
        ("(call $exit (i32.const 256))", "failed", "status 255"),
    ],
)
async def test_a_bad_job_ends_clearly_and_the_engine_goes_on(engine, body, status, said):
    first, second = [await run(engine, job(body), fuel=FUEL, memory=8 << 20, output=5_000) for _ in range(2)]
    assert (first.status, first.conclusive) == (status, status != "stack-overflow")
    assert said in first.detail
    assert len(first.output) <= 5_000
    assert len(first.stderr) <= MAX_STDERR
    assert first == second
    assert (await run(engine, job(ECHO), b"next")).output == b"next"


START = '(func (export "_start"))'


@pytest.mark.parametrize(
    "module",
    [
        b"",
        b"(module)",
        b"\0asm\1\0\0\0\xff",
        "(component)",
        "(module)",
        '(module (func (export "_start") (param i32)))',
        '(module (memory (export "_start") 1))',
        f'(module (import "env" "\\1b[2J" (func)) {START})',
        f'(module (import "env" "(os error 28)" (func)) {START})',
        f'(module (import "wasi_snapshot_preview1" "fd_write" (func)) {START})',
        f"(module (memory 1) (memory 1) {START})",
        f"(module (memory i64 1) {START})",
        f"(module (memory 1 1 shared) {START})",
        f"(module (table 100000000 funcref) {START})",
        f"(module {'(table 1 funcref)' * 9} {START})",
        f"(module (type (array i8)) {START})",
        f"(module (func (param v128) (result v128) (i32x4.relaxed_trunc_f32x4_s (local.get 0))) {START})",
    ],
)
async def test_an_invalid_module(engine, module):
    outcome = await run(engine, module if isinstance(module, bytes) else bytes(wasmtime.wat2wasm(module)))
    assert (outcome.status, outcome.fuel) == ("invalid", 0)
    assert outcome.detail.isprintable()


async def test_the_systems_failure_is_not_the_modules():
    with pytest.raises(wasmtime.WasmtimeError) as caught:
        wasmtime.Module.deserialize_file(wasmtime.Engine(), "/dev/null/module")
    assert not sandbox.invalid(caught.value).conclusive


async def test_the_memory_limit_is_exact_and_a_job_may_make_do(engine):
    body = """(loop (br_if 0 (i32.ne (memory.grow (i32.const 1)) (i32.const -1))))
      (i32.store8 (i32.const 655359) (i32.const 1)) (i32.store8 (i32.const 16) (memory.size))
      (call $say (i32.const 1) (i32.const 16) (i32.const 1))"""
    outcome = await run(engine, job(body), memory=11 * PAGE - 1)
    assert (outcome.status, outcome.output) == ("ok", bytes([10]))
    assert (await run(engine, job("", pages=11), memory=10 * PAGE)).status == "out-of-memory"
    assert (await run(engine, job("unreachable", pages=10), memory=10 * PAGE)).status == "trap"


async def test_a_failure_keeps_its_code_and_the_end_of_stderr(engine):
    body = ECHO.replace("$say (i32.const 1)", "$say (i32.const 2)") + "(call $exit (i32.const 3))"
    said = b"noise " * 20_000 + b"the cause"
    outcome = await run(engine, job(body), said)
    assert (outcome.status, outcome.exit_code, outcome.stderr) == ("failed", 3, said[-MAX_STDERR:])


async def test_work_before_a_trap_is_never_free(engine):
    work = """(loop (local.set $n (i32.add (local.get $n) (i32.const 1)))
      (br_if 0 (i32.lt_u (local.get $n) (i32.const 1000000))))"""
    honest = (await run(engine, job(work), fuel=FUEL)).fuel
    assert (await run(engine, job(work + "unreachable"), fuel=FUEL)).fuel == honest
    assert (await run(engine, job(work + "(drop (i32.load (i32.const -4)))"), fuel=FUEL)).fuel == FUEL


async def test_calls_to_the_host_are_charged(engine):
    idle, drawing = [
        await run(engine, job(body)) for body in ("", "(drop (call $random (i32.const 0) (i32.const 999)))")
    ]
    assert 0 < drawing.fuel - idle.fuel - wasi.CALL_FUEL - 999 * wasi.RANDOM_BYTE_FUEL < 10


SENSES = """
  (drop (call $clock (i32.const 0) (i64.const 0) (i32.const 16)))
  (i64.store (i32.const 124) (i64.const 3600000000000))
  (drop (call $poll (i32.const 100) (i32.const 200) (i32.const 1) (i32.const 8)))
  (drop (call $clock (i32.const 1) (i64.const 0) (i32.const 24)))
  (drop (call $random (i32.const 32) (i32.const 8))) (drop (call $random (i32.const 40) (i32.const 8)))
  (f64.store (i32.const 48) (f64.sqrt (f64.convert_i32_s (i32.sub (i32.load (i32.const 300)) (i32.const 1)))))
  (call $say (i32.const 1) (i32.const 16) (i32.const 40))"""


async def test_the_clock_and_chance_follow_from_the_job_and_not_its_limits(engine):
    outcome = await run(engine, job(SENSES), b"a")
    date, after_sleep, first, second, nan = struct.unpack("<5Q", outcome.output)
    assert (date - EPOCH) // 10**9 == 0
    assert after_sleep // 10**9 == 3_600
    assert first != second
    assert nan == 0x7FF8 << 48  # an x86 processor would set the sign
    assert await run(engine, job(SENSES), b"a", fuel=FUEL, memory=PAGE) == outcome
    assert (await run(engine, job(SENSES), b"b")).output[16:32] != outcome.output[16:32]


async def test_the_profile_is_what_it_was(engine):
    """If this fails, nodes of this release would call those of the last one liars. Raise `PROFILE`."""
    outcome = await run(engine, job(SENSES, '(data (i32.const 400) "some data")'), b"a")
    assert metadata.version("wasmtime") == WASMTIME
    assert (PROFILE, outcome.fuel) == ("wasmtime-51.0.0/passepartout-1", 310_226)
    assert (
        outcome.output.hex()
        == "60c34352cf4c230d94fdba304603000059abf212475ff87d04906e096bd76a3e000000000000f87f"
    )


async def errno_of(engine, name, *arguments):
    kinds = [{"I": "i32", "Q": "i64"}[c] for c in wasi.SIGNATURES[name]]
    more = f'(import "{wasi.NAMESPACE}" "{name}" (func $it (param {" ".join(kinds)}) (result i32)))'
    given = " ".join(f"({kind}.const {value})" for kind, value in zip(kinds, arguments, strict=True))
    outcome = await run(engine, job(f"(call $exit (call $it {given}))", more))
    assert outcome.status in ("ok", "failed"), outcome
    return outcome.exit_code


@pytest.mark.parametrize(
    ("call", "errno"),
    [
        (("fd_prestat_get", 3, 16), "BADF"),
        (("fd_write", 3, 16, 1, 8), "BADF"),
        (("fd_read", 1, 16, 1, 8), "BADF"),
        (("path_open", 3, 0, 16, 1, 0, 0, 0, 0, 8), "NOTSUP"),
        (("sock_accept", 3, 0, 8), "NOTSUP"),
        (("fd_seek", 0, 0, 0, 8), "SPIPE"),
        (("fd_write", 1, PAGE - 4, 1, 8), "FAULT"),
        (("fd_write", 1, 16, -1, 8), "INVAL"),
        (("random_get", PAGE - 1, 2), "FAULT"),
        (("random_get", -1, -1), "FAULT"),
        (("clock_time_get", 9, 0, 8), "INVAL"),
    ],
)
async def test_there_are_no_files_and_a_bad_address_is_an_error(engine, call, errno):
    assert await errno_of(engine, *call) == wasi.Errno[errno]


async def test_every_call_has_the_type_that_wasmtime_gives_it():
    store = wasmtime.Store()
    linker = wasmtime.Linker(store.engine)
    linker.define_wasi()
    for name, parameters in wasi.SIGNATURES.items():
        theirs = linker.get(store, wasi.NAMESPACE, name).type(store).params
        assert "".join({"i32": "I", "i64": "Q"}[str(kind)] for kind in theirs) == parameters, name
    assert len(wasi.SIGNATURES) == 46


async def test_limits_have_limits(engine):
    for wrong in ({"fuel": 0}, {"fuel": 1 << 64}, {"memory": 1}, {"memory": 1 << 32}, {"output": -1}):
        with pytest.raises(BadInput, match=next(iter(wrong))):
            Limits(**wrong)
    assert "input is over" in (await run(engine, job(""), bytes(MAX_INPUT + 1))).detail
