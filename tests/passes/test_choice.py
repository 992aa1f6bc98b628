"""The cost model, on whole kernels."""

from dataclasses import replace

import pytest

import layoutc
from layoutc.bridge.toolchain import installed_version
from tests.cases import CASES
from tests.cases.model import ttgir


def choose(name, marked, **constants):
    case, remarks = CASES[name], []
    text = ttgir(replace(case, constants=case.constants | constants), 90)
    stages = f"tt.num_stages = {case.num_stages} : i32"
    text = text.replace("tt.warp_specialize", f"{stages}, tt.warp_specialize")
    if not marked:
        text = text.replace("tt.warp_specialize", "tt.was_marked")
    result = layoutc.optimize(
        text,
        "choose-loops{unmarked=true}",
        version=str(installed_version()),
        on_remark=remarks.append,
    )
    return "tt.warp_specialize" in result, [(remark.kind, remark.message) for remark in remarks]


@pytest.mark.parametrize("name", ["matmul_f16", "dequantize", "attention", "gated"])
@pytest.mark.parametrize("marked", [True, False])
def test_loops_that_gain_are_taken(name, marked):
    assert choose(name, marked) == (True, [])


@pytest.mark.parametrize(
    ("name", "constants", "reason"),
    [
        ("group_quantize", {}, "without work for the tensor core"),
        ("attention_dk_dv", {"BM": 64, "BN": 64, "D": 128}, "a second program"),
    ],
)
@pytest.mark.parametrize("marked", [True, False])
def test_loops_that_lose_are_left_to_triton(name, constants, reason, marked):
    is_taken, [(kind, message)] = choose(name, marked, **constants)
    assert (is_taken, kind) == (False, "declined" if marked else "missed")
    assert reason in message


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("matmul_m64", "two programs"),
        ("split_k_atomic", "one tile"),
        ("pointer_matmul", "fill each other's gaps"),
        ("moe_gather", "fill each other's gaps"),
    ],
)
def test_a_product_that_triton_does_as_well_is_taken_only_if_marked(name, reason):
    assert choose(name, marked=True) == (True, [])
    is_taken, [(_, message)] = choose(name, marked=False)
    assert not is_taken
    assert reason in message
