"""Conversions that come of how a kernel loads and stores.

Triton gives each access to global memory the layout that coalesces it: lanes along the axis whose
addresses are adjacent, each with as many elements as it can prove aligned, up to 16 bytes.
"""

from __future__ import annotations

import re
from math import prod
from typing import NamedTuple

from layoutc.analysis.affine.axis_info import AxisInfo
from layoutc.analysis.dataflow import is_tensor, shape_of
from layoutc.analysis.effects import writes_global
from layoutc.analysis.slices import backward_slice
from layoutc.analysis.triton_pipeliner import could_prefetch, requested_stages
from layoutc.checks.finding import Cause
from layoutc.checks.moves import Move, encoding_of
from layoutc.dialects import scf, tt, ttg
from layoutc.dialects.interfaces import LoadOp
from layoutc.ir import AnyValue, Op, PointerType
from layoutc.ir.types import element_of
from layoutc.layouts import Blocked, LinearLayout
from layoutc.target import VECTOR_BYTES

_FIRST_WITH_ASYNC_COPIES = 80
_GIVE_DATA = LoadOp | ttg.LocalLoad | tt.Scan | tt.Atomic
_ACCESS = re.compile(r"(?:tt\.|amdg\.buffer_)(load|store|atomic)(?:_rmw|_cas)?")
"""AMD's take one pointer, and after it a tensor of offsets."""
INDEXED = Cause("indexed", "an access by indices from data has a layout of its own", True)


class _Access(NamedTuple):
    """A load, store or atomic in the layout that Triton has chosen for it."""

    op: Op
    name: str
    addresses: AnyValue
    """Its pointers, or its offsets from one pointer."""
    element_bits: int
    axis: int
    width: int

    @property
    def is_contiguous(self) -> bool:
        return self.width > 1 or AxisInfo().run(self.addresses, self.axis, 2).stride == 1

    @property
    def is_scattered(self) -> bool:
        """Whether each element's address comes from data."""
        size, sources = prod(shape_of(self.addresses)), backward_slice([self.addresses], is_tensor)
        is_indexed = any(
            isinstance(v.op, _GIVE_DATA) and prod(shape_of(v)) == size for v in sources
        )
        return is_indexed and not self.is_contiguous

    def fastest(self, layout: LinearLayout) -> tuple[int, ...]:
        """The step to the next address, in a layout that reshapes and transpositions make of its own."""
        return layout["register" if self.width > 1 else "lane"][:1]


def _access(move: Move, op: Op) -> _Access | None:
    kind = _ACCESS.fullmatch(op.name)
    for index, value in enumerate(op.operands if kind else ()):
        if kind and isinstance(pointer := element_of(value.type), PointerType):
            addresses = next(filter(is_tensor, op.operands[index:]), value)
            if isinstance(encoding := encoding_of(addresses), Blocked):
                name, axis = f"the {kind[1]}{move.line_of(op)}", encoding.order[0]
                bits = max(pointer.pointee.bits, 8)
                return _Access(op, name, addresses, bits, axis, encoding.per_thread[axis])
    return None


def _nearest_access(move: Move, ops: list[Op], size: int) -> _Access | None:
    """Of so many elements: one that is broadcast has no order to compare."""
    accesses = filter(None, (_access(move, op) for op in ops))
    return next((a for a in accesses if prod(shape_of(a.addresses)) == size), None)


def between_accesses(move: Move) -> Cause | None:
    """A loaded tensor goes to the layout of a store, or of another load that it is combined with."""
    first = _nearest_access(move, move.makers, move.tensor.size)
    second = _nearest_access(move, move.takers + move.partners, move.tensor.size)
    if first is None or second is None:
        return None
    if first.is_scattered or second.is_scattered:
        return INDEXED
    narrow, wide = sorted([first, second], key=lambda access: access.width)
    agree = first.fastest(move.layout(move.source)) == second.fastest(move.layout(move.result))
    turn = move.nearby(lambda op: isinstance(op, tt.Trans))
    if narrow.width < wide.width and (agree or not narrow.is_contiguous) and not turn:
        return _unequal_widths(narrow, wide)
    if turn:
        cure = (
            f"drop the transposition{move.line_of(turn)}: load those values from a tensor that has "
            "the new order in memory, or, in a flat tile, by permuted offsets"
        )
        return Cause("transposition", cure, culprit=turn)
    if not agree and first.is_contiguous and second.is_contiguous:
        cure = (
            f"{first.name} has adjacent addresses along axis {first.axis}, and {second.name} along "
            f"axis {second.axis}: if you are free to, give both tensors one order in memory"
        )
        return Cause("order", cure)
    return None


