"""What the analysis claims about a load's addresses and mask, against their actual values."""

import numpy as np
import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

import layoutc
from layoutc.analysis.affine.alignment import Alignment
from layoutc.dialects import tt
from tools.vector_widths.expressions import WIDEST, draw

SIZE = 32
TENSOR = f"tensor<{SIZE}xi32>"
OPS = {
    "addi": np.add,
    "subi": np.subtract,
    "muli": np.multiply,
    "minsi": np.minimum,
    "maxsi": np.maximum,
    "remsi": lambda a, b: np.fmod(a, np.where(b == 0, 1, b)),
}
COMPARISONS = {"slt": np.less, "sle": np.less_equal, "sgt": np.greater, "sge": np.greater_equal}

scalars = st.sampled_from(["aligned", "any", "counter", 0, 1, 2, 4, 8, 24, 32])
trees = st.recursive(
    scalars | st.just("range"),
    lambda inner: st.tuples(st.sampled_from(["addi", "addi", *OPS]), inner, inner),
    max_leaves=4,
)
offsets = trees | st.tuples(st.just("addi"), st.just("range"), trees)
masks = st.tuples(st.sampled_from(list(COMPARISONS)), offsets, trees)


def claimed_width(offset, mask):
    lines = []

    def write(tree):
        if isinstance(tree, tuple):
            text = f"arith.{tree[0]} {write(tree[1])}, {write(tree[2])} : {TENSOR}"
        elif tree == "range":
            text = f"tt.make_range {{start = 0 : i32, end = {SIZE} : i32}} : {TENSOR}"
        elif isinstance(tree, int):
            text = f"arith.constant dense<{tree}> : {TENSOR}"
        else:
            text = f"tt.splat %{tree} : i32 -> {TENSOR}"
        lines.append(f"%v{len(lines)} = {text}")
        return f"%v{len(lines) - 1}"

    offset, left, right = write(offset), write(mask[1]), write(mask[2])
    pointers, hint = f"tensor<{SIZE}x!tt.ptr<f16>>", "{tt.divisibility = 16 : i32}"
    module = layoutc.parse(f"""
        tt.func @f(%base: !tt.ptr<f16> {hint}, %aligned: i32 {hint}, %any: i32) {{
          %step = arith.constant 4 : i32
          scf.for %counter = %aligned to %any step %step : i32 {{
            {chr(10).join(lines)}
            %bases = tt.splat %base : !tt.ptr<f16> -> {pointers}
            %at = tt.addptr %bases, {offset} : {pointers}, {TENSOR}
            %mask = arith.cmpi {mask[0]}, {left}, {right} : {TENSOR}
            %tile = tt.load %at, %mask : {pointers}
          }}
          tt.return
        }}""")
    (load,) = module.find(tt.Load)
    return Alignment().vector_width(load, 0, 8)


def evaluate(tree, names):
    if isinstance(tree, tuple):
        return OPS[tree[0]](evaluate(tree[1], names), evaluate(tree[2], names))
    return np.arange(SIZE) if tree == "range" else np.full(SIZE, names.get(tree, tree))


@settings(max_examples=400)
@given(offsets, masks, st.integers(1, 5), st.integers(1, 40), st.integers(0, 3))
def test_every_claimed_group_is_adjacent_aligned_and_masked_alike(offset, mask, a, b, trip):
    width = claimed_width(offset, mask)
    names = {"aligned": 16 * a, "any": b, "counter": 16 * a + 4 * trip}
    groups = evaluate(offset, names).reshape(-1, width)
    live = COMPARISONS[mask[0]](*(evaluate(side, names) for side in mask[1:])).reshape(-1, width)
    assert (groups == groups[:, :1] + np.arange(width)).all()
    assert (groups[:, 0] % width == 0).all()
    assert (live == live[:, :1]).all()


def test_the_usual_addresses_get_the_widest_copy():
    row = "addi", "range", ("muli", "any", "aligned")
    assert claimed_width(row, ("slt", row, "aligned")) == 8
    assert claimed_width(("addi", row, "counter"), ("slt", row, "aligned")) == 4
    assert claimed_width(row, ("slt", row, "any")) == 1


def test_the_strategy_reaches_wide_copies():
    assert find(st.tuples(offsets, masks), lambda pair: claimed_width(*pair) == 8)


@pytest.mark.parametrize("seed", range(10, 18))
def test_widths_hold_under_any_op_also_below_zero_and_past_32_bits(seed):
    drawn = draw(seed)
    (function,) = layoutc.parse(drawn.text).find(tt.Func)
    alignment = Alignment()
    for store, probe in zip(function.find(tt.Store), drawn.probes, strict=True):
        assert probe.bears(alignment.vector_width(store, probe.offsets.ndim - 2, WIDEST))


