"""A pass and its lit tests are found by its flag."""

import pytest

from layoutc.passmanager import registered_passes
from layoutc_passes.warp_specialize.step_order import RETIRED
from tests.cli.commands import ROOT

LIT_TESTS = ROOT / "lit_tests"
MODULES = {
    flag: kind.__module__
    for flag, kind in registered_passes().items()
    if kind.__module__.partition(".")[0] == "layoutc_passes"
}


def lit_files(flag):
    return [*LIT_TESTS.glob(f"{flag}.mlir"), *LIT_TESTS.glob(f"{flag}/*.mlir")]


@pytest.mark.parametrize("flag", MODULES)
def test_a_pass_lies_in_a_file_or_folder_named_after_its_flag(flag):
    name = "retired" if flag in RETIRED else flag.replace("-", "_")
    assert MODULES[flag].rpartition(".")[2] == name


@pytest.mark.parametrize("flag", MODULES)
def test_a_pass_is_run_by_a_lit_test_named_after_its_flag(flag):
    lines = [line for path in lit_files(flag) for line in path.read_text().splitlines()]
    assert any("RUN:" in line and f"--{flag}" in line for line in lines)


def test_every_lit_test_is_filed_under_a_flag():
    filed = {path for name in (*MODULES, "driver", "ir") for path in lit_files(name)}
    assert set(LIT_TESTS.rglob("*.mlir")) == filed
