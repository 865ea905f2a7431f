"""The verifier: the modules in `verifier/`, joined into one page.

They share one scope once joined, so their top-level names are distinct and no import renames one.
"""

import re
from functools import cache
from graphlib import TopologicalSorter
from string import Template

from relay.pages.layout import Page, page, part

_IMPORT = re.compile(r'^import \{[^}]*\} from "\./(\w+\.js)";\n', re.MULTILINE)
_EXPORT = re.compile(r"^export ", re.MULTILINE)


@cache
def verifier() -> Page:
    """The same bytes wherever one release serves it, so that two copies can be compared."""
    order = TopologicalSorter(_imports("main.js")).static_order()
    script = "\n".join(_EXPORT.sub("", _IMPORT.sub("", part(f"verifier/{name}"))) for name in order)
    body = Template(part("verifier/body.html")).substitute(limits=part("limits.html"))
    return page("Check a Passepartout proof", body, script)


def _imports(module: str) -> dict[str, list[str]]:
    """What a module imports, and what those do."""
    graph = {module: _IMPORT.findall(part(f"verifier/{module}"))}
    for imported in graph[module]:
        graph |= _imports(imported)
    return graph
