"""`conversion_cost` and `best_swizzle`. tests/tools has the comparison with Triton's code."""

from itertools import product

import pytest
from triton.experimental.gluon import language as gl

import layoutc
from layoutc import LayoutError, UsageError
from layoutc.layouts import NvmmaShared, SharedLinear, SwizzledShared
from layoutc.render.gluon_code import gluon_code
from layoutc.target import DEFAULT_VERSION
from tests.layouts import wheel
from tools.conversions.pairs import drawn_pair

ROWS = (
    "#ttg.blocked<{sizePerThread = [1, 8], threadsPerWarp = [4, 8], warpsPerCTA = [4, 1], "
    "order = [1, 0]}>"
)
COLUMNS = ROWS.replace("[4, 8]", "[32, 1]")
WAVES = ROWS.replace("[4, 8]", "[8, 8]")
MFMA = (
    "#ttg.amd_mfma<{version = 3, warpsPerCTA = [4, 1], instrShape = [32, 32, 8], "
    "isTransposed = true}>"
)
PLAIN = "#ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [1, 0]}>"
LANES = [4, 8, 16, 32, 64]


def linear(register, lane, warp=(), block=()):
    register, lane, warp, block = ([[b] for b in each] for each in (register, lane, warp, block))
    return f"#ttg.linear<{{register = {register}, lane = {lane}, warp = {warp}, block = {block}}}>"


def cost(a, b, size=128, bits=32, **named):
    return layoutc.conversion_cost(a, b, (size,), bits, **named)


def holdings(layout, within):
    """The elements that each thread, warp or CTA holds."""
    held = {}
    for place in product(*(range(layout.size(name)) for name in layout.inputs)):
        element = layout.apply(**dict(zip(layout.inputs, place, strict=True)))
        held.setdefault(place[layout.inputs.index(within) :], set()).add(element)
    return held


def stays(a, b, within):
    before, after = holdings(a, within), holdings(b, within)
    return all(after[holder] <= before[holder] for holder in after)


def test_the_reason_for_a_trip_is_what_the_elements_do():
    seen = set()
    for seed in range(120):
        pair = drawn_pair(seed, "sm_90", DEFAULT_VERSION)
        a, b = (each.layout(pair.shape) for each in (pair.source, pair.result))
        if max(len(a.all_columns), len(b.all_columns)) > 10:
            continue
        found = layoutc.conversion_cost(a, b, pair.shape, 16)
        assert found.crosses_ctas != stays(a, b, "block")
        assert found.reason.startswith("elements go to other") != stays(a, b, "warp")
        assert found.kind not in ("nothing", "registers") or stays(a, b, "lane")
        seen.add((found.kind, found.crosses_ctas))
    assert len(seen) == 5


def test_each_kind_costs_more_than_the_one_before():
    source = linear([1, 2], LANES)
    results = [([1, 2], LANES), ([2, 1], LANES), ([1, 4], [2, *LANES[1:]])]
    results.append(([4, 8], [1, 2, *LANES[2:]]))
    found = [cost(source, linear(*bases), bits=16) for bases in results]
    assert [each.kind for each in found] == ["nothing", "registers", "shuffles", "shared"]
    assert 0 == found[0].cycles < found[1].cycles < found[2].cycles < found[3].cycles


def test_shuffles_that_triton_forgoes_are_counted():
    """Of its four elements a lane keeps one, and each of the others goes to another lane."""
    found = cost(linear([1, 2], LANES), linear([4, 8], [1, 2, *LANES[2:]]))
    assert (found.kind, found.forgone_shuffles) == ("shared", 3)
    assert "trade 2 bits" in str(found)
    assert "3 shuffles a thread would do" in str(found)


def test_only_the_newest_triton_takes_a_warps_own_copy():
    pair = linear([], [1, 2, 4, 8, 16], [0]), linear([], [1, 2, 4, 8, 0], [16]), 32
    assert cost(*pair).kind == "shuffles"
    older = cost(*pair, version="3.8")
    assert (older.kind, older.forgone_shuffles) == ("shared", 1)


def test_an_older_triton_cannot_convert_across_ctas():
    pair = linear([1], LANES, block=[2]), linear([2], LANES, block=[1])
    assert cost(*pair).crosses_ctas
    assert ["cannot compile" in str(cost(*pair, version=v)) for v in ("3.7", "3.8")] == [
        True,
        False,
    ]


def test_a_mask_takes_a_byte_for_each_element():
    sizes = [layoutc.conversion_cost(ROWS, COLUMNS, (32, 8), n).scratch_bytes for n in (1, 8, 16)]
    assert sizes == [256, 256, 512]


def test_a_basis_of_several_bits_takes_the_whole_tile():
    found = cost(linear([1, 2], LANES), linear([1, 2], [5, *LANES[1:]]), version="3.6")
    assert (found.kind, found.scratch_bytes, found.rounds) == ("shared", 512, 1)


