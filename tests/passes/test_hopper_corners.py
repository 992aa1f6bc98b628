"""Unusual kernels for the Hopper stages. Each must give what its own unspecialized IR gives."""

import re
from copy import deepcopy
from itertools import accumulate
from types import SimpleNamespace

import numpy as np
import pytest
import triton
import triton.language as tl

import layoutc
from layoutc.bridge.toolchain import installed_version
from layoutc.dialects import arith, scf, ttng
from layoutc.target import TRITON_3_9
from tests.cases.model import (
    FP8,
    Case,
    Problem,
    Tiled,
    assemble,
    finish,
    normal,
    simulate,
    ttgir,
    wide,
)

VERSION = str(installed_version())


def specialize(kernel, arguments, options="", num_warps=4, **constants):
    case = Case(kernel, lambda rng, **_: Problem((), arguments, {}), constants, num_warps)
    before, remarks = ttgir(case, 90), []
    pipeline = f"warp-specialize{{{options}}}"
    ours = layoutc.optimize(before, pipeline, version=VERSION, on_remark=remarks.append)
    assert "ttg.warp_specialize" in ours
    said = "\n".join(remark.message for remark in remarks)
    finished = finish(case, 90, ours)
    return SimpleNamespace(case=case, before=before, ours=ours, finished=finished, said=said)


def check(kernel, grid, arguments, seeds=1):
    reference = Problem(grid, deepcopy(arguments), {})
    layoutc.simulate(kernel.before, grid, *reference.values(), version=VERSION)
    results = zip(arguments, reference.values(), strict=True)
    expected = {name: wide(value) for name, value in results if isinstance(value, np.ndarray)}
    for seed, text in enumerate([kernel.ours, kernel.finished] * seeds):
        simulate(text, Problem(grid, deepcopy(arguments), expected), seed)


def tiles(seed, shape, block, dtype=np.float16):
    return Tiled(normal(np.random.default_rng(seed), shape, dtype, 0.5), block)


def operands(rows=128, columns=64, k=256, programs=2, dtype=np.float16):
    return {
        "a": tiles(0, (programs * rows, 256), (rows, 64), dtype),
        "b": tiles(1, (columns, 256), (columns, 64), dtype),
        "out": tiles(2, (programs * rows, columns), (rows, columns)),
        "K": k,
    }


@triton.jit
def product(a, b, row, K, COLUMNS: tl.constexpr = 64):
    acc = tl.zeros((128, COLUMNS), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=True):
        acc = tl.dot(a.load([row, k]), b.load([0, k]).T, acc)
    return acc.to(tl.float16)


@triton.jit
def reads_back_a_tile(a, b, out, K, same_out, copy):
    row = tl.program_id(0) * 128
    result = product(a, b, row, K)
    if K > 0:
        out.store([row, 0], result)
        copy.store([row, 0], same_out.load([row, 0]) + 1)


@triton.jit
def saves_the_old_tile(a, b, out, K, same_out, copy):
    row = tl.program_id(0) * 128
    result = product(a, b, row, K)
    old = same_out.load([row, 0])
    out.store([row, 0], result)
    copy.store([row, 0], old + 1)


@pytest.mark.parametrize("kernel", [reads_back_a_tile, saves_the_old_tile])
@pytest.mark.parametrize("options", ["consumers=2", "multiprocessors=1 num-stages=5"])
def test_arguments_may_overlap_outside_the_marked_loop(kernel, options):
    arguments = operands()
    arguments |= {"same_out": arguments["out"], "copy": deepcopy(arguments["out"])}
    compiled = specialize(kernel, arguments, options, 8)
    if installed_version() < TRITON_3_9:  # Its own stores do not wait for the data to land.
        compiled.finished = compiled.ours
    check(compiled, (2,), arguments, seeds=2)


