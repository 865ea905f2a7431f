"""The C examples, through a real compiler and C library."""

import json
import math

import pytest

from node.compute import Engine
from tests.compute.jobs import EXAMPLES, compile_c, run

pytestmark = pytest.mark.long


@pytest.fixture
async def engines(tmp_path):
    engines = [Engine(tmp_path / name) for name in ("here", "there")]
    yield engines
    for engine in engines:
        await engine.close()


async def test_floats_the_clock_and_chance_give_one_answer_for_the_same_fuel(engines, tmp_path):
    module = compile_c(EXAMPLES / "ising.c", tmp_path)
    here, there = [await run(engine, module, b"32 1000 2.0") for engine in engines]
    assert here == there
    found = json.loads(here.output)
    assert found["magnetization"] == pytest.approx((1 - math.sinh(1) ** -4) ** (1 / 8), abs=0.01)  # Onsager's
    assert found["seconds"] == pytest.approx(here.fuel / 1e9, rel=0.02)
    assert json.loads((await run(engines[0], module, b"32 1000 2.0\n")).output)["energy"] != found["energy"]


async def test_heat_spreads_and_failures_say_why(engines, tmp_path):
    engine, module = engines[0], compile_c(EXAMPLES / "heat.c", tmp_path)
    step, peak, _ = (await run(engine, module, b"100 100 0.25")).output.splitlines()[-1].split(b",")
    assert (step, float(peak)) == (b"100", pytest.approx(50, rel=0.01))  # by then its variance has doubled
    wrong, large = await run(engine, module, b"what?"), await run(engine, module, b"10000 10 0.1")
    assert (wrong.status, wrong.exit_code, wrong.stderr[:10]) == ("failed", 2, b"Give CELLS")
    assert (large.status, large.stderr) == ("out-of-memory", b"The plate does not fit in memory.\n")
