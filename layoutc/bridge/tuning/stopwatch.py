"""All that a tuner asks of the GPU itself."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from threading import Thread
from time import monotonic
from typing import Any

from layoutc.bridge import torch_compat

_MICROSECONDS_TO_QUEUE, _CYCLES_A_MICROSECOND = 60, 2000


class Overdue(Exception):
    """The launches were made, and have not ended in time."""


def _cuda() -> Any:
    import torch

    return torch.cuda


def on_stream(stream: int) -> AbstractContextManager[object]:
    """Torch's own work then goes where the launch does."""
    cuda = _cuda()
    found = cuda.current_stream()
    if found.cuda_stream != stream:
        found = cuda.ExternalStream(stream) if stream else cuda.default_stream()
    context: AbstractContextManager[object] = cuda.stream(found)
    return context


def is_capturing() -> bool:
    return bool(_cuda().is_current_stream_capturing())


def is_on_this_gpu(tensor: Any) -> bool:
    return bool(tensor.is_cuda and tensor.device.index == _cuda().current_device())


def is_out_of_memory(fault: Exception) -> bool:
    return isinstance(fault, _cuda().OutOfMemoryError)


def gpu_id() -> str:
    """The same in all processes, whichever GPUs each of them sees."""
    return str(_cuda().get_device_properties(_cuda().current_device()).uuid)


def drains_within(seconds: float) -> bool:
    """Waits for all streams. CUDA's own wait has no limit, so another thread does it."""
    waiter = Thread(target=_cuda().synchronize, args=[_cuda().current_device()], daemon=True)
    waiter.start()
    waiter.join(seconds)
    return not waiter.is_alive()


def finishes_within(seconds: float) -> bool:
    """Waits for what has been launched on the current stream."""
    done, deadline = _cuda().Event(), monotonic() + seconds
    done.record()
    while not done.query():
        if monotonic() > deadline:
            return bool(done.query())  # The process may have been paused since it last asked.
    return True


def microseconds(
    launch: Callable[[], object],
    patience: float,
    count: int = 1,
    before: Callable[[], object] | None = None,
    expected: float = 0,
) -> list[float]:
    """Those of each of so many launches. They queue up behind a wait, so the host's time stays out.

    The longer a launch is `expected` to take, the less of a start the host needs.
    """
    events = [[_cuda().Event(enable_timing=True) for _ in range(2)] for _ in range(count)]
    start_ahead = 3 * _MICROSECONDS_TO_QUEUE + count * max(_MICROSECONDS_TO_QUEUE - expected, 0)
    torch_compat.keep_gpu_busy(round(start_ahead * _CYCLES_A_MICROSECOND))
    for start, end in events:
        if before:
            before()
        start.record()
        launch()
        end.record()
    if not finishes_within(patience):
        raise Overdue
    return [max(start.elapsed_time(end) * 1e3, 0.1) for start, end in events]