@triton.jit
def skips_blocks(a, b, out, K, wanted):
    for tile in tl.range(0, 3, warp_specialize=True):
        acc = tl.zeros((128, 64), tl.float32)
        for k in range(0, K, 64):
            if tl.load(wanted + tile * 4 + k // 64) != 0:
                acc = tl.dot(a.load([tile * 128, k]), b.load([0, k]).T, acc)
        out.store([tile * 128, 0], acc.to(tl.float16))


def test_a_loop_that_skips_every_dot_releases_no_slot():
    wanted = np.array([[0, 0, 0, 0], [1, 0, 1, 1], [1, 1, 1, 1]], np.int32)
    arguments = operands(programs=3) | {"wanted": wanted}
    kernel = specialize(skips_blocks, arguments)
    assert "pendings = 1" in kernel.ours
    check(kernel, (1,), arguments)


@triton.jit
def sums_in_parts(a, b, out, K, PART: tl.constexpr):
    acc = tl.zeros((128, 64), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=True):
        acc = tl.dot(a.load([0, k]), b.load([0, k]).T, acc, max_num_imprecise_acc=PART)
        if k % 128 == 64:
            out.store([k // 128 * 128, 0], acc.to(tl.float16))
            acc = tl.zeros((128, 64), tl.float32)


def test_a_dot_that_sums_in_parts_gets_no_flag_to_ignore_its_sum():
    """Triton adds the parts to the old sum whatever the flag says."""
    arguments = operands(dtype=FP8)
    kernel = specialize(sums_in_parts, arguments, PART=32)
    dots = [op for op in layoutc.parse(kernel.ours).walk() if op.name == "ttng.warp_group_dot"]
    assert [dot.use_c for dot in dots] == [None]
    check(kernel, (1,), arguments)


@triton.jit
def stores_the_sum_before(a, b, out, K):
    acc = tl.zeros((128, 64), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=True):
        before = acc
        acc = tl.dot(a.load([0, k]), b.load([0, k]).T, acc)
        if k == 128:
            out.store([128, 0], before.to(tl.float16))
    out.store([0, 0], acc.to(tl.float16))


def test_a_sum_that_outlives_the_next_dot_is_never_in_flight():
    """It has to be copied before that dot overwrites its registers."""
    kernel = specialize(stores_the_sum_before, operands())
    (loop,) = [op for op in layoutc.parse(kernel.ours).find(scf.For) if op.find(ttng.WarpGroupDot)]
    last = loop.yielded[0].op
    assert last.pending == 0 if isinstance(last, ttng.WarpGroupDotWait) else not last.is_async
    check(kernel, (1,), operands())


@triton.jit
def two_maxima(a, b, out, K, scale):
    query = a.load([0, 0])
    every = tl.zeros((128,), tl.float32)
    seen = tl.zeros((128,), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=True):
        scores = tl.dot(query, b.load([0, k])) * scale
        every += tl.max(scores, 1)
        seen += tl.max(tl.where((k + tl.arange(0, 64))[None, :] < 150, scores, -9.0), 1)
    out.store([0, 0], tl.broadcast_to((every + 2 * seen)[:, None], (128, 64)).to(tl.float16))


def test_maxima_with_and_without_the_mask():
    arguments = operands() | {"scale": 0.3}
    check(specialize(two_maxima, arguments), (1,), arguments)


@triton.jit
def attend(a, b, out, K, scale, start, KIND: tl.constexpr):
    row = tl.program_id(0) * 128
    if KIND == "returns" and row == 0:
        return
    query = a.load([row, 0])
    rows = row + tl.arange(0, 128)
    peak = tl.full((128,), -1.0e6, tl.float32)
    total = tl.full((128,), 1.0, tl.float32)
    acc = tl.zeros((128, 128), tl.float32)
    weights = tl.zeros((128, 64), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=True):
        key = b.load([k, 0])
        scores = tl.dot(query, key.T)
        if KIND == "padded":
            scores += tl.where(rows < 200, 0.0, -1.0e38)[:, None]
        scores *= scale
        columns = start + k + tl.arange(0, 64)
        if KIND == "window" or KIND == "padded":
            distance = rows[:, None] - columns[None, :]
            scores = tl.where((distance > -100) & (distance <= 160), scores, float("-inf"))
        if KIND == "unequal":
            scores = tl.where(rows[:, None] != columns[None, :], scores, float("-inf"))
        if KIND == "across_rows":
            scores -= tl.max(scores, 0)[None, :]
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp2(scores - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(weights, 1)
        value = key if KIND == "one_tile" else b.load([192 - k, 0])
        acc = tl.dot(weights.to(tl.float16), value, acc * decay[:, None])
        peak = new_peak
    if KIND == "last_weights":
        acc += tl.sum(weights, 1)[:, None]
    if KIND == "transposed":
        acc = acc.T
    out.store([row, 0], (acc / total[:, None]).to(tl.float16))


def heads():
    rows = {"a": 128, "b": 64, "out": 128}
    named = {name: tiles(seed, (256, 128), (rows[name], 128)) for seed, name in enumerate(rows)}
    return named | {"K": 256, "scale": 0.3, "start": 1}


@pytest.mark.parametrize(
    "kind",
    ["returns", "window", "unequal", "across_rows", "one_tile", "last_weights", "transposed"],
)
def test_attention_of_any_length(kind):
    arguments = heads()
    kernel = specialize(attend, arguments, "consumers=2 multiprocessors=1", KIND=kind)
    if kind not in ("across_rows", "transposed"):
        assert "lower rows" in kernel.said
        assert "overlaps the last trip's dots" in kernel.said
    for length in 0, 64, 256:
        check(kernel, (2,), arguments | {"K": length})
    if kind == "window":
        check(kernel, (2,), arguments | {"start": 2**31 - 100})


def test_masked_scores_with_a_bias_are_scaled_before_their_maximum_is_taken():
    kernel = specialize(attend, heads(), KIND="padded")
    assert "the mask is applied only where" in kernel.said
    assert "before the scale" not in kernel.said


@triton.jit
def scaled_weights(a, b, out, K, sums, KIND: tl.constexpr):
    row = tl.program_id(0) * 128
    acc = tl.zeros((128, 128), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=True):
        weights = b.load([0, k]) * 2
        acc = tl.dot(a.load([row, k]), weights.T, acc)
        if KIND == "weights_too":
            tl.atomic_add(
                sums + tl.arange(0, 128), tl.sum(weights.to(tl.float32), 1), sem="relaxed"
            )
    if KIND == "reduced":
        tl.atomic_add(sums + tl.arange(0, 128), tl.sum(acc, 0), sem="relaxed")
        acc -= tl.max(acc, 1)[:, None]
    if KIND == "scanned":
        acc = tl.cumsum(acc, 1)
    if KIND == "counted":
        tl.atomic_add(sums, tl.num_programs(0).to(tl.float32), sem="relaxed")
    out.store([row, 0], acc.to(tl.float16))


@pytest.mark.parametrize("kind", ["weights_too", "reduced", "scanned", "counted"])
def test_a_swapped_product_serves_any_epilogue(kind):
    arguments = operands(columns=128) | {"sums": np.zeros(128, np.float32)}
    kernel = specialize(scaled_weights, arguments, "consumers=2 multiprocessors=1", KIND=kind)
    assert "the product is transposed" in kernel.said
    for length in 0, 256:
        check(kernel, (2, 1, 2), arguments | {"K": length})


@triton.jit
def adds_in_place(a, b, out, K, same_out):
    row = tl.program_id(0) * 128
    out.store([row, 0], product(a, b, row, K) + same_out.load([row, 0]))


def test_a_tile_that_is_used_before_the_store_may_be_loaded_early():
    arguments = operands()
    arguments["same_out"] = arguments["out"]
    kernel = specialize(adds_in_place, arguments, "consumers=2 multiprocessors=1")
    assert "lower rows" in kernel.said
    assert "programs do" in kernel.said
    check(kernel, (2,), arguments, seeds=2)


@triton.jit
def epilogues(a, b, out, K, more, KIND: tl.constexpr):
    row = tl.program_id(0) * 128
    rows, columns = row + tl.arange(0, 128), tl.arange(0, 128)
    result = product(a, b, row, K, 128)
    if KIND == "argmax":
        tl.store(more + rows, tl.argmax(result.to(tl.int32), 1).to(tl.float32))
    if KIND == "counter":
        tl.atomic_add(more + columns, 1.0, sem="relaxed")
        tl.atomic_add(more + 200, 1.0, sem="relaxed")
    if KIND == "ticket":
        result += tl.atomic_add(more + tl.program_id(0), 1.0, sem="relaxed").to(tl.float16)
    if KIND == "triangle":
        result = tl.where(columns[:, None] >= columns[None, :], result, 0)
    if KIND == "hinted":
        rows = tl.max_contiguous(tl.multiple_of(rows % 256, 128), 128)
        tl.store(more + rows, tl.sum(result.to(tl.float32), 1))
    if KIND == "turned":
        result = result.T
    if KIND == "added":
        out.atomic_add([row, 0], result)
    else:
        out.store([row, 0], result)


@pytest.mark.parametrize(
    "kind", ["argmax", "counter", "ticket", "triangle", "hinted", "turned", "added"]
)
def test_two_consumers_do_each_part_of_an_epilogue_once(kind):
    arguments = operands(columns=128) | {"more": np.zeros(256, np.float32)}
    kernel = specialize(epilogues, arguments, "consumers=2 multiprocessors=1", KIND=kind)
    assert ("lower rows" in kernel.said) == (kind != "ticket")
    for length in 0, 128:
        check(kernel, (2,), arguments | {"K": length})


@triton.jit
def stores_twice(a, b, out, K):
    out.store([384, 0], tl.dot(a.load([384, 0]), b.load([0, 0]).T).to(tl.float16))
    for tile in tl.range(0, 3, warp_specialize=True):
        out.store([tile * 128, 0], product(a, b, tile * 128, K, 256))


def test_a_store_outside_the_loop_is_sliced_with_its_descriptor():
    arguments = operands(columns=256, programs=4)
    kernel = specialize(stores_twice, arguments, "num-stages=4", 8)
    assert "slices" in kernel.said
    check(kernel, (1,), arguments)


@triton.jit
def knows_its_program(a, b, out, K, flag, HOW: tl.constexpr):
    program = tl.program_id(0)
    if HOW == "asks":
        program = tl.inline_asm_elementwise("mov.u32 $0, %ctaid.x;", "=r", [], tl.int32, True, 1)
    if HOW == "spins":
        while tl.atomic_add(flag, 0, sem="relaxed") < program:
            pass
    out.store([program * 128, 0], product(a, b, program * 128, K, 256))


@pytest.mark.parametrize("how", ["neither", "asks", "spins"])
def test_a_kernel_that_relies_on_its_program_is_not_made_persistent(how):
    arguments = operands(columns=256) | {"flag": np.zeros(1, np.int32)}
    kernel = specialize(knows_its_program, arguments, "multiprocessors=1", 8, HOW=how)
    assert ("the whole grid's work" in kernel.said) == (how == "neither")


@triton.jit
def scales_each_group(a, b, out, K, scales):
    acc = tl.zeros((128, 128), tl.float32)
    for k in tl.range(0, K, 256, warp_specialize=True):
        for j in tl.static_range(4):
            product = tl.dot(a.load([0, k + 64 * j]), b.load([0, k + 64 * j]).T)
            acc += product * tl.load(scales + k // 64 + j)
    out.store([0, 0], acc.to(tl.float16))


def test_products_are_added_up_before_they_outgrow_the_registers():
    """Each takes 64 registers a thread, as their sum does."""
    arguments = operands(columns=128, dtype=FP8) | {"scales": np.arange(1, 5, dtype=np.float32)}
    arguments["out"] = tiles(2, (128, 128), (128, 128))
    kernel = specialize(scales_each_group, arguments, num_warps=8)
    ops = layoutc.parse(kernel.ours).find(ttng.WarpGroupDot | arith.AddF)
    assert max(accumulate(1 if isinstance(op, ttng.WarpGroupDot) else -1 for op in ops)) <= 2
    check(kernel, (1,), arguments)


@triton.jit
def loops_in_the_second_arm(a, b, out, K, marks, count):
    for k in tl.range(0, K, 64, warp_specialize=True):
        row = tl.program_id(0) * 128 * count // count
        left, right = a.load([tl.program_id(0) * 128, k]), b.load([0, k])
        if k == 64:
            acc = tl.zeros((128, 64), tl.float32)
        else:
            acc = tl.dot(left, right.T)
            for index in range(count):
                tl.store(marks + index, 1)
        out.store([row, 0], acc.to(tl.float16))


def test_a_dot_may_run_beside_a_loop_in_the_second_arm_of_a_branch():
    arguments = operands() | {"marks": np.zeros(2, np.int32), "count": 2}
    kernel = specialize(loops_in_the_second_arm, arguments, "multiprocessors=1 num-stages=5", 8)
    assert "the whole grid's work" in kernel.said
    check(kernel, (2,), arguments)


@triton.jit
def makes_its_right_operand(a, b, out, K):
    acc, totals = tl.zeros((128, 64), tl.float32), tl.zeros((64,), tl.float32)
    for k in tl.range(0, K, 64, warp_specialize=True):
        right = (tl.arange(0, 64)[:, None] + tl.arange(0, 64) + k) % 3
        left = a.load([0, k])
        acc = tl.dot(left * 2, right.to(tl.float16), acc)
        totals = tl.sum(tl.exp(left.to(tl.float32)), 0) - totals
    out.store([0, 0], (acc + totals).to(tl.float16))


def test_no_group_of_warps_refills_a_buffer_under_the_others_dot():
    """The sum over the rows has barriers of its own, which come while the dot is running."""
    arguments = operands(programs=1)
    kernel = specialize(makes_its_right_operand, arguments, "consumers=1", 8)
    ptx = assemble(kernel.case, 90, kernel.finished)["ptx"]
    _, running, finished = re.split(r"wgmma\.(?:commit|wait)_group", ptx)
    assert "bar.sync" in running
    assert re.search(r"bar\.sync|bra|st\.shared|stmatrix", finished)[0] == "bar.sync"
    check(kernel, (1,), arguments)
