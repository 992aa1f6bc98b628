"""The functions that `import layoutc` offers: text in, text out."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, overload

from layoutc import layouts
from layoutc.dialects.reading import read_encoding, read_module
from layoutc.errors import DeclinedWarning, Source
from layoutc.ir import Module
from layoutc.layouts import Encoding, LinearLayout, Verdict
from layoutc.passmanager import Pass, PassManager, Remark, parse_pipeline
from layoutc.target import TritonVersion

if TYPE_CHECKING:
    from layoutc.bridge.hook import Hook
    from layoutc.sim import Report

DEFAULT_PIPELINE = "optimize-scales,warp-specialize"

OnRemark = Callable[[Remark], object]


def parse(text: str, *, version: str = "3.9", filename: str = "<input>") -> Module:
    """Reads and verifies IR. `version` matters only where the text does not show its own."""
    return read_module(Source(filename, text), TritonVersion.parse(version))


def optimize(
    text: str,
    pipeline: str | Sequence[Pass] = DEFAULT_PIPELINE,
    *,
    version: str = "3.9",
    filename: str = "<input>",
    on_remark: OnRemark | None = None,
) -> str:
    """Runs passes, such as `"optimize-scales,warp-specialize{num-stages=4}"`, on IR text.

    `on_remark` is called with every remark. Without it, a pass that declines gives a warning.
    """
    passes = parse_pipeline(pipeline) if isinstance(pipeline, str) else pipeline
    module = parse(text, version=version, filename=filename)
    for remark in PassManager(passes).run(module):
        (on_remark or _warn_if_declined)(remark)
    return str(module)


def _warn_if_declined(remark: Remark) -> None:
    if remark.kind == "declined":
        warnings.warn(str(remark), DeclinedWarning, stacklevel=3)


def _encoding(encoding: str | Encoding) -> Encoding:
    return read_encoding(encoding) if isinstance(encoding, str) else encoding


def layout(encoding: str | Encoding, shape: Sequence[int], *, version: str = "3.9") -> LinearLayout:
    """The linear map that an encoding names, for a tensor of this shape."""
    return _encoding(encoding).layout(shape, TritonVersion.parse(version))


def equivalent(
    a: str | Encoding, b: str | Encoding, shape: Sequence[int], *, version: str = "3.9"
) -> Verdict:
    """Whether two encodings keep every element in the same place; if not, a witness."""
    return layouts.equivalent(_encoding(a), _encoding(b), shape, TritonVersion.parse(version))


def can_share(
    a: str | Encoding, b: str | Encoding, shape: Sequence[int], *, version: str = "3.9"
) -> Verdict:
    """Whether one buffer can serve as both encodings, and the alignment that it then needs."""
    return layouts.can_share(_encoding(a), _encoding(b), shape, TritonVersion.parse(version))


@overload
def compile(
    text: str,
    output: Literal["ttgir", "ptx"],
    *,
    pipeline: str = ...,
    target: str | None = ...,
    num_warps: int | None = ...,
    num_stages: int = ...,
    filename: str = ...,
    on_remark: OnRemark | None = ...,
) -> str: ...
@overload
def compile(
    text: str,
    output: Literal["cubin"] = ...,
    *,
    pipeline: str = ...,
    target: str | None = ...,
    num_warps: int | None = ...,
    num_stages: int = ...,
    filename: str = ...,
    on_remark: OnRemark | None = ...,
) -> bytes: ...
def compile(
    text: str,
    output: str = "cubin",
    *,
    pipeline: str = DEFAULT_PIPELINE,
    target: str | None = None,
    num_warps: int | None = None,
    num_stages: int = 3,
    filename: str = "<input>",
    on_remark: OnRemark | None = None,
) -> str | bytes:
    """Compiles TTIR or TTGIR with the installed Triton, running `pipeline` as its specializer."""
    from layoutc.bridge.offline import Request, compile_text

    request = Request(output, pipeline, target, num_warps, num_stages)
    return compile_text(Source(filename, text), request, on_remark or _warn_if_declined)


def simulate(
    text: str,
    grid: int | Sequence[int],
    *arguments: object,
    seed: int = 0,
    trace: bool = False,
    version: str = "3.9",
    filename: str = "<input>",
) -> Report:
    """Runs TTIR or TTGIR on the CPU, and writes the results into the arrays given.

    Pass one argument for each parameter of the Python kernel that is not a `constexpr`: a NumPy
    array for a pointer or a tensor descriptor, a number for a scalar. `seed` picks the order in
    which partitions and asynchronous work take turns. A fault raises `SimulationError`.
    """
    from layoutc.sim.launch import Simulation

    module = parse(text, version=version, filename=filename)
    return Simulation(module, seed, trace).run(grid, arguments)


def jit_hook(
    pipeline: str = DEFAULT_PIPELINE,
    *,
    loops: Literal["marked", "auto", "forced"] = "marked",
    on_remark: OnRemark | None = None,
) -> Hook:
    """Routes `@triton.jit` kernels through layoutc, from now on or for a `with` block.

    It takes the `marked` loops where that pays; with `auto`, unmarked ones too. `forced` takes
    every marked loop.
    """
    from layoutc.bridge.hook import Hook

    return Hook(pipeline, loops, on_remark)
