"""What the installed Triton's front half makes of a loop gives the results of its TTIR."""

import numpy as np
import pytest
from triton.compiler import ASTSource

import layoutc
from layoutc.bridge.mending import mend_ttir
from layoutc.bridge.toolchain import Toolchain, installed_version
from layoutc.passmanager import PassManager, parse_pipeline
from tests.cases import CASES, miscompiled
from tests.cases.model import ttir

VERSION = installed_version()
SIGNATURE = {"x": "*fp16", "out": "*i32", "first": "i32", "last": "i32"}
BOUNDS = (1, 4), (2, 2), (9, 2)
SCALAR = """window wide_steps backwards assumes_elsewhere assumes_a_trip triangle two_inner_loops
counts_in_its_epilogue reads_the_last_sum counts_in_its_prologue grows_its_bound
loads_a_missing_bound counts_in_bytes carries_its_bound carries_a_stride""".split()
DOTS = ["tiles", "reads_before_the_dot", "flushes_by_hand", "flushes_the_rest"]


def mended(text, capability):
    module = layoutc.parse(text, version=str(VERSION))
    module.capability = capability
    remarks = list(PassManager(parse_pipeline("mend-loops")).run(module))
    return str(module), remarks


def results(text):
    x, found = np.random.default_rng(0).integers(1, 4, 4200).astype(np.float16), []
    for bounds in BOUNDS:
        out = np.zeros(64 * 64, np.int32)
        layoutc.simulate(text, 1, x, out, *bounds, version=str(VERSION))
        found.append(out.tolist())
    return found


def gives(expected, text):
    try:
        return results(text) == expected
    except layoutc.SimulationError:
        return False


@pytest.mark.parametrize(
    ("name", "capability"),
    [(name, 90) for name in SCALAR + DOTS] + [(name, 100) for name in ["window", *DOTS]],
)
def test_a_loop_is_mended_if_and_only_if_triton_gets_it_wrong(name, capability):
    toolchain, kernel = Toolchain.create(capability), getattr(miscompiled, name)
    constants = dict.fromkeys(kernel.arg_names[len(SIGNATURE) :], False)
    signature = SIGNATURE | dict.fromkeys(constants, "constexpr")
    original = toolchain.ttir_of(ASTSource(kernel, signature, constants))
    text, remarks = mended(original, capability)
    plain, ours = (toolchain.front_half(toolchain.parse(t)).str() for t in (original, text))
    expected = results(original)
    assert results(ours) == expected
    assert bool(remarks) != gives(expected, plain)
    assert len(mend_ttir(original, capability)[1]) == len(remarks), "the hook must not skip it"


@pytest.mark.parametrize("capability", [90, 100])
def test_a_persistent_matmul_is_still_flattened(capability):
    case = CASES["persistent_flat"]
    toolchain, original = case.toolchain(capability), ttir(case, capability)
    texts = original, mended(original, capability)[0]
    plain, ours = (toolchain.front_half(toolchain.parse(text)).str() for text in texts)
    assert ours.count("scf.for") == plain.count("scf.for") == 2
    assert len(ours.splitlines()) <= len(plain.splitlines()) + 2


def test_a_partition_that_needs_a_carried_value_only_as_a_bound_keeps_it():
    """The loads go by `length` too, so Triton sees it alive until the loop is specialized."""
    toolchain = Toolchain.create(100)
    kernel = miscompiled.lengthens_its_tiles
    original = toolchain.ttir_of(ASTSource(kernel, SIGNATURE | {"x": "tensordesc<fp16[64, 64]>"}))
    front = toolchain.front_half(toolchain.parse(original)).str()
    text, _ = mended(layoutc.optimize(front, "warp-specialize", version=str(VERSION)), 100)
    outputs = np.zeros((2, 64 * 64), np.int32)
    finished = toolchain.back_half(toolchain.parse(text), {}).str()
    for stage, out in zip((original, finished), outputs, strict=True):
        layoutc.simulate(stage, 1, np.ones((64, 512), np.float16), out, 1, 3, version=str(VERSION))
    assert "ttg.warp_specialize(" in finished and outputs.all()
    np.testing.assert_array_equal(*outputs)
