"""Changes a descriptor's type. Triton's launcher builds a kernel's descriptors from their types."""

from __future__ import annotations

from dataclasses import replace

from layoutc.analysis.dataflow import aliases_in_workers
from layoutc.analysis.kernel import is_only_function
from layoutc.dialects import tt
from layoutc.ir import AnyValue, DescriptorType, Module


def why_fixed(module: Module, descriptor: AnyValue) -> str | None:
    """What forbids any change of the descriptor's type, whatever its users."""
    function = descriptor.block.op
    if descriptor.op is None and isinstance(function, tt.Func):
        calls = [] if is_only_function(function) else module.find(tt.Call)
        called = any(call.callee == function.function_name for call in calls)
        if called or function.visibility != "public":
            return "it is an argument of a function that others call"
        if module.fixed_descriptors:
            return "the launcher builds it as the caller wrote it"
    elif not isinstance(descriptor.op, tt.MakeDescriptor):
        return "it is neither an argument of the kernel nor made in it"
    return None


def shrink_block(descriptor: AnyValue, axis: int, parts: int) -> None:
    """Makes the descriptor move one of `parts` pieces of its block. `axis` counts from the end."""
    assert isinstance(descriptor.type, DescriptorType)
    resize_block(descriptor, axis, descriptor.type.shape[axis] // parts)


def resize_block(descriptor: AnyValue, axis: int, size: int) -> None:
    type_ = descriptor.type
    assert isinstance(type_, DescriptorType)
    shape = list(type_.shape)
    shape[axis] = size
    for name in descriptor, *aliases_in_workers(descriptor):
        name.type = replace(type_, shape=tuple(shape))
