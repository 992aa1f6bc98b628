"""How often an op runs in one program, as far as the IR says."""

from __future__ import annotations

from math import prod

from layoutc.analysis.dataflow import outermost
from layoutc.dialects import arith, scf
from layoutc.dialects.interfaces import LoopOp
from layoutc.heuristics import USUAL_TRIPS
from layoutc.ir import Op


def frequency(op: Op) -> int:
    """Each branch counts as taken."""
    trips = (constant_trips(outer) for outer in op.ancestors() if isinstance(outer, LoopOp))
    return prod(USUAL_TRIPS if count is None else max(1, count) for count in trips)


def constant_trips(loop: Op) -> int | None:
    if isinstance(loop, scf.For):
        bounds = loop.lower, loop.upper, loop.step
        lower, upper, step = (arith.known_integer(outermost(bound)) for bound in bounds)
        if lower is not None and upper is not None and step:
            return max(0, -((lower - upper) // step))
    return None