POINTERS = f"tensor<{SIZE}x!tt.ptr<f16>>"


def loads_after(body, offset="%offset"):
    """A function that ends in a load at `%base + offset`."""
    hint = "{tt.divisibility = 16 : i32}"
    module = layoutc.parse(f"""
        !t = {TENSOR}
        !p = {POINTERS}
        tt.func @f(%base: !tt.ptr<f16> {hint}, %table: !tt.ptr<i32>, %n: i32, %test: i1) {{
          %range = tt.make_range {{start = 0 : i32, end = {SIZE} : i32}} : !t
          %bases = tt.splat %base : !tt.ptr<f16> -> !p
          %any = tt.splat %n : i32 -> !t
          %c2 = arith.constant dense<2> : !t
          %c16 = arith.constant dense<16> : !t
          {body}
          %last = tt.addptr %bases, {offset} : !p, !t
          %tile = tt.load %last : !p
          tt.return
        }}""")
    (function,) = module.find(tt.Func)
    return Alignment(), [op for op in function.find(tt.Load) if op.result.name != "index"]


def width_after(body):
    alignment, loads = loads_after(body)
    return alignment.vector_width(loads[-1], 0, 8)


LOOP = """
    %unset = ub.poison : !t
    %offset = scf.for %i = %n to %n step %n iter_args(%old = %unset) -> (!t) : i32 {
      %chosen = arith.select %test, %range, %old : !t
      %new = arith.addi %chosen, STEP : !t
      scf.yield %new : !t
    }"""
WHILE = """
    %offset = scf.while (%old = %range) : (!t) -> !t {
      scf.condition(%test) %old : !t
    } do {
    ^bb0(%now: !t):
      %new = arith.addi %now, STEP : !t
      scf.yield %new : !t
    }"""


@pytest.mark.parametrize("loop", [LOOP, WHILE], ids=["from poison", "while"])
@pytest.mark.parametrize(("step", "width"), [("%c16", 8), ("%c2", 2), ("%any", 1)])
def test_a_carried_offset_is_as_wide_as_every_trip_leaves_it(loop, step, width):
    assert width_after(loop.replace("STEP", step)) == width


def test_terms_cancel_within_32_bits_but_not_across_an_extension():
    """With %n near 2**31, `%n + range` wraps round in the middle of a group."""
    terms = "%sum = arith.addi %any, %range : !t\n%back = arith.subi %c16, %any : !t\n"
    assert width_after(terms + "%offset = arith.addi %sum, %back : !t") == 8
    moves = "%far = tt.addptr %bases, %sum : !p, !t\n%near = tt.addptr %far, %back : !p, !t\n"
    alignment, loads = loads_after(terms + moves + "%first = tt.load %near : !p", "%range")
    assert alignment.vector_width(loads[0], 0, 8) == 1


def test_a_divisor_that_is_promised_of_a_count_holds_only_of_its_start():
    hint = "{tt.divisibility = dense<16> : tensor<1xi32>}"
    count = f"%count = arith.addi %any, %range {hint} : !t\n"
    assert width_after(count + "%offset = arith.addi %count, %c16 : !t") == 8
    alignment, (load,) = loads_after(count, "%count")
    assert alignment.run(load.pointer.op.offset).divisor == 1


def test_a_divisor_that_is_promised_of_loaded_indices_holds_of_each():
    alignment, (load,) = loads_after(
        f"""%tables = tt.splat %table : !tt.ptr<i32> -> tensor<{SIZE}x!tt.ptr<i32>>
        %at = tt.addptr %tables, %range : tensor<{SIZE}x!tt.ptr<i32>>, !t
        %index = tt.load %at {{tt.divisibility = dense<16> : tensor<1xi32>}}
          : tensor<{SIZE}x!tt.ptr<i32>>""",
        "%index",
    )
    assert alignment.run(load.pointer.op.offset).divisor == 16


def test_a_chain_of_any_length_is_followed():
    names = ["addi", "maxsi"] * 750
    lines = [f"%v{i + 1} = arith.{name} %v{i}, %v0 : i32" for i, name in enumerate(names)]
    start = "%c8 = arith.constant 8 : i32\n%v0 = arith.muli %n, %c8 : i32\n"
    end = f"\n%all = tt.splat %v{len(names)} : i32 -> !t\n%offset = arith.addi %all, %range : !t"
    assert width_after(start + "\n".join(lines) + end) == 8
