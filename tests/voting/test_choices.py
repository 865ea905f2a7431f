import pytest

from node import BadInput
from node.services.voting import choices
from tests.governance.community import motion

OPTIONS = ("Oak", "Pine, treated", "Larch")
RANKED, APPROVAL = (motion(0, method=method, options=OPTIONS) for method in ("ranked", "approval"))
NUMBERS = motion(0, method="ranked", options=("2", "1", "10"))


@pytest.mark.parametrize(
    ("asked", "typed", "grades", "words"),
    [
        (motion(0), [" YES"], (1,), "yes"),
        (motion(0), ["abstain"], (0,), "abstain"),
        (RANKED, ["2", "1=3"], (1, 2, 1), "Pine, treated > Oak = Larch"),
        (RANKED, ["2 1=3"], (1, 2, 1), "Pine, treated > Oak = Larch"),
        (RANKED, ["2 1 = 3"], (1, 2, 1), "Pine, treated > Oak = Larch"),
        (RANKED, ["2", "1", "=", "3"], (1, 2, 1), "Pine, treated > Oak = Larch"),
        (RANKED, ["larch > oak"], (1, 0, 2), "Larch > Oak"),
        (RANKED, ["pine, TREATED"], (0, 1, 0), "Pine, treated"),
        (RANKED, ["3", "0", "1"], (-1, -2, 1), "Larch > status quo > Oak > Pine, treated"),
        (RANKED, ["none"], (-1, -1, -1), "none"),
        (APPROVAL, ["1,", "lar"], (1, 0, 1), "Oak, Larch"),
        (APPROVAL, ["abstain"], (0, 0, 0), "abstain"),
        (NUMBERS, ["10", "#1"], (1, 0, 2), "10 > 2"),
    ],
)
def test_what_a_voter_types(asked, typed, grades, words):
    assert (choices.grades(asked, typed), choices.words(asked, grades)) == (grades, words)


@pytest.mark.parametrize(
    ("asked", "typed"),
    [
        (motion(0), ["yes", "no"]),
        (motion(0), ["1"]),
        (RANKED, []),
        (RANKED, ["4"]),
        (RANKED, ["1", "oak"]),
        (RANKED, ["1="]),
        (RANKED, ["yes"]),
        (APPROVAL, ["1", "none"]),
        (NUMBERS, ["1"]),
    ],
)
def test_a_choice_that_is_in_doubt_is_refused(asked, typed):
    with pytest.raises(BadInput):
        choices.grades(asked, typed)
