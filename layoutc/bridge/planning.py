"""Takes one specialization of a kernel through the scheduling passes, and compiles each launch."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from math import prod
from typing import Any

from layoutc.analysis.kernel import kernel_of, launches_of, original_arguments
from layoutc.bridge import compat, jit_compat
from layoutc.bridge.arguments import Argument, arguments_in_ir
from layoutc.bridge.descriptors import HostDescriptor, lift_descriptors
from layoutc.bridge.device import multiprocessors
from layoutc.bridge.dispatch import beside_foreign_hook, pinned
from layoutc.bridge.profiling import launch_metadata
from layoutc.bridge.rewriting import has_a_mark
from layoutc.bridge.routes import Route, takes
from layoutc.bridge.toolchain import Toolchain
from layoutc.dialects import tt
from layoutc.dialects.launch import KEY, Launch, Plan, holder_of, read_plan
from layoutc.dialects.reading import read_module
from layoutc.errors import Source
from layoutc.ir import FloatType, Module
from layoutc.passmanager import Pass, PassManager, Remark, parse_pipeline
from layoutc.passmanager.pipeline import DEFAULT_PIPELINE


def by_level(passes: Sequence[Pass]) -> tuple[list[Pass], list[Pass]]:
    """Those for TTIR, and those for TTGIR."""
    return [p for p in passes if p.takes_ttir], [p for p in passes if not p.takes_ttir]


def keep_only(module: Module, name: str) -> None:
    """Triton compiles one public function at a time."""
    if holder := holder_of(module):
        del holder.attributes[KEY]
    for function in module.find(tt.Func):
        if function.visibility == "public" and function.function_name != name:
            function.erase()


class NotCompiled(Exception):
    """The user's `jit_cache_hook` has said not to compile, and so not to launch."""


@dataclass(frozen=True)
class Step:
    launch: Launch
    kernel: Any
    descriptors: list[HostDescriptor]
    """The kernel's last arguments."""
    unlifted: Callable[[], Any]
    """Gives the kernel that makes these descriptors itself, and compiles it on first use."""


@dataclass(frozen=True)
class Program:
    plan: Plan
    steps: list[Step]
    names: list[str]
    """Those of the function's original arguments."""


