"""Each cure for an author, applied to a kernel's source and compiled by Triton."""

from functools import cache

import pytest
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

import layoutc
from layoutc.bridge.toolchain import Toolchain, installed_version
from tests.checks import kernels

FLOATS, HALVES, MIXED = "*fp32 *fp32", "*fp16 *fp16", "*fp16 *fp32"
VERSION = str(installed_version())


@cache
def ttgir(name, types, chip=90, warps=4, cured=False, stages=3):
    """Triton knows the two arrays to be aligned, and nothing of `n`."""
    kernel, toolchain = (
        getattr(kernels, name),
        Toolchain.create(chip, num_warps=warps, num_stages=stages),
    )
    signature = dict(zip(kernel.arg_names, [*types.split(), "i32", "constexpr"], strict=True))
    aligned = {(index,): [["tt.divisibility", 16]] for index in (0, 1)}
    ttir = toolchain.ttir_of(ASTSource(kernel, signature, {"CURED": cured}, aligned))
    return toolchain.stock(toolchain.parse(ttir), {}).str()


def findings(*kernel, ordinary=False, **options):
    return layoutc.check(ttgir(*kernel, **options), version=VERSION, ordinary=ordinary)


def source_of(finding):
    with open(finding.origin.file) as file:
        return file.readlines()[finding.origin.line - 1]


@pytest.mark.parametrize(
    ("kernel", "cause", "cure", "line"),
    [
        (("mirrored", FLOATS, 90, 1), "transposition", "permuted offsets", "tl.permute"),
        (("symmetrized", FLOATS), "transposition", "the new order in memory", "square.T"),
        (("column_major", FLOATS), "order", "one order in memory", "tl.store"),
        (("unaligned", FLOATS), "alignment", "tl.multiple_of", "tl.store"),
        (("strided", FLOATS), "contiguity", "a stride of 1", "tl.store"),
        (("wrapped", FLOATS), "contiguity", "tl.max_contiguous", "tl.store"),
        (("widened", MIXED), "element-widths", "tl.max_contiguous(..., 4)", "tl.store"),
        (("maxima", "*i16 *i32"), "element-widths", "tl.max_contiguous", "tl.atomic_max"),
        (("interleaved", HALVES), "element-widths", "tl.max_contiguous(..., 4)", "even = "),
        (("deinterleaved", HALVES), "element-widths", "tl.max_contiguous(..., 4)", "tl.store"),
        (("split_halves", HALVES), "halves", "load each half", ".split()"),
        (("joined_halves", HALVES), "halves", "store each half", "tl.join"),
        (("weighted_rows", MIXED), "broadcast-load", "(..., (8, 512))", "weights = "),
        (("gated", HALVES), "late-load", "num_stages=3", "gate = "),
        (("scaled_rows", MIXED), "late-load", "num_stages=3", "gate = "),
        (("stored_products", HALVES), "stored-product", "descriptor", "tl.store"),
        (("stored_products", HALVES, 100), "stored-product", "descriptor", "tl.store"),
        (("running_sums", HALVES), "scanned-product", "triangle of ones", "tl.cumsum"),
        (("running_sums", HALVES, 100), "scanned-product", "triangle of ones", "tl.cumsum"),
        (("few_rows", HALVES), "few-rows", "64 rows and 4 warps", "tl.exp2"),
        (("wide_weights", FLOATS), "operand-width", "tl.float16", "tl.exp2"),
        (("right_operand", HALVES), "right-operand", "the left operand", "tl.dot(keys"),
        (("crosswise_operand", FLOATS), "operand-order", "stride of 1 along K", "right = "),
    ],
    ids=lambda value: "-".join(map(str, value)) if isinstance(value, tuple) else "",
)
def test_a_finding_goes_with_its_cure(kernel, cause, cure, line):
    (finding,) = findings(*kernel)
    assert (finding.cause, finding.kernel) == (cause, kernel[0])
    assert cure in finding.cure
    assert line in source_of(finding)
    assert findings(*kernel, cured=True) == []


