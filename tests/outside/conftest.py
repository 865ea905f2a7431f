import pytest

from tests.outside.desk import Desk


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    folder = tmp_path_factory.mktemp("desk").resolve()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(folder / "user"))
        patch.setenv("TMPDIR", str(folder / "user/project/build"))
        yield Desk(folder)
