"""Launches a `@triton.jit` kernel as the scheduling passes have planned it."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_float
from functools import lru_cache, partial
from math import prod
from typing import Any

from layoutc.bridge.hook import foreign_hook
from layoutc.bridge.planning import Compiler, Program
from layoutc.bridge.toolchain import installed_version
from layoutc.dialects.launch import Binding, three_axes
from layoutc.errors import DeclinedWarning, UsageError
from layoutc.ir import FloatType, Type
from layoutc.passmanager import Pass, Remark

_REMEMBERED_GRIDS = 1024
_INSTRUMENTS = "instrumentation_mode", "fpsan_homomorphic_casts"
"""The knobs that Triton's own launch turns into options."""


@lru_cache(maxsize=256)  # So that `schedule(kernel, pipeline)[grid](...)` may stand in a loop.
def schedule(
    kernel: Any, passes: tuple[Pass, ...], on_remark: Callable[[Remark], object] | None
) -> Any:
    """An autotuner or a heuristic stays on the outside, so it chooses among scheduled kernels."""
    installed_version()
    from triton.runtime import Autotuner, Heuristics, JITFunction

    if isinstance(kernel, Autotuner | Heuristics):
        wrapper = copy.copy(kernel)
        wrapper.fn = schedule(kernel.fn, passes, on_remark)
        wrapper.cache, wrapper.cache_results = {}, False
        return wrapper
    if not isinstance(kernel, JITFunction) or kernel.is_gluon():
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

    def __getitem__(self, grid: Any) -> Callable[..., list[Any]]:
        return partial(self.run, grid=grid, warmup=False)

    def warmup(self, *arguments: Any, grid: Any, **options: Any) -> list[Any]:
        """Compiles without launching. A dtype may stand for a tensor."""
        from triton.runtime.jit import MockTensor

        return self.run(*map(MockTensor.wrap_dtype, arguments), grid=grid, warmup=True, **options)

    def run(self, *arguments: Any, grid: Any, warmup: bool, **options: Any) -> list[Any]:
        """Returns Triton's compiled kernels, one for each launch."""
        from triton import knobs
        from triton.runtime import driver, jit

        kernel, device = self.fn, driver.active.get_current_device()
        options["debug"] = options.get("debug", kernel.debug) or knobs.runtime.debug
        for knob in _INSTRUMENTS:
            if hasattr(knobs.compilation, knob):
                options[knob] = getattr(knobs.compilation, knob)
        for hook in kernel.pre_run_hooks:
            hook(*arguments, **options)
        *_, backend, binder = kernel.device_caches[device]
        named, specialization, settings = binder(*arguments, **options)
        axes = three_axes(grid(named) if callable(grid) else grid)
        count: int = prod(axes)
        # Triton's key knows a function that is an argument by its source, and which of our hooks is on.
        variant = jit.compute_cache_key({}, specialization, settings)
        key = device, kernel.cache_key, variant, foreign_hook()
        _check_globals(kernel)
        if key not in self._compilers:
            chosen, signature, constants, attributes = kernel._pack_args(
                backend, options, named, specialization, settings
            )
            self._compilers[key] = Compiler(
                kernel,
                backend,
                chosen,
                signature,
                constants,
                attributes,
                self._passes,
                self._report,
            )
        if (key, count) not in self._programs:
            if len(self._programs) == _REMEMBERED_GRIDS:
                del self._programs[next(iter(self._programs))]
            self._programs[key, count] = self._compilers[key].program(count)
        program, values = self._programs[key, count], list(named.values())
        scalars = list(_as_in_ir(values, list(self._compilers[key].signature.values())))
        program.plan.check_bindings(program.names, partial(_is_bound, scalars))
        if not warmup and count:
            _launch(program, axes, values, [value for value, _ in scalars], device)
        return [step.kernel for step in program.steps]

    def _report(self, remark: Remark) -> None:
        if str(remark) not in self._said:
            self._said.add(str(remark))
            if self._on_remark:
                self._on_remark(remark)
            elif remark.kind == "declined":
                warnings.warn(
                    f"kernel '{self.fn.__name__}': {remark}", DeclinedWarning, stacklevel=1
                )


def _check_globals(kernel: Any) -> None:
    for (name, _), (value, scope) in kernel.used_global_vals.items():
        if name not in scope or scope[name] != value:
            raise UsageError(f"the global '{name}' has changed since the kernel was compiled")


def _as_in_ir(values: Sequence[Any], types: Sequence[Any]) -> Iterator[tuple[Any, str]]:
    """One value and type for each argument of the function."""
    for value, type_ in zip(values, types, strict=True):
        if isinstance(type_, tuple):
            yield from _as_in_ir(value, type_)
        elif type_.startswith("tensordesc"):
            yield value, type_
            yield from ((extent, "i64") for extent in (*value.shape, *value.strides))
        elif type_ != "constexpr":
            yield value, type_


def _is_bound(scalars: list[tuple[Any, str]], binding: Binding) -> bool:
    value, type_ = scalars[binding.argument]
    if type_ == "fp32":
        return c_float(value).value == c_float(binding.value).value
    if type_[0] in "iu":  # The IR's integers have no sign.
        return bool((int(value) - binding.value) % (1 << int(type_[1:])) == 0)
    return bool(value == binding.value)


def _launch(
    program: Program, grid: tuple[int, ...], values: list[Any], flat: list[Any], device: int
) -> None:
    workspaces = [_empty(w.size(grid), w.element, device) for w in program.plan.workspaces]
    with _scratch_memory(device):
        for step in program.steps:
            added = step.launch.appended(grid, workspaces)
            descriptors = [descriptor.make(flat + added) for descriptor in step.descriptors]
            step.kernel[step.launch.extents(grid)](*values, *added, *descriptors)


def _empty(count: int, element: Type | None, device: int) -> Any:
    """Torch's allocator knows the stream, and any CUDA graph that is being captured."""
    import torch

    kind = "float" if isinstance(element, FloatType) else "int"
    dtype = getattr(torch, f"{kind}{element.bits if element else 8}")
    return torch.empty(count, dtype=dtype, device=f"cuda:{device}")


@contextmanager
def _scratch_memory(device: int) -> Iterator[None]:
    """A descriptor that a pass has added needs an allocator. The user's own comes first."""
    from triton.runtime._allocation import NullAllocator, _allocator

    current = _allocator.get()
    is_missing = isinstance(current, NullAllocator)
    token = _allocator.set((lambda size, *_: _empty(size, None, device)) if is_missing else current)
    try:
        yield
    finally:
        _allocator.reset(token)
