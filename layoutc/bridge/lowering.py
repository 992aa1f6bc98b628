"""Asks the installed Triton where it puts barriers and buffers, which TTGIR does not show.

Each op gets a location of its own, and Triton lowers the module as far as MLIR's LLVM dialect.
Whatever it makes of an op, or puts in for it, has that op's location.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

from layoutc.analysis.kernel import kernels_of, target_name
from layoutc.analysis.resources.scratch import conversion_bytes
from layoutc.bridge import compat
from layoutc.bridge.isolation import isolated
from layoutc.dialects import tt, ttg, ttng
from layoutc.errors import Error
from layoutc.ir import Module, Op
from layoutc.ir.types import element_of
from layoutc.sim.buffers import TENSOR_MEMORY_ROWS
from layoutc.sim.kernel import Lowering
from layoutc.target import capability_of

_UNFINISHED = tt.DescriptorRead | tt.DescriptorWrite | tt.DescriptorScatter | tt.MakeDescriptor
_ALIAS = re.compile(r"^(#loc\d*) = (.*)$", re.MULTILINE)
_NUMBER_OR_ALIAS = re.compile(r'"op":(\d+)|(#loc\d*)')
_PLACED = re.compile(r"^.*(?:allocation\.offset|tensor_memory_col_offset) = .* loc\((.*)\)$", re.M)
_PLACE = re.compile(r"(allocation\.\w+|tensor_memory_\w+_offset) = (\d+)")
_ACTION = re.compile(
    r"^ *(?:%\S+ = )?((?:nvvm|nvg|ttg|gpu)\.\S+|llvm\.(?:inline_asm|load|store)\b)(.*) loc\((.*)\)$",
    re.MULTILINE,
)
_BARRIER = re.compile(r"nvvm\.(barrier0?|cluster\.wait)$|(ttg|gpu)\.barrier|nvg\.cluster_wait")
_BARRIER_IN_PTX = re.compile(r"\b(?:bar|barrier)(?:\.cta)?\.(?:sync|red)|barrier\.cluster\.wait")
_NO_ACCESS = re.compile(r"\.(read|elect|shfl|redux|vote|fence|tcgen05\.wait|cluster_id|warp_id)\b")
_FENCE = re.compile(r"nvvm\.fence\.proxy .*async.* loc\((.*)\)$", re.MULTILINE)
_LEAST_SCRATCH = 4


class _Facts(NamedTuple):
    """Ops go by their numbers."""

    before: frozenset[int]
    after: frozenset[int]
    places: dict[int, dict[str, int]]
    shared_bytes: int
    fenced: frozenset[int]


def lowering_of(module: Module, is_trusted: bool = False) -> Lowering | None:
    """None unless the module is finished TTGIR that the installed Triton takes as its own.

    Triton may abort on IR that it has not made itself, so it gets that in a child process. Such IR is
    also held to the proxy fences that it shows, since a pass must write those for Triton 3.6.
    """
    ops, kernels = module.walk(), kernels_of(module)
    capability = capability_of(target_name(kernels[0]) or "") if len(kernels) == 1 else None
    if not capability or any(isinstance(op, _UNFINISHED) or op.name[:3] == "lc." for op in ops):
        return None
    if not compat.is_installed(module.version):
        return None
    facts = _ask(_numbered(module, ops), capability, is_trusted)
    if facts is None:
        return None
    before, after = {ops[n] for n in facts.before}, {ops[n] for n in facts.after}
    for op in before | after:
        if op.regions and not isinstance(op, tt.Fold):  # It may be at any of the op's branches.
            before |= {op, *(block.terminator for region in op.regions for block in region.blocks)}
            after.add(op)
    # The offsets in a callee count from its frame, which each call may put elsewhere.
    places = {ops[n]: place for n, place in facts.places.items() if kernels[0].contains(ops[n])}
    buffers: list[Op] = [op for op in places if isinstance(op, ttg.Alloc)]
    offsets = {op: _offset(op, places[op]) for op in buffers}
    others = (op for op in places if not isinstance(op, ttg.Alloc | ttg.WarpSpecialize | tt.Func))
    scratch = {op: _scratch(op, places[op], module) for op in others}
    fenced = {ops[n] for n in facts.fenced if is_trusted}
    return Lowering(before, after, offsets, scratch, facts.shared_bytes, fenced)


def _numbered(module: Module, ops: list[Op]) -> str:
    locations = [op.loc for op in ops]
    try:
        for number, op in enumerate(ops):
            op.loc = f'loc("op":{number}:0)'
        return str(module)
    finally:
        for op, location in zip(ops, locations, strict=True):
            op.loc = location


def _offset(op: Op, place: dict[str, int]) -> int:
    if isinstance(op, ttng.TmemAlloc):
        column, row = place["tensor_memory_col_offset"], place.get("tensor_memory_row_offset", 0)
        return 4 * (column * TENSOR_MEMORY_ROWS + row)
    return place["allocation.offset"]


def _scratch(op: Op, place: dict[str, int], module: Module) -> range:
    """Not every Triton gives the size. All but conversions take little."""
    start, size = place["allocation.offset"], place.get("allocation.size")
    if size is None and isinstance(op, ttg.ConvertLayout):
        size = conversion_bytes(op, element_of(op.source.type).bits, module.version)
    return range(start, start + (size or _LEAST_SCRATCH))


@lru_cache(maxsize=32)
def _ask(text: str, capability: int, is_trusted: bool) -> _Facts | None:
    backend, options = compat.cuda_backend(capability, {"enable_fp_fusion": True})

    def job() -> _Facts:
        placed, lowered = compat.lower_to_llvm_dialect(backend, options, capability, text)
        shared = re.search(r"ttg\.shared = (\d+)", placed)
        size = int(shared[1]) if shared else 0
        return _Facts(*_barriers(lowered), dict(_places(placed)), size, _fenced(lowered))

    try:
        return job() if is_trusted else isolated(job)
    except (Error, RuntimeError):
        return None


def _numbers_in(text: str) -> Callable[[str], list[int]]:
    """Gives the ops that a location names. That of inlined code names the callee's first."""
    aliases = dict(_ALIAS.findall(text))

    @cache
    def numbers(location: str) -> list[int]:
        found = _NUMBER_OR_ALIAS.findall(location)
        found = found[:1] if "callsite" in location else found
        return [n for own, alias in found for n in ([int(own)] if own else numbers(aliases[alias]))]

    return numbers


def _places(text: str) -> Iterator[tuple[int, dict[str, int]]]:
    numbers = _numbers_in(text)
    for line in _PLACED.finditer(text):
        for number in numbers(line[1])[:1]:
            yield number, {name: int(value) for name, value in _PLACE.findall(line[0])}


def _fenced(text: str) -> frozenset[int]:
    numbers = _numbers_in(text)
    return frozenset(number for place in _FENCE.findall(text) for number in numbers(place))


def _barriers(text: str) -> tuple[frozenset[int], frozenset[int]]:
    """The ops that have one before their first access to memory, and those that have one after."""
    numbers, before, after, have_begun = _numbers_in(text), set[int](), set[int](), set[int]()
    for name, rest, location in _ACTION.findall(text):
        if _BARRIER.match(name) or ("bar" in rest and _BARRIER_IN_PTX.search(rest)):
            for number in numbers(location):
                (after if number in have_begun else before).add(number)
        elif not _NO_ACCESS.search(name):
            have_begun.update(numbers(location))
    return frozenset(before), frozenset(after)
