"""Compiles IR text with Triton and layoutc. It needs no GPU."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from layoutc.analysis.kernel import kernel_of, launches_of, target_name
from layoutc.analysis.triton_pipeliner import NUM_STAGES
from layoutc.bridge.compat import Metadata, installed_version, text_of
from layoutc.bridge.mending import mend, mend_ttir
from layoutc.bridge.planning import by_level, keep_only
from layoutc.bridge.toolchain import Toolchain
from layoutc.dialects import scf, tt, ttg, ttng
from layoutc.dialects.launch import read_plan
from layoutc.dialects.reading import read_module
from layoutc.errors import Error, Source, UsageError
from layoutc.ir import Module
from layoutc.ir.attributes import integer_value
from layoutc.layouts.linear import is_power_of_two
from layoutc.passmanager import Pass, PassManager, Remark, parse_pipeline
from layoutc.target import TARGETS, capability_of

OUTPUTS = ("ttgir", "ptx", "cubin")


@dataclass(frozen=True)
class Request:
    output: str
    pipeline: str
    target: str | None = None
    num_warps: int | None = None
    num_stages: int = 3
    function: str | None = None

    def __post_init__(self) -> None:
        if self.output not in OUTPUTS:
            raise UsageError(f"the output is one of {', '.join(OUTPUTS)}, not '{self.output}'")
        if self.target is not None and capability_of(self.target) not in TARGETS:
            known = ", ".join(map(str, TARGETS.values()))
            raise UsageError(f"the target is one of {known}, not '{self.target}'")
        if self.num_warps is not None and not is_power_of_two(self.num_warps):
            raise UsageError(f"the number of warps must be a power of two, not {self.num_warps}")
        if self.num_stages < 0:
            raise UsageError("the number of stages cannot be negative")


def compile_text(
    source: Source, request: Request, on_remark: Callable[[Remark], object]
) -> dict[str, str | bytes]:
    """By function. TTGIR can hold all the functions of a launch plan, under the first one's name."""
    early, later = by_level(parse_pipeline(request.pipeline))
    version = installed_version()
    module = read_module(source, version)
    if module.version != version:
        raise Error(
            f"'{source.name}' is written as Triton {module.version} writes descriptors, "
            f"but Triton {version} is installed"
        )
    toolchain = _toolchain(launches_of(module, read_plan(module))[0][0], request)
    module.num_stages, module.num_warps = request.num_stages, toolchain.options.num_warps
    module.capability = toolchain.capability
    for remark in PassManager(early).run(module):
        on_remark(remark)
    warps = {launch.function: launch.warps for _, launch in launches_of(module, read_plan(module))}
    names = list(warps)
    if request.function not in (None, *names):
        raise UsageError(f"the functions are {', '.join(names)}; there is no '{request.function}'")
    job = partial(_compile, source, later, request, on_remark)
    if len(names) == 1 or (request.output == "ttgir" and not request.function):
        return {names[0]: job(toolchain, module)}
    products = {}
    for name in [request.function] if request.function else names:
        alone = read_module(Source(f"{source.name} (as planned)", str(module)), version)
        keep_only(alone, name)
        own = replace(request, num_warps=warps[name] or request.num_warps)
        kernel = kernel_of(alone)
        products[name] = job(_toolchain(kernel, request if target_name(kernel) else own), alone)
    return products


def _compile(
    source: Source,
    passes: Sequence[Pass],
    request: Request,
    on_remark: Callable[[Remark], object],
    toolchain: Toolchain,
    module: Module,
) -> str | bytes:
    kernel, version = module.find(tt.Func)[0], module.version
    if target_name(kernel) is None:
        with _blaming_triton(source):
            ttir = toolchain.optimized_ttir(toolchain.parse(str(module)))
            text, remarks = mend_ttir(ttir, toolchain.capability)
            text = text_of(toolchain.front_half(toolchain.parse(text)))
        for remark in remarks:
            on_remark(replace(remark, location=remark.origin, origin=None))
        module = read_module(Source(f"{source.name} (as TTGIR)", text), version)
    is_finished = _is_pipelined(module)
    module.num_stages = request.num_stages
    early = [current for current in passes if not current.takes_finished]
    for remark in [] if is_finished else PassManager(early).run(module) + mend(module):
        on_remark(remark)
    for op in module.walk():
        if op.name.startswith("lc."):
            raise module.error(op, f"Triton cannot read '{op.name}': run the remaining steps first")
    metadata: Metadata = {}
    with _blaming_triton(source):
        result = toolchain.parse(str(module))
        ttgir = text_of(result if is_finished else toolchain.back_half(result, {}))
    if late := [current for current in passes if current.takes_finished]:
        module = read_module(Source(f"{source.name} (as finished)", ttgir), version)
        for remark in PassManager(late).run(module):
            on_remark(replace(remark, location=remark.origin, origin=None))
        ttgir = str(module)
    if request.output == "ttgir":
        return ttgir
    with _blaming_triton(source):
        product: str | bytes = toolchain.assemble(ttgir, metadata, request.output)[request.output]
    if excess := toolchain.excess(metadata):
        on_remark(
            Remark("declined", "compile", f"this cannot launch: it needs {excess}", None, None)
        )
    return product


def _toolchain(kernel: tt.Func, request: Request) -> Toolchain:
    name, warps = target_name(kernel), ttg.warp_count(kernel)
    capability = capability_of(name or request.target or "sm_100")
    if capability is None:
        raise Error(f"cannot compile for '{name}': only NVIDIA targets are known")
    if request.target and capability != capability_of(request.target):
        raise UsageError(f"this TTGIR is for sm_{capability}; only TTIR can change its target")
    if warps and request.num_warps not in (None, warps):
        raise UsageError(f"this TTGIR is for {warps} warps; only TTIR can change their number")
    warps = warps or request.num_warps or 4
    return Toolchain.create(capability, num_warps=warps, num_stages=request.num_stages)


def _is_pipelined(module: Module) -> bool:
    """Whether Triton's pipeliner has been here. A second run would rewrite its asynchronous work."""
    asynchronous = ttng.BarrierOp | ttng.WarpGroupDotWait | ttg.AsyncWait
    return any(
        integer_value(op.parent.attributes.get(NUM_STAGES)) != 0
        for op in module.walk()
        if isinstance(op, asynchronous) and isinstance(op.parent, scf.For)
    )


@contextmanager
def _blaming_triton(source: Source) -> Iterator[None]:
    from triton.errors import TritonError

    try:
        yield
    except (RuntimeError, TritonError) as fault:
        reason = str(fault).strip().partition("\n")[0]
        raise Error(f"Triton could not compile '{source.name}': {reason}") from None