def test_a_prefetched_tiles_conflicts_go_with_the_pass_that_their_cure_names():
    assert [finding.cause for finding in findings("gated", HALVES, 100)] == ["late-load"]
    (finding,) = findings("gated", HALVES, 100, cured=True)
    assert (finding.kind, "--optimize-swizzles" in finding.cure) == ("bank-conflict", True)
    text = ttgir("gated", HALVES, 100, cured=True)
    assert (
        layoutc.check(layoutc.optimize(text, "optimize-swizzles", version=VERSION), version=VERSION)
        == []
    )


def test_one_warp_also_keeps_few_rows_in_registers():
    assert "num_warps=1" in findings("few_rows", HALVES)[0].cure
    assert findings("few_rows", HALVES, warps=1) == []


def test_halves_also_cure_a_crosswise_operand():
    assert "16-bit" in findings("crosswise_operand", FLOATS)[0].cure
    assert findings("crosswise_operand", HALVES) == []


def test_fewer_stages_bring_a_kernel_within_its_budget():
    first, *_ = findings("crosswise_operand", FLOATS, stages=4)
    assert (first.kind, first.cost, "lower num_stages" in first.cure) == ("over-budget", None, True)
    assert "over-budget" not in {finding.kind for finding in findings("crosswise_operand", FLOATS)}


def test_a_conversion_says_how_its_data_moves():
    toolchain, metadata = Toolchain.create(90, num_warps=1), {}
    toolchain.assemble(ttgir("mirrored", FLOATS, 90, 1), metadata, "llir")
    (finding,) = findings("mirrored", FLOATS, 90, 1)
    assert f"through {metadata['shared']} bytes of shared memory" in finding.message
    assert "-byte" in finding.message and "bank conflicts" in finding.message


def test_the_conversion_of_a_finished_product_is_an_ordinary_price():
    (note,) = findings("crosswise_operand", HALVES, ordinary=True)
    assert (note.kind, note.cause, note.is_ordinary) == ("costly-conversion", "once-a-tile", True)
    assert ": note: " in str(note)


def test_a_scatter_is_not_told_to_be_contiguous():
    assert {note.cause for note in findings("scattered", "*i32 *i32", ordinary=True)} == {"indexed"}


@pytest.mark.parametrize(
    ("name", "types", "cause"),
    [
        ("unaligned", FLOATS, "alignment"),
        ("weighted_rows", MIXED, "broadcast-load"),
        ("turned_keys", HALVES, "transposed-operand"),
    ],
)
def test_a_finding_for_amd_goes_with_its_cure(name, types, cause):
    kernel = getattr(kernels, name)
    signature = dict(zip(kernel.arg_names, [*types.split(), "i32", "constexpr"], strict=True))
    small = {(index,): [["tt.divisibility", 16], ["tt.pointer_range", 32]] for index in (0, 1)}
    for cured, causes in (False, [cause]), (True, []):
        source = ASTSource(kernel, signature, {"CURED": cured}, small)
        text = triton.compile(source, GPUTarget("hip", "gfx942", 64)).asm["ttgir"]
        assert "buffer_load" in text
        assert [finding.cause for finding in layoutc.check(text, version=VERSION)] == causes


def test_a_loop_ranks_by_its_trips_and_an_unrolled_line_is_one_finding():
    in_loop, unrolled = findings("unrolled", FLOATS)
    assert [(each.trips, each.count) for each in (in_loop, unrolled)] == [(5, 1), (1, 3)]
    assert 3 * in_loop.cost == 5 * unrolled.cost > 0
    lines = ttgir("unrolled", FLOATS).splitlines()
    assert len({place.line for place in unrolled.places}) == 3
    assert all("convert_layout" in lines[place.line - 1] for place in unrolled.places)
