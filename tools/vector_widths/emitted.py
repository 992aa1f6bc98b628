"""Compiles a kernel with plain Triton, and reads the width of each global access off its PTX."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import NamedTuple

import layoutc
from layoutc.analysis.affine.alignment import Alignment, VectorAccess
from layoutc.analysis.affine.axis_info import AxisInfo
from layoutc.analysis.affine.runs import element_bytes
from layoutc.analysis.kernel import target_name
from layoutc.bridge.toolchain import Toolchain, without_marks
from layoutc.dialects import tt, ttg
from layoutc.ir import Module, Op, TensorType
from layoutc.layouts.linear import unpack
from layoutc.target import TritonVersion, capability_of

_MOST_BYTES = 16
_FIRST_LINE = 1_000_000
_LINE = re.compile(r"\.loc\s+\d+ (\d+)")
_PLAIN = re.compile(r"\b(ld|st)(?:\.volatile)?\.global\S*?(?:\.v(\d))?\.[bfsu](\d+)\s")
_KINDS: dict[str, type[Op]] = {"ld": tt.Load, "st": tt.Store}
_COPY = re.compile(r"\bcp\.async\.c[ag]\.shared\.global.*?\], (\w+)")


class Width(NamedTuple):
    """In elements, along an axis of which each thread holds `most` neighbours."""

    access: VectorAccess
    axis: int
    most: int
    ours: int
    tritons: int
    predicted: int
    """What we take Triton to find at the least."""


def finished(module: Module) -> tuple[Module, Toolchain]:
    """TTIR or TTGIR as Triton's own passes leave it, with no warps specialized."""
    kernel = module.find(tt.Func)[0]
    name = target_name(kernel)
    capability = capability_of(name or "sm_90")
    if capability is None:
        raise layoutc.Error(f"cannot compile for '{name}'")
    toolchain = Toolchain.create(capability, num_warps=ttg.warp_count(kernel) or 4)
    theirs = toolchain.parse(without_marks(str(module)))
    if name is None:
        theirs = toolchain.unspecialized(theirs, {})
    elif not module.find(ttg.WarpSpecialize) and not module.find(ttg.AsyncCopy):
        theirs = toolchain.back_half(theirs, {})
    return layoutc.parse(theirs.str(), version=str(module.version)), toolchain


def widths(module: Module, toolchain: Toolchain) -> list[Width]:
    """Those of finished TTGIR, where a thread holds neighbours. It overwrites the accesses' locations."""
    accesses = [op for op in module.walk() if isinstance(op, VectorAccess)]
    for line, access in enumerate(accesses, _FIRST_LINE):
        access.loc = f'loc("accesses":{line}:1)'
    emitted = _emitted_bytes(toolchain.assemble(str(module), {}, "ptx")["ptx"])
    analyses = Alignment(), AxisInfo()
    found = []
    for line, access in enumerate(accesses, _FIRST_LINE):
        axis, most = _neighbours(access, module.version)
        tritons = most > 1 and _width_among(emitted[line, type(access)], access, module.version)
        if tritons:
            ours, predicted = (each.vector_width(access, axis, most) for each in analyses)
            found.append(Width(access, axis, most, ours, min(tritons, most), predicted))
    return found


def _width_among(moved: list[int], access: VectorAccess, version: TritonVersion) -> int | None:
    """That of the instructions which move all that a thread holds. LLVM gives some the wrong line."""
    assert isinstance(access.pointer.type, TensorType)
    size, registers = element_bytes(access.pointer), access.pointer.type.layout(version)["register"]
    held = size << sum(map(bool, registers))
    return next(
        (each // size for each, count in Counter(moved).items() if each * count >= held), None
    )


def _neighbours(access: VectorAccess, version: TritonVersion) -> tuple[int, int]:
    """The axis along which a thread's first registers lie, and how many one instruction could move."""
    pointers = access.pointer.type
    registers = pointers.layout(version)["register"] if isinstance(pointers, TensorType) else ()
    if not isinstance(pointers, TensorType) or not registers:
        return 0, 1
    first, most = unpack(registers[0], pointers.shape), 1
    for basis in registers:
        if basis != registers[0] * most or most * element_bytes(access.pointer) == _MOST_BYTES:
            break
        most *= 2
    if sum(first) != 1:
        return 0, 1
    return first.index(1), min(most, pointers.shape[first.index(1)])


def _emitted_bytes(ptx: str) -> dict[tuple[int, type[Op]], list[int]]:
    """What each instruction moves, by its line in the source and its kind."""
    found, line = defaultdict(list), 0
    for text in ptx.splitlines():
        if match := _LINE.search(text):
            line = int(match[1])
        elif match := _PLAIN.search(text):
            found[line, _KINDS[match[1]]].append(int(match[2] or 1) * int(match[3]) // 8)
        elif match := _COPY.search(text):
            found[line, ttg.AsyncCopy].append(int(match[1], 0))
    return found
