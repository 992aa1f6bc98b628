"""Runs a generated kernel's Python source on NumPy, a program at a time and in float64.

It shares nothing with Triton or layoutc. `tl.float32` stands for float64 here. A cast or a store to
a narrower type rounds, since the kernel asks for that. Tensors of 32-bit integers wrap round.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from tools.generator.program import BF16, FP8, Array, Program, Shape, Tiled
from tools.generator.traffic import COUNT


class Tensor(np.ndarray[Any, Any]):
    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array.view(Tensor)

    def __iadd__(self, other: Any) -> Any:  # type: ignore[misc]
        """Triton's values are never changed in place."""
        return self + other

    def __imul__(self, other: Any) -> Any:  # type: ignore[misc]
        return self * other

    def __mod__(self, other: Any) -> Any:
        if not np.all(other):
            raise ZeroDivisionError
        return np.fmod(self, other)

    def to(self, dtype: Any) -> Tensor:
        return _tensor(_narrowed(self, dtype))

    def __isub__(self, other: Any) -> Any:  # type: ignore[misc]
        return self - other

    def permute(self, *order: int) -> Tensor:
        return _tensor(self.transpose(order))


def _tensor(values: Any) -> Tensor:
    array = np.asarray(values)
    return array.astype(array.dtype if array.dtype.kind in "biu" else np.float64).view(Tensor)


