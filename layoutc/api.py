"""The functions that `import layoutc` offers: text in, text out."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, cast, overload

from layoutc import layouts
from layoutc.dialects.reading import read_encoding, read_module
from layoutc.errors import DeclinedWarning, LayoutError, Source, UsageError
from layoutc.ir import Module
from layoutc.ir.sources import decode, split
from layoutc.layouts import Encoding, LinearLayout, Verdict, banks, chips
from layoutc.passmanager import Pass, PassManager, Remark, parse_pipeline
from layoutc.passmanager.pipeline import DEFAULT_PIPELINE
from layoutc.target import Banks, TritonVersion

if TYPE_CHECKING:
    from os import PathLike

    from layoutc.bridge.hook import Hook
    from layoutc.bridge.virtual.gpu import VirtualGpu
    from layoutc.checks import Finding
    from layoutc.layouts.conversions import Conversion
    from layoutc.records.settings import Patterns
    from layoutc.render.page import Page
    from layoutc.sim import Report


OnRemark = Callable[[Remark], object]
AnyEncoding = str | Encoding | Any
"""An encoding's text, an `Encoding`, a `LinearLayout` (ours or Triton's), or a Gluon layout."""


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


def _encoding(encoding: AnyEncoding) -> Encoding:
    if isinstance(encoding, str):
        return read_encoding(encoding)
    if isinstance(encoding, Encoding):
        return encoding
    if isinstance(encoding, LinearLayout) or hasattr(encoding, "out_dims"):
        from layoutc.layouts.naming import spelled_out

        return spelled_out(_linear(encoding))
    return from_gluon(encoding)


def _linear(layout: Any) -> LinearLayout:
    return layout if isinstance(layout, LinearLayout) else from_triton(layout)


def _width(element_bits: int) -> int:
    if element_bits not in (4, 8, 16, 32, 64):
        raise LayoutError(f"an element is 4, 8, 16, 32 or 64 bits wide, not {element_bits!r}")
    return int(element_bits)


def _stored_width(element_bits: int) -> int:
    """Triton gives an element of a mask a whole byte."""
    return 8 if element_bits == 1 else _width(element_bits)


def layout(encoding: AnyEncoding, shape: Sequence[int], *, version: str = "3.9") -> LinearLayout:
    """The linear map that an encoding names, for a tensor of this shape."""
    return _encoding(encoding).layout(shape, TritonVersion.parse(version))


def equivalent(
    a: AnyEncoding, b: AnyEncoding, shape: Sequence[int], *, version: str = "3.9"
) -> Verdict:
    """Whether two encodings keep every element in the same place; if not, a witness."""
    return layouts.equivalent(_encoding(a), _encoding(b), shape, TritonVersion.parse(version))


def can_share(
    a: AnyEncoding, b: AnyEncoding, shape: Sequence[int], *, version: str = "3.9"
) -> Verdict:
    """Whether one buffer can serve as both encodings, and the alignment that it then needs."""
    return layouts.can_share(_encoding(a), _encoding(b), shape, TritonVersion.parse(version))


def bank_conflicts(
    registers: AnyEncoding,
    shared: AnyEncoding,
    shape: Sequence[int],
    element_bits: int,
    *,
    version: str = "3.9",
    target: str | None = None,
) -> int:
    """How many extra passes a plain copy between the two takes, as Triton counts them."""
    first, second = _encoding(registers), _encoding(shared)
    if not isinstance(first, layouts.RegisterEncoding) or not isinstance(
        second, layouts.SharedEncoding
    ):
        raise LayoutError("bank conflicts are between a register encoding and a shared one")
    maps = [layout(encoding, shape, version=version) for encoding in (first, second)]
    chip = _banks(target, [first, second], maps)
    if target is not None:
        chips.check_lanes(maps[0], chip)
    return banks.bank_conflicts(maps[0], maps[1], _width(element_bits), second.padding, chip)


def _banks(target: str | None, encodings: list[Encoding], maps: list[LinearLayout]) -> Banks:
    return chips.known_banks(chips.implied_target(encodings, maps) if target is None else target)


def _in_registers(given: AnyEncoding | Sequence[AnyEncoding]) -> list[Encoding]:
    encodings = list(map(_encoding, given if isinstance(given, list | tuple) else [given]))
    for encoding in encodings:
        if not isinstance(encoding, layouts.RegisterEncoding):
            raise LayoutError(f"expected a register encoding, not one for {encoding.memory}")
        if chips.is_wmma(encoding):
            raise LayoutError(chips.UNKNOWN_BANKS)
    return encodings


def conversion_cost(
    a: AnyEncoding,
    b: AnyEncoding,
    shape: Sequence[int],
    element_bits: int,
    *,
    version: str = "3.9",
    target: str | None = None,
) -> Conversion:
    """What Triton's `convert_layout` from `a` to `b` costs. A mask has 1 bit, and a pointer 64.

    `target` is a chip such as `sm_100` or `gfx950`; by default, one that fits the encodings.
    """
    from layoutc.layouts.conversions import conversion

    encodings = _in_registers([a, b])
    maps = [layout(encoding, shape, version=version) for encoding in encodings]
    bits, chip = _stored_width(element_bits), _banks(target, encodings, maps)
    return conversion(maps[0], maps[1], bits, TritonVersion.parse(version), banks=chip)


def best_swizzle(
    writers: AnyEncoding | Sequence[AnyEncoding],
    readers: AnyEncoding | Sequence[AnyEncoding],
    shape: Sequence[int],
    element_bits: int,
    *,
    version: str = "3.9",
    target: str | None = None,
) -> Encoding:
    """The shared encoding that these register layouts store to and load from at the least cost."""
    from layoutc.layouts.named_swizzle import named_swizzle

    storing, loading = _in_registers(writers), _in_registers(readers)
    maps = [layout(encoding, shape, version=version) for encoding in storing + loading]
    bits, chip = _stored_width(element_bits), _banks(target, storing + loading, maps)
    stores, loads = maps[: len(storing)], maps[len(storing) :]
    return named_swizzle(stores, loads, bits, TritonVersion.parse(version), chip)


def simplest_encoding(
    layout: LinearLayout, element_bits: int | None = None, *, version: str = "3.9"
) -> Encoding:
    """A named encoding with this map if there is one, else its bases spelled out."""
    from layoutc.layouts.naming import names_of, spelled_out

    layout, bits = _linear(layout), element_bits and _width(element_bits)
    return (names_of(layout, bits, TritonVersion.parse(version)) or [spelled_out(layout)])[0]


def show(
    encoding: AnyEncoding,
    shape: Sequence[int],
    beside: AnyEncoding | None = None,
    *,
    element_bits: int | None = None,
    version: str = "3.9",
    target: str | None = None,
) -> Page:
    """A page with one layout, or two side by side. A notebook displays it; `.html` is its text."""
    from layoutc.render.page import Page
    from layoutc.render.picture import Picture

    known, bits = TritonVersion.parse(version), element_bits and _width(element_bits)
    encodings = [_encoding(encoding)] + ([] if beside is None else [_encoding(beside)])
    maps = [encoding.layout(shape, known) for encoding in encodings]
    chip = chips.implied_target(encodings, maps) if target is None else target
    chips.known_banks(chip)
    return Page([Picture(m, e, bits, known, chip) for m, e in zip(maps, encodings, strict=True)])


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


def to_triton(layout: LinearLayout) -> Any:
    """The same map as a `triton.tools.LinearLayout`."""
    return _gluon().to_triton(layout)


def from_triton(layout: Any) -> LinearLayout:
    """The map of a `triton.tools.LinearLayout`."""
    return cast("LinearLayout", _gluon().from_triton(layout))


def to_gluon(encoding: AnyEncoding, shape: Sequence[int] | None = None) -> Any:
    """Gluon's layout object for an encoding; for a map, the one that lists its bases."""
    return _gluon().to_gluon(_encoding(encoding), shape)


def from_gluon(layout: Any) -> Encoding:
    """The encoding that one of Gluon's layout objects stands for."""
    return cast("Encoding", _gluon().from_gluon(layout))


def _gluon() -> Any:
    return import_module("layoutc.bridge.gluon")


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
