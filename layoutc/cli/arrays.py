"""A simulated kernel's arguments, read from the command line; and its results, put into words."""

from __future__ import annotations

import io
import re
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import ml_dtypes
import numpy as np

from layoutc.cli.sizes import SIZES, sizes
from layoutc.errors import UsageError
from layoutc.layouts.linear import spell_shape
from layoutc.passmanager.options import suggestion
from layoutc.sim.arguments import Parameter
from layoutc.sim.numbers import Array, bits_of, is_float

_MADE_UP = re.compile(rf"({SIZES})(?::(.+?)(?:\.\.(.+))?)?")
_MOST_ELEMENTS = 1 << 31


def read_arguments(
    parameters: Sequence[Parameter], words: Sequence[str], seed: int
) -> dict[str, Any]:
    names = [parameter.name for parameter in parameters]
    given: dict[str, str] = {}
    unnamed = []
    for word in words:
        name, equals, text = word.partition("=")
        if not equals or not re.fullmatch(r"[\w.$-]+", name):
            unnamed.append(word)
        elif name not in names or name in given:
            fault = "is given twice" if name in given else f"is not one of {', '.join(names)}"
            raise UsageError(
                f"the argument '{name}' {fault}{suggestion(name, set(names) - {name})}"
            )
        else:
            given[name] = text
    missing = [parameter for parameter in parameters if parameter.name not in given]
    if len(unnamed) > len(missing):
        raise UsageError(f"too many arguments: the kernel takes {', '.join(names)}")
    if len(unnamed) < len(missing):
        wanted = ", ".join(
            f"{p.name}={'SHAPE' if p.is_array else 'NUMBER'}" for p in missing[len(unnamed) :]
        )
        raise UsageError(f"the kernel also needs {wanted}")
    given |= {parameter.name: word for parameter, word in zip(missing, unnamed, strict=True)}
    random = np.random.default_rng(abs(seed))
    return {p.name: _read_argument(p, given[p.name], random) for p in parameters}


def _number(parameter: Parameter, text: str) -> float:
    try:
        return float(text) if is_float(parameter.dtype) else int(text)
    except ValueError:
        raise UsageError(
            f"'{parameter.name}' takes numbers of type {parameter.element}, not '{text}'"
        ) from None


def _read_argument(parameter: Parameter, text: str, random: np.random.Generator) -> Any:
    if not parameter.is_array:
        return _number(parameter, text)
    match = _MADE_UP.fullmatch(text)
    if match is None:
        return _read_file(parameter, text)
    shape, dtype = sizes(match[1]), parameter.dtype
    if prod(shape) > _MOST_ELEMENTS:
        raise UsageError(f"'{parameter.name}' would have over {_MOST_ELEMENTS} elements")
    bounds = [_number(parameter, bound) for bound in match.groups()[1:] if bound]
    try:
        if len(bounds) == 1:
            return np.full(shape, bounds[0], dtype)
        if is_float(dtype):
            return (
                random.uniform(bounds[0], bounds[1], shape)
                if bounds
                else random.standard_normal(shape)
            ).astype(dtype)
        low, high = map(int, bounds or (0, 2 if dtype.kind == "b" else 4))
        return random.integers(low, high, shape, dtype)
    except (ValueError, OverflowError) as error:
        raise UsageError(f"cannot make '{parameter.name}' from '{text}': {error}") from None


def _is_native(dtype: np.dtype[Any]) -> bool:
    return dtype in (np.float16, np.float32, np.float64) or not is_float(dtype)


def _read_file(parameter: Parameter, path: str) -> Array:
    """A file of another type is taken if every one of its numbers survives the conversion."""
    try:
        with open(path, "rb") as file:
            stored = np.lib.format.read_array(file, allow_pickle=False)
    except MemoryError:
        raise UsageError(f"there is not enough memory for the array in '{path}'") from None
    except Exception as error:  # NumPy lets through whatever parsing a damaged header raises.
        reason = getattr(error, "strerror", None) or f"it is no .npy array ({error})"
        raise UsageError(f"cannot read '{path}' for '{parameter.name}': {reason}") from None
    dtype = parameter.dtype
    # NumPy saves bf16 and fp8 as raw bytes, and a kernel may take 8-bit floats as `i8`.
    takes_raw = dtype.itemsize == 1 or not _is_native(dtype)
    if takes_raw and stored.dtype == np.dtype(f"V{dtype.itemsize}"):
        stored = stored.view(dtype)
    elif stored.dtype.kind not in "fiub":
        raise UsageError(f"'{path}' holds {stored.dtype}, not numbers for '{parameter.name}'")
    with np.errstate(all="ignore"):
        array = stored.astype(dtype, order="C")
        if not np.array_equal(array.astype(stored.dtype), stored, equal_nan=is_float(stored.dtype)):
            raise UsageError(
                f"'{path}' holds {stored.dtype} numbers that '{parameter.name}', of {dtype}, cannot"
            )
    return array


def npy_bytes(array: Array) -> bytes:
    """Types that NumPy lacks are widened to float32, which loses nothing."""
    file = io.BytesIO()
    np.save(file, array if _is_native(array.dtype) else array.astype(np.float32))
    return file.getvalue()


def changed(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[str]:
    arrays = (name for name, value in before.items() if isinstance(value, np.ndarray))
    return [name for name in arrays if before[name].tobytes() != after[name].tobytes()]


def gained_numbers(before: Array, after: Array) -> bool:
    """Whether any element that changed is finite."""
    return bool(np.isfinite(after[bits_of(before) != bits_of(after)]).any())


def describe(array: Array) -> str:
    wide = array.astype(np.float64)
    finite = wide[np.isfinite(wide)]
    span = f", from {finite.min():.4g} to {finite.max():.4g}" if finite.size else ""
    others = f", {wide.size - finite.size} not finite" if finite.size < wide.size else ""
    return f"{spell_shape(array.shape)} {array.dtype}{span}{others}"


def difference(expected: Array, got: Array, tolerance: float | None) -> str | None:
    """None if they agree. Floats may differ as sums in another order do; integers not at all."""
    a, b = expected.astype(np.float64), got.astype(np.float64)
    if is_float(expected.dtype):
        tolerance = (
            max(2 * float(ml_dtypes.finfo(expected.dtype).eps), 1e-5)
            if tolerance is None
            else tolerance
        )
    if tolerance is None:
        wrong = expected != got
    else:
        wrong = ~np.isclose(
            a, b, 0, tolerance * np.abs(a[np.isfinite(a)]).max(initial=0), equal_nan=True
        )
    if not wrong.any():
        return None
    first = tuple(map(int, np.argwhere(wrong)[0]))
    return f"in {wrong.sum()} of {wrong.size} elements; at {first}, {a[first]:.6g} became {b[first]:.6g}"
