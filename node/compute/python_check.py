"""Refuses a script that the guest could not start, before anyone is paid to find that out."""

import ast
import sys
import warnings
from collections.abc import Iterator

from node.compute.job import MAX_SCRIPT
from node.errors import BadInput

_MODULES = """
    __future__ __main__ abc annotationlib argparse array ast atexit base64 binascii bisect builtins calendar cmath
    codecs collections collections.abc colorsys configparser contextlib contextvars copy copyreg csv dataclasses
    datetime decimal difflib dis email email.message email.parser email.policy email.utils encodings enum errno
    fileinput fnmatch fractions functools gc getopt graphlib gzip hashlib heapq hmac html html.entities html.parser
    importlib importlib.util inspect io ipaddress itertools json json.decoder json.encoder keyword linecache locale
    logging marshal math numbers operator optparse os os.path pathlib pickle platform plistlib posixpath pprint queue
    quopri random re reprlib sched secrets shlex sqlite3 stat statistics string string.templatelib stringprep struct sys
    tarfile textwrap time timeit token tokenize tomllib traceback types typing unicodedata unittest urllib.parse uuid
    warnings wave weakref xml.dom xml.dom.minidom xml.etree xml.etree.ElementTree xml.parsers.expat xml.sax
    xml.sax.saxutils zipfile zlib
"""
MODULES = frozenset(_MODULES.split())  # a test imports each of them in the guest

_CATCH_A_FAILED_IMPORT = {"ImportError", "ModuleNotFoundError", "Exception", "BaseException"}


def check_script(name: str, source: bytes) -> None:
    if len(source) > MAX_SCRIPT:
        hint = "Pass data as the job's input, not inside the script."
        raise BadInput(f"{name} is larger than a script may be ({MAX_SCRIPT:,} bytes).", hint)
    lacking: dict[str, int] = {}
    for line, module in sorted(_lacking(_parse(name, source))):
        lacking.setdefault(module, line)
    if lacking:
        listed = ", ".join(f"{module} (line {line})" for module, line in lacking.items())
        if all(module.partition(".")[0] in sys.stdlib_module_names for module in lacking):
            hint = "A job has no files, network, threads or other processes."
        else:
            hint = "A job is one file, with the standard library only: copy what it needs into the script."
        hint += " docs/python-jobs.md lists the modules."
        raise BadInput(f"{name} imports what a job cannot have: {listed}.", hint, code="bad_import")


def _parse(name: str, source: bytes) -> ast.Module:
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(source, name)
            compile(source, name, "exec", dont_inherit=True)  # finds more, like a `return` outside a function
    except SyntaxError as error:
        where = f"{name}, line {error.lineno}" if error.lineno else name
        hint = "Mend it and try again. It was read as UTF-8 by this node's Python {}.{}.".format(
            *sys.version_info
        )
        raise BadInput(f"{where}: {error.msg}.", hint, code="bad_script") from None
    except ValueError:
        raise BadInput(f"{name} is not Python source.", "Save it as UTF-8 text.", code="bad_script") from None
    except (RecursionError, MemoryError):
        hint = "Split its longest expression."
        raise BadInput(f"{name} is nested too deeply for Python.", hint, code="bad_script") from None
    return tree


def _lacking(tree: ast.Module) -> Iterator[tuple[int, str]]:
    """The line and name of each import that would stop the script."""
    pending: list[ast.AST] = [tree]
    while pending:
        match node := pending.pop():
            case ast.Import(names=names):
                yield from ((node.lineno, each.name) for each in names if each.name not in MODULES)
            case ast.ImportFrom(module=module, names=names, level=level):
                package = "." * level + (module or "")
                yield from ((node.lineno, each) for each in _lacking_from(package, names))
            case ast.Try(handlers=handlers) if any(map(_catches_failed_import, handlers)):
                pending += [*handlers, *node.finalbody]
            case ast.If(test=ast.Name(id="TYPE_CHECKING") | ast.Attribute(attr="TYPE_CHECKING")):
                pending += node.orelse
            case _:
                pending += ast.iter_child_nodes(node)


def _lacking_from(package: str, names: list[ast.alias]) -> set[str]:
    if package in MODULES:
        return set()
    if any(each.startswith(f"{package}.") for each in MODULES):  # we have only a part of it
        return {f"{package}.{each.name}" for each in names} - MODULES
    return {package}


def _catches_failed_import(handler: ast.ExceptHandler) -> bool:
    if handler.type is None:
        return True
    return any(
        isinstance(each, ast.Name) and each.id in _CATCH_A_FAILED_IMPORT for each in ast.walk(handler.type)
    )
