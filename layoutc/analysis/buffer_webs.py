"""The values that must change together for a buffer to get another layout, and what forbids that."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from layoutc.analysis.dataflow import aliases_in_workers, ops_around
from layoutc.analysis.slices import reachable, web_of
from layoutc.dialects import arith, cf, scf, ttg
from layoutc.dialects.interfaces import MmaOp
from layoutc.ir import AnyValue, BufferType, Op

_VIEWS = ttg.MemdescIndex | ttg.MemdescSubslice | ttg.MemdescTrans | ttg.MemdescReshape
_CARRIERS = scf.Structured | scf.While | arith.Select | ttg.WarpSpecialize
_MAKERS = ttg.LocalAlloc | _VIEWS | _CARRIERS
_USERS = ttg.LocalLoad | ttg.LocalStore | ttg.AsyncCopy | ttg.LocalDealloc | cf.Jump


def buffer_web(buffer: AnyValue) -> list[AnyValue]:
    """With its views, and whatever loops, branches and workers make of those or merge with them."""
    return reachable([buffer], _tied_to)


def why_spelled_so(web: Sequence[AnyValue]) -> str | None:
    ops = ops_around(web)
    if any(isinstance(op, MmaOp) for op in ops):
        return "the tensor core reads it"
    for op in ops:
        passes_on = op.is_terminator and isinstance(op.parent, _CARRIERS)
        if not passes_on and not isinstance(op, _MAKERS | _USERS):
            return f"'{op.name}' depends on its layout"
    arguments = (value for value in web if value.op is None)
    if not all(isinstance(v.block.op, _CARRIERS) or _is_jumped_to(v) for v in arguments):
        return "it is merged with a buffer from outside"
    return None


def _is_jumped_to(value: AnyValue) -> bool:
    return value.op is None and any(value in _passed_by(jump) for jump in _jumps_around(value))


def _jumps_around(value: AnyValue) -> list[cf.Jump]:
    regions = value.block.op.regions if value.block.op and value.op is None else ()
    ends = (block.last for region in regions for block in region.blocks)
    return [op for op in ends if isinstance(op, cf.Jump)]


def _tied_to(value: AnyValue) -> list[AnyValue]:
    tied = web_of([value]) + aliases_in_workers(value)
    for op in value.op or value.block.op, *value.uses, *_jumps_around(value):
        if isinstance(op, _VIEWS | arith.Select):
            tied += [v for v in (*op.operands, *op.results) if isinstance(v.type, BufferType)]
        elif op and value in (passed := list(_passed_by(op))):
            tied += [other for other in passed if other.type is value.type]
    return tied


def _passed_by(op: Op) -> Iterator[AnyValue]:
    """All that the ops which `web_of` does not follow take and give. Those of one type are tied."""
    holder = op.parent if op.is_terminator else op
    if isinstance(op, cf.Jump):
        yield from op.operands
        yield from (argument for block in op.successors for argument in block.arguments)
    elif isinstance(holder, scf.While):
        yield from (*holder.operands, *holder.results)
        for block in (region.blocks[0] for region in holder.regions):
            yield from (*block.arguments, *block.terminator.operands)
    elif isinstance(holder, ttg.WarpSpecialize):
        yield from (*holder.results, *holder.default.terminator.operands)
