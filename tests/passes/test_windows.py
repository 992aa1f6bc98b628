"""Tiles with random indices and masks, after `pointers-to-descriptors`, against NumPy's indexing."""

import numpy as np
import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

import layoutc
from layoutc.sim.arguments import Displaced
from layoutc.sim.launch import Simulation

KERNEL = """
!t = tensor<8x16xi32>
!p = tensor<8x16x!tt.ptr<f16>>
tt.func public @f(%base: !tt.ptr<f16> {tt.divisibility = 16 : i32}, %out: !tt.ptr<f16>,
                  %a: i32, %b: i32, %stride: i32 {tt.divisibility = 8 : i32}) {
  %eight = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %sixteen = tt.make_range {start = 0 : i32, end = 16 : i32} : tensor<16xi32>
  %down = tt.expand_dims %eight {axis = 1 : i32} : tensor<8xi32> -> tensor<8x1xi32>
  %along = tt.expand_dims %sixteen {axis = 0 : i32} : tensor<16xi32> -> tensor<1x16xi32>
  %rows = tt.broadcast %down : tensor<8x1xi32> -> !t
  %columns = tt.broadcast %along : tensor<1x16xi32> -> !t
  %x = tt.splat %a : i32 -> !t
  %y = tt.splat %b : i32 -> !t
  %strides = tt.splat %stride : i32 -> !t
  %two = arith.constant dense<2> : !t
  %width = arith.constant dense<16> : !t
  %low = arith.constant dense<15> : !t
  %true = arith.constant dense<true> : tensor<8x16xi1>
  %zeros = arith.constant dense<0.0> : tensor<8x16xf16>
  BODY
  %bases = tt.splat %base : !tt.ptr<f16> -> !p
  %at = tt.addptr %bases, OFFSETS : !p, !t
  %tile = tt.load %at, MASK, %zeros : !p
  %outs = tt.splat %out : !tt.ptr<f16> -> !p
  %to = tt.addptr %outs, PLACES : !p, !t
  tt.store %to, %tile : !p
  tt.return
}
"""


def unsigned(compare):
    return lambda a, b: compare(a.astype(np.uint32), b.astype(np.uint32))