def _narrowed(values: Any, dtype: Any) -> Array:
    """As on a GPU, fp8 and integers made from floats saturate, and NaN becomes the integer 0."""
    array = np.asarray(values)
    if np.issubdtype(dtype, np.integer) and array.dtype.kind == "f":
        array = np.clip(np.nan_to_num(array), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.asarray(np.clip(array, -448, 448) if dtype == FP8 else array).astype(dtype)


@dataclass
class Pointer:
    memory: Any
    """An array, or what can be indexed like one."""
    offsets: Any = 0
    __array_ufunc__ = None

    def __add__(self, offsets: Any) -> Pointer:
        return Pointer(self.memory, self.offsets + np.asarray(offsets, np.int64))

    def __sub__(self, offsets: Any) -> Pointer:
        return self + -np.asarray(offsets, np.int64)

    def to(self, dtype: Any) -> _Address:
        return _Address(self)

    def _live(self, mask: Any, values: Any) -> tuple[Array, Array, Array]:
        offsets, mask, values = np.broadcast_arrays(self.offsets, mask, values)
        return offsets[mask], mask, values

    def load(self, mask: Any = True, other: Any = 0) -> Tensor:
        offsets, mask, others = self._live(mask, other)
        values = others.astype(self.memory.dtype)
        values[mask] = self.memory[offsets]
        return _tensor(values)

    def store(self, values: Any, mask: Any = True) -> None:
        offsets, mask, values = self._live(mask, values)
        self.memory[offsets] = _narrowed(values[mask], self.memory.dtype)

    def add(self, values: Any, sem: str = "") -> None:
        self.store(self.load() + values)


@dataclass
class _Address:
    """A pointer as an integer."""

    pointer: Pointer

    def __add__(self, bytes_: Any) -> _Address:
        return _Address(self.pointer + bytes_ // self.pointer.memory.dtype.itemsize)


@dataclass
class Descriptor:
    base: Pointer
    shape: Sequence[int]
    strides: Sequence[int]
    block: Sequence[int]

    def at(self, corner: Sequence[Any], checked: Container[int] = range(5)) -> tuple[Pointer, Any]:
        axes = np.ix_(*(int(at) + np.arange(n) for at, n in zip(corner, self.block, strict=True)))
        pointer, inside = self.base, np.ones((), bool)
        for axis, indices in enumerate(axes):
            pointer += indices * self.strides[axis]
            if axis in checked:
                inside = inside & (indices >= 0) & (indices < self.shape[axis])
        return pointer, inside

    def load(self, corner: Sequence[Any]) -> Tensor:
        pointer, inside = self.at(corner)
        return pointer.load(inside)

    def store(self, corner: Sequence[Any], values: Tensor) -> None:
        pointer, inside = self.at(corner)
        pointer.store(values, inside)


@dataclass
class _BlockPointer:
    tiles: Descriptor
    corner: Sequence[Any]

    def advance(self, steps: Sequence[Any]) -> _BlockPointer:
        return _BlockPointer(self.tiles, [a + b for a, b in zip(self.corner, steps, strict=True)])


def _block_pointer(
    base: Pointer, shape: Any, strides: Any, corner: Any, block: Any, order: Any
) -> _BlockPointer:
    return _BlockPointer(Descriptor(base, shape, strides, block), corner)


def _load(
    at: Any, mask: Any = True, other: Any = 0, boundary_check: Any = (), **hints: str
) -> Tensor:
    """With no `other`, Triton's code gives zeros, and kernels count on that."""
    if isinstance(at, _BlockPointer):
        at, mask = at.tiles.at(at.corner, boundary_check)
    return Pointer.load(at, mask, other)


def _store(at: Any, values: Any, mask: Any = True, boundary_check: Any = ()) -> None:
    if isinstance(at, _BlockPointer):
        at, mask = at.tiles.at(at.corner, boundary_check)
    Pointer.store(at, values, mask)


def _cast(value: Any, dtype: Any) -> Any:
    return (
        value.pointer if isinstance(value, _Address) else _tensor(np.asarray(value).astype(dtype))
    )


def _max(values: Tensor, axis: int | None = None, return_indices: bool = False) -> Any:
    peak = _tensor(np.fmax.reduce(np.asarray(values), axis))
    return (peak, _tensor(np.argmax(values, axis))) if return_indices else peak


def _assembly(text: str, constraints: str, operands: list[Pointer], *rest: object) -> None:
    assert text == COUNT
    operands[0].add(1.0)


def _language(program: tuple[int, ...], grid: tuple[int, ...]) -> SimpleNamespace:
    return SimpleNamespace(
        constexpr=None,
        float16=np.float16,
        bfloat16=BF16,
        float8e4nv=FP8,
        float32=np.float64,
        int32=np.int32,
        int8=np.int8,
        int64=np.int64,
        uint8=np.uint8,
        uint32=np.uint32,
        pointer_type=lambda pointee: Pointer,
        cast=_cast,
        cdiv=lambda a, b: (a + b - 1) // b,
        multiple_of=lambda value, hint: value,
        max_contiguous=lambda value, hint: value,
        make_block_ptr=_block_pointer,
        advance=_BlockPointer.advance,
        minimum=np.fmin,
        program_id=program.__getitem__,
        num_programs=grid.__getitem__,
        range=lambda *bounds, **hints: range(*bounds),
        arange=lambda start, end: _tensor(np.arange(start, end, dtype=np.int32)),
        full=lambda shape, value, dtype: _tensor(np.full(shape, value, dtype)),
        zeros=lambda shape, dtype: _tensor(np.zeros(shape, dtype)),
        load=_load,
        store=_store,
        atomic_add=Pointer.add,
        make_tensor_descriptor=Descriptor,
        dot=lambda a, b, c=0: a @ b + c,
        where=lambda *operands: _tensor(np.where(*operands)),
        maximum=np.fmax,
        clamp=lambda values, low, high: np.fmin(np.fmax(values, low), high),
        max=_max,
        sum=lambda values, axis=None: _tensor(np.sum(values, axis)),
        cumsum=np.cumsum,
        exp2=np.exp2,
        log2=np.log2,
        debug_barrier=lambda: None,
        inline_asm_elementwise=_assembly,
    )


def _argument(value: Any) -> Any:
    if isinstance(value, Tiled):
        strides = [stride // value.array.itemsize for stride in value.array.strides]
        return Descriptor(_argument(value.array), value.array.shape, strides, value.block)
    if isinstance(value, np.ndarray):
        return Pointer(value.reshape(-1))
    if isinstance(value, np.generic):
        return _tensor(value)
    return float(np.float32(value)) if isinstance(value, float) else value


def _on_numpy(function: Callable[..., Any], language: SimpleNamespace) -> Callable[..., Any]:
    """The function with another `tl`, and so too the `@triton.jit` functions that it calls."""
    named = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    called = {n: _on_numpy(f.fn, language) for n, f in named.items() if f and hasattr(f, "fn")}
    return FunctionType(function.__code__, {"tl": language, **called})


def run_function(function: Callable[..., None], grid: Shape, arguments: Iterable[Any]) -> None:
    """`function` is a kernel's, and its last parameter is `WS`. The results go into the arguments."""
    values = list(map(_argument, arguments))
    with np.errstate(all="ignore"):
        for index in product(*map(range, grid)):
            _on_numpy(function, _language(index, grid))(*values, WS=False)


def run_in_float64(program: Program, arguments: dict[str, Any]) -> None:
    scope: dict[str, Any] = {"tl": _language((), ())}
    exec(program.function(), scope)
    run_function(scope["generated"], program.grid, arguments.values())
