"""Launches on a GPU with unmapped addresses on both sides of each array, so that a stray access faults."""

from __future__ import annotations

from functools import cache
from typing import Any

from layoutc.sim.arguments import Displaced
from tools.gpu_judge.launches import MOST_BYTES, Launch
from tools.gpu_judge.verdicts import Results


def _call(name: str, *arguments: object) -> Any:
    from cuda.bindings import driver

    status, *results = getattr(driver, name)(*arguments)
    if status != driver.CUresult.CUDA_SUCCESS:
        raise RuntimeError(f"{name}: {status.name}")
    return results[0] if results else None


@cache
def _island(number: int) -> range:
    """Mapped addresses between two unmapped stretches. They serve until the process ends."""
    import torch
    from cuda.bindings import driver

    torch.zeros(1, device="cuda")  # Makes the device's context current.
    memory, access = driver.CUmemAllocationProp(), driver.CUmemAccessDesc()
    memory.type = driver.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    access.flags = driver.CUmemAccess_flags.CU_MEM_ACCESS_FLAGS_PROT_READWRITE
    for location in memory.location, access.location:
        location.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE
        location.id = torch.cuda.current_device()
    least = driver.CUmemAllocationGranularity_flags.CU_MEM_ALLOC_GRANULARITY_MINIMUM
    page = _call("cuMemGetAllocationGranularity", memory, least)
    size = -(-MOST_BYTES // page) * page
    start = int(_call("cuMemAddressReserve", 3 * size, 0, 0, 0)) + size
    _call("cuMemMap", start, size, 0, _call("cuMemCreate", size, memory, 0), 0)
    _call("cuMemSetAccess", start, size, [access], 1)
    return range(start, start + size)


def run_fenced(compiled: Any, launch: Launch, turn: int) -> Results:
    """The arrays start at a fence on odd turns, and else end as near to one as alignment allows."""
    values, starts = dict(launch.arguments), dict[str, int]()
    for name, value in launch.arguments.items():
        if not isinstance(value, Displaced):
            values[name] = value.item()
            continue
        island, array = _island(len(starts)), value.array
        starts[name] = island.start if turn % 2 else (island.stop - array.nbytes) // 16 * 16
        if array.size:
            _call("cuMemcpyHtoD", starts[name], array.ctypes.data, array.nbytes)
        values[name] = starts[name] - value.first * array.itemsize
    compiled[(*launch.grid, 1, 1)[:3]](*values.values(), True)

    def download(name: str) -> Any:
        array = launch.arguments[name].array.copy()
        if array.size:
            _call("cuMemcpyDtoH", array.ctypes.data, starts[name], array.nbytes)
        return array

    _call("cuCtxSynchronize")
    return launch.results(download)
