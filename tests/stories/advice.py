"""Doing as the program says."""

import shlex


def offered(said):
    """The last command that the program told the user to type."""
    return shlex.split(said.rpartition("passepartout ")[2].splitlines()[0])
