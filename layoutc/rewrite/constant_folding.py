"""Folds integer arithmetic on constants, and the choices and branches that it decides."""

from __future__ import annotations

import operator
from collections.abc import Callable

from layoutc.analysis.affine.algebra import signed
from layoutc.dialects import arith, scf
from layoutc.ir import AnyValue, Builder, IntegerType, Op
from layoutc.rewrite.code_motion import inline
from layoutc.rewrite.dead_code import erase_unused
from layoutc.rewrite.patterns import apply_patterns
from layoutc.rewrite.scalars import quotient

_SIGNED: dict[str, Callable[..., int]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.divsi": quotient,
    "arith.remsi": lambda a, b: a - b * quotient(a, b),
    "arith.floordivsi": operator.floordiv,
    "arith.ceildivsi": lambda a, b: -(-a // b),
    "arith.minsi": min,
    "arith.maxsi": max,
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.shli": lambda a, b: a << b,
    "arith.shrsi": lambda a, b: a >> b,
    "arith.extsi": int,
    "arith.trunci": int,
}
_UNSIGNED: dict[str, Callable[..., int]] = {
    "arith.ceildivui": lambda a, b: -(-a // b),
    "arith.divui": operator.floordiv,
    "arith.remui": operator.mod,
    "arith.shrui": operator.rshift,
    "arith.minui": min,
    "arith.maxui": max,
    "arith.extui": int,
}
_FOLDS = _SIGNED | _UNSIGNED


def fold_constants(root: Op) -> None:
    apply_patterns(root, _fold_branch, _fold_op)


def _fold_branch(op: Op) -> bool:
    if not isinstance(op, scf.If) or (truth := arith.known_integer(op.condition)) is None:
        return False
    inline(op.then if truth else op.otherwise(), op)
    return True


def _fold_op(op: Op) -> bool:
    if (value := simplified(op)) is None:
        return False
    sources = [operand.op for operand in op.operands]
    op.replace_with(value)
    erase_unused(sources)
    return True


def wrapped(number: int, bits: int) -> int:
    return number % 2 if bits == 1 else signed(number, bits)


def simplified(op: Op) -> AnyValue | None:
    """A value that can stand for the result: an operand, or a new constant in front of the op."""
    if isinstance(op, arith.Select):
        condition = arith.known_integer(op.condition)
        return None if condition is None else op.if_true if condition else op.if_false
    if (number := _folded(op)) is None:
        return None
    return arith.constant(Builder.before(op), number, op.results[0].type)


def _folded(op: Op) -> int | None:
    numbers = [n for value in op.operands if (n := arith.known_integer(value)) is not None]
    return evaluate(op, numbers) if len(numbers) == len(op.operands) else None


def evaluate(op: Op, numbers: list[int]) -> int | None:
    """What an op on scalar integers makes of these operands, if that is defined."""
    if isinstance(op, arith.Select):
        return numbers[1 if numbers[0] else 2]
    relation = op.predicate if isinstance(op, arith.CmpI) else ""
    fold = getattr(operator, relation[-2:]) if relation else _FOLDS.get(op.name)
    if fold is None:
        return None
    if not all(isinstance(value.type, IntegerType) for value in (*op.operands, *op.results)):
        return None
    bits = op.operands[0].type.bits
    is_unsigned = op.name in _UNSIGNED or relation.startswith("u")
    numbers = [n % (1 << bits) if is_unsigned else signed(n, bits) for n in numbers]
    if op.name.startswith("arith.sh") and not 0 <= numbers[1] < bits:
        return None
    try:
        return wrapped(int(fold(*numbers)), op.results[0].type.bits)
    except ZeroDivisionError:
        return None
