"""Writes transposes, reshapes and slices of buffers."""

from __future__ import annotations

from dataclasses import replace

from layoutc.analysis.views import ViewStep, step_of
from layoutc.dialects import ttg
from layoutc.ir import BufferType, Builder, Value
from layoutc.layouts import SharedEncoding
from layoutc.layouts.naming import name_buffer
from layoutc.target import TritonVersion


def add_view(
    builder: Builder, source: Value[BufferType], step: ViewStep, version: TritonVersion
) -> Value[BufferType]:
    """A transpose or reshape of a buffer, under the simplest name for its layout."""
    type_ = source.type
    encoding = type_.encoding
    assert isinstance(encoding, SharedEncoding)
    layout = step.apply(type_.layout(version))
    named = name_buffer(layout, type_.element.bits, encoding.alignment, version)
    result = replace(type_, shape=step.shape, encoding=named)
    if step.order:
        return builder.value(ttg.MemdescTrans, result, source=source, order=step.order)
    return builder.value(ttg.MemdescReshape, result, source=source)


def replay_view(builder: Builder, view: ttg.View, source: Value[BufferType]) -> Value[BufferType]:
    """The same view of another buffer, which has an equivalent layout."""
    result = replace(view.result.type, mutable=source.type.mutable)
    if step_of(view) is None:
        result = replace(result, encoding=source.type.encoding)
    copy = builder.insert(view.bare_copy([source, *view.operands[1:]], [result]))
    copy.result.name = view.result.name
    return copy.result
