"""The values of PTX's special registers, as far as the simulator has any."""

from __future__ import annotations

from math import prod
from weakref import WeakKeyDictionary

import numpy as np

from layoutc.analysis.kernel import inherited
from layoutc.dialects import ttg
from layoutc.ir.attributes import integer_value
from layoutc.sim.faults import unsupported
from layoutc.sim.machine import Partition
from layoutc.sim.ptx.kinds import Bits

OF_THE_THREAD = ("%tid.x", "%laneid", "%lanemask", "%warpid")
"""How the names start of those that differ between the threads of a program."""
OF_THE_CLOCK = ("%clock", "%globaltimer")

_TICKS_PER_LOOK = 10_000
_TIMES: WeakKeyDictionary[Partition, int] = WeakKeyDictionary()


def _of_the_clock(partition: Partition) -> dict[str, int]:
    """Time passes only when it is looked at, so that a wait for it ends."""
    partition.machine.memory.changes += 1  # Else a loop that does nothing more would seem to spin.
    time = _TIMES[partition] = _TIMES.get(partition, 0) + _TICKS_PER_LOOK
    lows = dict.fromkeys(["%clock", "%clock64", "%globaltimer", "%globaltimer_lo"], time)
    return lows | dict.fromkeys(["%clock_hi", "%globaltimer_hi"], time >> 32)


def _of_the_program(partition: Partition) -> dict[str, int]:
    program, grid = partition.machine.program, partition.machine.grid
    multiprocessors = partition.machine.kernel.multiprocessors
    values = {"%nsmid": multiprocessors, "%tid.y": 0, "%tid.z": 0, "%ntid.y": 1, "%ntid.z": 1}
    if (integer_value(inherited(partition.op, "ttg.num-ctas")) or 1) == 1:
        index = sum(place * prod(grid[:axis]) for axis, place in enumerate(program))
        values |= {"%smid": index % multiprocessors}
        values |= {"%cluster_ctarank": 0, "%cluster_nctarank": 1}
        for axis, place, extent in zip("xyz", program, grid, strict=True):
            values |= dict.fromkeys([f"%ctaid.{axis}", f"%clusterid.{axis}"], place)
            values |= dict.fromkeys([f"%nctaid.{axis}", f"%nclusterid.{axis}"], extent)
    return values


def _of_the_threads(partition: Partition, count: int) -> dict[str, Bits]:
    thread = np.arange(count) % (32 * partition.warps)
    own = 1 << thread % 32
    masks = {"eq": own, "lt": own - 1, "le": 2 * own - 1, "ge": -own, "gt": -2 * own}
    values = {f"%lanemask_{name}": mask for name, mask in masks.items()} | {"%laneid": thread % 32}
    if partition.machine.module.find(ttg.WarpSpecialize):  # Its warps are numbered after TTGIR.
        return values
    return values | {"%tid.x": thread, "%warpid": thread // 32, "%ntid.x": 32 * partition.warps}


def special_registers(partition: Partition, names: list[str], count: int) -> dict[str, Bits]:
    """For `count` threads: the partition's in order, over and over."""
    known: dict[str, Bits] = _of_the_program(partition)
    if any(name.startswith(OF_THE_CLOCK) for name in names):
        known |= _of_the_clock(partition)
    if not known.keys() >= set(names):
        known |= _of_the_threads(partition, count)
    for name in names:
        if name not in known:
            raise unsupported(f"the special register {name}")
    return {name: np.atleast_1d(known[name]).astype(np.uint64) for name in names}
