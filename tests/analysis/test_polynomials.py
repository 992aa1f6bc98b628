"""Polynomials, and those read from IR, against evaluating the same thing on numbers."""

import operator
from math import prod

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import layoutc
from layoutc.analysis.affine.algebra import TRIP, Atom, Polynomial, lane
from layoutc.analysis.affine.polynomials import Polynomials
from layoutc.dialects import scf, tt

ATOMS = [TRIP, lane(0), lane(1), Atom("value", 0), Atom("value", 1, (0,))]
OPERATORS = {"addi": operator.add, "subi": operator.sub, "muli": operator.mul}
numbers = st.integers(-5, 5)
points = st.fixed_dictionaries(dict.fromkeys(ATOMS, numbers))


def trees(leaves, names=tuple(OPERATORS)):
    return st.recursive(leaves, lambda t: st.tuples(st.sampled_from(names), t, t), max_leaves=8)


expressions = trees(numbers | st.sampled_from(ATOMS))


def fold(tree, leaf, operators=OPERATORS):
    if not isinstance(tree, tuple):
        return leaf(tree)
    return operators[tree[0]](*(fold(side, leaf, operators) for side in tree[1:]))


def direct(tree, point):
    return fold(tree, lambda leaf: point.get(leaf, leaf))


def evaluate(polynomial, point):
    return sum(factor * prod(point[atom] for atom in atoms) for atoms, factor in polynomial.terms)


@given(expressions, points)
def test_a_polynomial_has_the_value_of_its_expression(tree, point):
    assert evaluate(fold(tree, Polynomial.of), point) == direct(tree, point)


@given(expressions, expressions, expressions)
def test_two_spellings_compare_equal(first, second, third):
    a, b, c = (fold(tree, Polynomial.of) for tree in (first, second, third))
    assert (a + b) * c == c * b + a * c
    assert (a - b + b - a).constant == 0


@given(expressions, expressions, st.sampled_from(ATOMS), points)
def test_substitution_and_slope_move_the_point(tree, other, atom, point):
    polynomial = fold(tree, Polynomial.of)
    replaced = polynomial.substitute({atom: fold(other, Polynomial.of)})
    assert evaluate(replaced, point) == direct(tree, point | {atom: direct(other, point)})
    growth = direct(tree, point | {atom: point[atom] + 1}) - direct(tree, point)
    assert evaluate(polynomial.slope(atom), point) == growth


KERNEL = """
!t = tensor<4x4xi32>
tt.func @kernel(%n: i32) {
  %c3 = arith.constant 3 : i32
  %two = arith.constant dense<2> : !t
  %range = tt.make_range {start = 1 : i32, end = 5 : i32} : tensor<4xi32>
  %column = tt.expand_dims %range {axis = 1 : i32} : tensor<4xi32> -> tensor<4x1xi32>
  %rows = tt.broadcast %column : tensor<4x1xi32> -> !t
  %columns = tt.trans %rows {order = array<i32: 1, 0>} : !t -> !t
  %size = tt.splat %n : i32 -> !t
  %shifted = arith.shli %columns, %two : !t
  %opaque = arith.xori %rows, %shifted : !t
  %turned = tt.trans %opaque {order = array<i32: 1, 0>} : !t -> !t
  %last = scf.for %i = %n to %c3 step %c3 iter_args(%carried = %rows) -> (!t) : i32 {
    %counter = tt.splat %i : i32 -> !t
    BODY
    %more = arith.addi %size, %carried : !t
    %next = arith.subi %more, %columns : !t
    scf.yield %next : !t
  }
  tt.return
}
"""
LEAVES = ["two", "rows", "columns", "size", "shifted", "opaque", "turned", "carried", "counter"]


@given(trees(st.sampled_from(LEAVES)), numbers, st.integers(0, 3))
def test_an_index_in_a_loop_is_what_each_trip_computes(tree, n, trip):
    lines = []

    def writer(name):
        def write(lhs, rhs):
            lines.append(f"%v{len(lines)} = arith.{name} %{lhs}, %{rhs} : !t")
            return f"v{len(lines) - 1}"

        return write

    name = fold(tree, str, {name: writer(name) for name in OPERATORS})
    lines.append(f"%index = arith.addi %{name}, %two : !t")
    module = layoutc.parse(KERNEL.replace("BODY", "\n".join(lines)))
    (loop,) = module.find(scf.For)
    polynomial = Polynomials(loop)[list(loop.body)[len(lines)].results[0]]

    places = np.indices((4, 4))
    rows, columns = places + 1
    opaque = rows ^ (columns << 2)
    values = {"two": 2, "rows": rows, "columns": columns, "size": n, "shifted": columns << 2}
    values |= {"opaque": opaque, "turned": opaque.T, "counter": n + 3 * trip}
    values["carried"] = rows + trip * (n - columns)
    point = {TRIP: trip, lane(0): places[0], lane(1): places[1]}
    for atom in polynomial.atoms:
        if atom.kind == "value":
            point[atom] = opaque.transpose(atom.axes) if atom.axes else n
    assert np.all(evaluate(polynomial, point) == fold(tree, values.get) + 2)


def read(body, **options):
    """The form of the last value in `body`."""
    module = layoutc.parse(f"tt.func @f(%n: i32) {{\n{body}\ntt.return\n}}")
    (function,) = module.find(tt.Func)
    return Polynomials(**options)[function.walk()[-2].results[0]]


shapes = st.sampled_from([(16,), (2, 8), (4, 4), (1, 16), (2, 2, 4), (4, 1, 4)])


@settings(max_examples=60)
@given(shapes, shapes, st.sampled_from([(0, 1), (1, 0)]))
def test_a_reshape_moves_the_elements_as_numpy_does(first, second, order):
    def of(shape):
        return f"tensor<{'x'.join(map(str, shape))}xi32>"

    form = read(f"""
        %0 = tt.make_range {{start = 3 : i32, end = 19 : i32}} : {of([16])}
        %1 = tt.reshape %0 : {of([16])} -> {of([4, 4])}
        %2 = tt.trans %1 {{order = array<i32: {order[0]}, {order[1]}>}} : {of([4, 4])} -> {of([4, 4])}
        %3 = tt.reshape %2 : {of([4, 4])} -> {of(first)}
        %4 = tt.reshape %3 : {of(first)} -> {of(second)}""")
    is_affine = all(atom.kind == "lane" for atom in form.atoms)
    assert is_affine or order == (1, 0)
    if is_affine:
        point = {lane(axis): places for axis, places in enumerate(np.indices(second))}
        expected = np.arange(3, 19).reshape(4, 4).transpose(order).reshape(second)
        assert np.array_equal(evaluate(form, point), expected)


@pytest.mark.parametrize(("exact", "gap"), [(False, 1), (True, None)])
def test_only_the_exact_form_allows_for_a_sum_that_wraps_before_it_is_extended(exact, gap):
    body = """
        %one = arith.constant 1 : i32
        %next = arith.addi %n, %one : i32
        %a = arith.extsi %next : i32 to i64
        %b = arith.extsi %n : i32 to i64
        %gap = arith.subi %a, %b : i64"""
    assert read(body, exact=exact).constant == gap
