"""Changes a descriptor's type. Triton's launcher builds a kernel's descriptors from their types."""

from __future__ import annotations

from dataclasses import replace

from layoutc.dialects import tt, ttg
from layoutc.ir import AnyValue, DescriptorType, Module, Op


def outermost(value: AnyValue) -> AnyValue:
    """The value itself, or the one that a worker's argument stands for."""
    owner = value.block.op
    if value.op is None and isinstance(owner, ttg.WarpSpecialize):
        return owner.captured(value)
    return value


def _names(descriptor: AnyValue) -> list[AnyValue]:
    """The descriptor, and the workers' arguments for it."""
    found = [descriptor]
    for op in descriptor.uses:
        if isinstance(op, ttg.WarpSpecialize):
            index = op.operands.index(descriptor)
            found += [region.blocks[0].arguments[index] for region in op.workers]
    return found


def users_of(descriptor: AnyValue) -> list[Op]:
    users = (user for name in _names(descriptor) for user in name.uses)
    return [user for user in users if not isinstance(user, ttg.WarpSpecialize)]


def why_fixed(module: Module, descriptor: AnyValue) -> str | None:
    """What forbids any change of the descriptor's type, whatever its users."""
    function = descriptor.block.op
    if descriptor.op is None and isinstance(function, tt.Func):
        called = any(call.callee == function.function_name for call in module.find(tt.Call))
        if called or function.visibility != "public":
            return "it is an argument of a function that others call"
        if module.fixed_descriptors:
            return "the launcher builds it as the caller wrote it"
    elif not isinstance(descriptor.op, tt.MakeDescriptor):
        return "it is neither an argument of the kernel nor made in it"
    return None


def shrink_block(descriptor: AnyValue, axis: int, parts: int) -> None:
    """Makes the descriptor move one of `parts` pieces of its block. `axis` counts from the end."""
    type_ = descriptor.type
    assert isinstance(type_, DescriptorType)
    shape = list(type_.shape)
    shape[axis] //= parts
    for name in _names(descriptor):
        name.type = replace(type_, shape=tuple(shape))
