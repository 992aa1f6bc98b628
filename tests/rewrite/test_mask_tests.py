"""The scalar test of a mask, against the mask's elements on 32 bits that wrap round."""

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st

import layoutc
from layoutc.dialects import arith, tt
from layoutc.ir import Builder
from layoutc.rewrite.mask_tests import all_true

KERNEL = """
!t = tensor<4x4xi32>
tt.func @f(%a: i32, %b: i32, %table: tensor<4x4x!tt.ptr<i32>>) {
  %range = tt.make_range {start = 0 : i32, end = 4 : i32} : tensor<4xi32>
  %down = tt.expand_dims %range {axis = 1 : i32} : tensor<4xi32> -> tensor<4x1xi32>
  %rows = tt.broadcast %down : tensor<4x1xi32> -> !t
  %columns = tt.trans %rows {order = array<i32: 1, 0>} : !t -> !t
  %x = tt.splat %a : i32 -> !t
  %y = tt.splat %b : i32 -> !t
  %three = arith.constant dense<3> : !t
  %large = arith.constant dense<1073741824> : !t
  %loaded = tt.load %table : tensor<4x4x!tt.ptr<i32>>
  BODY
  tt.return
}
"""
OPS = {"addi": np.add, "subi": np.subtract, "muli": np.multiply, "andi": np.bitwise_and}
OPS |= {"slt": np.less, "sle": np.less_equal, "sgt": np.greater, "sge": np.greater_equal}

leaves = st.sampled_from(["rows", "columns", "x", "y", "three", "large"])
sides = st.recursive(
    leaves, lambda t: st.tuples(st.sampled_from(["addi", "subi", "muli"]), t, t), max_leaves=4
)
comparisons = st.tuples(st.sampled_from(["slt", "sle", "sgt", "sge"]), sides, sides)
masks = comparisons | st.tuples(st.just("andi"), comparisons, comparisons)
numbers = st.integers(-9, 9) | st.integers(2**31 - 5, 2**31 - 1) | st.integers(-(2**31), 4 - 2**31)


def proof_of(mask):
    lines = []

    def write(tree):
        if isinstance(tree, str):
            return f"%{tree}"
        name, lhs, rhs = tree[0], write(tree[1]), write(tree[2])
        op = name if name.endswith("i") else f"cmpi {name},"
        type_ = "tensor<4x4xi1>" if name == "andi" else "!t"
        lines.append(f"%v{len(lines)} = arith.{op} {lhs}, {rhs} : {type_}")
        return f"%v{len(lines) - 1}"

    write(mask)
    (function,) = layoutc.parse(KERNEL.replace("BODY", "\n".join(lines))).find(tt.Func)
    *_, last, end = function.walk()
    return all_true(Builder.before(end), last.results[0])


def outcome(value, names):
    op = value.op
    if op is None:
        return names[value.name]
    if isinstance(op, arith.Constant):
        return np.array([arith.known_integer(value)], np.int32)
    name = op.predicate if isinstance(op, arith.CmpI) else op.name.removeprefix("arith.")
    return OPS[name](*(outcome(operand, names) for operand in op.operands))


def elements(tree, names):
    if isinstance(tree, str):
        return names[tree]
    return OPS[tree[0]](elements(tree[1], names), elements(tree[2], names))


def names_for(a, b):
    names = {"a": a, "x": a, "b": b, "y": b, "three": 3, "large": 1 << 30}
    names["rows"], names["columns"] = np.indices((4, 4))
    return {name: np.array(number, np.int32, ndmin=1) for name, number in names.items()}


CAUSAL = "sge", ("addi", "x", "rows"), ("addi", "y", "columns")


@settings(max_examples=150)
@given(masks, numbers, numbers)
@example(CAUSAL, 2**31 - 2, 0)
@example(CAUSAL, 0, 2**31 - 2)
@example(("sge", ("muli", "rows", "large"), "x"), 0, 0)
def test_the_test_passes_only_if_every_element_is_true(mask, a, b):
    proof, names = proof_of(mask), names_for(a, b)
    assert proof is None or not outcome(proof, names) or elements(mask, names).all()


def test_a_causal_mask_passes_exactly_below_the_diagonal():
    proof = proof_of(CAUSAL)
    for a in range(-8, 9):
        assert outcome(proof, names_for(a, 0)) == elements(CAUSAL, names_for(a, 0)).all()


def test_a_mask_that_reads_a_loaded_tensor_gets_no_test_even_if_that_cancels():
    assert proof_of(("slt", ("subi", ("addi", "loaded", "rows"), "loaded"), "x")) is None
