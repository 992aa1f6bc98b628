"""A kernel's parameters as its caller gives them, and the values that they take here."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from numbers import Integral, Real
from typing import Any

import numpy as np

from layoutc.analysis.kernel import original_arguments
from layoutc.errors import SimulationError, UsageError
from layoutc.ir import DescriptorType, Module, PointerType, Type
from layoutc.ir.types import I32, I64, Im2colType
from layoutc.sim.faults import Fault
from layoutc.sim.global_memory import GlobalMemory
from layoutc.sim.numbers import dtype_of, is_float
from layoutc.sim.tensor_maps import Descriptor, PixelBox
from layoutc.sim.tma_rules import check_addresses, check_descriptor


@dataclass(frozen=True)
class Parameter:
    name: str
    type: Type
    extents: int = 0
    """The number of sizes, and of strides, that follow a descriptor as further arguments."""

    @property
    def block(self) -> DescriptorType | None:
        type_ = self.type.block if isinstance(self.type, Im2colType) else self.type
        return type_ if isinstance(type_, DescriptorType) else None

    @property
    def is_array(self) -> bool:
        return isinstance(self.type, PointerType | DescriptorType | Im2colType)

    @property
    def element(self) -> Type:
        if isinstance(self.type, PointerType):
            return self.type.pointee
        return self.block.element if self.block else self.type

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
        extents = _count_extents(value.type, [following.type for following in arguments])
        found.append(Parameter(value.name or f"arg{len(found)}", value.type, extents))
        del arguments[: 2 * extents]
    return found


def _count_extents(type_: Type, following: list[Type]) -> int:
    if isinstance(type_, Im2colType):  # Its type does not tell the tensor's rank.
        rank = len(list(takewhile(lambda other: other is I32, following)))
    else:
        rank = len(type_.shape) if isinstance(type_, DescriptorType) else 0
    return rank if following[: 2 * rank] == [I32] * rank + [I64] * rank else 0


def bind(
    parameters: Sequence[Parameter], given: Sequence[object], memory: GlobalMemory
) -> list[Any]:
    """The values of all the function's arguments."""
    if len(given) != len(parameters):
        names = ", ".join(parameter.name for parameter in parameters)
        hint = "; Triton drops constexprs, None and integers that are 1" * (
            len(given) > len(parameters)
        )
        raise UsageError(
            f"the kernel takes {len(parameters)} arguments ({names}), not {len(given)}{hint}"
        )
    values = []
    for parameter, argument in zip(parameters, given, strict=True):
        if parameter.block:
            values += _bind_descriptor(parameter, parameter.block, argument, memory)
        elif parameter.is_array:
            values.append(_bind_pointer(parameter, argument, memory))
        else:
            values.append(_scalar(parameter, argument))
    return values


def _scalar(parameter: Parameter, number: Any) -> Any:
    dtype = parameter.dtype
    if isinstance(number, np.ndarray | np.generic) and number.shape == ():
        number = number.item()
    if is_float(dtype) and isinstance(number, Real):
        with np.errstate(over="ignore"):  # Triton's launcher too makes it infinite.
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


def _bind_pointer(parameter: Parameter, array: Any, memory: GlobalMemory) -> np.int64:
    array, first = (array.array, array.first) if isinstance(array, Displaced) else (array, 0)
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
    return memory.add(name, array, -first * array.itemsize)


@dataclass(frozen=True)
class _Described:
    """An array, by the fields of Triton's `TensorDescriptor`."""

    base: Any
    shape: Sequence[int]
    strides: Sequence[int]


def _describe(array: np.ndarray[Any, Any]) -> _Described:
    # The stride of a dimension of size 1, or of an empty array, means nothing to NumPy.
    sizes = zip(array.shape, array.strides, strict=True)
    strides = [s // array.itemsize if n > 1 and array.size else 0 for n, s in sizes]
    if strides:
        strides[-1] = strides[-1] or 1
    return _Described(array, array.shape, strides)


def _bind_descriptor(
    parameter: Parameter, block: DescriptorType, argument: Any, memory: GlobalMemory
) -> list[Any]:
    """The block is that of the parameter's type, as for Triton's launcher: a pass may change it."""
    name, size = parameter.name, parameter.dtype.itemsize
    is_plain = isinstance(argument, np.ndarray)
    given = _describe(argument) if is_plain else argument
    if not all(hasattr(given, field) for field in ("base", "shape", "strides")):
        raise UsageError(
            f"'{name}' takes a NumPy array of {parameter.dtype}, or an object with a descriptor's "
            f"base, shape and strides, not {type(argument).__name__}"
        )
    pointer = _bind_pointer(parameter, given.base, memory)
    shape, strides = (_integers(name, given, field) for field in ("shape", "strides"))
    is_im2col = isinstance(parameter.type, Im2colType)
    rank = parameter.extents or len(shape if is_im2col else block.shape)
    if not len(shape) == len(strides) == rank:
        found = len(strides if len(shape) == rank else shape)
        raise UsageError(
            f"'{name}' is a descriptor of {rank} dimensions, but its array has {found}"
        )
    descriptor = Descriptor(block, int(pointer), tuple(shape), tuple(s * size for s in strides))
    descriptor = _with_options(name, descriptor, given, is_im2col)
    _check(name, descriptor, is_plain)
    if is_plain:
        strides = [stride // size for stride in argument.strides]
    extents = [*np.array(shape).astype(np.int32), *map(np.int64, strides)]
    return [descriptor, *extents] if parameter.extents else [descriptor]


def _check(name: str, descriptor: Descriptor, is_plain: bool) -> None:
    """The driver refuses a bad descriptor at once. A plain array may be empty, if nothing reads it."""
    try:
        if is_plain:
            check_addresses(descriptor)
        else:
            check_descriptor(descriptor, by_driver=True)
    except Fault as fault:
        message = f"'{name}': {fault.message}"
        raise (
            UsageError(message) if is_plain else SimulationError(message, None, fault.kind)
        ) from None


def _integers(name: str, given: object, field: str, default: Sequence[int] = ()) -> list[int]:
    numbers = getattr(given, field, None)
    try:
        return [operator.index(number) for number in (default if numbers is None else numbers)]
    except TypeError:
        raise UsageError(f"the {field} of '{name}' must be integers, not {numbers!r}") from None


def _with_options(name: str, descriptor: Descriptor, given: object, is_im2col: bool) -> Descriptor:
    padding = getattr(given, "padding", "zero")
    if padding not in ("zero", "nan"):
        raise UsageError(f"the padding of '{name}' must be 'zero' or 'nan', not {padding!r}")
    return replace(
        descriptor,
        pads_with_nan=padding == "nan",
        rounds_to_tf32=bool(getattr(given, "round_f32_to_tf32", False)),
        pixel_box=_pixel_box(name, given, len(descriptor.shape)) if is_im2col else None,
    )


def _pixel_box(name: str, given: object, rank: int) -> PixelBox:
    """Without corners and steps, it is the whole image."""
    lower = _integers(name, given, "pixel_box_lower_corner", [0] * (rank - 2))
    upper = _integers(name, given, "pixel_box_upper_corner", [0] * (rank - 2))
    steps = _integers(name, given, "element_strides", [1] * rank)
    if not len(lower) == len(upper) == len(steps) - 2 == rank - 2 > 0 or min(steps) < 1:
        raise UsageError(
            f"'{name}' is an im2col descriptor: it needs 3 dimensions or more, a positive element "
            "stride for each, and corners for all but the first and the last"
        )
    return PixelBox(tuple(lower), tuple(upper), tuple(steps[:-1]))
