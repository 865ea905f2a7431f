import pytest

from node.gate.acl2 import process


@pytest.fixture
def real_acl2():
    if process.executable() is None:
        pytest.skip("ACL2 is not installed: apt install acl2")
