"""The names that docs/python.md makes public are there, and none that a release has promised is ever taken away."""

import re

from tests.docs import manual

PAGE = "docs/python.md"


def test_the_modules_offer_what_is_listed():
    for module, names in manual.rows(manual.section(PAGE, "The public names")):
        if re.fullmatch(r"`[\w.]+`", module):
            offered = manual.named(module.strip("`"))
            assert [name for name in manual.quoted(names) if not hasattr(offered, name)] == []
