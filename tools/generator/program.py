"""The text and the arguments of one random kernel, as it is being written."""

from __future__ import annotations

import importlib.util
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from random import Random
from typing import Any, Literal, TypeVar

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

T = TypeVar("T")
Array = NDArray[Any]
Shape = tuple[int, ...]
Define = Callable[[str, str], str]
"""Writes `name = expression` somewhere, given a stem for the name. Returns the name."""
Values = Literal["integers", "normal", "huge", "special"]

BF16, FP8 = ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn
TYPES: dict[str, Any] = {
    "tl.float16": np.float16,
    "tl.bfloat16": BF16,
    "tl.float8e4nv": FP8,
    "tl.float32": np.float32,
    "tl.int8": np.int8,
}
_HUGE, _LARGEST_HALF = 1e4, 6e4
_STORE = re.compile(r"^( +)tl\.store\(.*", re.MULTILINE)


@dataclass
class Tiled:
    """An array that the kernel gets as a tensor descriptor."""

    array: Array
    block: Shape


@dataclass(frozen=True)
class Traits:
    is_marked: bool = True
    """Whether loops are marked where the kernel's constant `WS` is true."""
    values: Values = "integers"
    """Every type holds small integers exactly, so their sums do not depend on the order.

    `special` puts a few infinities and NaNs among them.
    """
    has_traffic: bool = False
    """Whether the kernel overwrites and reads back its own stores, also through other arguments."""
    has_assembly: bool = False
    """Whether that traffic may come from inline assembly, which the simulator cannot run."""


class Program:
    def __init__(self, random: Random, traits: Traits) -> None:
        self.random, self.traits = random, traits
        self.grid: Shape = ()
        self.num_warps, self.num_stages = 4, 3
        self.outputs: list[str] = []
        self._makers: dict[str, Callable[[np.random.Generator, dict[str, Any]], Any]] = {}
        self._numbers = count()
        self._lines: list[list[str]] = []
        self._depth = 1

    def pick(self, *choices: T) -> T:
        return self.random.choice(choices)

    def weigh(self, **weights: int) -> str:
        return self.random.choices(list(weights), list(weights.values()))[0]

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def mark(self, is_wanted: bool = True) -> str:
        return f"warp_specialize={'WS' if is_wanted and self.traits.is_marked else False}"

    def name(self, stem: str) -> str:
        return f"{stem}{next(self._numbers)}"

    def line(self, text: str) -> None:
        self._lines.append(["    " * self._depth + text])

    def let(self, stem: str, expression: str) -> str:
        return self.place()(stem, expression)

    @contextmanager
    def block(self, header: str) -> Iterator[None]:
        self.line(header)
        self._depth += 1
        yield
        self._depth -= 1

    def place(self) -> Define:
        """A function that adds a definition here, whatever has been written since."""
        lines: list[str] = []
        indent = "    " * self._depth
        self._lines.append(lines)

        def let(stem: str, expression: str) -> str:
            name = self.name(stem)
            lines.append(f"{indent}{name} = {expression}")
            return name

        return let

    def parameter(self, stem: str, maker: Callable[[np.random.Generator], Any]) -> str:
        name = self.name(stem)
        self._makers[name] = lambda rng, earlier: maker(rng)
        return name

    def scalar(self, stem: str, value: float) -> str:
        return self.parameter(stem, lambda rng: value)

    def array(
        self,
        stem: str,
        shape: int | Shape,
        dtype: Any,
        block: Sequence[int] | None = None,
        low: int = -2,
        high: int = 2,
        values: Values = "integers",
    ) -> str:
        def make(rng: np.random.Generator) -> Array | Tiled:
            array = rng.integers(low, high + 1, shape).astype(dtype)
            if not np.issubdtype(dtype, np.integer):
                array = _vary(array, values, rng)
            return Tiled(array, tuple(block)) if block else array

        return self.parameter(stem, make)

    def output(
        self, shape: int | Shape, block: Sequence[int] | None = None, dtype: Any = np.float32
    ) -> str:
        self.outputs.append(self.array("out", shape, dtype, block))
        return self.outputs[-1]

    def alias(self, original: str, skipped: int = 0, block: Shape | None = None) -> str:
        """Another parameter for the same array, from row number `skipped` on."""

        def make(rng: np.random.Generator, earlier: dict[str, Any]) -> Array | Tiled:
            view = array_of(earlier[original])[skipped:]
            return Tiled(view, block) if block else view

        self._makers[name := self.name("same")] = make
        if original not in self.outputs:
            self.outputs.append(original)
        return name

    def arguments(self, rng: np.random.Generator) -> dict[str, Any]:
        made: dict[str, Any] = {}
        for name, make in self._makers.items():
            made[name] = make(rng, made)
        return made

    def text(self) -> str:
        imports = "import triton\nimport triton.language as tl\n"
        imports += "from examples.kernels.scaled import unpack_scales\n"
        return f"{imports}\n@triton.jit\n{self.function()}"

    def function(self) -> str:
        header = f"def generated({', '.join(self._makers)}, WS: tl.constexpr):"
        return "\n".join([header, *(line for lines in self._lines for line in lines), ""])

    def load(self, path: Path, with_barriers: bool = False) -> Any:
        """The `@triton.jit` kernel, perhaps with a barrier after each store through pointers."""
        text = self.text()
        if with_barriers:
            text = _STORE.sub(r"\g<0>\n\1tl.debug_barrier()", text)
        path.write_text(text)  # Triton wants the source in a file.
        spec = importlib.util.spec_from_file_location(path.stem, path)
        assert spec is not None and spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module.generated


def array_of(argument: Any) -> Any:
    return argument.array if isinstance(argument, Tiled) else argument


def _vary(array: Array, values: Values, rng: np.random.Generator) -> Array:
    if values in ("normal", "huge"):
        numbers = rng.standard_normal(array.shape) * (_HUGE if values == "huge" else 1)
        return np.array(np.clip(numbers, -_LARGEST_HALF, _LARGEST_HALF), array.dtype)
    if values == "special":
        # Few enough that most results stay finite.
        for _ in range(rng.integers(3)):
            array.flat[rng.integers(array.size)] = rng.choice([np.inf, -np.inf, np.nan])
    return array
