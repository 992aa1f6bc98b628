"""One kernel's figures: as modelled, and as compiled."""

from __future__ import annotations

import re
import subprocess
import tempfile
from collections.abc import Iterator
from typing import NamedTuple

import layoutc
from layoutc.analysis.kernel import innermost_loops, kernel_of, loops_around, target_of
from layoutc.analysis.resources.loop_buffers import pipeline_usage
from layoutc.analysis.resources.registers import needed_registers
from layoutc.analysis.resources.shared_memory import SharedMemory
from layoutc.analysis.resources.tensor_memory import TensorMemory
from layoutc.analysis.triton_pipeliner import pipelined_loops, requested_stages
from layoutc.bridge.compat import Metadata, installed_version
from layoutc.bridge.mending import mend
from layoutc.bridge.toolchain import Toolchain, without_marks
from layoutc.dialects import tt, ttg, ttng
from layoutc.ir import Module
from layoutc.passmanager import Pass, PassManager, parse_pipeline

SPECIALIZED, PIPELINED = "shared bytes, specialized", "shared bytes, pipelined by Triton"
COLUMNS, REGISTERS = "columns of tensor memory", "registers"
SPILLING = "registers, where ptxas spills"
_FEWEST_COLUMNS = 32


class Figure(NamedTuple):
    quantity: str
    modelled: int
    compiled: int

    @property
    def error(self) -> int:
        return self.modelled - self.compiled


def specialized_figures(ttgir: str, stages: int, runs_ptxas: bool = True) -> Iterator[Figure]:
    """Memory is modelled on the IR to which the rings are fitted. A declined kernel has no figures."""
    module, peaks = _read(ttgir, stages), list[int]()

    def note_peaks(step: Pass, module: Module) -> None:
        if step.name == "fit-rings":
            kinds = SharedMemory, TensorMemory
            peaks[:] = [kind(kernel_of(module), module.version, 0).peak() for kind in kinds]

    PassManager(parse_pipeline("optimize-scales,warp-specialize"), note_peaks).run(module)
    if not peaks:
        return
    function, has_registers = kernel_of(module), runs_ptxas and module.find(ttng.WarpGroupDot)
    metadata, cubin = _compile(module, "cubin" if has_registers else "llir")
    yield Figure(SPECIALIZED, peaks[0], metadata["shared"])
    if peaks[1]:  # `tcgen05.alloc` takes a power of two.
        columns = max(1 << (peaks[1] - 1).bit_length(), _FEWEST_COLUMNS)
        yield Figure(COLUMNS, columns, metadata["tmem_size"])
    if has_registers:
        used, spills = _registers_in(cubin)
        needed = needed_registers(function, module.version)
        yield Figure(SPILLING if spills else REGISTERS, needed, used)


def pipelined_figures(ttgir: str, stages: int) -> Iterator[Figure]:
    """For the same kernel with no specializer."""
    module = _read(without_marks(ttgir), stages)
    function = kernel_of(module)
    memory = SharedMemory(function, module.version, 0)
    loops = set(pipelined_loops(function, stages)).intersection(innermost_loops(function))
    modelled = memory.peak()
    for loop in loops:
        outermost = [loop, *loops_around(loop)][-1]
        stored = (store.source.type for store in outermost.find(tt.DescriptorWrite))
        planned = pipeline_usage(loop, requested_stages(loop) or stages, stored)
        modelled = max(modelled, memory.around(loop, planned).total)
    yield Figure(PIPELINED, modelled, _compile(module, "llir")[0]["shared"])


def _read(ttgir: str, stages: int) -> Module:
    module = layoutc.parse(ttgir, version=str(installed_version()))
    module.num_stages = stages
    return module


def _compile(module: Module, last: str) -> tuple[Metadata, bytes]:
    function = kernel_of(module)
    if (target := target_of(function)) is None:
        raise layoutc.Error("the kernel is not TTGIR for a chip that layoutc knows")
    warps = ttg.warp_count(function)
    toolchain = Toolchain.create(target.capability, num_warps=warps, num_stages=module.num_stages)
    mend(module)
    metadata: Metadata = {"num_warps": warps}
    finished = toolchain.back_half(toolchain.parse(str(module)), {}).str()
    return metadata, toolchain.assemble(finished, metadata, last).get("cubin", b"")


def _registers_in(cubin: bytes) -> tuple[int, bool]:
    """How many the code names, and whether it spills. ptxas itself reports only `maxnreg`."""
    from triton import knobs

    with tempfile.NamedTemporaryFile() as file:
        file.write(cubin)
        file.flush()
        command = [knobs.nvidia.nvdisasm.path, "-c", file.name]
        code = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    return max(map(int, re.findall(r"\bR(\d+)\b", code))) + 1, bool(re.search(r"\bSTL\b", code))
