"""The launch plan as a stored format. The files under `stored/` must never be written anew."""

import math
from pathlib import Path

import pytest

import layoutc
from layoutc.bridge.toolchain import Toolchain
from layoutc.dialects.launch import Binding, Plan, holder_of, read_plan
from tests.cases import tiled, unscheduled
from tests.cases.model import simulate
from tests.cli.commands import assert_one_error, run

STORED = Path(__file__).with_name("stored")
SPLIT, STREAMED = ((STORED / f"{name}-v1.ttir").read_text() for name in ("split", "streamed"))


def changed(text, old, new):
    assert old in text
    return text.replace(old, new, 1)


def row_sum(n=4112):
    return unscheduled.CASES["row_sum"].problem(n=n)


def test_format_1_still_opens_and_runs():
    simulate(SPLIT, row_sum())
    simulate(STREAMED, tiled.CASES["remainders"].problem())


def test_another_value_than_the_bound_one_is_refused():
    with pytest.raises(layoutc.UsageError, match="= 4112 alone"):
        simulate(SPLIT, row_sum(4096))


def test_a_read_of_an_unwritten_slot_is_a_fault():
    with pytest.raises(layoutc.SimulationError, match="workspace 0"):
        simulate(changed(SPLIT, "5 : i64", "4 : i64"), row_sum())


@pytest.mark.parametrize("text", [SPLIT, STREAMED], ids=["split", "streamed"])
def test_it_survives_tritons_parser_and_printer(text):
    printed = Toolchain.create(90).parse(text).str()
    assert read_plan(layoutc.parse(printed)) == read_plan(layoutc.parse(text))


@pytest.mark.parametrize("value", [0.1, 1 / 3, -1e-300, math.inf, -7, (1 << 63) - 1])
def test_a_bound_number_survives_exactly(value):
    module, plan = layoutc.parse(SPLIT), Plan((Binding(2, value),))
    plan.attach(holder_of(module))
    printed = Toolchain.create(90).parse(str(module)).str()
    assert read_plan(layoutc.parse(printed)) == plan


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("version = 1", "version = 2", "reads format 1, not 2"),
        ("version = 1", "edition = 1", "'version' is missing"),
        ('function = "row_sum"', 'function = "other"', "no public function 'other'"),
        ('grid = ["x", ', "grid = [", "three extents"),
        ('grid = ["x"', 'grid = ["w"', "holds counts, and the axes"),
        ("arguments = [0", "arguments = [1", "lacks a workspace"),
        ("element = f32", "element = i32", "does not take what it is given"),
        ("count = ", "count = -", "a workspace holds"),
        ("warps = 0", "warps = 3", "a power of two"),
        ("argument = 2", "argument = 9", "no such argument"),
        ("argument = 2", "argument = 0", "not a number"),
    ],
)
def test_damage_gets_a_located_error(old, new, reason):
    with pytest.raises(layoutc.Error, match=rf"<input>:\d+:\d+: .*layoutc.launch: .*{reason}"):
        simulate(changed(SPLIT, old, new), row_sum())


@pytest.mark.parametrize(
    "command",
    [("layoutc-opt", "--persistent-reduction"), ("layoutc", "run"), ("layoutc", "compile")],
    ids=" ".join,
)
def test_each_command_refuses_a_later_format(command, tmp_path):
    path = tmp_path / "later.ttir"
    path.write_text(changed(SPLIT, "version = 1", "version = 2"))
    options = ["-o", tmp_path / "out.cubin"] if "compile" in command else []
    assert_one_error(run(*command, path, *options), 1, "later.ttir:1:", "not 2")
