"""Keeps a carried value that only steers a loop inside its own.

Before 3.8, Triton's search for dead carried values overlooks an inner loop's bounds, and what a
`while` hands to its next trip. A value that it takes for dead stays at its initial value.
"""

from __future__ import annotations

from layoutc.analysis.dataflow import merged_into
from layoutc.analysis.effects import is_removable
from layoutc.analysis.kernel import loops_around
from layoutc.analysis.slices import backward_slice, reachable
from layoutc.dialects import arith, builtin, scf, tt
from layoutc.ir import AnyValue, Builder, IntegerType, Op
from layoutc.passmanager import Remarks


def keep_alive(function: tt.Func, remarks: Remarks) -> None:
    overlooked = [(op, value) for op in function.walk() for value in _overlooked_operands(op)]
    if not overlooked:
        return
    live: set[AnyValue] = set()
    _mark(live, [value for op in function.walk() if _has_effects(op) for value in op.operands])
    for op, value in overlooked:
        if not _needs_a_dead_value(value, op, live):
            continue
        fault = "would keep a carried value at its start, since only an inner loop goes by it"
        if isinstance(value.type, IntegerType):
            _assume_a_truth(Builder.before(op), value)
            _mark(live, [value])
            remarks.applied(op, f"added a use: Triton before 3.8 {fault}")
        else:
            remarks.declined(op, f"the result may be wrong: Triton before 3.8 {fault}")


def _overlooked_operands(op: Op) -> tuple[AnyValue, ...]:
    if isinstance(op, scf.For) and loops_around(op):
        return op.operands[:3]
    if isinstance(op, scf.Yield) and isinstance(op.parent, scf.While) and loops_around(op):
        return op.operands
    return ()


def _has_effects(op: Op) -> bool:
    is_plumbing = isinstance(op, scf.For | scf.Yield | tt.ReduceReturn | tt.ScanReturn)
    return not is_plumbing and not is_removable(op)


def _mark(live: set[AnyValue], values: list[AnyValue]) -> None:
    """Adds these values, and those that Triton sees them to be computed from."""
    live.update(reachable(values, lambda value: () if value in live else _seen_inputs(value)))


def _seen_inputs(value: AnyValue) -> list[AnyValue]:
    op, merged = value.op, merged_into(value) or []
    if isinstance(op, scf.While):  # Triton gives up here, and so keeps everything.
        return [operand for inner in op.walk() for operand in inner.operands]
    return merged if op is None or isinstance(op, scf.For) else [*merged, *op.operands]


def _needs_a_dead_value(value: AnyValue, user: Op, live: set[AnyValue]) -> bool:
    sources = set(backward_slice([value]))
    return any(
        carried in sources and yielded not in live and loop.contains(yielded)
        for loop in loops_around(user)
        for carried, yielded in zip(loop.carried, loop.yielded, strict=True)
    )


def _assume_a_truth(builder: Builder, value: AnyValue) -> None:
    """To Triton this is an effect. LLVM removes it."""
    one, zero = (arith.constant(builder, number, value.type) for number in (1, 0))
    odd = builder.value(arith.OrI, lhs=value, rhs=one)
    truth = builder.value(arith.CmpI, predicate="ne", lhs=odd, rhs=zero)
    builder.add(builtin.Assume, condition=truth)
