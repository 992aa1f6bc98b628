"""Launches a `@triton.jit` kernel as the scheduling passes have planned it."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_float
from functools import lru_cache, partial
from math import prod
from types import SimpleNamespace
from typing import Any

from layoutc.bridge import autotuner_compat, compat, jit_compat
from layoutc.bridge.dispatch import current_route, foreign_key
from layoutc.bridge.planning import Compiler, NotCompiled, Program, Step
from layoutc.bridge.profiling import PlannedGrid
from layoutc.dialects.launch import Binding, three_axes
from layoutc.errors import DeclinedWarning, UsageError
from layoutc.ir import FloatType, Type
from layoutc.passmanager import Pass, Remark

_REMEMBERED_GRIDS = 1024
_MOCK_MEMORY = SimpleNamespace(data_ptr=lambda: 1 << 12)
"""Stands for a tensor that a warm-up does not have. Triton takes such a one to be aligned."""


@lru_cache(maxsize=256)  # So that `schedule(kernel, pipeline)[grid](...)` may stand in a loop.
def schedule(
    kernel: Any, passes: tuple[Pass, ...], on_remark: Callable[[Remark], object] | None
) -> Any:
    """An autotuner or a heuristic stays on the outside, so it chooses among scheduled kernels."""
    compat.installed_version()
    from triton.runtime import Autotuner, Heuristics

    if isinstance(kernel, Autotuner | Heuristics):
        return autotuner_compat.around(kernel, schedule(kernel.fn, passes, on_remark))
    if not jit_compat.is_compiled_to_ttir(kernel) and not jit_compat.is_interpreted(kernel):
        raise UsageError(f"schedule() takes a @triton.jit kernel, not a {type(kernel).__name__}")
    return Scheduled(kernel, passes, on_remark)


class Scheduled:
    """`scheduled[grid](*arguments)` takes what the kernel itself takes."""

    def __init__(
        self, kernel: Any, passes: Sequence[Pass], on_remark: Callable[[Remark], object] | None
    ) -> None:
        self.fn, self.arg_names = kernel, kernel.arg_names
        self._passes, self._on_remark = passes, on_remark
        self._compilers: dict[object, Compiler] = {}
        self._programs: dict[object, Program] = {}
        self._said: set[str] = set()

    def __getitem__(self, grid: Any) -> Callable[..., list[Any] | None]:
        return partial(self.run, grid=grid, warmup=False)

    def warmup(self, *arguments: Any, grid: Any, **options: Any) -> list[Any] | None:
        """Compiles without launching. A dtype may stand for a tensor."""
        return self.run(*map(jit_compat.mock_tensor, arguments), grid=grid, warmup=True, **options)

    def run(self, *arguments: Any, grid: Any, warmup: bool, **options: Any) -> list[Any] | None:
        """Returns Triton's compiled kernels, one for each launch; None where Triton gives None."""
        from triton.runtime import driver

        kernel = self.fn
        if jit_compat.is_interpreted(kernel):
            return self._run_plain("TRITON_INTERPRET is set", arguments, grid, warmup, options)
        device = driver.active.get_current_device()
        target = jit_compat.backend_of(kernel, device).target
        if target.backend != "cuda":
            reason = f"{target.arch} is no NVIDIA GPU"
            return self._run_plain(reason, arguments, grid, warmup, options)
        if options.get("ir_override"):
            return self._run_plain("ir_override is set", arguments, grid, warmup, options)
        call = jit_compat.read_call(kernel, device, arguments, options)
        grid = grid(call.named) if callable(grid) else grid
        axes = three_axes((1,) if warmup and grid is None else grid)
        if name := jit_compat.changed_global(kernel):
            raise UsageError(f"the global '{name}' has changed since the kernel was compiled")
        compiler = self._compiler(call, device)
        compiler.is_warmup = warmup
        values = list(call.named.values())
        scalars = [(argument.among(values), argument.type) for argument in compiler.arguments]
        try:
            program = self._program(compiler, axes)
            program.plan.check_bindings(program.names, partial(_is_bound, scalars))
            flat = [value for value, _ in scalars]
            if warmup:
                return _warm_up(program, axes, flat)
            if not prod(axes):
                return [step.kernel for step in program.steps]
            return launch_program(program, grid, values, flat, device)
        except NotCompiled:
            return None

    def _run_plain(
        self,
        reason: str,
        arguments: tuple[Any, ...],
        grid: Any,
        warmup: bool,
        options: dict[str, Any],
    ) -> list[Any] | None:
        message = f"runs as it was written, since {reason}"
        self._report(Remark("declined", "schedule", message, None, None))
        compiled = self.fn.run(*arguments, grid=grid, warmup=warmup, **options)
        return None if compiled is None else [compiled]

    def _compiler(self, call: jit_compat.Call, device: int) -> Compiler:
        kernel, route = self.fn, current_route()
        chip = (
            device,
            jit_compat.backend_of(kernel, device).target,
        )  # Every virtual GPU is number 0.
        key = chip, jit_compat.source_key(kernel), call.key, route and route.key, foreign_key()
        if key not in self._compilers:
            self._compilers[key] = Compiler(
                kernel, device, call.key, call.variant(), self._passes, self._report, route
            )
        return self._compilers[key]

    def _program(self, compiler: Compiler, grid: tuple[int, ...]) -> Program:
        program = self._programs.get((compiler, grid))
        if program is None:
            if len(self._programs) >= _REMEMBERED_GRIDS:
                self._programs.pop(next(iter(self._programs)), None)
            program = self._programs[compiler, grid] = compiler.program(grid)
        return program

    def _report(self, remark: Remark) -> None:
        if str(remark) not in self._said:
            self._said.add(str(remark))
            if self._on_remark:
                self._on_remark(remark)
            elif remark.kind == "declined":
                warnings.warn(
                    f"kernel '{self.fn.__name__}': {remark}", DeclinedWarning, stacklevel=1
                )


