"""Where Triton's flattening of two loops into one changes what they compute."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.affine.polynomials import Polynomials
from layoutc.analysis.dataflow import free_values, text_order
from layoutc.analysis.effects import GlobalAccesses
from layoutc.analysis.loops import is_invariant
from layoutc.analysis.slices import backward_slice
from layoutc.dialects import arith, builtin, scf, tt
from layoutc.dialects.interfaces import DotOp
from layoutc.ir import AnyValue, Builder, Effects, Module, Op, TensorType
from layoutc.passmanager import Remarks
from layoutc.rewrite.scalars import Scalars
from layoutc.target import TRITON_3_9

_FLATTEN = "tt.flatten"


@dataclass(frozen=True)
class Nest:
    """Two loops that Triton will make one."""

    function: tt.Func
    outer: scf.For
    inner: scf.For

    @classmethod
    def of(cls, outer: Op | None, function: tt.Func) -> Nest | None:
        """Triton flattens only when asked, and only two loops, one directly in the other."""
        if not isinstance(outer, scf.For) or _FLATTEN not in outer.attributes:
            return None
        loops = [op for op in outer.body if isinstance(op, scf.For)]
        if len(loops) != 1 or isinstance(outer.parent, scf.For):
            return None
        if any(isinstance(op, scf.For) for op in loops[0].body):
            return None
        nest = cls(function, outer, loops[0])
        return nest if nest._has_fixed_bounds or nest._assumptions else None

    @property
    def _bounds(self) -> list[AnyValue]:
        """The inner loop's, and what they are computed from, as far as that is in the outer loop."""
        sources = backward_slice(self.inner.operands[:3])
        return [value for value in sources if self.outer.contains(value)]

    @property
    def _has_fixed_bounds(self) -> bool:
        return all(value.op for value in self._bounds)

    @property
    def _loads(self) -> list[tt.Load]:
        return [value.op for value in self._bounds if isinstance(value.op, tt.Load)]

    @property
    def _assumptions(self) -> list[Op]:
        """Those by which Triton takes the inner loop to make a trip."""
        ends = self.inner.lower, self.inner.upper
        tests = (
            test
            for test in self.inner.upper.uses
            if isinstance(test, arith.CmpI)
            and test.operands == {"slt": ends, "sgt": ends[::-1]}.get(test.predicate)
        )
        return [op for test in tests for op in test.result.uses if isinstance(op, builtin.Assume)]

    def mend(self, module: Module, remarks: Remarks) -> None:
        if fault := self._fault():
            del self.outer.attributes[_FLATTEN]
            remarks.applied(self.outer, f"not flattened: Triton would {fault}")
            return
        if module.version < TRITON_3_9 and self._may_end_below_its_start():
            inner = self.inner
            inner.upper = Builder.before(inner).value(arith.MaxSI, lhs=inner.upper, rhs=inner.lower)
            remarks.applied(
                inner,
                f"clamped the loop's end: once flattened, Triton {module.version} would run it "
                "once if it ends below its start",
            )
        if self._has_fixed_bounds:
            for load in self._loads:
                self._mask(load, remarks)

    def _fault(self) -> str | None:
        loops = self.outer, self.inner
        if any(loop.is_unsigned for loop in loops):
            return "count the trips of an unsigned loop as signed"
        if (bits := max(loop.counter.type.bits for loop in loops)) < 32:
            return f"count the trips of both loops in {bits} bits"
        accesses = GlobalAccesses(op for op in self.outer.walk() if not op.regions)
        if any(accesses.conflict(load) for load in self._loads):
            return "load the inner loop's bound ahead of the loops, which may change it"
        late, epilogue = self._after_the_first_trip()
        for carried, yielded in zip(self.outer.carried, self.outer.yielded, strict=True):
            is_held = yielded.op in epilogue and not is_invariant(yielded, self.outer)
            if yielded is not carried and not is_held and carried in late:
                return "replace a carried value after one inner trip, while it is still read"
        return None

    def _after_the_first_trip(self) -> tuple[set[AnyValue], set[Op]]:
        """The values that are read then, and the ops that run only after the last inner trip."""
        ops = list(self.outer.body)
        place = ops.index(self.inner)
        epilogue = set(ops[place + 1 :])
        for op in reversed(ops[:place]):  # Triton sinks what only the epilogue needs.
            users = {u.ancestor_in(self.outer.body) for value in op.results for u in value.uses}
            is_pure = op.effects is Effects.NONE and not isinstance(op, DotOp)
            if is_pure and users <= epilogue:
                epilogue.add(op)
        readers = [*self.inner.body, *epilogue]
        return {value for op in readers for value in free_values(op)}, epilogue

    def _may_end_below_its_start(self) -> bool:
        inner, order = self.inner, text_order(self.function)
        for assumption in self._assumptions:
            assert assumption.block is not None
            if inner.ancestor_in(assumption.block) and order[assumption] < order[inner]:
                return False
        polynomials, end = Polynomials(), inner.upper.op
        candidates = end.operands if isinstance(end, arith.MaxSI) else [inner.upper]
        spans = ((polynomials[value] - polynomials[inner.lower]).constant for value in candidates)
        return not any(span is not None and span >= 0 for span in spans)

    def _mask(self, load: tt.Load, remarks: Remarks) -> None:
        """Triton moves it out of the outer loop."""
        outer, polynomials = self.outer, Polynomials()
        span = (polynomials[outer.upper] - polynomials[outer.lower]).constant
        if isinstance(load.result.type, TensorType) or (span is not None and span > 0):
            return
        builder = Builder.before(load)
        runs = outer.runs_from(builder, outer.lower)
        load.mask = Scalars(builder).both(load.mask, runs) if load.mask else runs
        load.other = load.other or arith.constant(builder, 1, load.result.type)
        remarks.applied(
            load, "masked the load: Triton would do it even if the flattened loop makes no trip"
        )
