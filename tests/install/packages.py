"""Other people's packages, laid out as an installer leaves them."""

import shutil
import tomllib

from tests.conftest import ROOT

EXAMPLE = ROOT / "examples" / "plug-in"


def register(site, **services):
    info = site / f"{'_'.join(services)}-1.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {'_'.join(services)}\nVersion: 1\n")
    lines = "".join(f"{name} = {target}\n" for name, target in services.items())
    (info / "entry_points.txt").write_text(f"[passepartout.services]\n{lines}")
    return site


def plug_in(site, name, source):
    register(site, **{name: f"{name}:service"})
    (site / name).mkdir()
    (site / name / "__init__.py").write_text(source)
    return site


def example(site):
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    shutil.copytree(EXAMPLE / "bookmarks", site / "bookmarks")
    return register(site, **project["entry-points"]["passepartout.services"])
