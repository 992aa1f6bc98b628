from dataclasses import dataclass
from typing import Literal

import pytest

import layoutc
from layoutc.dialects import arith
from layoutc.passmanager import Pass, PassManager, option, parse_pipeline

TEXT = "tt.func @f() -> i32 {\n  %x = arith.constant 1 : i32\n  tt.return %x : i32\n}\n"


@dataclass(frozen=True)
class Options(Pass, name="test-options"):
    count: int | None = option(None, "how many", minimum=1)
    mode: Literal["fast", "slow"] = "fast"
    dry_run: bool = False
    note: str = ""

    def run(self, module, remarks):
        remarks.declined(module.find(arith.Constant)[0], self.note)


@dataclass(frozen=True)
class Breaks(Pass, name="test-breaks"):
    def run(self, module, remarks):
        module.find(arith.Constant)[0].erase()


def test_a_pipeline_gives_passes_with_typed_options():
    text = (
        "builtin.module(test-options, tt.func(test-options{count=2 mode=slow dry-run note='a, b'}))"
    )
    assert parse_pipeline(text) == [Options(), Options(2, "slow", True, "a, b")]


@pytest.mark.parametrize(
    ("pipeline", "complaint"),
    [
        ("test-optins", "1:1: error: unknown pass 'test-optins'; did you mean 'test-options'"),
        ("test-options{cuont=1}", "has no option 'cuont'; did you mean 'count'"),
        ("test-options{count=0}", "takes an integer from 1, not '0'"),
        ("test-options{count=x}", "takes an integer from 1, not 'x'"),
        ("test-options{mode=medium}", "takes fast or slow, not 'medium'"),
        ("test-options{count=1 count=2}", "1:22: error: option 'count' is given twice"),
        ("test-options{count=1", "expected '}'"),
        ("test-options,", "expected the name of a pass"),
        ("builtin.module(test-options", r"expected '\)'"),
    ],
)
def test_a_bad_pipeline_says_what_is_wrong(pipeline, complaint):
    with pytest.raises(layoutc.UsageError, match=complaint):
        parse_pipeline(pipeline)


def test_a_pass_that_breaks_the_ir_is_named():
    with pytest.raises(layoutc.Error, match=r"3:3: error: pass 'test-breaks' left invalid IR"):
        layoutc.optimize(TEXT, "test-breaks")


def test_a_decline_is_a_warning_unless_the_caller_takes_the_remarks():
    with pytest.warns(layoutc.DeclinedWarning, match="2:8: remark: no thanks"):
        layoutc.optimize(TEXT, [Options(note="no thanks")])
    remarks = []
    assert layoutc.optimize(TEXT, [Options(note="no")], on_remark=remarks.append) == TEXT
    assert [(r.kind, r.pass_name, r.message) for r in remarks] == [
        ("declined", "test-options", "no")
    ]


def test_each_pass_is_timed_and_observed():
    seen = []
    manager = PassManager([Options(), Options(1)], lambda current, module: seen.append(current))
    manager.run(layoutc.parse(TEXT))
    assert seen == [Options(), Options(1)]
    assert list(manager.timings) == [("test-options",)]


def test_two_modules_cannot_claim_one_name():
    parse_pipeline("warp-specialize")
    with pytest.raises(layoutc.UsageError, match="already has a pass named"):
        type("Mine", (Pass,), {}, name="warp-specialize")
