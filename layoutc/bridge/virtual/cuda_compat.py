"""Stands in for `torch.cuda`: one device, on which all work is done as soon as it is queued."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from time import perf_counter
from types import SimpleNamespace
from typing import Any, NoReturn
from uuid import UUID

import torch

from layoutc.bridge.virtual.patches import Patches
from layoutc.bridge.virtual.session import current, refusal
from layoutc.bridge.virtual.tensors_compat import CUDA, is_gpu
from layoutc.errors import UsageError
from layoutc.target import WARP_SIZE

_NOTHING_TO_DO = """
    _lazy_init _sleep empty_cache init ipc_collect synchronize set_sync_debug_mode
    set_per_process_memory_fraction reset_accumulated_memory_stats reset_max_memory_allocated
    reset_max_memory_cached reset_peak_memory_stats seed seed_all
""".split()
_ZERO = """
    _exchange_device _maybe_exchange_device current_device get_sync_debug_mode memory_allocated
    memory_reserved max_memory_allocated max_memory_reserved
""".split()
_TRUE = "is_available is_initialized is_bf16_supported is_tf32_supported".split()
_REFUSED = {
    "CUDA graphs": "CUDAGraph graph graph_pool_handle make_graphed_callables",
    "CUDA's own libraries": "cudart current_blas_handle _compile_kernel",
    "CUDA's allocator": (
        "caching_allocator_alloc change_current_allocator memory_snapshot MemPool use_mem_pool"
    ),
    "the GPU's sensors": "clock_rate memory_usage power_draw temperature utilization",
}
_LEGACY_TYPES = "BFloat16 Bool Byte Char Double Float Half Int Long Short".split()
_SUBMODULES = "", ".graphs", ".memory", ".random", ".streams"
"""Those that have a function or a class of `torch.cuda` under the same name."""


class Event:
    """Its time is the simulator's."""

    device, cuda_event = CUDA, 0

    def __init__(self, *arguments: object, **named: object) -> None:
        self._time = 0.0

    def record(self, stream: object = None) -> None:
        self._time = perf_counter()

    def elapsed_time(self, end_event: Event) -> float:
        return (end_event._time - self._time) * 1e3

    def query(self) -> bool:
        return True

    def wait(self, stream: object = None) -> None:
        """It has happened."""

    synchronize = wait


