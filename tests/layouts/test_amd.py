"""AMD's encodings against the installed Triton, and its banks against the published groups of lanes."""

from collections import Counter

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import layoutc
from layoutc.cli.main import main
from layoutc.dialects.reading import read_encoding
from layoutc.layouts import Blocked, DotOperand, Linear, LinearLayout, SharedLinear, SwizzledShared
from layoutc.layouts.banks import access
from layoutc.layouts.swizzling import synthesize
from layoutc.target import banks_of
from tests.layouts import questions, wheel

MFMA = "#ttg.amd_mfma<{version = 3, warpsPerCTA = [2, 2], instrShape = [32, 32, 8], isTransposed = true}>"
WMMA = "#ttg.amd_wmma<{version = 2, isTranspose = true, %s}>" % (
    "warpsPerCTA = [2, 2]" if wheel.IS_OLDEST else "ctaLayout = {warp = [[0, 1], [1, 0]]}"
)
ROTATING = "#ttg.amd_rotating_shared<{vec = 4, perPhase = 1, maxPhase = 4, order = [1, 0]%s}>"


def layout(text, shape):
    return layoutc.layout(text, shape, version=wheel.VERSION)


@settings(max_examples=250)
@given(questions.AMD_REGISTERS)
def test_bases_text_and_gluon_objects_are_tritons(question):
    text, shape = question
    encoding, printed = read_encoding(text), wheel.reprinted(text, shape)
    assert layout(text, shape).bases == wheel.bases(text, shape)
    assert layoutc.from_gluon(wheel.gluon_layout(text, shape)) is encoding
    assert wheel.spelling(layoutc.to_gluon(text), shape) == printed
    # Triton leaves a WMMA's empty `warp` and its `rank` out, and then cannot read it back.
    assert str(encoding) == (text if "warp = []" in text or "rank" in text else printed)


@settings(max_examples=50)
@given(questions.AMD_SHARED)
@example((ROTATING % ", CGALayout = [[1, 0]]", [32, 16]))
def test_a_rotating_buffer_is_a_view_of_its_bases_for_tritons_verifier(question):
    text, shape = question
    bases = layout(text, shape)
    assert str(read_encoding(text)) == wheel.reprinted(text, shape)
    assert wheel.same_buffer(text, str(SharedLinear.of(bases, 16)), shape)


def test_a_warp_of_wmma_may_move_along_two_dimensions():
    """Triton exports no such bases, so they are held to their definition: a tile, times `ctaLayout`."""
    text = "#ttg.amd_wmma<{version = 2, ctaLayout = {register = %s, warp = %s}}>"
    register, warp = [[0, 1], [2, 0]], [[2, 2], [1, 0]]
    tiles = LinearLayout.from_bases({"register": register, "warp": warp}, (4, 4))
    tile = layoutc.layout(text % ([], []), (16, 16))
    assert layoutc.layout(text % (register, warp), (64, 64)) == tile * tiles


def test_rotating_differs_from_swizzled_after_one_period():
    rotating, swizzled = ROTATING % "", (ROTATING % "").replace("amd_rotating", "swizzled")
    for shape, is_same in ((4, 16), True), ((8, 16), False):
        assert wheel.same_buffer(rotating, swizzled, shape) == is_same
        assert bool(layoutc.equivalent(rotating, swizzled, shape)) == is_same


def test_gluon_gets_a_rotating_buffer_as_its_bases():
    twin = layoutc.to_gluon(ROTATING % "", (32, 16))
    assert wheel.same_buffer(ROTATING % "", wheel.spelling(twin, (32, 16)), (32, 16))
    with pytest.raises(layoutc.LayoutError, match="give a shape"):
        layoutc.to_gluon(ROTATING % "")


MATRICES = questions.amd_mfma().filter(lambda pair: len(pair[1]) == 2)


@settings(max_examples=30)
@given(MATRICES | questions.amd_operand(MATRICES))
@example((WMMA, [64, 64]))
@example((f"#ttg.dot_op<{{opIdx = 1, parent = {WMMA}, kWidth = 8}}>", [64, 64]))
@example((f"#ttg.slice<{{dim = 0, parent = {MFMA}}}>", [256]))
def test_a_map_gets_a_name_back_that_triton_agrees_with(question):
    text, shape = question
    name = layoutc.simplest_encoding(layout(text, shape), version=wheel.VERSION)
    assert not isinstance(name, Linear)
    assert wheel.bases(str(name), shape) == wheel.bases(text, shape)


