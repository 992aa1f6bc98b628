"""Buffers that a loop or branch passes on, as a flattened loop does with a tile that it keeps."""

from __future__ import annotations

from layoutc.analysis.dataflow import merged_into, passed_on_as
from layoutc.analysis.slices import web_of
from layoutc.dialects import builtin, lc, scf, ttg
from layoutc.ir import AnyValue, BufferType, Builder
from layoutc.rewrite.dead_code import erase_unused


def carry_contents(scope: lc.Scope) -> None:
    """A slot's users must be known, so the tensor is passed on instead, and stored at each use."""
    for alloc in scope.find(ttg.Alloc):
        if alloc.block and alloc.source and not alloc.result.type.mutable:
            web = web_of([alloc.result])
            if len(web) > 1 and _is_replaceable(web, alloc):
                _replace(web, alloc)


def _is_replaceable(web: list[AnyValue], model: ttg.Alloc) -> bool:
    assert model.source is not None
    return all(
        isinstance(value.op, builtin.Poison)
        or (
            isinstance(value.op, ttg.Alloc)
            and scf.types_of(value.op.operands) == [model.source.type]
        )
        for value in web
        if merged_into(value) is None
    )


def _replace(web: list[AnyValue], model: ttg.Alloc) -> None:
    assert model.source is not None
    buffer: BufferType = model.result.type
    tensor = model.source.type
    for value in web:
        takers = [user for user in value.uses if not passed_on_as(value, user)]
        if isinstance(value.op, ttg.Alloc):
            value.replace_uses(value.op.operands[0], set(value.uses) - set(takers))
            continue
        value.type = tensor
        for user in takers:
            value.replace_uses(
                Builder.before(user).value(type(model), buffer, source=value), [user]
            )
    erase_unused(value.op for value in web if isinstance(value.op, ttg.Alloc))
