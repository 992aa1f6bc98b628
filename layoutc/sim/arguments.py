"""A kernel's parameters as its Python source has them, and the values that they take here."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from layoutc.analysis.kernel import original_arguments
from layoutc.errors import UsageError
from layoutc.ir import DescriptorType, Module, PointerType, Type
from layoutc.ir.types import I32, I64
from layoutc.sim.descriptors import make_descriptor
from layoutc.sim.faults import Fault
from layoutc.sim.global_memory import GlobalMemory
from layoutc.sim.numbers import dtype_of, is_float


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Type
    has_extents: bool = False
    """Whether the function takes a descriptor's shape and strides as further arguments."""

    @property
    def is_array(self) -> bool:
        return isinstance(self.type, PointerType | DescriptorType)

    @property
    def element(self) -> Type:
        if isinstance(self.type, PointerType):
            return self.type.pointee
        return self.type.element if isinstance(self.type, DescriptorType) else self.type

    @property
    def dtype(self) -> np.dtype[Any]:
        try:
            dtype = dtype_of(self.element)
        except Fault as fault:
            raise UsageError(f"'{self.name}': {fault.message}") from None
        return np.dtype(f"u{dtype.itemsize}") if getattr(self.element, "sign", "") == "u" else dtype


@dataclass(frozen=True)
class Displaced:
    """An argument for a pointer that does not point at its array's start, or even into the array."""

    array: np.ndarray[Any, Any]
    first: int
    """The offset from the pointer to the array's first element."""


def parameters_of(module: Module) -> list[Parameter]:
    found: list[Parameter] = []
    arguments = original_arguments(module)
    while arguments:
        value = arguments.pop(0)
        rank = len(value.type.shape) if isinstance(value.type, DescriptorType) else 0
        has_extents = (
            rank > 0 and [v.type for v in arguments[: 2 * rank]] == [I32] * rank + [I64] * rank
        )
        found.append(Parameter(value.name or f"arg{len(found)}", value.type, has_extents))
        del arguments[: 2 * rank * has_extents]
    return found


def bind(
    parameters: Sequence[Parameter], given: Sequence[object], memory: GlobalMemory
) -> list[Any]:
    """The values of all the function's arguments."""
    if len(given) != len(parameters):
        names = ", ".join(parameter.name for parameter in parameters)
        raise UsageError(
            f"the kernel takes {len(parameters)} arguments ({names}), not {len(given)}"
        )
    values = []
    for parameter, argument in zip(parameters, given, strict=True):
        if isinstance(argument, Displaced) and isinstance(parameter.type, PointerType):
            (start,) = _bind_array(parameter, argument.array, memory)
            values.append(start - argument.first * argument.array.itemsize)
        elif parameter.is_array:
            values += _bind_array(parameter, argument, memory)
        else:
            values.append(_scalar(parameter, argument))
    return values


def _scalar(parameter: Parameter, number: Any) -> Any:
    dtype = parameter.dtype
    if isinstance(number, np.ndarray | np.generic) and number.shape == ():
        number = number.item()
    if is_float(dtype) and isinstance(number, Real):
        return np.float64(float(number)).astype(dtype)
    bits = parameter.type.bits or 64
    if (
        not is_float(dtype)
        and isinstance(number, Integral)
        and -(1 << bits - 1) <= int(number) < 1 << bits
    ):
        return np.array(int(number) % (1 << 64), np.uint64).astype(dtype)[()]
    shown = "an array" if isinstance(number, np.ndarray) else repr(number)
    raise UsageError(f"'{parameter.name}' takes a number of type {parameter.type}, not {shown}")


def _bind_array(parameter: Parameter, array: Any, memory: GlobalMemory) -> list[Any]:
    name, dtype = parameter.name, parameter.dtype
    if not isinstance(array, np.ndarray):
        raise UsageError(f"'{name}' takes a NumPy array of {dtype}, not {type(array).__name__}")
    # Integers of the same width may stand for types that plain NumPy lacks, as their bits.
    is_raw = array.dtype.kind in "iub" and array.dtype.isnative and dtype.kind != "f"
    if array.dtype != dtype and not (
        (is_raw or dtype.itemsize == 1) and array.itemsize == dtype.itemsize
    ):
        raise UsageError(f"'{name}' takes an array of {dtype}, not of {array.dtype}")
    if any(stride < 0 for stride in array.strides):
        raise UsageError(f"'{name}' has a negative stride; pass a copy")
    pointer = memory.add(name, array)
    if not isinstance(parameter.type, DescriptorType):
        return [pointer]
    rank = len(parameter.type.shape)
    if array.ndim != rank:
        raise UsageError(
            f"'{name}' is a descriptor of {rank} dimensions, but its array has {array.ndim}"
        )
    # The stride of a dimension of size 1, or of an empty array, means nothing to NumPy.
    strides = [
        s if n > 1 and array.size else 0 for n, s in zip(array.shape, array.strides, strict=True)
    ]
    strides[-1] = strides[-1] or array.itemsize
    try:
        descriptor = make_descriptor(parameter.type, int(pointer), list(array.shape), strides)
    except Fault as fault:
        raise UsageError(f"'{name}': {fault.message}") from None
    extents = [*map(np.int32, array.shape), *(np.int64(s // array.itemsize) for s in array.strides)]
    return [descriptor, *extents] if parameter.has_extents else [descriptor]
