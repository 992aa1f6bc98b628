"""The model of resources, against what Triton compiles."""

import random

import pytest

import layoutc
from layoutc.analysis.resources import accounting
from layoutc.analysis.resources.occupancy import resident_programs
from layoutc.analysis.resources.scratch import scratch_bytes
from layoutc.bridge.compat import installed_version
from layoutc.bridge.toolchain import Toolchain
from layoutc.dialects import ttg
from layoutc.target import TARGETS
from tests.cases import CASES
from tests.cases.model import ttgir
from tools.resource_error.measure import (
    COLUMNS,
    REGISTERS,
    SPECIALIZED,
    pipelined_figures,
    specialized_figures,
)

VERSION = str(installed_version())
CONVERSION = """
module attributes {{"ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"}} {{
  tt.func public @convert(%p: !tt.ptr<{element}>) {{
    %from = tt.splat %p : !tt.ptr<{element}> -> tensor<2048x!tt.ptr<{element}>, {source}>
    %to = tt.splat %p : !tt.ptr<{element}> -> tensor<2048x!tt.ptr<{element}>, {result}>
    %x = tt.load %from : tensor<2048x!tt.ptr<{element}>, {source}>
    %y = ttg.convert_layout %x : tensor<2048x{element}, {source}> -> tensor<2048x{element}, {result}>
    tt.store %to, %y : tensor<2048x!tt.ptr<{element}>, {result}>
    tt.return
  }}
}}
"""


def random_layout(rng):
    """The threads take neighbouring bits of the index, and the registers the rest."""
    bits, start = [[1 << bit] for bit in range(11)], rng.randrange(4)
    threads, registers = bits[start : start + 7], bits[:start] + bits[start + 7 :]
    if rng.random() < 0.5:
        rng.shuffle(threads)
    return (
        f"#ttg.linear<{{register={registers}, lane={threads[:5]}, warp={threads[5:]}, block=[]}}>"
    )


@pytest.mark.parametrize("seed", range(10))
def test_a_conversion_takes_the_scratch_that_triton_gives_it(seed):
    rng = random.Random(seed)
    layouts = {"source": random_layout(rng), "result": random_layout(rng)}
    text, metadata = CONVERSION.format(element=rng.choice(["i8", "f16", "f32"]), **layouts), {}
    Toolchain.create(100).assemble(text, metadata, "llir")
    module = layoutc.parse(text, version=VERSION)
    (conversion,) = module.find(ttg.ConvertLayout)
    assert metadata["shared"] == scratch_bytes(conversion, module.version)


@pytest.mark.parametrize(("name", "chip"), [("matmul_f16", 90), ("scaled_mxfp8", 100)])
def test_a_kernel_takes_a_little_less_than_is_modelled(name, chip):
    text, stages = ttgir(CASES[name], chip), CASES[name].num_stages
    errors = {figure.quantity: figure.error for figure in specialized_figures(text, stages)}
    assert 0 <= errors[SPECIALIZED] <= 2048
    assert errors[COLUMNS] == 0 if chip == 100 else abs(errors[REGISTERS]) <= 16
    (pipelined,) = pipelined_figures(text, stages)
    assert 0 <= pipelined.error <= 4096


def test_the_function_is_walked_no_more_often_for_more_scopes(monkeypatch):
    def walks(loops):
        walked = []
        monkeypatch.setattr(accounting, "text_order", lambda op: walked.append(op) or order(op))
        body = "".join(LOOP.replace("%x", f"%x{index}") for index in range(loops))
        text = layoutc.optimize(LOOPS.replace("BODY", body), "warp-specialize", on_remark=id)
        assert text.count("ttg.warp_specialize(") == loops
        return len(walked)

    order = accounting.text_order
    assert walks(6) == walks(2)


LOOP = """
    scf.for %i = %c0 to %n step %c1 : i32 {
      %x = tt.descriptor_load %a[%c0, %i] : !desc -> !tile
      tt.descriptor_store %b[%c0, %i], %x : !desc, !tile
    } {tt.warp_specialize}
"""
LOOPS = """
#blocked = #ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1],
                         order = [1, 0]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
!desc = !tt.tensordesc<64x64xf16, #shared>
!tile = tensor<64x64xf16, #blocked>
module attributes {"ttg.num-warps" = 4 : i32, ttg.target = "cuda:100"} {
  tt.func public @copies(%a: !desc, %b: !desc, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    BODY
    tt.return
  }
}
"""


@pytest.mark.parametrize(
    ("shared_bytes", "warps", "registers", "programs"),
    [(115_712, 4, 32, 2), (115_713, 4, 32, 1), (0, 8, 128, 2), (0, 8, 129, 1), (0, 12, 24, 5)],
)
def test_the_scarcest_resource_limits_the_programs(shared_bytes, warps, registers, programs):
    assert resident_programs(TARGETS[90], shared_bytes, warps, registers) == programs
