"""No more than Triton's own `AxisInfo` finds, for predicting what Triton will do."""

from __future__ import annotations

from math import gcd

from layoutc.analysis.affine.alignment import Alignment
from layoutc.analysis.affine.hints import Hints
from layoutc.analysis.affine.runs import RULES, UNSET, Groups, Run, computed
from layoutc.analysis.dataflow import shape_of
from layoutc.dialects import arith, tt
from layoutc.ir import AnyValue

_CASTS = arith.ExtSI | arith.ExtUI | arith.TruncI


class AxisInfo(Alignment):
    """Triton goes op by op, so no terms cancel. Of each rule, this keeps what every version has."""

    def _stops_at(self, value: AnyValue) -> bool:
        is_computed = isinstance(value.op, arith.Binary | tt.MakeRange | tt.Reshape)
        return is_computed or super()._stops_at(value)

    def _of_atom(self, value: AnyValue, axis: int | None, width: int) -> Run:
        op = value.op
        if isinstance(op, tt.Reshape):
            return Run(may_count=True)
        if op is not None and op.name == "arith.shli":
            return self._computed(Groups(op, axis, width, self._so_far))
        return super()._of_atom(value, axis, width)

    def _computed(self, groups: Groups) -> Run:
        op, run = groups.op, computed(groups)
        if run == UNSET or isinstance(op, _CASTS) or not isinstance(op, arith.Elementwise):
            return run
        if op.name not in RULES or isinstance(op, arith.Cast):
            return Run(may_count=run.may_count)
        if isinstance(op, arith.Select):
            return run._replace(divisor=1) if shape_of(op.condition) else run
        if all(each.stride == 0 for each in groups.operands):
            is_remainder = isinstance(op, arith.RemSI) and groups.axis is not None
            keeps_divisor = is_remainder or isinstance(op, arith.MinSI | arith.MaxSI)
            return run if keeps_divisor else run._replace(divisor=1)
        if isinstance(op, arith.RemSI) and groups.divides_whole_axis:
            return run
        if isinstance(op, arith.CmpI) and any(each.stride == 0 for each in groups.whole_axis):
            return run
        return Run(may_count=run.may_count)

    def _with_hints(self, run: Run, value: AnyValue, axis: int | None, width: int) -> Run:
        """A hint takes the place of what was found, even if it says less."""
        hints, run = Hints.of(value), super()._with_hints(run, value, axis, width)
        if run == UNSET:
            return run
        axes = range(max(len(shape_of(value)), 1)) if axis is None else [axis]
        if hints.divisors:
            run = run._replace(divisor=gcd(run.divisor, *(hints.divisors[each] for each in axes)))
        lengths = {0: hints.constancy, 1: hints.contiguity, None: ()}[run.stride]
        return run._replace(stride=None) if lengths and lengths[axes[0]] < width else run
