"""Bank conflict counts, against Triton's and against counting words."""

from collections import Counter
from math import prod

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import layoutc
from tests.layouts import questions, wheel

BY_COLUMN = (
    "#ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [1, 4], "
    "order = [0, 1]}>"
)
ROW_MAJOR = "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>"


@settings(max_examples=120)
@given(questions.SHARED, st.sampled_from([8, 16, 32, 64]), st.data())
def test_counts_are_tritons(question, bits, data):
    shared, shape = question
    assume(prod(shape) * bits >= 1024 and "CGA" not in shared)  # Triton aborts under 128 bytes.
    fragments = questions.nvidia_mma() | questions.dot_operand()
    blocked = questions.blocked(rank=len(shape))
    registers, _ = data.draw(blocked | fragments if len(shape) == 2 else blocked)
    assume("CGA" not in registers)
    ours = layoutc.bank_conflicts(registers, shared, shape, bits, version=wheel.VERSION)
    assert ours == wheel.bank_conflicts(registers, shared, shape, bits)


@pytest.mark.parametrize("interval", [32, 64, 256])
@pytest.mark.parametrize("gap", [1, 2])
def test_padding_spreads_a_column_over_the_banks(interval, gap):
    padded = f"#ttg.padded_shared<[{interval}:+{gap}] {{order = [1, 0], shape = [32, 32]}}>"
    banks = Counter((32 * row + 32 * row // interval * gap) % 32 for row in range(32))
    assert layoutc.bank_conflicts(BY_COLUMN, padded, (32, 32), 32) == max(banks.values()) - 1


@pytest.mark.parametrize(
    ("registers", "shared", "bits", "complaint"),
    [
        (ROW_MAJOR, BY_COLUMN, 32, "between a register encoding and a shared one"),
        (BY_COLUMN, ROW_MAJOR, 24, "not 24"),
        (BY_COLUMN.replace("[32, 1]", f"[{1 << 40}, 1]"), ROW_MAJOR, 32, "no warp has"),
    ],
)
def test_a_question_without_an_answer_says_why(registers, shared, bits, complaint):
    with pytest.raises(layoutc.LayoutError, match=complaint):
        layoutc.bank_conflicts(registers, shared, (32, 32), bits)