def test_a_buffer_is_named_as_rotating_only_if_no_other_name_fits():
    names = [layoutc.simplest_encoding(layout(ROTATING % "", (rows, 16))) for rows in (4, 16)]
    assert [name.kind for name in names] == ["ttg.swizzled_shared", "ttg.amd_rotating_shared"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (
            "#ttg.amd_mfma<{warpsPerCTA=[1,1], instrShape=[32,32], isTranspose=false}>",
            "no 'isTranspose'",
        ),
        (MFMA.replace("[32, 32, 8]", "[8, 8, 8]"), "a tile is one of"),
        (MFMA.replace("[2, 2]", "[3, 2]"), "powers of two"),
        (MFMA.replace("[2, 2]", "[2]"), "rank is 2 or 3"),
        (MFMA.replace("3,", "#a.b<1>,"), "another attribute"),
        (MFMA.replace("[32, 32, 8], isTransposed = true", "[64, 4, 4]"), "must be transposed"),
        ("#ttg.amd_wmma<{version = 1, ctaLayout = 3}>", "needs 'ctaLayout"),
        ("#ttg.amd_wmma<{version = 1, ctaLayout = {warp = [[0, 2]]}}>", "leaves out some tiles"),
        ("#ttg.amd_rotating_shared<{vec = ?}>", "expected an integer"),
        ("#ttg.amd_rotating_shared", "expected '<'"),
    ],
)
def test_an_odd_spelling_is_kept_as_written_and_says_why_it_has_no_layout(text, complaint):
    function = f"tt.func @f(%x: tensor<64x64xf32, {text}>) {{\n  tt.return\n}}\n"
    assert str(layoutc.parse(function)) == function
    with pytest.raises(layoutc.LayoutError, match=complaint):
        layoutc.layout(text, (64, 64))


def in_sequence(size):
    return [range(first, first + size) for first in range(0, 64, size)]


def both_halves(*groups):
    lanes = [[lane for first in firsts for lane in range(first, first + 4)] for firsts in groups]
    return [[half + lane for lane in group] for half in (0, 32) for group in lanes]


STORES = 32, {4: in_sequence(32), 8: in_sequence(16), 16: in_sequence(8)}
LOADS = {
    "gfx942": (32, STORES[1] | {16: both_halves((0, 20), (4, 16), (8, 28), (12, 24))}),
    "gfx950": (
        64,
        {4: in_sequence(64), 8: in_sequence(32), 16: both_halves((0, 12, 20, 24), (4, 8, 16, 28))},
    ),
}


@st.composite
def threads(draw):
    sizes = (tuple(draw(questions.factors(bits, 2))) for bits in (draw(st.integers(0, 3)), 6, 2))
    return Blocked(*sizes, tuple(draw(st.permutations([0, 1])))).layout((64, 64))


@settings(max_examples=60)
@given(
    threads(),
    st.sampled_from(list(LOADS)),
    st.booleans(),
    questions.powers(0, 3),
    questions.powers(0, 4),
)
def test_passes_are_those_of_a_count_lane_by_lane(registers, chip, is_store, vector, phases):
    shared = SwizzledShared(vector, 1, phases, (1, 0)).layout((64, 64))
    copy = access(registers, shared, 32, is_store=is_store, banks=banks_of(f"hip:{chip}"))
    banks, groups = STORES if is_store else LOADS[chip]
    offsets, passes = registers.compose(shared.invert()), 0
    for group in groups[copy.vector_bytes]:
        firsts = {offsets.apply(lane=lane)[0] for lane in group}
        words = [first + word for first in firsts for word in range(copy.vector_bytes // 4)]
        passes += max(Counter(word % banks for word in words).values())
    assert copy.passes == copy.instructions * passes


@settings(max_examples=40)
@given(threads(), st.sampled_from(list(LOADS)), st.integers(0, 1), questions.powers(3, 5))
def test_a_swizzle_is_found_that_spares_the_writer_and_an_operand_all_conflicts(
    writer, chip, index, bits
):
    reader, banks = DotOperand(index, read_encoding(MFMA), 8).layout((64, 64)), banks_of(chip)
    shared = synthesize([writer], [reader], bits, banks=banks)
    assert access(writer, shared, bits, is_store=True, banks=banks).ways == 1
    assert access(reader, shared, bits, banks=banks).ways == 1


@pytest.mark.parametrize("chip", ["hip:gfx90a", "hip:gfx1100", "hip:gfx1250"])
def test_no_banks_are_claimed_for_other_chips(chip):
    assert banks_of(chip) is None


def test_equiv_claims_no_cost_for_the_chips_of_wmma(capsys):
    operand = f"#ttg.dot_op<{{opIdx = 1, parent = {WMMA}, kWidth = 8}}>"
    assert main(["equiv", WMMA, operand, "--shape", "64x64"]) == 1
    assert capsys.readouterr().out.splitlines()[-1].startswith("no cost: layoutc does not know")


def test_a_copy_straight_into_shared_memory_has_no_conflicts_of_its_own():
    text = """
    #rows = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [64, 1], warpsPerCTA = [1, 1],
                          order = [0, 1]}>
    #plain = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>
    !tile = !ttg.memdesc<64x64xf32, #plain, #ttg.shared_memory, mutable>
    module attributes {"ttg.num-warps" = 1 : i32, ttg.target = "hip:gfx950"} {
      tt.func public @f(%from: tensor<64x64x!tt.ptr<f32>, #rows>) {
        %tile = ttg.local_alloc : () -> !tile
        %token = ttg.async_copy_global_to_local %from, %tile : tensor<64x64x!tt.ptr<f32>, #rows> -> !tile
        %x = ttg.local_load %tile : !tile -> tensor<64x64xf32, #rows>
        tt.return
      }
    }"""
    (finding,) = layoutc.check(text)
    assert (finding.message, finding.count) == ("this load has 16-way bank conflicts", 1)
    assert "other ops depend on the buffer's layout" in finding.cure