def test_the_chip_follows_from_the_encodings():
    question = MFMA, WAVES, (128, 128), 32
    found = layoutc.conversion_cost(*question)
    assert found == layoutc.conversion_cost(*question, target="gfx942")
    assert found != layoutc.conversion_cost(*question, target="gfx950")
    newer = layoutc.conversion_cost(MFMA.replace("= 3", "= 4"), *question[1:])
    assert newer == layoutc.conversion_cost(*question, target="hip:gfx950")


def test_bank_conflicts_follow_the_target():
    """Each lane reads one word, 128 bytes after its neighbour's: gfx950 has them in two banks."""
    one_each = "#ttg.linear<{register = [], lane = [[1, 0], [2, 0], [0, 0], [0, 0], [0, 0], [0, 0]]"
    one_each += ", warp = [[0, 1], [0, 2], [0, 4], [0, 8], [0, 16]], block = []}>"
    question = one_each, PLAIN, (4, 32), 32
    assert [layoutc.bank_conflicts(*question, target=t) for t in ("gfx942", "gfx950")] == [3, 1]
    with pytest.raises(LayoutError, match="32 lanes, and the layout has 64"):
        layoutc.bank_conflicts(*question, target="sm_90")


@pytest.mark.parametrize("ask", [layoutc.conversion_cost, layoutc.best_swizzle])
@pytest.mark.parametrize(
    ("second", "bits", "target", "error", "phrase"),
    [
        (PLAIN, 16, None, LayoutError, "not one for shared memory"),
        (COLUMNS, 12, None, LayoutError, "not 12"),
        (COLUMNS, 16, "gfx942", LayoutError, "64 lanes, and the layout has 32"),
        (COLUMNS, 16, "pentium", UsageError, "unknown target 'pentium'"),
        (COLUMNS, 16, 90, UsageError, "unknown target 90"),
        (WAVES, 16, None, LayoutError, "64 lanes"),
    ],
)
def test_a_bad_question_gets_one_error(ask, second, bits, target, error, phrase):
    with pytest.raises(error, match=phrase):
        ask(ROWS, second, (64, 64), bits, target=target)


def test_the_best_swizzle_has_no_conflicts_by_tritons_count():
    best = str(layoutc.best_swizzle(ROWS, [ROWS, COLUMNS], (128, 64), 16))
    counts = [wheel.bank_conflicts(COLUMNS, shared, (128, 64), 16) for shared in (PLAIN, best)]
    assert (counts, wheel.bank_conflicts(ROWS, best, (128, 64), 16)) == ([7, 0], 0)


def test_the_best_swizzle_has_a_name_that_its_chip_takes():
    assert isinstance(layoutc.best_swizzle(ROWS, COLUMNS, (128, 64), 16), NvmmaShared)
    by_column = ROWS.replace("[4, 8]", "[64, 1]")
    on_amd = layoutc.best_swizzle([WAVES, by_column], [], (256, 64), 16)
    assert isinstance(on_amd, SwizzledShared)
    with pytest.raises(LayoutError, match="at least one"):
        layoutc.best_swizzle([], [], (128, 64), 16)


def test_gluon_code_gives_the_same_map_in_gluon():
    kinds = set()
    for seed in range(40):
        pair = drawn_pair(seed, "sm_90", DEFAULT_VERSION)
        best = layoutc.best_swizzle(pair.source, pair.result, pair.shape, 16)
        layout = best.layout(pair.shape)
        theirs = eval(gluon_code(layout, DEFAULT_VERSION), {"gl": gl})
        assert wheel.bases_of(theirs, pair.shape) == layout.bases
        assert isinstance(theirs, gl.SharedLinearLayout) or not isinstance(best, SharedLinear)
        kinds.add((type(theirs), bool(layout["block"])))
    assert len(kinds) == 4


def test_no_matrices_are_copied_before_sm_75():
    turned = ROWS.replace("[1, 8]", "[8, 1]").replace("[1, 0]", "[0, 1]")
    costs = [
        layoutc.conversion_cost(ROWS, turned, (64, 64), 16, target=t) for t in ("sm_70", "sm_75")
    ]
    assert [each.load.instruction for each in costs] == ["vector", "transposed matrix"]


@pytest.mark.parametrize("ask", [layoutc.conversion_cost, layoutc.best_swizzle])
def test_the_chips_of_wmma_are_said_to_be_unknown(ask):
    wmma = "#ttg.amd_wmma<{version = 2, isTranspose = true, warpsPerCTA = [4, 1]}>"
    with pytest.raises(LayoutError, match="does not know the banks"):
        ask(wmma, ROWS, (64, 64), 16)


def test_a_buffer_is_for_one_cluster():
    with pytest.raises(LayoutError, match="clusters of 1 and of 2 CTAs"):
        layoutc.best_swizzle(ROWS, ROWS.replace("}>", ", CGALayout = [[1, 0]]}>"), (64, 64), 16)
