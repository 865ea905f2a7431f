"""Time that passes for real processes: each reads how far to put its clock forward as it starts."""

import os

_STARTUP = """
import pathlib, time

ahead, real = float(pathlib.Path(__file__).with_name("ahead").read_text()), time.time
time.time = lambda: real() + ahead
"""


class Calendar:
    """Give `env` to each process. One that is running keeps its old clock, so restart it after `skip`."""

    def __init__(self, folder):
        folder.mkdir()
        (folder / "sitecustomize.py").write_text(_STARTUP)
        self._file, self._ahead = folder / "ahead", 0
        self.env = {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))}
        self.skip(0)

    def skip(self, seconds):
        self._ahead += seconds
        self._file.write_text(str(self._ahead))
