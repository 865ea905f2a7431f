"""Reading the logs of a testnet's processes as one."""

import contextlib
import heapq
import json
import re
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from node.errors import NotFound
from node.testnet.plan import FILE

_TIMED = re.compile(r"(\d{4}-\d\d-\d\d[T ]\S+) (.*)")


class Line(msgspec.Struct):
    time: datetime
    name: str
    text: str


class Logs:
    def __init__(self, folder: Path, names: Sequence[str] = ()) -> None:
        """With `names`, only those processes' logs."""
        if not (folder / FILE).exists():
            hint = "Give the --dir that `testnet up` was given."
            raise NotFound(f"There is no testnet in {folder}.", hint, code="no_testnet")
        self._folder = folder / "logs"
        self._wanted = names
        self._readers: dict[str, _Reader] = {}
        if unknown := [name for name in names if name not in self._all()]:
            raise NotFound(f"There is no log of {unknown[0]!r}.", f"There are: {', '.join(self._all())}.")

    def _all(self) -> list[str]:
        return sorted(path.stem for path in self._folder.glob("*.log"))

    def names(self) -> Sequence[str]:
        return self._wanted or self._all()

    def read(self) -> Iterator[Line]:
        """What has been written since the last call, oldest first."""
        for name in self.names():
            self._readers.setdefault(name, _Reader(self._folder / f"{name}.log"))
        return heapq.merge(*(reader.read() for reader in self._readers.values()), key=lambda line: line.time)


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0
        self._time: datetime | None = None

    def read(self) -> Iterator[Line]:
        with contextlib.suppress(FileNotFoundError), self._path.open("rb") as file:
            status = self._path.stat()
            if status.st_size < self._offset:  # someone has emptied it
                self._offset = 0
            file.seek(self._offset)
            for raw in file:
                if not raw.endswith(b"\n"):  # it is still being written
                    return
                self._offset += len(raw)
                time, text = _parse(raw.decode(errors="replace").rstrip())
                # A line with no time, as in a traceback, stays with the one before it.
                self._time = time or self._time or datetime.fromtimestamp(status.st_mtime, UTC)
                yield Line(self._time, self._path.stem, text)


def _parse(line: str) -> tuple[datetime | None, str]:
    """A relay writes JSON, and the others a time and then words."""
    with contextlib.suppress(ValueError, KeyError, TypeError, OverflowError, RecursionError):
        if line.startswith("{"):
            fields = json.loads(line)
            return _time(fields.pop("time")), _in_words(fields)
        if timed := _TIMED.fullmatch(line):
            return _time(timed[1]), timed[2]
    return None, line


def _time(text: str) -> datetime:
    return datetime.fromisoformat(text).astimezone(UTC)


def _in_words(fields: dict[str, object]) -> str:
    event, reason = fields.pop("event"), fields.pop("reason", None)
    shown = ("url",) if event == "started" else fields.keys() - {"level"}
    details = "".join(f" {name}={value}" for name, value in fields.items() if name in shown)
    return f"{event}{details}: {reason}" if reason else f"{event}{details}"
