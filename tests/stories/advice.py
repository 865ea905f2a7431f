"""Doing as the program says."""

import re
import shlex


def offered(said):
    """The last command that the program told the user to type."""
    return shlex.split(said.rpartition("passepartout ")[2].splitlines()[0])


def offered_from(said, start, after=""):
    """The first words that it told them to type which begin with `start`, to the end of that line."""
    return shlex.split(re.search(rf"{after}({start}.*)", said)[1])
