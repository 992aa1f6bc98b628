"""A driver for Triton, with the private names that it takes to put one in place."""

from __future__ import annotations

import re
import subprocess
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from math import prod
from operator import index
from tempfile import NamedTemporaryFile
from time import perf_counter
from typing import Any

import triton
from triton.backends.compiler import GPUTarget
from triton.backends.nvidia.driver import CudaDriver
from triton.compiler import compiler
from triton.runtime import _allocation

from layoutc.analysis.resources.occupancy import resident_programs
from layoutc.bridge import scratch
from layoutc.bridge.compat import loaded
from layoutc.bridge.tuning import stopwatch
from layoutc.bridge.virtual.chips import MOST_GRID
from layoutc.bridge.virtual.launches import Kernel, launch
from layoutc.bridge.virtual.patches import Patches
from layoutc.bridge.virtual.session import current, note, refusal, refuse
from layoutc.target import WARP_GROUP, WARP_SIZE

_loading: ContextVar[Any] = ContextVar("layoutc_loading")
"""The compiled kernel for which Triton is making a launcher. It hands over only the source."""


_NO_PROTON = refusal("Proton, which profiles a GPU")


def install(patches: Patches) -> None:
    patches.set(triton.runtime.driver, "_active", DRIVER)
    patches.set(triton.runtime.driver, "_default", DRIVER)
    patches.set(triton.JITFunction, "device_caches", property(_caches_for_chip, _set_own_caches))
    patches.wrap(compiler.CompiledKernel, "_init_handles", _load)
    patches.set(compiler, "max_shared_mem", lambda device: current().chip.target.shared_bytes)
    for name in "do_bench", "do_bench_cudagraph", "do_bench_proton", "do_bench_cudagraph_proton":
        if hasattr(triton.testing, name):
            patches.set(triton.testing, name, run_once)
    patches.set(stopwatch, "microseconds", refusal("the timings of layoutc's tuner"))
    patches.set(triton.testing, "nvsmi", refusal("nvidia-smi"))
    patches.set(loaded("triton._C.libtriton").nvidia.cublas, "CublasLt", Cublas)
    patches.once_imported(
        "triton.profiler", lambda proton: patches.set(proton, "start", _NO_PROTON)
    )
    patches.once_imported(
        "triton.runtime.interpreter",
        lambda interpreter: patches.wrap(interpreter.GridExecutor, "__call__", _interpret),
    )


