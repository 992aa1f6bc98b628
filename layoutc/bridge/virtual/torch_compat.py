"""The parts of torch outside `torch.cuda` that would ask for a GPU."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from layoutc.bridge.virtual import memory
from layoutc.bridge.virtual.memory import Place
from layoutc.bridge.virtual.patches import Patches
from layoutc.bridge.virtual.session import note, refusal, refuse
from layoutc.bridge.virtual.tensors_compat import CUDA, is_gpu

_CUDA_VERSION = "12.8"
"""The first that knows both chips."""
_AS_IN_CUDA = """
    is_available device_count current_stream set_stream synchronize empty_cache memory_allocated
    memory_reserved max_memory_allocated max_memory_reserved memory_stats reset_peak_memory_stats
""".split()


class _Generator(torch.Generator):  # type: ignore[misc]
    """One for the GPU draws the host's numbers."""

    device = CUDA


def _for_either(host: Any, gpu: type, default: str) -> Any:
    """Stands in for a class whose first argument is a device."""

    class Either(type(host)):  # type: ignore[misc]
        def __call__(cls, *arguments: Any, **named: Any) -> Any:
            if cls is not stand_in:  # A class that was derived from it.
                return super().__call__(*arguments, **named)
            device = arguments[0] if arguments else named.get("device", default)
            return gpu() if is_gpu(device) else host(*arguments, **named)

        def __instancecheck__(cls, instance: object) -> bool:
            kinds = (host, gpu) if cls is stand_in else ()
            return isinstance(instance, kinds) or bool(super().__instancecheck__(instance))

    stand_in = Either(host.__name__, (host,), {})
    return stand_in


def install(patches: Patches) -> None:
    patches.set(torch.version, "cuda", torch.version.cuda or _CUDA_VERSION)
    patches.set(torch, "Generator", _for_either(torch.Generator, _Generator, "cpu"))
    patches.set(torch, "Stream", _for_either(torch.Stream, torch.cuda.Stream, "cuda"))
    patches.set(torch, "Event", _for_either(torch.Event, torch.cuda.Event, "cuda"))
    patches.wrap(torch, "get_device_module", lambda get, device=None: get(device or "cuda"))
    patches.wrap(torch, "set_default_tensor_type", _set_default_type)
    patches.set(torch.backends.cuda, "is_built", torch.cuda.is_available)
    accelerator = torch.accelerator
    for name in _AS_IN_CUDA:
        patches.set(accelerator, name, getattr(torch.cuda, name))
    patches.set(accelerator, "current_accelerator", lambda *_, **named: torch.device("cuda"))
    patches.set(accelerator, "current_device_index", torch.cuda.current_device)
    patches.set(accelerator, "set_device_index", torch.cuda.set_device)
    patches.set(accelerator, "device_index", torch.cuda.device)
    patches.set(torch._C, "_cuda_getCurrentRawStream", lambda device: 0)
    patches.set(torch._C, "_scatter", lambda tensor, devices, *rest: [tensor.to(*devices)])
    saving = torch.serialization
    patches.set(saving, "_package_registry", [(0, _tag, _restore), *saving._package_registry])
    patches.wrap(torch.autograd.profiler.profile, "__init__", _profile_the_host)
    if torch.distributed.is_available():
        patches.wrap(torch.distributed, "init_process_group", _without_nccl)
    patches.once_imported("torch._dynamo.eval_frame", partial(_run_eagerly, patches))
    patches.once_imported("torch.utils.cpp_extension", partial(_build_no_cuda, patches))


def _set_default_type(original: Callable[[str], None], kind: Any) -> None:
    """A legacy type, such as `torch.cuda.FloatTensor`, names a device too."""
    name = kind if isinstance(kind, str) else f"{kind.__module__}.{kind.__name__}"
    original(name.replace(".cuda", ""))
    torch.set_default_device(CUDA if ".cuda" in name else None)


def _tag(storage: Any) -> str | None:
    return str(CUDA) if memory.place_of(storage) is Place.GPU else None


def _restore(storage: Any, location: str) -> Any:
    if location != "cpu" and not location.startswith("cuda"):
        return None
    memory.mark(storage, Place.GPU if is_gpu(location) else Place.HOST)
    return storage


def _profile_the_host(start: Callable[..., None], /, *arguments: Any, **named: Any) -> None:
    """For each event that it cannot record, torch would print its C++ stack."""
    if named.get("use_device") == "cuda" or named.get("use_cuda"):
        note("torch's profiler saw only the host")
        named |= {"use_device": None, "use_cuda": False, "use_cpu": True}
    start(*arguments, **named)


def _without_nccl(start: Callable[..., Any], backend: Any = None, *rest: Any, **named: Any) -> Any:
    if "nccl" in str(backend).lower():
        refuse("NCCL; the backend 'gloo' works")
    return start(backend or "gloo", *rest, **named)


def _run_eagerly(patches: Patches, frames: Any) -> None:
    """Inductor would see tensors on the CPU, and write no Triton for them."""

    def choose(original: Callable[[Any], Any], callback: Any) -> Any:
        if callback:
            note("torch.compile ran its functions eagerly, so Inductor's kernels were not checked")
        return original(callback)

    patches.set(frames, "_stance", frames.DynamoStance("force_eager"))
    patches.wrap(frames, "_callback_from_stance", choose)


def _build_no_cuda(patches: Patches, extensions: Any) -> None:
    patches.set(extensions, "_get_cuda_arch_flags", refusal("CUDA extensions"))
    patches.set(extensions, "_join_cuda_home", refusal("CUDA extensions"))
