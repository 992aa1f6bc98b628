"""Has tensors in the host's memory pass for CUDA's, through one of torch's function modes.

An operation that names the GPU runs on the CPU, and its result is marked. torch's own Python runs
with the mode off, so it sees the tensors as they are.
"""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode, _get_current_function_mode_stack
from torch.utils._device import DeviceContext, _device_constructors

from layoutc.bridge.virtual import memory, operators_compat
from layoutc.bridge.virtual.memory import Place
from layoutc.bridge.virtual.patches import Patches
from layoutc.bridge.virtual.session import active

CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
_DEVICE, _NEW_DEVICE = Tensor.device, torch.device


def install(patches: Patches) -> None:
    patches.callback(_leave, torch.get_default_device())
    _MODE.__enter__()
    # A mode belongs to one thread, and is off while it handles `backward`.
    patches.wrap(threading.Thread, "_bootstrap_inner", with_mode)
    patches.wrap(torch.autograd, "_engine_run_backward", with_mode)
    patches.wrap(torch, "from_numpy", _made_on_host)
    patches.set(Tensor, "record_stream", lambda tensor, stream: None)


def _leave(default_device: torch.device) -> None:
    """Other modes may have been entered since, and stay."""
    if torch.get_default_device().type == "cuda" != default_device.type:
        torch.set_default_device(None if default_device == CPU else default_device)
    modes = [torch._C._pop_torch_function_stack() for _ in _get_current_function_mode_stack()]
    for mode in reversed(modes):
        if mode is not _MODE:
            torch._C._push_on_torch_function_stack(mode)


