"""Every seed is accepted, and nothing that the fuzzer once found does harm again."""

import random
import re

import pytest

from tests.fuzz.run import FINDINGS
from tests.fuzz.targets import TARGETS


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_are_accepted_and_neither_damaged_ones_nor_findings_do_harm(name):
    rng, target, refused = random.Random(0), TARGETS[name], 0
    for seed in target.seeds:
        assert target.parse(seed) is not False
        for at in rng.choices(range(len(seed)), k=20):
            refused += not target(seed[:at] + rng.randbytes(rng.randrange(3)) + seed[at + 1 :])
    assert refused
    for finding in FINDINGS.glob(f"{name}/*"):
        target(finding.read_bytes())


# Extremes that a short search is unlikely to spell, each put in place of every value of a JSON seed.
EXTREMES = [b'"\\ud800"', b'{"\\ud800":0}', b"9007199254740991", b"9" * 5_000, b"1e999", b"NaN", b"null"]
EXTREMES += [b"[" * depth + b"]" * depth for depth in (200, 5_000)]
VALUE = re.compile(rb'(?<=":) ?("[^"]*"|\d+|null)')


@pytest.mark.parametrize(
    "name", [name for name, target in TARGETS.items() if target.seeds[0].startswith(b"{")]
)
def test_extreme_values_do_no_harm(name):
    target = TARGETS[name]
    accepted = [
        target(seed[: value.start()] + extreme + seed[value.end() :])
        for seed in target.seeds
        for value in VALUE.finditer(seed)
        for extreme in EXTREMES
    ]
    assert not all(accepted)
