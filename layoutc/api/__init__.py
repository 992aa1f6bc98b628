"""The functions that `import layoutc` offers: text in, text out."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, overload

from layoutc.api.encodings import AnyEncoding as AnyEncoding
from layoutc.api.encodings import bank_conflicts as bank_conflicts
from layoutc.api.encodings import best_swizzle as best_swizzle
from layoutc.api.encodings import can_share as can_share
from layoutc.api.encodings import conversion_cost as conversion_cost
from layoutc.api.encodings import equivalent as equivalent
from layoutc.api.encodings import from_gluon as from_gluon
from layoutc.api.encodings import from_triton as from_triton
from layoutc.api.encodings import layout as layout
from layoutc.api.encodings import show as show
from layoutc.api.encodings import simplest_encoding as simplest_encoding
from layoutc.api.encodings import to_gluon as to_gluon
from layoutc.api.encodings import to_triton as to_triton
from layoutc.dialects.reading import read_module
from layoutc.errors import DeclinedWarning, Source, UsageError
from layoutc.ir import Module
from layoutc.ir.sources import decode, split
from layoutc.passmanager import Pass, PassManager, Remark, parse_pipeline
from layoutc.passmanager.pipeline import DEFAULT_PIPELINE
from layoutc.target import TritonVersion

if TYPE_CHECKING:
    from os import PathLike

    from layoutc.bridge.hook import Hook
    from layoutc.bridge.virtual.gpu import VirtualGpu
    from layoutc.checks import Finding
    from layoutc.records.settings import Patterns
    from layoutc.sim import Report


OnRemark = Callable[[Remark], object]


def parse(text: str | bytes, *, version: str = "3.9", filename: str = "<input>") -> Module:
    """Reads and verifies IR. `version` matters only where the text does not show its own."""
    return read_module(_source(text, filename), TritonVersion.parse(version))


def parse_all(
    text: str | bytes, *, version: str = "3.9", filename: str = "<input>"
) -> list[Module]:
    """The modules of an `MLIR_ENABLE_DUMP` log, or those between `// -----` lines."""
    parts = split(_source(text, filename), at_separators=True)
    return [read_module(part.source, TritonVersion.parse(version)) for part in parts]


def _source(text: str | bytes, filename: str) -> Source:
    if not isinstance(text, str | bytes):
        raise UsageError(f"expected the text of some IR, not a {type(text).__name__}")
    return Source(filename, text) if isinstance(text, str) else decode(filename, text)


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


def check(
    text: str | bytes, *, version: str = "3.9", filename: str = "<input>", ordinary: bool = False
) -> list[Finding]:
    """Costly conversions, needless copies, bank conflicts and memory over budget, the costliest first.

    With `ordinary`, the conversions that are the usual price of what the kernel does follow them.
    """
    from layoutc.checks.inspection import compilations_in, inspect
    from layoutc.checks.summary import Summary

    compilations = compilations_in(_source(text, filename), TritonVersion.parse(version))
    return Summary.of([inspect(each) for each in compilations], ordinary).findings


@overload
def compile(
    text: str,
    output: Literal["ttgir", "ptx"],
    *,
    pipeline: str = ...,
    target: str | None = ...,
    num_warps: int | None = ...,
    num_stages: int = ...,
    function: str | None = ...,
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
    function: str | None = ...,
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
    function: str | None = None,
    filename: str = "<input>",
    on_remark: OnRemark | None = None,
) -> str | bytes:
    """Compiles TTIR or TTGIR with the installed Triton, running `pipeline` as its specializer.

    PTX and cubins hold one function. Where a launch plan has several, `function` says which.
    """
    from layoutc.bridge.offline import Request, compile_text

    request = Request(output, pipeline, target, num_warps, num_stages, function)
    products = compile_text(_source(text, filename), request, on_remark or _warn_if_declined)
    if len(products) > 1:
        raise UsageError(
            f"the plan has several launches: give function={' or '.join(map(repr, products))}"
        )
    return products.popitem()[1]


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

    Pass one argument for each parameter that Triton has left in the IR: it drops a `constexpr`, a
    `None` and an integer that is 1, and flattens tuples. Give a NumPy array for a pointer or a tensor
    descriptor, and a number for a scalar. `seed` picks the order in which programs, partitions and
    asynchronous work take turns. A fault raises `SimulationError`.
    """
    from layoutc.bridge.lowering import lowering_of
    from layoutc.sim.launch import Simulation

    module = parse(text, version=version, filename=filename)
    return Simulation(module, seed, trace, lower=lowering_of).run(grid, arguments)


def virtual_gpu(
    target: str = "sm_90",
    *,
    seed: int = 0,
    max_programs: int | None = None,
    max_configs: int | None = 3,
    raise_races: bool = True,
) -> VirtualGpu:
    """For a `with` block, in which Triton and torch see an `sm_90` or `sm_100` that is not there.

    The simulator runs each launch, and a fault raises `SimulationError` from it. `max_programs`
    bounds the programs of a launch, and `max_configs` those that an autotuner tries; None is all.
    The GPU's `report()` says what was checked and left out, and has the races that were not raised.
    """
    from layoutc.bridge.virtual.gpu import VirtualGpu
    from layoutc.records.findings import Options

    return VirtualGpu(Options(target, seed, max_programs, max_configs, raise_races))


def jit_hook(
    pipeline: str = DEFAULT_PIPELINE,
    *,
    loops: Literal["marked", "auto", "forced"] = "marked",
    on_remark: OnRemark | None = None,
    only: Patterns = None,
    skip: Patterns = None,
    decisions: str | PathLike[str] | None = None,
    exact_floats: bool = False,
) -> Hook:
    """Routes `@triton.jit` kernels through layoutc, from now on or for a `with` block.

    It takes the `marked` loops where that pays; with `auto`, unmarked ones too. `forced` takes
    every marked loop. `only` and `skip` are regular expressions, searched for in a kernel's name.
    `decisions` is a file that `tune` has written. The hook's `report()` says what it has done.
    `exact_floats` forbids the rewrites that change how a float is rounded.
    """
    from layoutc.bridge.hook import Hook
    from layoutc.records.settings import Settings

    return Hook(Settings.create(pipeline, loops, only, skip, decisions, exact_floats), on_remark)


def tune(
    decisions: str | PathLike[str],
    *,
    pipeline: str = DEFAULT_PIPELINE,
    only: Patterns = None,
    skip: Patterns = None,
    reorder_sums: bool = False,
    plans: Sequence[str] = (),
    exact_floats: bool = False,
) -> Hook:
    """A hook that measures each kernel at its first launch with new sizes, and keeps the fastest plan.

    It adds what it decides to the file. `plans` are pipelines to try beside its own.
    """
    from layoutc.bridge.hook import Hook
    from layoutc.records.settings import Settings

    settings = Settings.create(pipeline, "auto", only, skip, decisions, exact_floats)
    return Hook(settings.tuning(reorder_sums, plans), None)


def schedule(kernel: Any, pipeline: str, *, on_remark: OnRemark | None = None) -> Any:
    """A `@triton.jit` kernel after scheduling passes, such as `"stream-k,warp-specialize"`.

    Launch it as the kernel itself, with `[grid](*arguments)`. It makes the workspaces that its
    launch plan needs, and keeps what it has compiled.
    """
    from layoutc.bridge.launcher import schedule

    return schedule(kernel, tuple(parse_pipeline(pipeline)), on_remark)
