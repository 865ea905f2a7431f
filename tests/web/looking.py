"""What is asked of every view. With PASSEPARTOUT_SHOTS set to a folder, `inspect` also leaves screenshots there."""

import os
from pathlib import Path

import pytest

AXE = Path(__file__).parents[2] / ".peers/node/node_modules/axe-core/axe.min.js"
PHONE = {"width": 375, "height": 720}

MARKUP = '<img src=x onerror=alert(1)><b>"&amp;'

_SPILLING = """() => [document.documentElement, ...document.querySelectorAll("main, dialog[open]")]
    .filter((each) => each.scrollWidth > each.clientWidth + 1)
    .map((each) => `${each.tagName} is ${each.scrollWidth} wide in ${each.clientWidth}`)"""


def axe(page):
    """axe-core finds nothing serious or critical."""
    if not AXE.is_file():
        pytest.skip("no axe-core: run `make peers`")
    if not page.evaluate("'axe' in window"):
        page.evaluate(AXE.read_text())
    found = page.evaluate(
        "axe.run({resultTypes: ['violations'], preload: false}).then((all) => all.violations)"
    )
    grave = [
        f"{each['id']}: {node['html'][:200]} {node.get('failureSummary')}"
        for each in found
        if each["impact"] in ("serious", "critical")
        for node in each["nodes"]
    ]
    assert not grave, "\n".join(grave)


def fits(page):
    """Nothing has to be scrolled to sideways, at the page's present width."""
    assert page.evaluate(_SPILLING) == []


def shot(page, name):
    if folder := os.environ.get("PASSEPARTOUT_SHOTS"):
        page.screenshot(path=Path(folder) / f"{name}.png")


def inspect(page, name):
    """Look at the page as it stands: wide and at a phone's width, in light and in dark."""
    desktop = page.viewport_size
    try:
        for width, size, audited in (("desktop", desktop, "light"), ("phone", PHONE, "dark")):
            page.set_viewport_size(size)
            for scheme in ("light", "dark"):
                page.emulate_media(color_scheme=scheme)
                shot(page, f"{name}-{width}-{scheme}")
                if scheme == audited:
                    axe(page)
            fits(page)
    finally:
        page.set_viewport_size(desktop)
        page.emulate_media(color_scheme="light")
    assert not page.locator("img[src=x]").count(), "markup was not kept as text"


def tab_to(page, target, most=80):
    """Press Tab until `target` has the focus."""
    target.wait_for()
    for _ in range(most):
        if target.evaluate("(element) => element === document.activeElement"):
            return
        page.keyboard.press("Tab")
    raise AssertionError(f"Tab never reaches {target}")
