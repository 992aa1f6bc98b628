"""Makes a store's descriptor once on the host, where every program would make the same one."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from layoutc.analysis.slices import backward_slice
from layoutc.bridge.jit_compat import descriptor_type
from layoutc.dialects import arith, tt
from layoutc.dialects.tt.memory import loaded_from
from layoutc.ir import AnyValue, DescriptorType, IntegerType, Op
from layoutc.ir.types import I32, I64

_COMPUTED: dict[type[Op], Callable[..., int]] = {
    arith.AddI: operator.add,
    arith.MulI: operator.mul,
    arith.MaxSI: max,
    arith.ExtSI: int,
    arith.TruncI: int,
}
_TMA_BYTES, _LONGEST_STRIDE = 16, 1 << 40
_Formula = Callable[[Sequence[Any]], int]
"""Takes the values of the function's arguments."""


@dataclass(frozen=True)
class HostDescriptor:
    type: DescriptorType
    address: _Formula
    shape: list[_Formula]
    strides: list[_Formula]

    @property
    def type_name(self) -> str:
        return descriptor_type(self.type.element.bits, self.type.shape)

    def make(self, arguments: Sequence[Any]) -> Any:
        """None if TMA cannot take these values. The kernel may well test for that, and not store."""
        from triton.tools.tensor_descriptor import TensorDescriptor

        address, size = self.address(arguments), self.type.element.bits // 8
        shape = [extent(arguments) for extent in self.shape]
        strides = [stride(arguments) for stride in self.strides]
        pitches = [stride * size for stride in strides[:-1]]
        is_aligned = all(number % _TMA_BYTES == 0 for number in (address, *pitches))
        is_in_range = min(shape) > 0 and all(0 < pitch < _LONGEST_STRIDE for pitch in pitches)
        if not is_aligned or not is_in_range or address <= 0 or strides[-1] != 1:
            return None
        base = SimpleNamespace(data_ptr=lambda: address, dtype=SimpleNamespace(itemsize=size))
        return TensorDescriptor(base, shape, strides, list(self.type.shape))


def lift_descriptors(function: tt.Func) -> list[HostDescriptor]:
    """Gives the function a further argument in place of each, with its extents as Triton passes them."""
    lifted, arguments = [], list(function.arguments)
    for op in function.find(tt.MakeDescriptor):
        is_stored_to = all(isinstance(user, tt.DescriptorStore) for user in op.result.uses)
        if not is_stored_to or not all(
            _is_fixed(v, arguments) for v in backward_slice(op.operands)
        ):
            continue
        shape, strides = ([_formula(v, arguments) for v in part] for part in (op.shape, op.strides))
        lifted.append(HostDescriptor(op.result.type, _formula(op.base, arguments), shape, strides))
        op.replace_with(function.add_argument(op.result.type, "result"))
        for type_ in [I32] * len(shape) + [I64] * len(strides):
            function.add_argument(type_, "extent")
    return lifted


def _is_fixed(value: AnyValue, arguments: list[AnyValue]) -> bool:
    is_computed = isinstance(value.op, (*_COMPUTED, tt.AddPtr))
    return value in arguments or is_computed or arith.known_integer(value) is not None


def _formula(value: AnyValue, arguments: list[AnyValue]) -> _Formula:
    """It overflows as the kernel's own arithmetic does."""
    exact = _exact_formula(value, arguments)
    if not isinstance(value.type, IntegerType):
        return exact
    half = 1 << (value.type.bits - 1)
    return lambda given: (exact(given) + half) % (2 * half) - half


def _exact_formula(value: AnyValue, arguments: list[AnyValue]) -> _Formula:
    op = value.op
    if op is None:
        position = arguments.index(value)
        return lambda given: _number(given[position])
    if (known := arith.known_integer(value)) is not None:
        return lambda given: known
    parts = [_formula(operand, arguments) for operand in op.operands]
    if isinstance(op, tt.AddPtr):
        size = max(loaded_from(value.type).bits // 8, 1)
        return lambda given: parts[0](given) + parts[1](given) * size
    return lambda given: _COMPUTED[type(op)](*(part(given) for part in parts))


def _number(argument: Any) -> int:
    return int(argument.data_ptr() if hasattr(argument, "data_ptr") else argument)
