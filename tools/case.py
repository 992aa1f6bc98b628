"""A kernel with its inputs and the result that NumPy expects, and the ways to compile it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np
from triton.compiler import ASTSource

import layoutc
from layoutc.bridge.compat import Metadata, installed_version, text_of
from layoutc.bridge.toolchain import Toolchain
from layoutc.sim import Report
from tools.generator.program import Array, Tiled, array_of

TRITON_NAMES = {
    "float16": "fp16",
    "bfloat16": "bf16",
    "float32": "fp32",
    "float8_e4m3fn": "fp8e4nv",
    "int8": "i8",
    "uint8": "u8",
    "int32": "i32",
    "int64": "i64",
}


@dataclass
class Problem:
    grid: tuple[int, ...]
    arguments: dict[str, Any]
    expected: dict[str, Any]
    """The arrays that the kernel writes, by argument name, in float64."""

    def values(self) -> list[Any]:
        return list(map(array_of, self.arguments.values()))

    def check(self, results: Mapping[str, Array] | None = None) -> None:
        """Compares within the rounding of each result's type, relative to its largest element."""
        results = results or dict(zip(self.arguments, self.values(), strict=True))
        for name, expected in self.expected.items():
            got = results[name]
            tolerance = {"bfloat16": 1e-2, "float8_e4m3fn": 7e-2, "int32": 0}.get(
                got.dtype.name, 3e-3
            )
            scale = np.abs(expected).max(initial=0)
            np.testing.assert_allclose(
                got.astype(np.float64), expected, 0, tolerance * scale, False, name
            )


@dataclass(eq=False)
class Case:
    kernel: Any
    build: Callable[..., Problem]
    """Takes a random generator, and the constants as keywords."""
    constants: dict[str, Any]
    num_warps: int = 4
    num_stages: int = 3
    capabilities: tuple[int, ...] = (90, 100)
    extra: dict[str, Any] = field(default_factory=dict)
    """More keywords for `build`."""

    def problem(self, seed: int = 0, **overrides: Any) -> Problem:
        return self.build(np.random.default_rng(seed), **self.constants | self.extra | overrides)

    def toolchain(self, capability: int) -> Toolchain:
        return Toolchain.create(capability, num_warps=self.num_warps, num_stages=self.num_stages)

    @property
    def kernel_constants(self) -> dict[str, Any]:
        known = {"WS": True, **self.constants}
        return {name: known[name] for name in self.kernel.arg_names if name in known}

    def source(self) -> Any:
        arguments = self.problem().arguments
        names = self.kernel.arg_names
        signature = {n: _type_name(arguments[n]) if n in arguments else "constexpr" for n in names}
        aligned = {
            (index,): [["tt.divisibility", 16]]
            for index, name in enumerate(names)
            if isinstance(arguments.get(name), np.ndarray)
            or (isinstance(arguments.get(name), int) and arguments[name] % 16 == 0)
        }
        return ASTSource(self.kernel, signature, self.kernel_constants, aligned)


def _type_name(value: object) -> str:
    if isinstance(value, Tiled):
        return f"tensordesc<{TRITON_NAMES[value.array.dtype.name]}{list(value.block)}>"
    if isinstance(value, np.ndarray):
        return f"*{TRITON_NAMES[value.dtype.name]}"
    return "fp32" if isinstance(value, float) else "i32"


@cache
def ttir(case: Case, capability: int) -> str:
    return case.toolchain(capability).ttir_of(case.source())


@cache
def ttgir(case: Case, capability: int) -> str:
    """What layoutc gets from Triton."""
    toolchain = case.toolchain(capability)
    return text_of(toolchain.front_half(toolchain.parse(ttir(case, capability))))


def finish(case: Case, capability: int, text: str) -> str:
    toolchain = case.toolchain(capability)
    return text_of(toolchain.back_half(toolchain.parse(text), {}))


def assemble(case: Case, capability: int, finished: str) -> Metadata:
    """The cubin's metadata: `shared`, `num_warps`, `tmem_size`, ..., and the `ptx`."""
    metadata = {"num_warps": case.num_warps}
    products = case.toolchain(capability).assemble(finished, metadata)
    assert products["cubin"].startswith(b"\x7fELF")
    return metadata | {"ptx": products["ptx"]}


def wide(array: Array) -> Array:
    return array.astype(np.float64)


def simulate(text: str, problem: Problem, seed: int = 0) -> Report:
    """Runs the IR, checks its results against NumPy's, and returns the report."""
    report = layoutc.simulate(
        text, problem.grid, *problem.values(), seed=seed, version=str(installed_version())
    )
    problem.check()
    assert report.warnings == []
    return report
