"""The standard library, for an interpreter that has files only while it is being built.

Modules that most scripts want are imported then. The rest are kept as compressed source and compiled by the job that
asks, which also serves the many imports that the library makes inside its own functions.
"""

import importlib
import importlib.util
import sys
import zlib
from importlib.machinery import BuiltinImporter, FrozenImporter, ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType

ROOT = Path("/python")

PRELOADED = """
    __future__ _pylong _strptime argparse array base64 bisect cmath collections contextlib copy csv dataclasses
    datetime decimal encodings.ascii encodings.latin_1 encodings.utf_8_sig enum fractions functools gzip hashlib heapq
    itertools json logging math operator pathlib pickle pprint random re statistics string struct textwrap tomllib
    typing unicodedata warnings
"""

# Large, and of no use without a screen, a network or other processes.
LEFT_OUT = """
    _pyrepl asyncio ctypes curses dbm ensurepip idlelib multiprocessing pydoc_data tkinter turtle turtledemo venv
    wsgiref xmlrpc
"""


class Packed:
    """Finds and loads modules among the compressed sources."""

    def __init__(self) -> None:
        self._sources: dict[str, tuple[str, bytes]] = {}
        for path in ROOT.rglob("*.py"):
            parts = path.relative_to(ROOT).with_suffix("").parts
            if parts[0] not in LEFT_OUT.split():
                name = ".".join(parts).removesuffix(".__init__")
                self._sources[name] = str(path), zlib.compress(path.read_bytes())

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._sources:
            return None
        origin, _ = self._sources[name]
        return ModuleSpec(name, self, origin=origin, is_package=origin.endswith("/__init__.py"))

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name, origin = module.__spec__.name, module.__spec__.origin
        module.__file__ = origin
        exec(compile(self.get_source(name), origin, "exec", dont_inherit=True), vars(module))

    def get_source(self, name: str) -> str:
        if name not in self._sources:
            raise ImportError(name)
        return importlib.util.decode_source(zlib.decompress(self._sources[name][1]))


def install() -> None:
    packed = Packed()
    for module in sys.modules.values():
        if isinstance(getattr(module, "__loader__", None), SourceFileLoader) and module.__spec__:
            module.__loader__ = module.__spec__.loader = packed  # so that a traceback can quote it
    sys.meta_path[:] = [BuiltinImporter, FrozenImporter, packed]
    sys.path.clear()
    for name in PRELOADED.split():
        importlib.import_module(name)
