"""Scripts in the real guest, on a real engine."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from node.compute import Engine
from node.compute.python_check import MODULES
from tests.compute.python_jobs import CACHE, run

pytest.importorskip("componentize_py")
pytestmark = [pytest.mark.long, pytest.mark.timeout(600)]  # the first run builds and compiles the guest

EXAMPLES = Path(__file__).parents[2] / "examples/jobs"

CHANCY = """
import datetime, math, os, random, sys, time, uuid
time.sleep(3600)
print(sum(math.sin(random.gauss()) ** 2 for _ in range(1000)), math.inf - math.inf, math.gamma(7.3))
print(time.time(), time.monotonic(), datetime.datetime.now(), random.Random().random(), os.urandom(4), uuid.uuid4())
print({str(n) for n in range(20)}, hash("text"), id(object()), sys.stdin.read())
"""


@pytest.fixture
async def engine():
    engine = Engine(CACHE / "first")
    yield engine
    await engine.close()


def natively(script, stdin=b""):
    return subprocess.run(
        [sys.executable, "-X", "utf8", "-c", script], input=stdin, capture_output=True, check=False
    )


async def test_separate_engines_agree_on_floats_the_clock_chance_and_fuel(engine):
    other = Engine(CACHE / "second")
    try:
        here, there = await run(engine, CHANCY, b"a"), await run(other, CHANCY, b"a")
    finally:
        await other.close()
    assert here.status == "ok", here
    assert b" 2000-01-01 01:00:00." in here.output
    assert here == there == await run(engine, CHANCY, b"a")


async def test_each_input_has_its_own_random_numbers(engine):
    script = "import random; print(random.random())"
    assert (await run(engine, script, b"1")).output != (await run(engine, script, b"2")).output


async def test_the_clocks_count_work(engine):
    script = """if True:
        import time
        for clock in time.time, time.monotonic, time.perf_counter, time.process_time:
            start = clock()
            sum(range(100_000))
            print(0 < start < clock() < start + 1)"""
    assert (await run(engine, script)).output == b"True\n" * 4


@pytest.mark.parametrize(
    "script",
    [
        "import sys; sys.stdout.buffer.write(sys.stdin.buffer.read())",
        "import sys; print([len(line) for line in sys.stdin], input.__name__)",
        "print(input(), 'é☃', open(0).closed)",
        "import fileinput; print(sum(1 for _ in fileinput.input()))",
        "import os; os.write(1, os.read(0, 5)); open(1, 'w', closefd=False).write('a'); print('b')",
        "import io, sys; out = io.TextIOWrapper(sys.stdout.buffer, 'utf-16-le'); out.write('left open')",
        "import atexit, sys; atexit.register(print, 'last'); print(__name__); sys.exit(3)",
        "import sys; print('so far'); sys.stdout.close(); sys.exit('no good')",
        "import sys; sys.stdout = None; sys.exit()",
        "import argparse; p = argparse.ArgumentParser(); p.add_argument('-n', default=2); print(p.parse_args())",
        "import dataclasses as d, pickle\n@d.dataclass\nclass A: x: int\nprint(pickle.loads(pickle.dumps(A(1))))",
        "import decimal, fractions as f; print(decimal.Decimal(2).sqrt(), f.Fraction('1/3') ** 9, 7**9999 % 1001)",
        "import hashlib, random; print(hashlib.sha3_256(b'a').hexdigest(), random.Random(5).sample(range(99), 9))",
        "import datetime as d; print(d.datetime.strptime('3 May 2021', '%d %B %Y'), '€'.encode('cp1252'))",
        "import sqlite3; print(sqlite3.connect(':memory:').execute('select 6 * 7').fetchall())",
        "try: eval('a(')\nexcept SyntaxError as error: print(error.msg)",
    ],
)
async def test_a_script_does_what_it_does_natively(engine, script):
    stdin = "première\nligne\r\n".encode() + bytes(range(256)) * 600
    outcome, native = await run(engine, script, stdin), natively(script, stdin)
    assert (outcome.exit_code, outcome.output, outcome.stderr) == (
        native.returncode,
        native.stdout,
        native.stderr,
    )
    assert outcome.status == ("failed" if native.returncode else "ok")


async def test_a_traceback_quotes_the_script_and_nothing_of_the_guest(engine):
    outcome = await run(engine, b"\xef\xbb\xbfprint('before')\r\n\x0c\r\ndef f(): 1 / 0\r\nf()\r\n")
    assert (outcome.status, outcome.exit_code, outcome.output) == ("failed", 1, b"before\n")
    assert b'File "job.py", line 3, in f\n    def f(): 1 / 0\n' in outcome.stderr
    assert outcome.stderr.count(b"File ") == 2
    assert outcome.stderr.endswith(b"ZeroDivisionError: division by zero\n")


async def test_every_listed_module_can_be_imported(engine):
    outcome = await run(engine, f"import {', '.join(sorted(MODULES))}", fuel=10**11)
    assert (outcome.status, outcome.stderr) == ("ok", b"")


@pytest.mark.parametrize(
    ("script", "limits", "status", "said"),
    [
        (
            "import sys; print('began', file=sys.stderr)\nwhile True: pass",
            {"fuel": 10**8},
            "out-of-fuel",
            "began",
        ),
        ("import time\nwhile True: time.time()", {"fuel": 10**8}, "out-of-fuel", "100,000,000 fuel"),
        ("pass", {"fuel": 1000}, "out-of-fuel", "fuel"),
        ("a = []\nwhile True: a.append(bytes(10**6))", {}, "out-of-memory", "memory"),
        ("a = []\nwhile True: a.append([1.5] * 50)", {"memory": 32 << 20}, "out-of-memory", "memory"),
        ("bytes(2**31 - 100)", {}, "out-of-memory", "memory"),
        ("pass", {"memory": 1 << 20}, "out-of-memory", "memory"),
        (
            "while True:\n try: print('x' * 999)\n except BaseException: pass",
            {"output": 99},
            "too-much-output",
            "",
        ),
        ("def f(): f()\nf()", {}, "failed", "RecursionError"),
        ("import json; json.loads('[' * 10**6)", {}, "stack-overflow", "nested"),
        ("open('/etc/passwd')", {}, "failed", "A job has no files"),
        ("import os; os.listdir('/')", {}, "failed", "FileNotFoundError"),
        ("__import__('socket').socket()", {}, "trap", "a job cannot have"),
        ("__import__('numpy')", {}, "failed", "ModuleNotFoundError"),
        ("import os; os.abort()", {}, "trap", "unreachable"),
        ("import os; os._exit(0)", {}, "ok", ""),
    ],
)
async def test_a_runaway_ends_clearly_and_alike_each_time(engine, script, limits, status, said):
    outcome = await run(engine, script, **limits)
    assert outcome.status == status, outcome
    assert said in outcome.detail + outcome.stderr.decode()
    assert await run(engine, script, **limits) == outcome


async def test_the_epidemic_follows_theory_and_native_python(engine):
    script = (EXAMPLES / "epidemic.py").read_text()
    outcome = await run(engine, script, b'{"r0": 2}')
    result = json.loads(outcome.output)
    assert result["outbreak_chance"] == pytest.approx(1 - 1 / 2, abs=0.12)
    assert result["cases"] / result["population"] == pytest.approx(0.797, abs=0.03)  # z = 1 - exp(-2z)
    assert outcome.output == natively(script, b'{"r0": 2}').stdout


async def test_the_bootstrap_brackets_the_median(engine):
    table = "site,mass\n" + "".join(f"north,{n}\n" for n in range(41)) + "south,\n"
    outcome = await run(engine, (EXAMPLES / "bootstrap.py").read_text(), table.encode())
    _, (name, count, median, low, high) = (line.split(",") for line in outcome.output.decode().splitlines())
    assert (name, count, median) == ("mass", "41", "20")
    assert 10 < float(low) < 20 < float(high) < 30
