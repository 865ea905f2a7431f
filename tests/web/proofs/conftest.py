import asyncio
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.node.authority import time_stamping
from tests.web.proofs.made import make


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    """Made in a thread, because Playwright may be running an event loop in this one."""
    folder = tmp_path_factory.mktemp("proofs")
    with time_stamping(folder) as authority, ThreadPoolExecutor() as pool:
        return pool.submit(lambda: asyncio.run(make(folder, authority))).result()
