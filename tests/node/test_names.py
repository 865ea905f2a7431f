import pytest

from node import names


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("ben", "Did you mean Ben Okafor or Benita? "),
        ("ALISE", "Did you mean Alice? "),
        ("Zed", ""),
        ("", ""),
    ],
)
def test_a_first_name_or_a_slip_brings_a_guess(typed, offered):
    assert names.guess(typed, ["Alice", "Ben Okafor", "Benita"]) == offered
