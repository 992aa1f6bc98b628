"""Keeps the zeros that clear an accumulator in tensor memory, where more than its dot reads them.

Triton drops such zeros, and tells the MMA to ignore the old sum. Other readers then see that sum.
"""

from __future__ import annotations

from layoutc.analysis.affine.polynomials import uniform_integer
from layoutc.analysis.dataflow import text_order
from layoutc.dialects import arith, scf, tt
from layoutc.dialects.interfaces import DotOp
from layoutc.ir import AnyValue, Builder, Op, TensorType
from layoutc.ir.types import element_of
from layoutc.passmanager import Remarks
from layoutc.rewrite.scalars import Scalars

from .flattening import Nest


def keep_clearing(function: tt.Func, remarks: Remarks) -> None:
    for dot in function.walk():
        if isinstance(dot, DotOp) and isinstance(loop := dot.parent, scf.For):
            for user, index in _dropped_zeros(dot, loop, function):
                _hide_zeros(user, index)
                remarks.applied(
                    dot,
                    "kept the accumulator's zeros: Triton would clear it for this dot alone, and "
                    "leave the old sum for what else reads it",
                )


def _dropped_zeros(dot: DotOp, loop: scf.For, function: tt.Func) -> list[tuple[Op, int]]:
    """The operands that Triton would replace with the old sum, where that shows."""
    reader: Op = dot
    chosen, is_private = dot.c, dot.c.uses == {dot: 1}
    found: list[tuple[Op, int]] = []
    if dot.c in loop.carried:
        index, order = loop.carried.index(dot.c), text_order(loop)
        if not is_private and _is_zero(loop.initial[index]) and Nest.of(loop.parent, function):
            found.append((loop, len(loop.operands) - len(loop.initial) + index))
        chosen, reader = loop.yielded[index], loop.body.terminator
        is_after_the_dot = order.get(chosen.op or dot, 0) > order[dot]
        is_private &= is_after_the_dot and not loop.results[index].uses
    choice = chosen.op
    if choice is None or (is_private and chosen.uses == {reader: 1} and choice.block is loop.body):
        return found
    sides: list[tuple[Op, int]] = []
    if isinstance(choice, arith.Select) and not isinstance(choice.condition.type, TensorType):
        sides = [(choice, 1), (choice, 2)]
    elif isinstance(choice, scf.If):
        sides = [(block.terminator, choice.results.index(chosen)) for block in choice.blocks]
    return found + [(user, index) for user, index in sides if _is_zero(user.operands[index])]


def _is_zero(value: AnyValue) -> bool:
    value = value.op.source if isinstance(value.op, tt.Splat) else value
    return 0 in (arith.known_float(value), uniform_integer(value))


def _hide_zeros(user: Op, index: int) -> None:
    """They go through a choice that only LLVM folds."""
    do, type_ = Scalars(Builder.before(user)), user.operands[index].type
    always = do.test(do.of_grid(tt.NumPrograms, "x"), "sgt", 0)
    zero, one = (arith.constant(do.builder, number, element_of(type_)) for number in (0, 1))
    hidden = do.builder.value(arith.Select, condition=always, if_true=zero, if_false=one)
    operands = list(user.operands)
    operands[index] = do.builder.value(tt.Splat, type_, source=hidden)
    user.set_operands(operands)
