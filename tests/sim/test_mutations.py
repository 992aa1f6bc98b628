"""Every mutation of a right module is caught, but for those that leave it right."""

import pytest

from tests.cases import CASES
from tests.cli.commands import ROOT
from tools.mutants import mutants, outcome

UNAWAITED = "nothing waits for this signal again"
FRESH = "a wait for parity 1 on a fresh barrier never blocks"
AFTER_SOFTMAX = "the next q @ k into this slot already waits for this trip's softmax"

# File: (sizes, {(kind, line): why the mutant is still right}).
MODULES = {
    "matmul_m64.sm90.ours": (
        {"m": 64, "n": 128},
        {("delete a signal", 64): UNAWAITED, ("release early", 64): UNAWAITED},
    ),
    "persistent_nested.sm90.ours": ({"m": 384}, {}),
    "persistent_nested.sm100.ours": ({"m": 640}, {}),
    "dequantize.sm100.ours": (
        {},
        {("delete a fence", 113): "Triton adds it to the writer's own fence"},
    ),
    "rmsnorm_gemm.sm100.ours": (
        {},
        {("delete a wait", 134): "one MMA frees this slot and the one before"},
    ),
    "matmul_8_warps.sm90.stock": ({"m": 128, "n": 256}, {}),
    "scaled_mxfp8.sm100.stock": (
        {"m": 128},
        {
            ("delete a wait", 39): FRESH,
            ("raise a count", 35): UNAWAITED,
            ("delete a signal", 136): UNAWAITED,
            ("release early", 136): UNAWAITED,
        },
    ),
    "attention_causal.sm100.stock": (
        {"length": 384, "heads": 1},
        {
            **{("delete a wait", line): FRESH for line in (49, 56, 228, 301, 309)},
            **{("delete a wait", line): AFTER_SOFTMAX for line in (245, 284)},
            ("release early", 122): AFTER_SOFTMAX,
            ("delete a wait", 343): "a worker has waited for the last MMA before it ended",
            ("delete a signal", 169): UNAWAITED,
            ("delete a signal", 345): UNAWAITED,
            ("release early", 345): UNAWAITED,
        },
    ),
}


@pytest.mark.parametrize("name", MODULES)
def test_only_harmless_mutants_survive(name):
    sizes, harmless = MODULES[name]
    text = (ROOT / "tests/data/finished" / f"{name}.ttgir").read_text()
    case = CASES[name.partition(".")[0]]
    assert outcome(text, case.problem(**sizes)) is None
    outcomes = {
        (kind, line): outcome(mutant, case.problem(**sizes)) for kind, line, mutant in mutants(text)
    }
    print(f"{name}: {len(outcomes)} mutants")
    assert len(outcomes) > 10
    assert {mutation for mutation, caught in outcomes.items() if not caught} == set(harmless)
