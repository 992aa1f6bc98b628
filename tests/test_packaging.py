import os
import shutil
import subprocess
import sys
import zipfile
from importlib import import_module
from importlib.metadata import distributions
from pathlib import Path

import networkx
import pytest

from tests.cli.commands import EXAMPLES, ROOT


def test_a_wheel_holds_every_source_and_works_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in "layoutc", "passes":
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in "pyproject.toml", "README.md":
        shutil.copy(ROOT / name, source)
    expected = {str(p.relative_to(source)) for p in source.glob("*/**/*") if p.is_file()}
    build = ["wheel", "--quiet", "--no-deps", "--no-build-isolation", "-w", tmp_path, source]
    subprocess.run([sys.executable, "-m", "pip", *build], check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert expected <= {name.replace("layoutc_passes/", "passes/") for name in wheel.namelist()}
        wheel.extractall(site)
    (package,) = distributions(path=[str(site)])
    assert {"triton", "torch"} <= {*package.metadata.get_all("Provides-Extra")}
    assert "Typing :: Typed" in package.metadata.get_all("Classifier")
    assert "triton" in package.metadata["Keywords"]
    (site / "networkx").symlink_to(Path(networkx.__file__).parent)
    # Without `site`, neither this checkout nor Triton can be imported.
    command = [sys.executable, "-S", "-c", "from layoutc.cli.opt import main; main()"]
    arguments = [EXAMPLES / "scaled_two_steps.ttgir", "--optimize-scales", "--warp-specialize"]
    environment = os.environ | {"PYTHONPATH": str(site)}
    result = subprocess.run(command + arguments, cwd=tmp_path, env=environment, capture_output=True)
    assert b"ttg.warp_specialize(" in result.stdout


@pytest.mark.parametrize("name", ["", ".ir", ".layouts", ".dialects", ".passmanager", "_passes"])
def test_every_public_name_exists(name):
    package = import_module(f"layoutc{name}")
    assert all(hasattr(package, public) for public in package.__all__)
