"""Runs a script as `python job.py` would. This folder is not part of the node: it runs inside CPython for WebAssembly.

componentize-py imports this module once, when the guest is built, and saves the interpreter's memory. Each job starts
from that image, so what is done here at import costs a job no fuel.
"""

import atexit
import gc
import importlib.util
import io
import linecache
import sys
import time
import traceback
import types

import library
import stdio
import wit_world

NAME = "job.py"


class WitWorld(wit_world.WitWorld):
    def run(self, script: str) -> int | None:
        stdio.connect()
        try:
            code = _execute(script.encode("latin-1"))
            atexit._run_exitfuncs()
        except MemoryError:
            code = None
        stdio.flush()
        return code


def _execute(source: bytes) -> int:
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    main.__file__ = NAME
    sys.argv = [NAME]
    try:
        lines = io.StringIO(importlib.util.decode_source(source)).readlines()
        linecache.cache[NAME] = (len(source), None, lines, NAME)
        exec(compile(source, NAME, "exec", dont_inherit=True), vars(main))
    except SystemExit as stop:
        if isinstance(stop.code, int | None):
            return (stop.code or 0) & 0xFF
        print(stop.code, file=sys.stderr)
        return 1
    except MemoryError:
        vars(main).clear()  # makes room to flush what was printed
        raise
    except BaseException as error:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), 1000))
        traceback.print_exception(error.with_traceback(error.__traceback__.tb_next))
        return 1
    return 0


def _sleep(seconds: float) -> None:
    if seconds < 0:
        raise ValueError("sleep length must be non-negative")
    wit_world.sleep(min(round(seconds * 1e9), 2**63))


time.sleep = _sleep
# The C library would count these from the moment of the build.
time.process_time = time.thread_time = time.perf_counter
time.process_time_ns = time.thread_time_ns = time.perf_counter_ns
library.install()
stdio.answer_for_descriptors()  # after the library has been read from its files
gc.collect()
gc.freeze()  # no job pays for the collector to walk the library
