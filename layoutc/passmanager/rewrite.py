"""Steps that rewrites share."""

from __future__ import annotations

from collections.abc import Iterable

from layoutc.analysis.effects import is_removable
from layoutc.dialects import arith
from layoutc.ir import AnyValue, Op, TensorType
from layoutc.ir.attributes import Dense


def erase_unused(ops: Iterable[Op | None]) -> None:
    """Erases those of these ops that nothing needs, then whatever only they used, and so on."""
    pending = list(ops)
    while pending:
        op = pending.pop()
        if op is None or op.block is None or any(result.uses for result in op.results):
            continue
        if is_removable(op):
            pending += [value.op for inner in op.walk() for value in inner.operands]
            op.erase()


def retype(value: AnyValue, type_: TensorType) -> None:
    """Changes a tensor's type. A constant's attribute, which repeats it, follows."""
    value.type = type_
    if isinstance(value.op, arith.Constant) and isinstance(value.op.value, Dense):
        value.op.attributes["value"] = Dense(value.op.value.literal, type_)