def _interpret(original: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
    note("kernels ran in Triton's interpreter and were NOT checked: unset TRITON_INTERPRET")
    return original(*arguments, **named)


def _caches_for_chip(function: Any) -> Any:
    """Triton keeps its binaries by the device's number, and every virtual GPU has the number 0."""
    caches, target = vars(function).setdefault("layoutc_caches", {}), current().options.target
    if target not in caches:
        caches[target] = defaultdict(function.create_binder)
    return caches[target]


def _set_own_caches(function: Any, caches: Any) -> None:
    vars(function).update(device_caches=caches, layoutc_caches={})


def _load(original: Callable[[Any], None], compiled: Any) -> None:
    """The kernel's `module` stays None, so that Triton never asks a real driver to unload it."""
    if compiled.function is not None and compiled._run is not None:
        return
    token = _loading.set(compiled)
    try:
        original(compiled)
    except BaseException:
        compiled.function = None
        raise
    finally:
        _loading.reset(token)


class Launcher:
    def __init__(self, source: Any, metadata: Any) -> None:
        compiled = _loading.get()
        if "ttgir" not in compiled.asm:
            refuse(f"'{metadata.name}', a kernel that comes without its TTGIR")
        self._kernel = Kernel(metadata.name, compiled.asm["ttgir"], source.signature)
        self._metadata = metadata

    def __call__(
        self,
        x: int,
        y: int,
        z: int,
        stream: int,
        function: object,
        packed: object,
        described: object,
        on_enter: Callable[[object], object] | None,
        on_exit: Callable[[object], object] | None,
        *values: Any,
    ) -> None:
        grid, metadata = (index(x), index(y), index(z)), self._metadata
        self._check(grid)
        size = grid[0] * grid[1] * grid[2] * metadata.num_ctas * metadata.global_scratch_size
        if size > 0 and not getattr(metadata, scratch.LENT, False):
            # The simulator has scratch of its own. But a program that gives none fails on a GPU.
            _allocation._allocator.get()(size, metadata.global_scratch_align, stream)
        if on_enter:
            on_enter(described)
        launch(self._kernel, grid, values)
        if on_exit:
            on_exit(described)

    def _check(self, grid: Sequence[int]) -> None:
        """Raises what Triton does where CUDA refuses a launch."""
        if self._metadata.target.arch != current().chip.target.capability:
            raise RuntimeError(
                f"Triton Error [CUDA]: no kernel image: '{self._kernel.name}' was compiled for "
                f"sm_{self._metadata.target.arch}, and the virtual GPU is {current().options.target}"
            )
        if min(grid) > 0 and any(size > most for size, most in zip(grid, MOST_GRID, strict=True)):
            raise RuntimeError(
                f"Triton Error [CUDA]: invalid argument: the grid {grid} exceeds {MOST_GRID}"
            )
        if self._metadata.launch_cooperative_grid and prod(grid) > (most := self._most_resident()):
            raise RuntimeError(
                f"Triton Error [CUDA]: too many blocks in cooperative launch: at most {most} fit"
            )

    def _most_resident(self) -> int:
        """By warps and shared memory alone, so that no launch that fits is refused."""
        chip, metadata = current().chip, self._metadata
        each = resident_programs(chip.target, metadata.shared, metadata.num_warps)
        return int(chip.multiprocessors * each // metadata.num_ctas)


class Utilities:
    def get_device_properties(self, device: int) -> dict[str, int]:
        chip = current().chip
        return {
            "max_shared_mem": chip.target.shared_bytes,
            "max_num_regs": chip.target.registers,
            "multiprocessor_count": chip.multiprocessors,
            "warpSize": WARP_SIZE,
            "sm_clock_rate": chip.clock_khz,
            "mem_clock_rate": chip.memory_clock_khz,
            "mem_bus_width": chip.memory_bus_bits,
        }

    def load_binary(self, name: str, cubin: bytes, shared: int, device: int) -> tuple[Any, ...]:
        """The module, the function, a thread's registers and spilled words, and the most threads."""
        with NamedTemporaryFile(suffix=".cubin") as file:
            file.write(cubin)
            file.flush()
            command = triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name
            usage = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        registers, stack = (
            max(map(int, re.findall(rf"\b{figure}:(\d+)", usage))) for figure in ("REG", "STACK")
        )
        target = current().chip.target
        allotted = -(-registers // target.register_step) * target.register_step
        warps = target.registers // (allotted * WARP_SIZE) // WARP_GROUP * WARP_GROUP
        return None, id(cubin), registers, stack // 4, min(warps, target.warps) * WARP_SIZE

    def unload_module(self, module: object) -> None:
        """One that a real GPU has loaded before stays there."""

    def set_printf_fifo_size(self, size: int) -> None:
        """The simulator prints at once."""

    def cuOccupancyMaxActiveClusters(self, function: int, shared: int, *cluster: int) -> int:
        """With one program on each multiprocessor."""
        return current().chip.multiprocessors // cluster[0]

    def __getattr__(self, name: str) -> Any:
        if name.startswith(("fill_", "launch")):
            return refusal(f"the driver's '{name}'")
        raise AttributeError(name)


class Driver(CudaDriver):  # type: ignore[misc]
    launcher_cls, utils = Launcher, Utilities()

    def __init__(self) -> None:
        """That of Triton's own would load CUDA's library."""

    def get_current_device(self) -> int:
        return 0

    def set_current_device(self, device: object) -> None:
        """There is only one."""

    def get_current_stream(self, device: object = None) -> int:
        return 0

    def get_device_capability(self, device: object = None) -> tuple[int, int]:
        return current().chip.capability

    def get_current_target(self) -> Any:
        return GPUTarget("cuda", current().chip.target.capability, WARP_SIZE)

    def get_benchmarker(self) -> Callable[..., Any]:
        return run_once

    def get_empty_cache_for_benchmark(self) -> None:
        """For a `do_bench` that was imported before the virtual GPU was on."""

    def clear_cache(self, cache: None) -> None:
        """There is none."""


DRIVER = Driver()


class Cublas:
    """Triton's binding, against which its tutorials check their products."""

    def __init__(self, workspace: object) -> None:
        pass

    def matmul(self, a: Any, b: Any, out: Any) -> None:
        out.copy_(a.float() @ b.float().T)

    def gemm(self, a: Any, b: Any, c: Any, out: Any, alpha: float, beta: float) -> None:
        out.copy_(alpha * (a.float() @ b.float().T) + beta * c.float())

    block_scaled_matmul_mxfp8 = block_scaled_matmul_nvfp4 = refusal("cuBLAS with block scales")


def run_once(
    fn: Callable[[], object],
    *ignored: object,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
    **others: object,
) -> float | list[float]:
    """Stands in for `do_bench`. The milliseconds are the simulator's, and say nothing of a GPU."""
    start = perf_counter()
    fn()
    milliseconds = (perf_counter() - start) * 1e3
    if quantiles is None:
        return [milliseconds] if return_mode == "all" else milliseconds
    return [milliseconds] * len(quantiles) if len(quantiles) > 1 else milliseconds
