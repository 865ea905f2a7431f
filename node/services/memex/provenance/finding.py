"""Models and measurements among the notes that a principal may see.

The index only says which files to open. They are read afresh, since splices must be made for the bytes on disk.
"""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from dag.errors import Invalid
from node import org
from node.context import Task
from node.errors import BadInput, NotFound
from node.provenance import reading
from node.provenance.model import Measurements, Model
from node.services.memex.looking import View, look
from node.services.memex.sight import Sight, sight

T = TypeVar("T")

MAX_ROWS = 100_000  # of one model's measurements

_MANUAL = "docs/provenance.md describes models and their tables."


class Place(NamedTuple):
    file: str
    document: org.Document
    entry: org.Entry

    @property
    def name(self) -> str:
        return self.entry.properties[reading.MODEL]

    @property
    def model(self) -> Model:
        with self.explaining():
            return reading.model_in(self.entry)

    @contextlib.contextmanager
    def explaining(self) -> Iterator[None]:
        try:
            yield
        except Invalid as error:
            message = f"The model at {self.file}:{self.entry.line} cannot be used so: {error}."
            raise BadInput(message, _MANUAL, code="bad_model") from None


class Library:
    def __init__(self, view: View, seeing: Sight) -> None:
        self.sight = seeing
        self._view = view

    def places(self, name: str | None = None) -> list[Place]:
        return [
            Place(file, document, entry)
            for file, document in self._documents(name or "")
            for entry in document.entries
            if reading.is_model(entry) and name in (None, entry.properties[reading.MODEL])
            if self.sight.allows(file, entry.all_tags)
        ]

    def get(self, name: str) -> Place | None:
        if len(found := self.places(name)) > 1:
            where = " and ".join(f"{each.file}:{each.entry.line}" for each in found[:2])
            raise BadInput(f"Two models are called {name}: {where}.", "Rename one.", code="bad_model")
        return found[0] if found else None

    def require(self, name: str) -> Place:
        if not (found := self.get(name)):
            raise NotFound(f"No model is called {name}.", "`passepartout memex provenance list` shows them.")
        return found

    def measurements(self, model: Model) -> Measurements:
        """Raises `Invalid` if the model has no formula."""
        output, inputs = model.formula.output, model.inputs
        rows: list[list[float]] = []
        for file, document in self._documents(model.name):
            for entry in reading.measuring(document, model.name):
                if self.sight.allows(file, entry.all_tags):
                    try:
                        rows += reading.measurements_in(entry, output, inputs)
                    except Invalid as error:
                        raise BadInput(f"{file}, {error}.", _MANUAL, code="bad_measurement") from None
            if len(rows) > MAX_ROWS:
                raise Invalid(f"it has more than {MAX_ROWS:,} measurements")
        *columns, measured = np.array(rows, dtype=np.float64).reshape(-1, len(inputs) + 1).T
        return Measurements(dict(zip(inputs, columns, strict=True)), measured)

    def _documents(self, mentioning: str) -> Iterator[tuple[str, org.Document]]:
        query = """SELECT DISTINCT path FROM properties JOIN seen ON seen.id = entry
                   WHERE name IN (?, ?) AND instr(value, ?) ORDER BY path"""
        for (file,) in self._view.db.execute(query, (reading.MODEL, reading.MEASURES, mentioning)).fetchall():
            yield file, org.read(Path(file), missing_ok=True)


async def consult(task: Task, work: Callable[[Library], T]) -> T:
    """Run `work` in a thread."""
    seeing = await sight(task)
    return await look(task, lambda view: work(Library(view, seeing)))


def is_approved(library: Library, model: Model) -> bool:
    return library.sight.policy.snapshot.envelopes.get(model.name, {}) == model.ranges
