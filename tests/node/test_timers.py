import sqlite3

import pytest

from dag.database import migrate
from node.services.post import Announce
from node.state import SCHEMA
from node.state.timers import FIRST_RETRY, Timers
from node.units import HOUR


@pytest.fixture
def timers():
    db = sqlite3.connect(":memory:")
    migrate(db, "node", SCHEMA)
    timers = Timers(db, now=0)
    timers.set(Announce())
    yield timers
    db.close()


@pytest.mark.parametrize("again", [None, 0, HOUR])
def test_one_that_succeeds_is_next_due_as_it_asked(timers, again):
    (running,) = timers.claim(1, 0)
    if again is not None:
        timers.set(Announce(), after=again)
    timers.done(running)
    assert timers.next_due() == again


def test_one_that_fails_is_retried_soon_whatever_it_asked(timers):
    timers.claim(1, 0)
    timers.set(Announce(), after=HOUR)
    assert timers.next_due() == FIRST_RETRY
