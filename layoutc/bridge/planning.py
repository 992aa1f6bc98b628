"""Takes one specialization of a kernel through the scheduling passes, and compiles each launch."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import SimpleNamespace
from typing import Any

from layoutc.analysis.kernel import kernel_of, launches_of, original_arguments
from layoutc.bridge.descriptors import HostDescriptor, lift_descriptors
from layoutc.bridge.hook import Hook
from layoutc.bridge.toolchain import Toolchain, installed_version, multiprocessors
from layoutc.dialects import scf, tt
from layoutc.dialects.launch import KEY, Launch, Plan, holder_of, read_plan
from layoutc.dialects.reading import read_module
from layoutc.errors import Source
from layoutc.ir import FloatType, Module
from layoutc.passmanager import Pass, PassManager, Remark, parse_pipeline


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


@dataclass(frozen=True)
class Step:
    launch: Launch
    kernel: Any
    descriptors: list[HostDescriptor]
    """The kernel's last arguments."""


@dataclass(frozen=True)
class Program:
    plan: Plan
    steps: list[Step]
    names: list[str]
    """Those of the function's original arguments."""


@dataclass
class Compiler:
    kernel: Any
    backend: Any
    options: Any
    signature: dict[str, Any]
    constants: dict[Any, Any]
    attributes: dict[Any, Any]
    passes: Sequence[Pass]
    report: Callable[[Remark], object]
    _compiled: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def _toolchain(self) -> Toolchain:
        return Toolchain(self.backend, self.options, self.backend.target.arch)

    @cached_property
    def _ttir(self) -> str:
        from triton.compiler import ASTSource

        source = ASTSource(self.kernel, self.signature, self.constants, self.attributes)
        return self._toolchain.ttir_of(source)

    def program(self, programs: int) -> Program:
        """The passes may decide otherwise for another grid. Equal results are compiled once.

        They only estimate the memory that Triton will take. If it is too much, the last is undone.
        """
        passes, undone = by_level(self.passes)[0], []
        while True:
            program, remarks = self._attempt(passes, programs)
            sizes = (self._toolchain.excess(s.kernel.metadata._asdict()) for s in program.steps)
            excess = next(filter(None, sizes), None)
            if not excess or not passes or passes[-1].name == "bind-args":
                break
            message = f"undone, since the kernel would need {excess}"
            undone.append(Remark("declined", passes.pop().name, message, None, None))
        for remark in remarks + undone:
            # The TTIR is in no file that the user could open.
            self.report(replace(remark, location=remark.origin, origin=None))
        return program

    def _attempt(self, passes: list[Pass], programs: int) -> tuple[Program, list[Remark]]:
        module = read_module(Source("<ttir>", self._ttir), installed_version())
        module.num_stages, module.num_warps = self.options.num_stages, self.options.num_warps
        module.capability, module.multiprocessors = self._toolchain.capability, multiprocessors()
        module.programs, module.host_descriptors = programs, True
        names = self.kernel.arg_names
        module.constants = {names[at[0]]: v for at, v in self.constants.items() if len(at) == 1}
        remarks = list(PassManager(passes).run(module))
        plan, text = read_plan(module), str(module)
        steps = [self._compile(text, plan, launch) for _, launch in launches_of(module, plan)]
        return Program(plan, steps, [v.name or "" for v in original_arguments(module)]), remarks

    def _compile(self, whole: str, plan: Plan, launch: Launch) -> Step:
        import triton

        module = read_module(Source("<ttir>", whole), installed_version())
        keep_only(module, launch.function)
        descriptors = lift_descriptors(kernel_of(module))
        text = str(module)
        if text not in self._compiled:
            added = {f"layoutc.{i}": _type_name(plan, a) for i, a in enumerate(launch.arguments)}
            added |= {f"layoutc.descriptor{i}": d.type_name for i, d in enumerate(descriptors)}
            source = self._source(text, launch.function, self.signature | added)
            own: dict[str, Any] = (
                {"num_warps": launch.warps, "maxnreg": None} if launch.warps else {}
            )
            if plan.launches and launch != plan.launches[0]:
                own["launch_pdl"] = False  # It would start before the workspace is written.
            options = self.options.__dict__ | own
            with self._specializer(module):
                compiled = triton.compile(source, self.backend.target, options)
            self._compiled[text] = compiled
        return Step(launch, self._compiled[text], descriptors)

    def _specializer(self, module: Module) -> AbstractContextManager[object]:
        """Triton's own is never given a rewritten kernel, since it crashes on many."""
        if later := by_level(self.passes)[1]:
            return Hook(later, "forced", self.report)
        if any("tt.warp_specialize" in loop.attributes for loop in module.find(scf.For)):
            return Hook(parse_pipeline("optimize-scales,warp-specialize"), "marked", self.report)
        return nullcontext()

    def _source(self, text: str, name: str, signature: dict[str, Any]) -> Any:
        """Triton builds its launcher from a source's signature, and its code from `make_ir`."""
        from triton.compiler import ASTSource

        function = SimpleNamespace(__name__=name, arg_names=list(signature), launch_metadata=None)
        source = ASTSource(function, signature, self.constants, self.attributes)
        source.hash = lambda: hashlib.sha256(f"{signature}{text}".encode()).hexdigest()
        source.make_ir = lambda *arguments: self._toolchain.parse(text, context=arguments[-1])
        return source


def _type_name(plan: Plan, argument: int | str) -> str:
    if isinstance(argument, str):
        return "i32"
    element = plan.workspaces[argument].element
    return f"*{'fp' if isinstance(element, FloatType) else 'i'}{element.bits}"
