"""What `--canonicalize-layouts` prints, Triton takes. The lit tests say what that is."""

import pytest

import layoutc
from layoutc.bridge.toolchain import Toolchain, installed_version
from tests.cli.commands import ROOT

INPUTS = sorted((ROOT / "lit_tests" / "canonicalize-layouts").glob("*.mlir"))


@pytest.mark.parametrize("path", INPUTS, ids=lambda path: path.stem)
def test_triton_accepts_the_result_and_a_second_run_changes_nothing(path):
    version = str(installed_version())
    result = layoutc.optimize(path.read_text(), "canonicalize-layouts", version=version)
    Toolchain.create(90).parse(result)
    assert layoutc.optimize(result, "canonicalize-layouts", version=version) == result
