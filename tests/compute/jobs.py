"""Small jobs in WebAssembly text, and the C examples compiled."""

import hashlib
import subprocess
import sys
from pathlib import Path

from node.compute import Limits, prepare

EXAMPLES = Path(__file__).parents[2] / "examples" / "jobs"

# `$say` and `$hear` keep their buffer's description in the first 12 bytes of memory.
_TEMPLATE = """(module
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))
  (import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  {more}
  (memory (export "memory") {pages})
  (func $say (param $fd i32) (param $at i32) (param $length i32)
    (i32.store (i32.const 0) (local.get $at)) (i32.store (i32.const 4) (local.get $length))
    (drop (call $write (local.get $fd) (i32.const 0) (i32.const 1) (i32.const 8))))
  (func $hear (param $at i32) (param $length i32) (result i32)
    (i32.store (i32.const 0) (local.get $at)) (i32.store (i32.const 4) (local.get $length))
    (drop (call $read (i32.const 0) (i32.const 0) (i32.const 1) (i32.const 8)))
    (i32.load (i32.const 8)))
  (func $main (export "_start") (local $n i32) {body}))"""


def job(body, more="", pages=1):
    return prepare("job.wat", _TEMPLATE.format(body=body, more=more, pages=pages).encode()).module


ECHO = """(loop (local.set $n (call $hear (i32.const 16) (i32.const 60000)))
  (call $say (i32.const 1) (i32.const 16) (local.get $n)) (br_if 0 (local.get $n)))"""
FOREVER = "(loop (br 0))"


async def run(engine, module, stdin=b"", **limits):
    async def load():
        return module

    return await engine.run(hashlib.sha256(module).hexdigest(), load, stdin, Limits(**limits))


def compile_c(source, folder):
    """The first use on a machine also builds the C library, which takes most of a minute."""
    built = folder / f"{source.stem}.wasm"
    zig = [sys.executable, "-m", "ziglang", "cc", "--target=wasm32-wasi", "-O2", "-msimd128", "-s"]
    subprocess.run([*zig, source, "-o", built], check=True)
    return built.read_bytes()
