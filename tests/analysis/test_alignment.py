"""What the analysis claims about a load's addresses and mask, against their actual values."""

import numpy as np
from hypothesis import find, given, settings
from hypothesis import strategies as st

import layoutc
from layoutc.analysis.affine.alignment import Alignment
from layoutc.dialects import tt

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
    (function,), (load,) = module.find(tt.Func), module.find(tt.Load)
    return Alignment(function).vector_width(load, 0, 8)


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
