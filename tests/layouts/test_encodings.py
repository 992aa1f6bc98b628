"""Every encoding's bases, against those that the installed Triton computes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from triton._C.libtriton import gluon_ir

import layoutc
from layoutc.bridge.toolchain import Toolchain
from layoutc.dialects.reading import read_encoding
from layoutc.layouts import Linear, SharedLinear
from tests.layouts import questions

SWIZZLED = "#ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>"
PLAIN = "#ttg.nvmma_shared<{swizzlingByteWidth = 0, transposed = false, elementBitWidth = %d}>"
ROW_MAJOR = "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>"


def triton_bases(encoding, shape):
    body = f"{'x'.join(map(str, shape))}xi8, {encoding}"
    space = (
        "#ttng.tensor_memory"
        if "ttng" in encoding
        else "#ttg.shared_memory" * ("shared" in encoding)
    )
    type_ = f"!ttg.memdesc<{body}, {space}>" if space else f"tensor<{body}>"
    module = Toolchain.create(100).parse(f"tt.func @f(%x: {type_}) {{ tt.return }}")
    builder = gluon_ir.GluonOpBuilder(module.context, "sm100")
    read = builder.get_gluon_layout_from_memdesc if space else builder.get_gluon_layout_from_tensor
    linear = builder.to_linear_layout(read(module.get_function("f").args(0))._to_ir(builder), shape)
    if "ttng" in encoding:
        return {"row": linear.rows, "col": linear.cols, "block": []}
    if space:
        return {"offset": linear.offset_bases, "block": linear.block_bases}
    threads = {"register": linear.reg_bases, "lane": linear.lane_bases, "warp": linear.warp_bases}
    return threads | {"block": linear.block_bases}


@settings(max_examples=400)
@given(questions.SHARED | questions.REGISTERS | questions.TENSOR_MEMORY)
def test_bases_are_tritons(question):
    assert layoutc.layout(*question).bases == triton_bases(*question)


@given(questions.REGISTERS, st.data())
def test_a_linear_encoding_stretches_to_other_shapes_as_tritons_does(question, data):
    text, shape = question
    layout = layoutc.layout(text, shape)
    other = [max(1, size * data.draw(st.sampled_from([1, 2, 4])) // 2) for size in shape]
    spelled = str(Linear.of(layout))
    assert layoutc.layout(spelled, other).bases == triton_bases(spelled, other)


@given(questions.SHARED)
def test_an_encoding_is_equivalent_to_its_bases_spelled_out(question):
    text, shape = question
    spelled = str(SharedLinear.of(layoutc.layout(text, shape), 16))
    assert triton_bases(spelled, shape) == triton_bases(text, shape)
    assert layoutc.equivalent(text, spelled, shape)
    assert layoutc.can_share(text, spelled, shape).alignment == read_encoding(text).alignment


@given(questions.SHARED | questions.REGISTERS | questions.TENSOR_MEMORY)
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
        ("blocked", (4,), "expected an encoding"),
    ],
)
def test_what_has_no_layout_says_why(encoding, shape, complaint):
    with pytest.raises(layoutc.Error, match=complaint):
        layoutc.layout(encoding, shape)