def _is_bound(scalars: list[tuple[Any, str]], binding: Binding) -> bool:
    value, type_ = scalars[binding.argument]
    if type_ == "fp32":
        return bytes(c_float(value)) == bytes(c_float(binding.value))
    if type_[0] in "iu":  # The IR's integers have no sign.
        return bool((int(value) - binding.value) % (1 << int(type_[1:])) == 0)
    return bool(value == binding.value)


def _prepare(
    step: Step, grid: tuple[int, ...], flat: list[Any], workspaces: list[Any]
) -> tuple[Any, list[Any]]:
    """The kernel for a step, and the arguments that follow the caller's."""
    added = step.launch.appended(grid, workspaces)
    descriptors = [descriptor.make(flat + added) for descriptor in step.descriptors]
    if any(descriptor is None for descriptor in descriptors):
        return step.unlifted(), added
    return step.kernel, added + descriptors


def _warm_up(program: Program, grid: tuple[int, ...], flat: list[Any]) -> list[Any]:
    flat = [_MOCK_MEMORY if hasattr(v, "data_ptr") and not v.data_ptr() else v for v in flat]
    workspaces = [_MOCK_MEMORY] * len(program.plan.workspaces)
    return [_prepare(step, grid, flat, workspaces)[0] for step in program.steps]


def launch_program(
    program: Program, given: Sequence[int], values: list[Any], flat: list[Any], device: int
) -> list[Any]:
    grid = three_axes(given)
    workspaces = [_empty(w.size(grid), w.element, device) for w in program.plan.workspaces]
    prepared = [_prepare(step, grid, flat, workspaces) for step in program.steps]
    with _scratch_memory(device):
        for step, (kernel, added) in zip(program.steps, prepared, strict=True):
            kernel[PlannedGrid(step.launch.extents(grid), given)](*values, *added)
    return [kernel for kernel, _ in prepared]


def _empty(count: int, element: Type | None, device: int) -> Any:
    """Torch's allocator knows the stream, and any CUDA graph that is being captured."""
    import torch

    kind = "float" if isinstance(element, FloatType) else "int"
    dtype = getattr(torch, f"{kind}{element.bits if element else 8}")
    return torch.empty(count, dtype=dtype, device=f"cuda:{device}")


@contextmanager
def _scratch_memory(device: int) -> Iterator[None]:
    """A descriptor that a pass has added needs an allocator. The user's own comes first."""
    variable, users = compat.allocator_variable(), compat.users_allocator()
    token = variable.set((lambda size, *_: _empty(size, None, device)) if users is None else users)
    try:
        yield
    finally:
        variable.reset(token)
