"""Runs jobs under wasmtime, so that every node gets the same output for the same fuel (docs/jobs.md).

This package knows nothing of homes or peers, and touches only the cache folder that it is given. `prepare` turns a
user's file into a `Program`. An `Engine` asks its `forkserver` for a new process for each job. There a `worker`
sets up the `sandbox`, in which the job sees nothing but its `world`, through `wasi`. A node never compiles or runs
a module in its own process.
"""

from typing import TYPE_CHECKING

from node.compute.job import PROFILE, Limits, Outcome, Program
from node.compute.programs import prepare

if TYPE_CHECKING:
    from node.compute.engine import Engine

__all__ = ["PROFILE", "Engine", "Limits", "Outcome", "Program", "prepare"]


def __getattr__(name: str) -> object:
    if name != "Engine":
        raise AttributeError(name)
    from node.compute.engine import Engine  # not above, or every worker would carry asyncio

    return Engine
