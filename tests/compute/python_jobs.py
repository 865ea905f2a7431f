"""Runs scripts on a real engine. The guest and its machine code stay in the user's cache, for both are slow to make."""

import functools
import hashlib

import platformdirs

from node.compute import Limits, prepare

CACHE = platformdirs.user_cache_path("passepartout") / "test-engine"


@functools.cache
def guest():
    module = prepare("empty.py", b"").module
    return hashlib.sha256(module).hexdigest(), module


async def run(engine, script, stdin=b"", **limits):
    """The script is not checked first, so that what the guest does with a bad one can be seen."""
    name, module = guest()

    async def load():
        return module

    source = script.encode() if isinstance(script, str) else script
    return await engine.run(name, load, stdin, Limits(**limits), source)
