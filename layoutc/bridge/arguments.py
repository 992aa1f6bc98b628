"""Where the arguments of a kernel's function in the IR come from among those of a launch."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from layoutc.bridge.jit_compat import DESCRIPTOR_TYPE


class Argument(NamedTuple):
    name: str
    """As Python would spell it, such as `K`, `sizes[0]` or `a.shape[1]`."""
    type: str
    path: tuple[int | str, ...]
    """Indices and attributes."""

    def among(self, values: Sequence[Any]) -> Any:
        value: Any = values
        for step in self.path:
            value = getattr(value, step) if isinstance(step, str) else value[step]
        return value

    @property
    def is_memory(self) -> bool:
        return self.type.startswith(("*", DESCRIPTOR_TYPE))


def arguments_in_ir(signature: Mapping[str, Any]) -> list[Argument]:
    """Constants are dropped, tuples are flattened, and a descriptor brings its shape and strides."""
    entries = enumerate(signature.items())
    return [part for index, (name, type_) in entries for part in _parts(name, type_, (index,))]


def _parts(name: str, type_: Any, path: tuple[int | str, ...]) -> Iterator[Argument]:
    if isinstance(type_, tuple):
        for index, item in enumerate(type_):
            yield from _parts(f"{name}[{index}]", item, (*path, index))
    elif type_ != "constexpr":
        yield Argument(name, type_, path)
        rank = type_.partition("]")[0].count(",") + 1 if type_.startswith(DESCRIPTOR_TYPE) else 0
        for part in "shape", "strides":
            for axis in range(rank):
                yield Argument(f"{name}.{part}[{axis}]", "i64", (*path, part, axis))