NUMBERS = {"addi": np.add, "subi": np.subtract, "muli": np.multiply, "andi": np.bitwise_and}
NUMBERS |= {"minsi": np.minimum, "maxsi": np.maximum, "shrsi": np.right_shift, "remsi": np.fmod}
NUMBERS |= {"divsi": lambda a, b: (a - np.fmod(a, b)) // b}
COMPARISONS = {"slt": np.less, "sle": np.less_equal, "sgt": np.greater, "sge": np.greater_equal}
COMPARISONS |= {"ult": unsigned(np.less), "uge": unsigned(np.greater_equal)}
LOGIC = {"and": np.logical_and, "or": np.logical_or, "xor": np.logical_xor}
OPS = NUMBERS | COMPARISONS | LOGIC | {"select": np.where}

scalars = st.sampled_from(["x", "y", "width"])
ROWS = "addi", "x", "rows"


def pick(*choices):
    return st.sampled_from(choices)


def bent(index):
    return st.one_of(
        st.tuples(pick("addi", "subi", "minsi", "maxsi"), index, scalars),
        st.tuples(pick("remsi", "divsi"), index, pick("width", "y")),
        st.tuples(pick("muli", "shrsi"), index, pick("two")),
        st.tuples(pick("andi"), index, pick("low")),
        st.tuples(pick("select"), st.tuples(pick("slt"), index, scalars), index, scalars),
    )


rows = st.recursive(pick("rows", ROWS), bent, max_leaves=2)
bounds = st.tuples(pick(*COMPARISONS), rows | pick("columns", "x"), scalars)
masks = st.recursive(
    bounds,
    lambda m: st.tuples(pick("and", "and", "or"), m, m) | st.tuples(pick("xor"), m, pick("true")),
    max_leaves=3,
)
numbers = st.integers(-20, 40) | st.integers(2**31 - 9, 2**31 - 1) | pick(8, 16, -(2**31))
launches = st.tuples(numbers, numbers.filter(lambda n: n not in (0, -1)), pick(16, 24, 8, 0, -16))


def offsets_of(row):
    return "addi", ("muli", row, "strides"), "columns"


def converted(row, mask):
    lines = []

    def write(tree):
        if isinstance(tree, str):
            return f"%{tree}"
        name, operands = tree[0], ", ".join(map(write, tree[1:]))
        op = f"cmpi {name}," if name in COMPARISONS else f"{name}i" if name in LOGIC else name
        types = ["tensor<8x16xi1>"] * (name in (*LOGIC, "select")) + ["!t"] * (name not in LOGIC)
        lines.append(f"%v{len(lines)} = arith.{op} {operands} : {', '.join(types)}")
        return f"%v{len(lines) - 1}"

    places = "addi", ("muli", "rows", "width"), "columns"
    text = KERNEL
    for name, tree in ("OFFSETS", offsets_of(row)), ("MASK", mask), ("PLACES", places):
        text = text.replace(name, write(tree))
    text = text.replace("BODY", "\n".join(lines))
    return layoutc.parse(layoutc.optimize(text, "pointers-to-descriptors{stores=false}"))


def elements(tree, names):
    if isinstance(tree, str):
        return np.broadcast_to(np.asarray(names[tree], np.int32), (8, 16))
    return OPS[tree[0]](*(elements(operand, names) for operand in tree[1:]))


def check(module, row, mask, a, b, stride):
    """Returns whether TMA ran. The array holds only what the live lanes read, with NaN between."""
    names = {"x": a, "y": b, "strides": stride, "two": 2, "width": 16, "low": 15, "true": 1}
    names["rows"], names["columns"] = np.indices((8, 16))
    offsets = elements(offsets_of(row), names).astype(np.int64)
    live = elements(mask, names).astype(bool)
    first, last = (offsets[live].min(), offsets[live].max()) if live.any() else (0, -1)
    if last - first > 1 << 16:
        return False
    array, expected = np.full(last + 1 - first, np.nan, np.float16), np.zeros((8, 16), np.float16)
    array[offsets[live] - first] = expected[live] = offsets[live] % 1021 + 1
    out = np.ones((8, 16), np.float16)
    arguments = [Displaced(array, int(first)), out, a, b, stride]
    events = Simulation(module, 0, trace=True).run((1,), arguments).events
    np.testing.assert_array_equal(out, expected)
    return all(event["name"] != "tt.load" for event in events)


@settings(max_examples=120)
@given(rows, masks, st.lists(launches, min_size=4, max_size=4))
@example(ROWS, ("slt", ROWS, "y"), [(2**31 - 4, 2**31 - 1, 16), (2**27 - 4, 2**27 + 2, 16)])
def test_a_window_gives_the_elements_that_the_pointers_would(row, mask, launches):
    module = converted(row, mask)
    assume("tt.descriptor_load" in str(module))
    for launch in launches:
        check(module, row, mask, *launch)


INSIDE = "slt", ROWS, "y"


@pytest.mark.parametrize(
    ("row", "mask", "launch", "is_by_tma"),
    [
        (ROWS, INSIDE, (3, 20, 16), True),
        (ROWS, INSIDE, (3, 6, 24), True),
        (ROWS, INSIDE, (30, 6, 16), True),
        (ROWS, INSIDE, (-9, 6, 8), True),
        (ROWS, INSIDE, (3, 20, 0), False),
        (ROWS, INSIDE, (3, 20, -16), False),
        (ROWS, ("sge", ROWS, "y"), (3, 6, 16), True),
        (ROWS, ("and", ("sge", ROWS, "y"), ("slt", ROWS, "width")), (10, 12, 16), False),
        (ROWS, ("slt", "columns", "y"), (3, 8, 16), True),
        (ROWS, ("slt", "columns", "y"), (3, 5, 16), False),
        (("remsi", ROWS, "y"), "true", (23, 20, 16), True),
        (("remsi", ROWS, "y"), "true", (15, 20, 16), False),
        (("minsi", ROWS, "y"), INSIDE, (15, 20, 16), True),
        (("minsi", ROWS, "y"), "true", (15, 20, 16), False),
    ],
)
def test_tma_takes_just_the_tiles_that_are_boxes(row, mask, launch, is_by_tma):
    assert check(converted(row, mask), row, mask, *launch) == is_by_tma
