"""A kernel whose one long loop can be cut into ranges of trips, for different programs to run."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from layoutc.analysis.accumulators import Accumulator, accumulator_of
from layoutc.analysis.affine.polynomials import Polynomials
from layoutc.analysis.dataflow import text_order
from layoutc.analysis.effects import orders_everything, writes_global
from layoutc.analysis.loops import Advance, advance_of
from layoutc.analysis.special_registers import why_tied_to_program
from layoutc.dialects import arith, scf, tt
from layoutc.ir import AnyValue, Block, Effects, IntegerType, Op, PointerType, TensorType
from layoutc.ir.types import I64, element_of, with_element
from layoutc.rewrite.early_returns import fold_early_returns
from layoutc.rewrite.fusion import Fusion
from layoutc.rewrite.reductions import neutral
from layoutc.rewrite.rematerialize import recompute
from layoutc.rewrite.scalars import Scalar, Scalars

from .scheduling_pass import Obstacle


def carried_by(loop: scf.For) -> tuple[list[Accumulator], dict[int, Advance]]:
    """Sorts what a loop carries into accumulators and, by index, values that advance evenly."""
    accumulators, advances = [], {}
    if loop.is_unsigned:
        raise Obstacle("its counter is unsigned")
    if not isinstance(loop.counter.type, IntegerType):
        raise Obstacle(f"its counter is of type {loop.counter.type}")
    if (step := arith.known_integer(loop.step)) is not None and step <= 0:
        raise Obstacle(f"its step is {step}")
    for index, value in enumerate(loop.carried):
        if advance := advance_of(loop, value):
            advances[index] = advance
        elif accumulator := accumulator_of(loop, value):
            accumulators.append(accumulator)
        else:
            raise Obstacle(
                f"'{value.name}' is neither a plain accumulator, which nothing else in the loop "
                "reads, nor advanced by a fixed step"
            )
    return accumulators, advances


def static_extent(loop: scf.For, polynomials: Polynomials) -> tuple[int, int] | None:
    """Its upper bound less its lower one, and its step, if both are known."""
    extent = (polynomials[loop.upper] - polynomials[loop.lower]).constant
    step = polynomials[loop.step].constant
    return None if extent is None or not step or step < 0 else (max(extent, 0), step)


def trips_of(do: Scalars, loop: scf.For) -> Scalar:
    lower, upper, step = map(do, loop.operands[:3])
    return (upper - lower).at_least(0).over(step)


def advanced(do: Scalars, loop: scf.For, advance: Advance, trips: Scalar) -> AnyValue:
    """What a carried value holds after some trips."""
    builder, value = do.builder, advance.initial
    is_pointer = isinstance(element_of(value.type), PointerType)
    for step, sign in advance.steps:
        step = recompute(step, loop, builder, {})
        if is_pointer and element_of(step.type) is not I64:
            # Each step fits in 32 bits, but their sum need not.
            step = builder.value(arith.ExtSI, with_element(step.type, I64), source=step)
        times = (trips * sign).to(element_of(step.type))
        if isinstance(step.type, TensorType):
            times = builder.value(tt.Splat, step.type, source=times)
        offset = builder.value(arith.MulI, lhs=times, rhs=step)
        if is_pointer:
            value = builder.value(tt.AddPtr, pointer=value, offset=offset)
        else:
            value = builder.value(arith.AddI, lhs=value, rhs=offset)
    return value


@dataclass
class Cut:
    """A copy of a kernel, and of its loop. Nothing before the loop's end may have an effect."""

    function: tt.Func
    loop: scf.For
    accumulators: list[Accumulator]
    advances: dict[int, Advance]

    @classmethod
    def of(cls, original: tt.Func, loop: scf.For) -> Cut:
        copies: dict[Any, Any] = {}
        function = original.clone(copies)
        if not fold_early_returns(function, [copies[loop]]):
            raise Obstacle("the kernel has branches other than early returns")
        Fusion(function).keep_apart(lambda op: op is copies[loop])
        cut = cls(function, copies[loop], *carried_by(copies[loop]))
        cut._check({copies[call] for call in original.find(tt.Call) if _is_arithmetic(call)})
        return cut

    @property
    def epilogue(self) -> list[Op]:
        assert self.loop.block is not None
        ops = list(self.loop.block)
        return ops[ops.index(self.loop) + 1 : -1]

    @property
    def detours(self) -> list[Block]:
        """What a program runs in place of the loop. Like the epilogue, it must run just once."""
        guards = (op for op in self.loop.ancestors() if isinstance(op, scf.If))
        arms = (block for op in guards for region in op.regions for block in region.blocks)
        return [block for block in arms if not self.loop.ancestor_in(block)]

    def _run_once(self) -> set[Op]:
        ops = {inner for op in self.epilogue for inner in op.walk()}
        return ops | {op for block in self.detours for op in block.collect([])}

    def drop_checked_assertions(self) -> None:
        """For the second kernel. In the first, they guard the accesses of every part."""
        for op in set(self.function.find(tt.Assert)) - self._run_once():
            op.erase()

    def _check(self, harmless: set[Op]) -> None:
        if self.function.signature.results:
            raise Obstacle("the kernel returns a value")
        around = list(self.loop.ancestors())[:-1]
        if any(not isinstance(op, scf.If) or op.results for op in around):
            raise Obstacle("the loop is not at the kernel's top level")
        after, order = self._run_once(), text_order(self.function)
        for op in self.function.walk()[1:]:
            if isinstance(op, tt.Assert) or op in harmless or op.effects is Effects.NESTED:
                continue
            # An atomic that only adds a finished result stays with it.
            if isinstance(op, tt.Atomic) and (op not in after or op.result.uses):
                raise Obstacle("the kernel has an atomic whose order would change", op)
            if orders_everything(op) and not isinstance(op, tt.Atomic):
                raise Obstacle(f"the effects of '{op.name}' are unknown", op)
            if reason := why_tied_to_program(op):
                raise Obstacle(reason, op)
            if op not in after and (writes_global(op) or isinstance(op, tt.Print)):
                is_early = order[op] < order[self.loop.body.terminator]
                where = "before the loop's end" if is_early else "after the branch around the loop"
                raise Obstacle(f"'{op.name}' comes {where}", op)

    def restrict(self, do: Scalars, begin: Scalar, end: Scalar) -> None:
        """Makes the loop run these trips alone. Only the first range starts from the old values."""
        loop, builder = self.loop, do.builder
        self.finish_advances(do)
        initial = list(loop.initial)
        # The caller may have replaced a start or a step, such as a program's id, since `of`.
        accumulators, advances = carried_by(loop)
        for index, advance in advances.items():
            initial[index] = advanced(do, loop, advance, begin)
        for accumulator in accumulators:
            if not accumulator.starts_at_identity:
                blank = neutral(builder, accumulator, accumulator.initial.type)
                sides: dict[str, Any] = {"if_true": accumulator.initial, "if_false": blank}
                is_first = do.test(begin, "eq", 0)
                initial[accumulator.index] = builder.value(
                    arith.Select, condition=is_first, **sides
                )
        lower, step, type_ = do(loop.lower), do(loop.step), loop.counter.type
        loop.upper = (lower + end * step).at_most(do(loop.upper)).to(type_)
        loop.lower = (lower + begin * step).to(type_)
        loop.initial = initial

    def finish_advances(self, do: Scalars) -> None:
        """Gives the epilogue what advancing values hold after all trips, without the loop."""
        for carried, result in zip(self.loop.carried, self.loop.results, strict=True):
            if result.uses and (advance := advance_of(self.loop, carried)):
                result.replace_uses(advanced(do, self.loop, advance, trips_of(do, self.loop)))


def _is_arithmetic(call: tt.Call) -> bool:
    """Whether it gives the same in whichever program it runs, and does nothing else."""
    functions = (f for outer in call.ancestors() if outer.block for f in outer.block)
    callees = (f for f in functions if isinstance(f, tt.Func) and f.function_name == call.callee)
    return not orders_everything(call) and not any(
        isinstance(op, tt.ProgramId | tt.NumPrograms) or why_tied_to_program(op)
        for callee in callees
        for op in callee.walk()
    )
