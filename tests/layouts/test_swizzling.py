"""Synthesized swizzles, against Triton's count of conflicts and against brute force."""

from dataclasses import replace
from functools import reduce
from operator import or_

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from layoutc.layouts import Blocked, DotOperand, LinearLayout, NvidiaMma, SwizzledShared
from layoutc.layouts.copies import Copy, cost_of
from layoutc.layouts.linear import span_of
from layoutc.layouts.swizzling import best_layout, is_simple, reswizzled, synthesize
from layoutc.target import NVIDIA_BANKS
from tools.swizzles.pairs import drawn_case, small_case
from tools.swizzles.rivals import every_class, every_layout
from tools.swizzles.verdicts import TOY_BANKS, against_swizzled, by_cost, by_tritons_count

SEEDS = st.integers(0, 1 << 30)


@settings(max_examples=12)
@given(SEEDS)
def test_no_swizzled_shared_is_better(seed):
    case = drawn_case(seed)
    assert "worse" not in (by_tritons_count(case), against_swizzled(case))


@settings(max_examples=100)
@given(SEEDS)
def test_one_writer_and_one_reader_never_conflict(seed):
    case = drawn_case(seed)
    shared = synthesize([case.writer], [case.reader], case.bits)
    assert shared.is_injective()
    assert shared.is_surjective()
    assert cost_of(case.copies, shared, case.bits, NVIDIA_BANKS).wasted_passes == 0


@settings(max_examples=10)
@given(SEEDS, st.sampled_from([(32, 64), (64, 32)]))
def test_brute_force_finds_nothing_better(seed, tile):
    case = small_case(seed, *tile, lanes=32)
    assert by_cost(case, every_class(case.writer, case.bits, NVIDIA_BANKS)) == "equal"


@settings(max_examples=10)
@given(SEEDS)
def test_no_invertible_matrix_is_better(seed):
    case = small_case(seed, 8, 64, TOY_BANKS.lanes)
    assert by_cost(case, every_layout(case.writer), TOY_BANKS) == "equal"


@pytest.mark.parametrize("operand", [0, 1])
@pytest.mark.parametrize(("columns", "per_phase", "phases"), [(64, 1, 8), (32, 2, 4), (16, 4, 2)])
def test_it_arrives_at_the_swizzles_of_the_tensor_cores(operand, columns, per_phase, phases):
    shape, lanes = (64, columns), (256 // columns, columns // 8)
    writer = Blocked((1, 8), lanes, (4, 1), (1, 0)).layout(shape)
    reader = DotOperand(operand, NvidiaMma(2, 0, (2, 2), (16, 8)), 2).layout(shape)
    known = SwizzledShared(8, per_phase, phases, (1, 0)).layout(shape)
    assert synthesize([writer], [reader], 16) == known


@settings(max_examples=30)
@given(SEEDS)
def test_a_third_copy_does_not_spoil_the_two_that_run_often(seed):
    first, second = (small_case(seed + i, 1 << 12, 32, lanes=32) for i in range(2))
    often = [replace(copy, weight=1000) for copy in first.copies]
    shared = best_layout([*often, Copy(second.reader, False)], 32, NVIDIA_BANKS)
    assert cost_of(often, shared, 32, NVIDIA_BANKS).wasted_passes == 0


def _adds_what_overlaps(registers, shared):
    """Triton before 3.9 adds the offsets that no lane or warp touches to the XOR of all the others."""
    offsets = registers.compose(shared.invert())
    moved = reduce(or_, offsets["lane"] + offsets["warp"])
    added = span_of(offset for offset in offsets["register"] if not offset & moved)
    others = span_of(offset for offset in offsets["register"] if offset & moved)
    return any(a + b != a ^ b for a in added for b in others)


@settings(max_examples=150)
@given(SEEDS, st.sampled_from([8, 16, 32]))
def test_older_tritons_compute_the_right_addresses_for_any_registers(seed, bits):
    cases = [small_case(seed + i, 1 << 11, bits, lanes=32) for i in range(5)]
    copies = [copy for case in cases[:2] for copy in case.copies]
    plain = SwizzledShared(1, 1, 1, (0,)).layout(cases[0].writer.shape)
    for shared in (
        best_layout(copies, bits, NVIDIA_BANKS),
        reswizzled(plain, copies, bits, NVIDIA_BANKS),
    ):
        assert is_simple(shared)
        assert not any(_adds_what_overlaps(case.reader, shared) for case in cases)


def test_a_row_that_is_xored_into_two_columns_is_not_simple():
    registers = Blocked((2,), (32,), (1,), (0,)).layout((128,))
    shared = LinearLayout(("offset", "block"), ((1, 2, 4, 8, 16, 32, 67), ()), ("dim0",), (128,))
    assert _adds_what_overlaps(registers, shared)
    assert not is_simple(shared)


def test_rows_may_be_xored_into_the_bit_that_tells_slices_apart():
    shape, half = (64, 16), 8
    writer = Blocked((1, 4), (8, 4), (4, 1), (1, 0)).layout(shape)
    lanes = (16, 32, 64, 128, 256)
    reader = writer.replacing(register=(1, 2, 4), lane=lanes, warp=(512, 0))
    copies = [Copy(writer, True, in_order=4), Copy(reader, False)]
    plain = SwizzledShared(1, 1, 1, (1, 0)).layout(shape)
    shared = reswizzled(plain, copies, 32, NVIDIA_BANKS, apart=half)
    assert shared == SwizzledShared(4, 2, 4, (1, 0)).layout(shape)


@settings(max_examples=40)
@given(SEEDS)
def test_a_reswizzled_buffer_keeps_what_each_row_holds(seed):
    case = small_case(seed, 1 << 11, 32, lanes=32)
    plain = SwizzledShared(1, 1, 1, (0,)).layout(case.writer.shape)
    shared = reswizzled(plain, case.copies, 32, NVIDIA_BANKS)
    row = span_of(plain["offset"][:5])
    assert all(old ^ new in row for old, new in zip(plain["offset"], shared["offset"], strict=True))
    costs = [cost_of(case.copies, each, 32, NVIDIA_BANKS) for each in (shared, plain)]
    assert costs[0] <= costs[1]