@dataclass(eq=False)
class Compiler:
    kernel: Any
    device: int
    key: str
    """The JIT's, for this variant."""
    variant: jit_compat.Variant
    passes: Sequence[Pass]
    report: Callable[[Remark], object]
    route: Route | None
    """That of the hook that is on, for a kernel that needs none of its own."""
    is_warmup: bool = False
    _compiled: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def arguments(self) -> list[Argument]:
        return arguments_in_ir(self.variant.signature)

    @cached_property
    def _toolchain(self) -> Toolchain:
        backend, options = jit_compat.backend_of(self.kernel, self.device), self.variant.options
        return Toolchain(backend, options, compat.capability_in(backend, options))

    @cached_property
    def _ttir(self) -> str:
        from triton.compiler import ASTSource

        _, signature, constants, attributes = self.variant
        return self._toolchain.ttir_of(ASTSource(self.kernel, signature, constants, attributes))

    @cached_property
    def _as_written(self) -> str:
        """The kernel as layoutc prints it before any pass."""
        return str(self._read())

    def rewrites(self, grid: Sequence[int]) -> bool:
        """Whether the passes would do more than bind arguments. Nothing is compiled."""
        module = self._read()
        module.programs = prod(grid)
        remarks = PassManager(by_level(self.passes)[0]).run(module)
        return any(r.kind == "applied" and r.pass_name != "bind-args" for r in remarks)

    def program(self, grid: Sequence[int]) -> Program:
        """The passes may decide otherwise for another grid. Equal results are compiled once.

        They only estimate the memory that Triton will take. If it is too much, the last is undone.
        """
        passes, undone = by_level(self.passes)[0], []
        while True:
            module, remarks = self._read(), []
            module.programs = prod(grid)
            for current in passes:
                remarks += PassManager([current]).run(module)
                if reason := self._outgrows(read_plan(module), grid):
                    culprit = current
                    break
            else:
                program = self._compile_all(module)
                needs = (jit_compat.metadata_of(step.kernel) for step in program.steps)
                excess = next(filter(None, map(self._toolchain.excess, needs)), None)
                if not excess or not passes or passes[-1].name == "bind-args":
                    break
                culprit, reason = passes[-1], f"the kernel would need {excess}"
            passes = [current for current in passes if current is not culprit]
            undone.append(Remark("declined", culprit.name, f"undone, since {reason}", None, None))
        for remark in remarks + undone:
            # The TTIR is in no file that the user could open.
            self.report(replace(remark, location=remark.origin, origin=None))
        return program

    def _read(self) -> Module:
        options, constants = self.variant.options, self.variant.constants
        module = read_module(Source("<ttir>", self._ttir), compat.installed_version())
        module.num_stages, module.num_warps = options.num_stages, options.num_warps
        module.capability, module.multiprocessors = self._toolchain.capability, multiprocessors()
        module.host_descriptors = True
        names = self.kernel.arg_names
        module.constants = {names[at[0]]: v for at, v in constants.items() if len(at) == 1}
        return module

    def _outgrows(self, plan: Plan, grid: Sequence[int]) -> str | None:
        """All the programs of a cooperative grid must fit at once, and only the caller knows how many do."""
        most = max((prod(launch.extents(grid)) for launch in plan.launches), default=0)
        if self.variant.options.launch_cooperative_grid and most > prod(grid):
            return f"a cooperative grid would grow from {prod(grid)} to {most} programs"
        return None

    def _compile_all(self, module: Module) -> Program:
        plan, text = read_plan(module), str(module)
        steps = [self._step(text, plan, launch) for _, launch in launches_of(module, plan)]
        return Program(plan, steps, [value.name or "" for value in original_arguments(module)])

    def _step(self, whole: str, plan: Plan, launch: Launch) -> Step:
        module = read_module(Source("<ttir>", whole), compat.installed_version())
        keep_only(module, launch.function)
        compile = partial(self._compile, plan, launch, self._route_for(module))
        unlifted = partial(compile, str(module), [])
        descriptors = lift_descriptors(kernel_of(module))
        return Step(launch, compile(str(module), descriptors), descriptors, unlifted)

    def _route_for(self, module: Module) -> Route:
        if later := by_level(self.passes)[1]:
            route = Route.create(later, "forced", self.report)
        elif has_a_mark(module):
            route = Route.create(parse_pipeline(DEFAULT_PIPELINE), "marked", self.report)
        else:
            hooks = self.route if self.route and takes(self.route, self.kernel.__name__) else None
            route = hooks or Route.create([], "forced", self.report)
        if route is not self.route:
            route = beside_foreign_hook(route)
        return route if str(module) == self._as_written else route.for_rewritten()

    def _compile(
        self,
        plan: Plan,
        launch: Launch,
        route: Route,
        text: str,
        descriptors: list[HostDescriptor],
    ) -> Any:
        if text in self._compiled:
            return self._compiled[text]
        import triton

        is_first = not plan.launches or launch == plan.launches[0]
        added = {f"layoutc.{i}": _type_name(plan, a) for i, a in enumerate(launch.arguments)}
        added |= {f"layoutc.descriptor{i}": d.type_name for i, d in enumerate(descriptors)}
        source = self._source(text, launch.function, self.variant.signature | added, is_first)
        options = dict(vars(self.variant.options))
        if launch.warps:
            options.update(num_warps=launch.warps, maxnreg=None)
        if not is_first:
            # It must not start before the workspace is written, and waits for no peer.
            options.update(launch_pdl=False, launch_cooperative_grid=False)

        def compile() -> Any:
            with pinned(route):
                return triton.compile(source, self._toolchain.backend.target, options)

        key = f"{self.key}-scheduled-{source.hash()}"
        compiled = jit_compat.compile_as_jit(
            self.kernel, key, self.device, self.variant, self.is_warmup, compile
        )
        if compiled is None:
            raise NotCompiled
        self._compiled[text] = compiled
        return compiled

    def _source(self, text: str, name: str, signature: dict[str, Any], is_first: bool) -> Any:
        from triton.compiler import ASTSource

        describe = launch_metadata(self.kernel, is_first)
        function = jit_compat.renamed(self.kernel, name, list(signature), describe)
        source = ASTSource(function, signature, self.variant.constants, self.variant.attributes)
        digest = hashlib.sha256(f"{signature}{text}".encode()).hexdigest()
        compat.give_ttir(source, self._toolchain.backend, text, digest)
        return source


def _type_name(plan: Plan, argument: int | str) -> str:
    if isinstance(argument, str):
        return "i32"
    element = plan.workspaces[argument].element
    return f"*{'fp' if isinstance(element, FloatType) else 'i'}{element.bits}"