def with_mode(function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Any:
    if _MODE in _get_current_function_mode_stack():
        return function(*arguments, **named)
    with _MODE:
        return function(*arguments, **named)


def _made_on_host(make: Callable[..., Tensor], *arguments: Any) -> Tensor:
    tensor = make(*arguments)
    memory.mark(tensor.untyped_storage(), Place.HOST)
    return tensor


def is_gpu(device: object) -> bool:
    """Raises what torch does, for any GPU but the first."""
    if isinstance(device, str):
        device = _NEW_DEVICE(device)
    if isinstance(device, _NEW_DEVICE) and device.type == "cuda":
        device = device.index or 0
    if type(device) is int and device > 0:
        raise RuntimeError(f"CUDA error: invalid device ordinal {device}: there is one virtual GPU")
    return type(device) is int


def _storage(tensor: Tensor) -> Any:
    """What bears the mark: the tensor itself if it has no storage. None for a meta tensor."""
    try:
        storage = torch._C.TensorBase.untyped_storage(tensor)
    except (RuntimeError, NotImplementedError):
        return tensor
    return storage if storage.device == CPU else None


def _place(tensor: Tensor) -> Place:
    with torch._C.DisableTorchFunction():
        storage = _storage(tensor)
    return Place.HOST if storage is None else memory.place_of(storage)


def _storages(value: Any) -> Iterator[Any]:
    if isinstance(value, Tensor):
        if (storage := _storage(value)) is not None:
            yield storage
    elif isinstance(value, tuple | list):
        for item in value:
            if isinstance(item, Tensor | tuple | list):
                yield from _storages(item)


def _run(function: Any, arguments: Any, named: dict[str, Any], place: Place | None = None) -> Any:
    """Marks the storages that are new. Without a place, they lie where the operands do."""
    with torch._C.DisableTorchFunction():
        given = list(_storages([arguments, list(named.values())]))
    if place is None:
        place = max(map(memory.place_of, given), default=Place.HOST)
    if place is Place.HOST:
        result = function(*arguments, **named)
    else:
        result = operators_compat.call_as_on_gpu(function, arguments, named, with_mode)
    with torch._C.DisableTorchFunction():
        for storage in _storages(result):
            is_new = not any(storage is other for other in given)
            if is_new and memory.place_of(storage) is Place.UNKNOWN:
                memory.mark(storage, place)
    return result


def _create(function: Any, /, *arguments: Any, **named: Any) -> Any:
    """Any operation that is not in the table. It may take a `device`."""
    device = named.get("device")
    if device is None and function in _device_constructors():
        defaults = (m for m in _get_current_function_mode_stack() if isinstance(m, DeviceContext))
        device = next((mode.device for mode in defaults), None)
    if named.pop("pin_memory", False):
        return _pin(None, _create(function, *arguments, **named))
    if device is None:
        return _run(function, arguments, named)
    place = Place.GPU if is_gpu(device) else Place.HOST
    if function in (torch.as_tensor, torch.asarray) and arguments:  # They copy only if they must.
        data = arguments[0]
        if isinstance(data, Tensor):
            arguments = _to(Tensor.to, data, device), *arguments[1:]
        elif place is Place.GPU:
            shared = _run(function, arguments, named | {"device": CPU}, Place.HOST)
            return _run(Tensor.clone, (shared,), {}, place)
    named["device"] = CPU if place is Place.GPU else device
    return _run(function, arguments, named, place)


def _to(function: Any, tensor: Tensor, /, *arguments: Any, **named: Any) -> Any:
    """Between the host and the GPU there is always a copy."""
    goal = arguments[0] if arguments else named.get("device", named.get("other"))
    if goal is None or isinstance(goal, torch.dtype):
        return _run(function, (tensor, *arguments), named)
    if isinstance(goal, Tensor):
        place = Place.HOST if _place(goal) is Place.HOST else Place.GPU
    elif (place := Place.GPU if is_gpu(goal) else Place.HOST) is Place.GPU:
        arguments, named = (
            ((CPU, *arguments[1:]), named) if arguments else ((), named | {"device": CPU})
        )
    result = _run(function, (tensor, *arguments), named, place)
    if result is tensor and _place(tensor) is not place and _DEVICE.__get__(tensor) == CPU:
        result = _run(Tensor.clone, (tensor,), {}, place)
        if result.grad_fn is not None:
            result.grad_fn.register_hook(_copy_back)
    return result


def _copy_back(gradients: tuple[Tensor | None, ...], given: object) -> tuple[Tensor | None, ...]:
    """A clone's gradient would be the very one that it was given, with the other side's mark."""
    with torch._C.DisableTorchFunction():
        return tuple(None if each is None else each.clone() for each in gradients)


def _cuda(function: Any, tensor: Tensor, device: Any = None, *rest: Any, **named: Any) -> Any:
    return _to(Tensor.to, tensor, CUDA if device is None else device, **named)


def _cpu(function: Any, tensor: Tensor, **named: Any) -> Any:
    return _to(Tensor.to, tensor, CPU, **named)


def _type(function: Any, tensor: Tensor, dtype: Any = None, *rest: Any, **named: Any) -> Any:
    """The legacy names, such as `torch.cuda.FloatTensor`."""
    if dtype is None:
        is_cuda = _place(tensor) is not Place.HOST
        return function(tensor).replace("torch.", "torch.cuda.") if is_cuda else function(tensor)
    if isinstance(dtype, torch.dtype):
        return _run(function, (tensor, dtype, *rest), named)
    name = dtype if isinstance(dtype, str) else f"{dtype.__module__}.{dtype.__name__}"
    converted = _run(function, (tensor, name.replace(".cuda", ""), *rest), named)
    return _to(Tensor.to, converted, CUDA if ".cuda" in name else CPU)


def _type_as(function: Any, tensor: Tensor, other: Tensor) -> Any:
    return _to(Tensor.to, tensor, other)


def _pin(function: Any, tensor: Tensor, *device: object) -> Any:
    pinned = _run(Tensor.clone, (tensor,), {}, Place.HOST)
    memory.pin(_storage(pinned))
    return pinned


def _is_pinned(function: Any, tensor: Tensor, *device: object) -> bool:
    return memory.is_pinned(_storage(tensor))


def _new_device(function: Any, *arguments: Any, **named: Any) -> Any:
    """A bare number is that of a GPU."""
    is_number = len(arguments) == 1 and type(arguments[0]) is int
    return function("cuda", *arguments) if is_number else function(*arguments, **named)


def _parse_to(function: Any, *arguments: Any, **named: Any) -> Any:
    """For `Module.to`."""
    if arguments and isinstance(arguments[0], Tensor) and _place(arguments[0]) is not Place.HOST:
        arguments = CUDA, arguments[0].dtype, *arguments[1:]
    elif arguments and type(arguments[0]) is int:
        arguments = _NEW_DEVICE("cuda", arguments[0]), *arguments[1:]
    return function(*arguments, **named)


def _expose(function: Any, tensor: Tensor) -> Any:
    result = function(tensor)
    with torch._C.DisableTorchFunction():
        memory.expose(tensor.untyped_storage())
    return result


def _on_gpu(answer: object) -> Callable[..., Any]:
    def ask(function: Any, tensor: Tensor, *rest: Any) -> Any:
        return function(tensor, *rest) if _place(tensor) is Place.HOST else answer

    return ask


_HANDLERS: dict[Any, Callable[..., Any]] = {
    Tensor.to: _to,
    Tensor.cuda: _cuda,
    Tensor.cpu: _cpu,
    Tensor.type: _type,
    Tensor.type_as: _type_as,
    Tensor.data_ptr: _expose,
    Tensor.untyped_storage: _expose,
    Tensor.device.__get__: _on_gpu(CUDA),
    Tensor.is_cuda.__get__: _on_gpu(True),
    Tensor.is_cpu.__get__: _on_gpu(False),
    Tensor.get_device: _on_gpu(0),
    Tensor.pin_memory: _pin,
    Tensor.is_pinned: _is_pinned,
    torch.device: _new_device,
    torch._C._nn._parse_to: _parse_to,
}


class _Mode(TorchFunctionMode):  # type: ignore[misc]
    def __torch_function__(
        self, function: Any, types: Any, arguments: Any = (), named: Any = None
    ) -> Any:
        if not active:  # A thread has outlived the block.
            return function(*arguments, **named or {})
        handle: Callable[..., Any] = _HANDLERS.get(function, _create)
        return handle(function, *arguments, **named or {})


_MODE = _Mode()
