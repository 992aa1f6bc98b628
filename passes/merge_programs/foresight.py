"""The scalars that one program can compute for another, before either has done anything."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

from layoutc.analysis.control_flow import may_run_before, precedes
from layoutc.analysis.effects import orders_everything, writes_global
from layoutc.analysis.lane_spread import may_divide_by_zero
from layoutc.analysis.slices import postorder
from layoutc.dialects import arith, scf, tt
from layoutc.ir import AnyValue, IntegerType, Op, PointerType
from layoutc.rewrite.constant_folding import evaluate
from layoutc.rewrite.scalars import Scalars

SAMPLE_GRID = 64
"""The programs along each axis of a made-up launch."""
_SAMPLE_SIZE, _SAMPLE_STEP = 1 << 13, 1 << 8
"""Sizes and strides of a large problem that the tiles divide. No two arguments are alike."""


class Foresight:
    """Integer arithmetic on ids and arguments, as it could be done in front of `start`.

    With `tables`, that includes scalar loads.
    """

    def __init__(self, function: tt.Func, start: Op, tables: bool) -> None:
        self._arguments, self._start, self._tables = function.arguments, start, tables
        ops = [op for op in function.walk()[1:] if not op.regions]
        self._changes = [op for op in ops if writes_global(op) or orders_everything(op)]
        self.known: dict[AnyValue, bool] = dict.fromkeys(filter(_is_number, self._arguments), False)
        """Each such scalar, and whether it differs between programs."""
        for op in filter(self._is_foreseen, ops):
            inputs = (self.known[value] for value in self._inputs(op.results[0]))
            self.known[op.results[0]] = isinstance(op, tt.ProgramId) or any(inputs)

    def _is_foreseen(self, op: Op) -> bool:
        if len(op.results) != 1 or not _is_number(op.results[0]) or isinstance(op, tt.Foreign):
            return False
        if isinstance(op, tt.Load):
            if not self._may_load_early(op):
                return False
        elif not isinstance(op, arith.Elementwise | arith.Constant | tt.ProgramId | tt.NumPrograms):
            return False
        if _needs_its_guards(op) and len(_branches_around(op)) != _depth(op):
            return False
        return all(value in self.known for value in self._inputs(op.results[0]))

    def _may_load_early(self, load: tt.Load) -> bool:
        if not self._tables or load.is_volatile or not isinstance(load.result.type, IntegerType):
            return False
        later = (op for op in self._changes if not precedes(op, self._start))
        return not any(may_run_before(op, load) for op in later)

    def _inputs(self, value: AnyValue) -> list[AnyValue]:
        if (op := value.op) is None:
            return []
        guards = _branches_around(op) if _needs_its_guards(op) else []
        return [*op.operands, *(branch.condition for branch, _ in guards)]

    def compute(
        self, values: Iterable[AnyValue], ids: Mapping[str, AnyValue], do: Scalars
    ) -> dict[AnyValue, AnyValue]:
        """Writes out what they are in the program with these ids."""
        copies: dict[Any, Any] = {}
        for value in postorder(values, self._inputs):
            if (op := value.op) is None:
                copies[value] = value
            elif isinstance(op, tt.ProgramId):
                copies[value] = ids[op.axis]
            else:
                copy = op.clone(copies)
                if _needs_its_guards(op) and _branches_around(op):
                    _disarm(copy, _is_reached(op, copies, do), do)
                do.builder.insert(copy)
        return copies

    def sample(self, values: Iterable[AnyValue], ids: Mapping[str, int]) -> dict[AnyValue, int]:
        """What they are in one program of a made-up launch. Any that is undefined is left out."""
        numbers: dict[AnyValue, int] = {}
        for value in postorder(values, self._inputs):
            op, number = value.op, None
            if op is None:
                number = _SAMPLE_SIZE + _SAMPLE_STEP * self._arguments.index(value)
            elif isinstance(op, tt.ProgramId | tt.NumPrograms):
                number = ids[op.axis] if isinstance(op, tt.ProgramId) else SAMPLE_GRID
            elif isinstance(op, tt.Load):
                number = _SAMPLE_SIZE
            elif isinstance(op, arith.Constant):
                number = arith.known_integer(value)
            elif all(operand in numbers for operand in op.operands):
                number = evaluate(op, [numbers[operand] for operand in op.operands])
            if number is not None:
                numbers[value] = number
        return numbers


def _is_number(value: AnyValue) -> bool:
    return isinstance(value.type, IntegerType | PointerType)


def _needs_its_guards(op: Op) -> bool:
    return isinstance(op, tt.Load) or may_divide_by_zero(op)


def _depth(op: Op) -> int:
    return next(n for n, outer in enumerate(op.ancestors()) if isinstance(outer, tt.Func))


def _branches_around(op: Op) -> list[tuple[scf.If, bool]]:
    """Each with the truth under which the op runs."""
    branches = (outer for outer in op.ancestors() if isinstance(outer, scf.If))
    return [(branch, op.ancestor_in(branch.then) is not None) for branch in branches]


def _is_reached(op: Op, copies: Mapping[AnyValue, AnyValue], do: Scalars) -> AnyValue:
    tests = (
        do.test(do(copies[branch.condition]), "ne" if truth else "eq", 0)
        for branch, truth in _branches_around(op)
    )
    return reduce(do.both, tests)


def _disarm(op: Op, is_reached: AnyValue, do: Scalars) -> None:
    """Where the kernel would not have come to it, a load reads nothing, and a divisor is 1."""
    type_ = op.results[0].type
    if isinstance(op, tt.Load):
        op.mask = do.both(op.mask, is_reached) if op.mask else is_reached
        op.other = op.other or arith.constant(do.builder, 0, type_)
    else:
        dividend, divisor = op.operands
        op.set_operands([dividend, do.choose(is_reached, do(divisor), 1).to(type_)])
