"""AMD's dialect. Its ops are kept as written, since each Triton spells them in another way."""

from __future__ import annotations

from layoutc.ir import AnyValue, Op
from layoutc.ir.verbatim import VerbatimOp

_BUFFER_ACCESSES = frozenset(
    f"amdg.buffer_{kind}" for kind in ("load", "store", "atomic_rmw", "atomic_cas")
)


def accessed_tensor(op: Op | None) -> AnyValue | None:
    """What a buffer load, store or atomic moves; None for any other op.

    The op's text ends with that type, and its offsets and mask have the same encoding.
    """
    if op is None or op.name not in _BUFFER_ACCESSES:
        return None
    if isinstance(op, VerbatimOp) and not op.tensor_starts:  # An alias stands for the type.
        return None
    return next(iter([*op.results, *op.operands]), None)
