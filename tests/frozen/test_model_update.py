"""We still write and read a model's update as version 1 did."""

from pathlib import Path

from node.provenance import update
from tests.fuzz.model_targets import MODEL, UPDATE


def test_what_was_frozen_is_what_we_write_and_still_checks():
    frozen = Path(__file__).with_name("update-1.model").read_bytes()
    assert frozen == UPDATE
    assert update.check(frozen)[0].body.model == MODEL