def between_halves(move: Move) -> Cause | None:
    """A loaded tile is split and its halves are stored, or the other way round."""
    ops = [value.op for value in move.before + move.after]
    pair = next((op for op in ops if isinstance(op, tt.Split | tt.Join)), None)
    if pair is None:
        return None
    sides, is_split = (move.makers, move.takers + move.partners), isinstance(pair, tt.Split)
    size = max(prod(shape_of(value)) for value in (*pair.operands, *pair.results))
    whole = _nearest_access(move, sides[not is_split], size)
    half = _nearest_access(move, sides[is_split], size // 2)
    if whole is None or half is None or whole.is_scattered or half.is_scattered:
        return None
    if any(isinstance(op, tt.Trans) for op in ops):
        verb, function = ("load", "tl.split") if is_split else ("store", "tl.join")
        cure = f"{verb} each half by its own offsets, without the {function}{move.line_of(pair)}"
        return Cause("halves", cure, culprit=whole.op)
    if not 1 < whole.width < 2 * half.width:
        return None
    cure = (
        f"{whole.name} takes {whole.width // 2} pairs a thread, and {half.name} {half.width} "
        f"elements of each half: {_narrowing(whole.width // 2, half)}"
    )
    return Cause("element-widths", cure, culprit=half.op)


def _narrowing(width: int, access: _Access) -> str:
    return (
        f"put tl.max_contiguous(..., {width}) around the tl.arange of the axis along which "
        f"{access.name} has adjacent addresses"
    )


def _unequal_widths(narrow: _Access, wide: _Access) -> Cause:
    is_full = narrow.width * narrow.element_bits >= 8 * VECTOR_BYTES
    # Most atomics take one element at a time, however well they are aligned.
    if is_full or ("atomic" in narrow.op.name and narrow.is_contiguous):
        cure = (
            f"{wide.name} takes {wide.width} elements a thread, and {narrow.name} only "
            f"{narrow.width}: {_narrowing(narrow.width, wide)}"
        )
        return Cause("element-widths", cure, culprit=narrow.op)
    if narrow.is_contiguous:
        cure = (
            f"Triton cannot prove {narrow.name} aligned: make its strides and starting offsets "
            f"multiples of 16, and say so with tl.multiple_of where they are no plain arguments"
        )
        return Cause("alignment", cure, culprit=narrow.op)
    cure = (
        f"Triton sees no adjacent addresses in {narrow.name}: give that tensor a stride of 1, or, if "
        f"its offsets do come in aligned runs of {wide.width}, say so with tl.max_contiguous and "
        "tl.multiple_of"
    )
    return Cause("contiguity", cure, culprit=narrow.op)


def late_load(move: Move) -> Cause | None:
    """A load that Triton prefetches waits in shared memory, and is read from there in any layout."""
    loop, loads = move.loop, move.makers
    if not isinstance(loop, scf.For) or move.capability < _FIRST_WITH_ASYNC_COPIES or not loads:
        return None
    if any(isinstance(outer, ttg.WarpSpecialize) for outer in loop.ancestors()):
        return None
    if requested_stages(loop) is not None or not all(could_prefetch(load, loop) for load in loads):
        return None
    cure = (
        f"write the loop{move.line_of(loop)} as tl.range(..., num_stages=3), so that Triton "
        f"prefetches the load{move.line_of(loads[0])} and reads it in the layout that is needed"
    )
    warning = " (only if no trip loads what an earlier one stores)" if writes_global(loop) else ""
    return Cause("late-load", cure + warning, culprit=loads[0])


def broadcast_load(move: Move) -> Cause | None:
    """Triton lays out a loaded row by itself, but a loaded tile like the tiles that it meets."""
    makers = move.makers
    if len(makers) == 1 and isinstance(first := makers[0], ttg.ConvertLayout):
        makers = Move(move.module, first, first.source, first.result).makers
    load = _nearest_access(move, makers, move.tensor.size)
    spread = next((v.op for v in move.after if isinstance(v.op, tt.Broadcast)), None)
    if not (move.loop and load and spread) or move.dot_after or len(makers) > 1:
        return None
    row, tile = shape_of(spread.operands[0]), shape_of(spread.result)
    other = _nearest_access(move, move.partners, prod(tile))
    if other is None or shape_of(other.addresses) != tile or row[other.axis] == 1:
        return None
    if not load.is_contiguous or move.loop not in load.op.ancestors():
        return None
    cure = (
        f"give {load.name} the whole tile's pointers, with tl.broadcast_to(..., {tile}), so that "
        "each thread loads the elements that it needs"
    )
    return Cause("broadcast-load", cure, culprit=load.op)
