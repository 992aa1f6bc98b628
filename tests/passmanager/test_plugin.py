"""The example plug-in, installed as a user would install it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import triton

import layoutc
from tests.cli.commands import EXAMPLES, ROOT

PLUGIN = EXAMPLES / "plugin"


def test_an_installed_plug_in_runs_from_the_command_line(tmp_path):
    source, site = shutil.copytree(PLUGIN, tmp_path / "source"), tmp_path / "site"
    install = ["install", "--quiet", "--no-deps", "--no-build-isolation", "--target", site, source]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True, capture_output=True)

    def opt(*arguments):
        command = [sys.executable, "-c", "from layoutc.cli.opt import main; main()", *arguments]
        environment = os.environ | {"PYTHONPATH": str(site)}
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    sample = PLUGIN / "scale.ttir"
    assert "--reciprocal" in opt("--list-passes").stdout
    assert "under 256 elements" in opt(sample, "--reciprocal=least=256", "--remarks").stderr
    result = opt(sample, "--reciprocal").stdout
    file_check = Path(triton.__file__).with_name("FileCheck")
    subprocess.run([file_check, sample], input=result, text=True, check=True)
    data = np.arange(128, dtype=np.float32)
    layoutc.simulate(result, 1, data, 3.0)
    np.testing.assert_allclose(data, np.arange(128) / 3, rtol=2e-7)


def test_the_manual_shows_the_plug_in_as_it_is():
    code = (PLUGIN / "layoutc_reciprocal.py").read_text().partition("\n\n")[2]
    assert code in (ROOT / "docs" / "writing-a-pass.md").read_text()