class Stream:
    device, device_index, cuda_stream, stream_id, priority = CUDA, 0, 0, 0, 0

    def __init__(self, *arguments: object, **named: object) -> None:
        pass

    def __enter__(self) -> Stream:
        _streams.append(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _streams.pop()

    def record_event(self, event: Event | None = None) -> Event:
        event = event or Event()
        event.record()
        return event

    def query(self) -> bool:
        return True

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return 0, 0

    def is_capturing(self) -> bool:
        return False

    def synchronize(self, other: object = None) -> None:
        """Its work is done."""

    wait_event = wait_stream = synchronize


_DEFAULT_STREAM = Stream()
_streams = [_DEFAULT_STREAM]


def _set_stream(stream: Stream) -> None:
    _streams[-1] = stream


def _properties(device: object = None) -> SimpleNamespace:
    is_gpu(device)
    chip = current().chip
    target, (major, minor) = chip.target, chip.capability
    return SimpleNamespace(
        name=chip.name,
        gcnArchName=chip.name,
        uuid=UUID(int=target.capability),
        major=major,
        minor=minor,
        total_memory=chip.memory_bytes,
        L2_cache_size=chip.l2_bytes,
        multi_processor_count=chip.multiprocessors,
        warp_size=WARP_SIZE,
        max_threads_per_block=target.warps * WARP_SIZE,
        max_threads_per_multi_processor=target.multiprocessor_warps * WARP_SIZE,
        regs_per_multiprocessor=target.registers,
        shared_memory_per_block=48 << 10,
        shared_memory_per_block_optin=target.shared_bytes,
        shared_memory_per_multiprocessor=target.multiprocessor_shared_bytes,
        clock_rate=chip.clock_khz,
        memory_clock_rate=chip.memory_clock_khz,
        memory_bus_width=chip.memory_bus_bits,
        is_integrated=0,
        is_multi_gpu_board=0,
        pci_bus_id=0,
        pci_device_id=0,
        pci_domain_id=0,
    )


def _giving(answer: object) -> Callable[..., Any]:
    return lambda *arguments, **named: answer


def _seed(seed: int) -> None:
    """The host's generator serves the GPU too."""
    torch.default_generator.manual_seed(int(seed))


def _set_device(device: object) -> None:
    is_gpu(device)


def _cuda_names() -> dict[str, object]:
    names: dict[str, object] = {
        "Event": Event,
        "Stream": Stream,
        "ExternalStream": Stream,
        "stream": lambda stream: stream or nullcontext(),
        "current_stream": lambda device=None: _streams[-1],
        "default_stream": _giving(_DEFAULT_STREAM),
        "set_stream": _set_stream,
        "set_device": _set_device,
        "device_count": _giving(1),
        "is_current_stream_capturing": _giving(False),
        "get_device_properties": _properties,
        "get_device_name": lambda device=None: _properties(device).name,
        "get_device_capability": lambda device=None: current().chip.capability,
        "get_arch_list": lambda: [current().options.target],
        "mem_get_info": lambda device=None: (current().chip.memory_bytes,) * 2,
        "memory_stats": lambda device=None: defaultdict(int),
        "get_allocator_backend": _giving("native"),
        "memory_summary": _giving(""),
        "default_generators": (torch.default_generator,),
        "manual_seed": _seed,
        "manual_seed_all": _seed,
        "initial_seed": torch.initial_seed,
        "get_rng_state": lambda device=None: torch.get_rng_state(),
        "get_rng_state_all": lambda: [torch.get_rng_state()],
        "set_rng_state": lambda state, device=None: torch.set_rng_state(state),
        "set_rng_state_all": lambda states: torch.set_rng_state(states[0]),
    }
    for group, answer in (_NOTHING_TO_DO, None), (_ZERO, 0), (_TRUE, True):
        names |= {name: _giving(answer) for name in group}
    return names


class _Missing(UsageError, AttributeError):
    """`hasattr` takes it for an answer."""


def _missing(name: str) -> NoReturn:
    if name.startswith("_cuda_"):
        raise _Missing(f"the virtual GPU cannot stand in for CUDA's runtime (torch._C.{name})")
    raise AttributeError(f"module 'torch._C' has no attribute '{name}'")


def install(patches: Patches) -> None:
    names = _cuda_names()
    patches.set(torch._C, "__getattr__", _missing)
    for suffix in _SUBMODULES:
        module = sys.modules[f"torch.cuda{suffix}"]
        for name in names.keys() & vars(module).keys():
            patches.set(module, name, names[name])
    for what, listed in _REFUSED.items():
        for name in listed.split():
            _refuse(patches, name, what)
    patches.set(torch.cuda.nccl, "version", refusal("NCCL (torch.cuda.nccl.version)"))
    patches.set(torch.cuda.memory, "_record_memory_history", refusal("CUDA's allocator's history"))
    for name in "range_push", "range_pop", "range_start", "range_end", "mark":
        patches.set(torch.cuda.nvtx, name, _giving(0))
    for name in "start", "stop":
        patches.set(torch.cuda.profiler, name, _giving(None))
    for name in _LEGACY_TYPES:
        patches.set(torch.cuda, f"{name}Tensor", _legacy_type(getattr(torch, f"{name}Tensor")))
    patches.callback(_set_stream, _DEFAULT_STREAM)


def _legacy_type(host: Any) -> type:
    """Such as `torch.cuda.FloatTensor`."""

    class Legacy(type):
        def __call__(cls, *arguments: Any, device: object = None) -> Any:
            return host(*arguments).cuda()

        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, host) and bool(instance.is_cuda)

    return Legacy(host.__name__, (), {"__module__": "torch.cuda", "dtype": host.dtype})


def _refuse(patches: Patches, name: str, what: str) -> None:
    """A class stays one, for annotations and `isinstance`."""
    refuse = refusal(f"{what} (torch.cuda.{name})")
    if isinstance(present := getattr(torch.cuda, name), type):
        patches.set(torch.cuda, name, type(name, (present,), {"__new__": refuse}))
    else:
        patches.set(torch.cuda, name, refuse)
