"""Every encoding's bases, against those that the installed Triton computes."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import layoutc
from layoutc.dialects.reading import read_encoding
from layoutc.layouts import Linear, SharedLinear
from tests.layouts import questions, wheel

SWIZZLED = "#ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>"
PLAIN = "#ttg.nvmma_shared<{swizzlingByteWidth = 0, transposed = false, elementBitWidth = %d}>"
ROW_MAJOR = "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>"
BLOCKED = (
    "#ttg.blocked<{sizePerThread = [1], threadsPerWarp = [%d], warpsPerCTA = [4], order = [0]}>"
)
SLICE_OF_AMD = "#ttg.slice<{dim = 0, parent = #ttg.amd_mfma<{version = 3}>}>"
PADDED = "#ttg.padded_shared<[%s] {order = [1, 0], shape = [8, 16]}>"

ANY = questions.SHARED | questions.REGISTERS | questions.TENSOR_MEMORY


@settings(max_examples=400)
@given(questions.REGISTERS if wheel.IS_OLDEST else ANY)
def test_bases_are_tritons(question):
    assert layoutc.layout(*question, version=wheel.VERSION).bases == wheel.bases(*question)


@given(questions.REGISTERS, st.data())
def test_a_linear_encoding_stretches_to_other_shapes_as_tritons_does(question, data):
    text, shape = question
    layout = layoutc.layout(text, shape, version=wheel.VERSION)
    other = [max(1, size * data.draw(st.sampled_from([1, 2, 4])) // 2) for size in shape]
    spelled = str(Linear.of(layout))
    assert layoutc.layout(spelled, other).bases == wheel.bases(spelled, other)


@given(questions.SHARED)
def test_an_encoding_is_equivalent_to_its_bases_spelled_out(question):
    text, shape = question
    spelled = str(SharedLinear.of(layoutc.layout(text, shape, version=wheel.VERSION), 16))
    assert wheel.same_buffer(text, spelled, shape)
    assert layoutc.equivalent(text, spelled, shape, version=wheel.VERSION)
    sharing = layoutc.can_share(text, spelled, shape, version=wheel.VERSION)
    assert sharing.alignment == read_encoding(text).alignment


@given(questions.SHARED, st.data())
def test_verdicts_are_those_of_tritons_verifier(question, data):
    text, shape = question
    layout = layoutc.layout(text, shape, version=wheel.VERSION)
    shuffled = layout.replacing(offset=data.draw(st.permutations(layout["offset"])))
    other = str(SharedLinear.of(shuffled, 16))
    verdict = layoutc.equivalent(text, other, shape, version=wheel.VERSION)
    assert bool(verdict) == wheel.same_buffer(text, other, shape)


@given(ANY)
def test_an_encoding_reads_back_from_its_text(question):
    encoding = read_encoding(question[0])
    assert read_encoding(str(encoding)) is encoding


def test_equivalence_depends_on_the_shape():
    named = "#ttg.swizzled_shared<{vec = 8, perPhase = 1, maxPhase = 8, order = [1, 0]}>"
    assert layoutc.equivalent(SWIZZLED, named, (128, 64))
    verdict = layoutc.equivalent(SWIZZLED, named, (128, 128))
    assert not verdict
    assert (
        verdict.reason
        == "element (0, 64) is at offset 8192 in the first and at offset 64 in the second"
    )


def test_an_extra_copy_is_a_difference():
    text = "#ttg.linear<{register = %s, lane = [[1], [2], [4], [8], [16]], warp = [], block = []}>"
    verdict = layoutc.equivalent(text % "[]", text % "[[0]]", (32,))
    assert not verdict
    assert verdict.witness.second["register"] == 1


def test_padding_counts_where_it_moves_an_element():
    verdict = layoutc.equivalent(PADDED % "32:+4", ROW_MAJOR, (8, 16))
    assert (verdict.witness.element, verdict.witness.first["offset"]) == ((2, 0), 36)
    assert layoutc.equivalent(PADDED % "128:+4", ROW_MAJOR, (8, 16))
    assert layoutc.equivalent(PADDED % "16:+1, 32:+2", PADDED % "32:+2, 16:+1", (8, 16))
    assert not layoutc.equivalent(PADDED % "16:+1", PADDED % "16:+2", (8, 16))


def test_a_shape_may_hold_numpys_integers():
    assert layoutc.layout(ROW_MAJOR, np.array([2, 2])).bases["offset"] == [[0, 1], [1, 0]]


def test_an_encoding_with_no_model_is_preserved():
    text = f"tt.func @f(%x: tensor<4xf32, {SLICE_OF_AMD}>) {{\n  tt.return\n}}\n"
    assert SLICE_OF_AMD in layoutc.optimize(text, "canonicalize-layouts")


def test_different_memories_are_never_equivalent():
    verdict = layoutc.equivalent(SWIZZLED, "#ttng.tensor_memory_scales_encoding<>", (128, 64))
    assert not verdict
    assert verdict.reason == "the first is in shared memory, the second in tensor memory"


def test_sharing_a_buffer_needs_one_element_width():
    assert layoutc.equivalent(PLAIN % 8, PLAIN % 16, (8, 16))
    assert "8 and 16 bits wide" in layoutc.can_share(PLAIN % 8, PLAIN % 16, (8, 16)).reason
    assert not layoutc.can_share(PLAIN % 8, PLAIN % 16, (8, 16))


def test_triton_3_6_keeps_register_copies_and_ignores_a_plain_transpose():
    blocked = (
        "#ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [1], order = [0]}>"
    )
    assert layoutc.layout(blocked, (2,), version="3.6").bases["register"] == [[1], [0]]
    assert layoutc.layout(blocked, (2,), version="3.9").bases["register"] == [[1]]
    transposed = (PLAIN % 8).replace("false", "true")
    assert layoutc.equivalent(transposed, ROW_MAJOR, (16, 16), version="3.6")
    assert not layoutc.equivalent(transposed, ROW_MAJOR, (16, 16), version="3.9")


@pytest.mark.parametrize(
    ("encoding", "shape", "complaint"),
    [
        (SWIZZLED, (128, 48), "power of two"),
        (SWIZZLED, (128, 32), "at least 8 rows of 64"),
        (SWIZZLED, (4, 64), "at least 8 rows of 64"),
        (SWIZZLED, (128,), "has rank 2"),
        ("#ttg.shared_linear<{offset = [[1], [1]]}, alignment = 16>", (2,), "overlap"),
        ("#ttg.shared_linear<{offset = [[1]]}, alignment = 16>", (4,), "spans 2, not 4"),
        ("#ttg.blocked<{sizePerThread = [1]}>", (4,), "needs 'threadsPerWarp'"),
        ("#ttg.amd_mfma<{version = 3}>", (4,), "no model of #ttg.amd_mfma"),
        (SLICE_OF_AMD, (4,), "no model of #ttg.amd_mfma"),
        ("blocked", (4,), "expected an encoding"),
        (None, (4,), "no model of NoneType"),
        (SWIZZLED, "128x64", "a sequence of integers"),
        (SWIZZLED, (128.0, 64), "a sequence of integers"),
        (ROW_MAJOR, (1 << 30, 1 << 30), "more than 2.48 elements"),
        (BLOCKED % (1 << 48), (4,), "more than 2.48 places"),
        (ROW_MAJOR.replace("}", ", CGALayout = [[2, 0]]}"), (8, 8), "leave out some elements"),
        ("#ttg.padded_shared<[2:+1] {offset = [[2]], block = []}>", (4,), "leave out"),
    ],
)
def test_what_has_no_layout_says_why(encoding, shape, complaint):
    with pytest.raises(layoutc.Error, match=complaint):
        layoutc.layout(encoding, shape)
