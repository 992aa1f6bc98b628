"""Kernels that the installed Triton compiles for AMD's chips, which needs no GPU."""

from functools import cache

import pytest
import triton
import triton.language as tl
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import layoutc
from layoutc.dialects import ttg
from layoutc.layouts.banks import access
from layoutc.target import TritonVersion, banks_of

VERSION = triton.__version__


@triton.jit
def product(a, b, out, K, M: tl.constexpr):
    rows, columns, total = tl.arange(0, M)[:, None], tl.arange(0, 64), tl.zeros((M, 64), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=True):
        left = tl.load(a + rows * K + k + columns[None, :])
        total = tl.dot(left, tl.load(b + (k + columns[:, None]) * 64 + columns[None, :]), total)
    tl.store(out + tl.arange(0, M), tl.sum(total, 1))


@triton.jit
def turned(a, b, out, K, M: tl.constexpr):
    rows, columns = tl.arange(0, M)[:, None], tl.arange(0, 64)[None, :]
    tl.store(out + rows + columns * M, tl.load(a + rows * 64 + columns))


@triton.jit
def picked(a, b, out, K, M: tl.constexpr):
    few = tl.arange(0, 64)
    tl.store(out + few, tl.gather(tl.load(a + tl.arange(0, 64 * M)), few * K, 0))


def target(chip):
    return GPUTarget("hip", chip, 64 if chip.startswith("gfx9") else 32)


@cache
def compiled(kernel, chip, rows):
    signature = {"a": "*fp16", "b": "*fp16", "out": "*fp16", "K": "i32", "M": "constexpr"}
    aligned = {(index,): [["tt.divisibility", 16]] for index in range(4)}
    source = ASTSource(kernel, signature, {"M": rows}, aligned)
    return triton.compile(source, target(chip), {"num_warps": 16, "num_stages": 2})


def over_budget(text):
    findings = layoutc.check(text, version=VERSION)
    return [finding.message for finding in findings if finding.kind == "over-budget"]


@pytest.mark.parametrize(
    ("kernel", "chip", "rows", "is_over"),
    [
        (product, "gfx942", 256, False),
        (product, "gfx942", 512, True),
        (product, "gfx950", 512, False),
        (turned, "gfx942", 4096, True),
        (picked, "gfx942", 512, False),
        (picked, "gfx950", 2048, True),
    ],
)
def test_a_kernel_is_over_budget_if_tritons_figure_is(kernel, chip, rows, is_over):
    result = compiled(kernel, chip, rows)
    needed, messages = result.metadata.shared, over_budget(result.asm["ttgir"])
    assert (needed > {"gfx942": 65536, "gfx950": 163840}[chip]) == is_over
    assert [f" {needed} bytes" in message for message in messages] == [True] * is_over


def test_a_chip_that_is_not_known_gets_no_claim_about_its_memory():
    text = compiled(product, "gfx942", 512).asm["ttgir"].replace("hip:gfx942", "hip:gfx90a")
    kinds = {finding.kind for finding in layoutc.check(text, version=VERSION)}
    assert not kinds & {"over-budget", "bank-conflict"}


def test_a_workgroup_has_at_most_16_warps():
    module = 'module attributes {"ttg.num-warps" = %d : i32, ttg.target = "hip:gfx950"} { %s }'
    function = "tt.func public @f() { tt.return }"
    assert [len(over_budget(module % (warps, function))) for warps in (16, 32)] == [0, 1]


def test_transposing_reads_are_priced_where_triton_emits_them():
    for chip in "gfx942", "gfx950":
        kernel = compiled(product, chip, 512)
        module, instructions = layoutc.parse(kernel.asm["ttgir"], version=VERSION), set()
        for op in module.find(ttg.LocalLoad):
            maps = (value.type.layout(module.version) for value in (op.result, op.source))
            load = access(*maps, 16, padding=op.source.type.encoding.padding, banks=banks_of(chip))
            instructions.add(load.instruction)
        is_emitted = "ds_read_b64_tr_b16" in kernel.asm["amdgcn"]
        assert ("transposed matrix" in instructions) == is_emitted == (chip == "gfx950")


RENAMED = """
#rows = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [64], warpsPerCTA = [1], order = [0]}>
#same = #ttg.linear<{register = [], lane = [[1], [2], [4], [8], [16], [32]], warp = [], block = []}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 1 : i32, ttg.target = "hip:gfx942",
                   "ttg.threads-per-warp" = 64 : i32} {
  tt.func public @running_sums(%in: !tt.ptr<i32>, %out: !tt.ptr<i32>) {
    %from = tt.make_range {start = 0 : i32, end = 64 : i32} : tensor<64xi32, #same>
    %x = amdg.buffer_load %in[%from] : POINTER tensor<64xi32, #same>
    %y = ttg.convert_layout %x : tensor<64xi32, #same> -> tensor<64xi32, #rows>
    %sums = "tt.scan"(%y) <{axis = 0 : i32, reverse = false}> ({
    ^bb0(%a: i32, %b: i32):
      %c = arith.addi %a, %b : i32
      tt.scan.return %c : i32
    }) : (tensor<64xi32, #rows>) -> tensor<64xi32, #rows>
    %z = ttg.convert_layout %sums : tensor<64xi32, #rows> -> tensor<64xi32, #same>
    %to = tt.make_range {start = 64 : i32, end = 128 : i32} : tensor<64xi32, #same>
    amdg.buffer_store %z, %out[%to] : POINTER tensor<64xi32, #same>
    tt.return
  }
}
""".replace("POINTER", "!tt.ptr<i32> ->" if TritonVersion.parse(VERSION) >= (3, 9) else "")


def test_buffer_accesses_take_another_name_and_a_scan_keeps_its_own(tmp_path):
    path = tmp_path / "renamed.ttgir"
    path.write_text(layoutc.optimize(RENAMED, "canonicalize-layouts", version=VERSION))
    assert "convert_layout" not in path.read_text()
    assert triton.compile(str(path), target("gfx942")).asm["hsaco"]


@pytest.mark.parametrize(
    "pipeline", ["warp-specialize", "choose-loops", "partition", "lower-channels"]
)
def test_no_loop_is_specialized_and_a_remark_says_why(pipeline):
    text, remarks = compiled(product, "gfx950", 512).asm["ttgir"], []
    result = layoutc.optimize(text, pipeline, version=VERSION, on_remark=remarks.append)
    assert "ttg.warp_specialize" not in result and "lc." not in result
    assert ["does not specialize for AMD" in remark.message for remark in remarks] == [True]
