"""All that was released still works. `python -m tools.surface` writes the lists at a release."""

import pytest

from tests.cli.commands import ROOT
from tools.surface import commands, names, passes

PARTS = {"names": names, "passes": passes, "commands": commands}


@pytest.mark.parametrize("part", PARTS)
def test_nothing_released_is_lost(part):
    lines = (ROOT / "tests/data/released" / f"{part}.txt").read_text().splitlines()
    assert lines
    assert [loss for line in lines for loss in PARTS[part].losses(line)] == []


@pytest.mark.parametrize(
    ("part", "line"),
    [
        ("names", "layoutc.gone"),
        ("names", "layoutc.import_module"),
        ("names", "layoutc.parse(text, *, version='3.5')"),
        ("names", "layoutc.ir.Module: version gone"),
        ("names", "layoutc.ir.Module.gone(self)"),
        ("names", "layoutc.ir.Module < layoutc.ir.Type"),
        ("passes", "gone"),
        ("passes", "warp-specialize gone=1"),
        ("passes", "warp-specialize match=exact|gone"),
        ("commands", "layoutc gone: -h"),
        ("commands", "layoutc-opt: --remarks --gone"),
        ("commands", "layoutc-opt: --remarks="),
    ],
)
def test_a_loss_is_found(part, line):
    assert len(list(PARTS[part].losses(line))) == 1


@pytest.mark.parametrize(
    ("present", "is_kept"),
    [
        ("a, b=1, *, c=2", True),
        ("a=0, b=1, d=3, c=2, *, e=4", True),
        ("b=1, a=0, *, c=2", False),
        ("x, b=1, *, c=2", False),
        ("a, b=2, *, c=2", False),
        ("a, b, *, c=2", False),
        ("a, *, b=1, c=2", False),
        ("a, /, b=1, *, c=2", False),
        ("a, b=1", False),
        ("a, b=1, *, c=2, d", False),
    ],
)
def test_parameters_may_only_be_added(present, is_kept):
    assert names.takes_every_call("a, b=1, *, c=2", present) == is_kept
