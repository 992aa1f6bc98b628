"""Makes windows, and finds each tile's corner in its own.

A window is one descriptor for all the tiles of R rows and C columns that have the same stride. Its
axes are (2**30, 2**30, R, C), and its strides (16 GiB, 16 bytes, the row stride, 1). Addresses wrap
round at 2**64, so every aligned one is a place on the first two axes. A tile of which only the first
h rows are live starts at row R - h, and its other rows fall outside the window: TMA neither reads nor
writes them. Live rows from l on start at row -l. Columns go the same way.

For some boxes that lie outside, Hopper's TMA touches the descriptor's base instead, and faults if that
is not mapped. No argument need be, so the base is an anchor in the program's own scratch memory.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce

from layoutc.analysis.affine.algebra import Polynomial, lane
from layoutc.analysis.affine.guarded_forms import Slacks
from layoutc.analysis.affine.windows import TileAccess
from layoutc.analysis.control_flow import is_available_at
from layoutc.dialects import tt
from layoutc.ir import AnyValue, Builder, DescriptorType, Op, PointerType
from layoutc.ir.types import I32, I64
from layoutc.layouts import NvmmaShared
from layoutc.layouts.linear import log2
from layoutc.rewrite.code_motion import hoist_invariants
from layoutc.rewrite.common_subexpressions import eliminate_common_subexpressions
from layoutc.rewrite.elements import Elements
from layoutc.rewrite.rematerialize import rematerialize
from layoutc.rewrite.scalars import Scalar, Scalars
from layoutc.rewrite.tensormaps import allocate_tensormaps
from layoutc.rewrite.window_branches import branch_around
from layoutc.target import TMA_UNIT, TritonVersion

_AXIS_BITS = 30
_UNIT_BITS = log2(TMA_UNIT)
_LONGEST_STRIDE = 1 << 31
"""In bytes, so that one instruction multiplies it by a row."""
_Span = tuple[Scalar, Scalar]
"""The first live lane, and the one behind the last."""


def open_windows(function: tt.Func, tiles: list[TileAccess], version: TritonVersion) -> None:
    """Tiles of one shape and stride come to share their window."""
    old, start = set(function.walk()), Builder.at_start(function.regions[0].blocks[0])
    # With an anchor each, the analysis of dependences can tell the two kinds apart.
    anchors = {kind: allocate_tensormaps(start, 1, "anchor") for kind in (tt.Load, tt.Store)}
    elements = Elements(lambda value: Builder.after(value.op or value.block.terminator))
    corners = [
        _Corner(tile, _first_elements(tile, elements), anchors[type(tile.op)], version)
        for tile in tiles
    ]
    for tile, corner in zip(tiles, corners, strict=True):
        branch_around(tile, corner.window, corner.indices, corner.fits, version)
    for block in function.regions[0].blocks:
        eliminate_common_subexpressions(block, lambda op: op not in old)


def _first_elements(tile: TileAccess, elements: Elements) -> dict[AnyValue, AnyValue]:
    """The scalar for each value that the tile's forms speak of."""
    forms = tile.stride, *tile.mask, *tile.on_all, *tile.on_live
    values = [tile.op.pointer, *(a.value for form in forms for a in form.atoms if a.value)]
    # A store's bounds may be computed only after the load.
    copies = rematerialize(
        values, Builder.before(tile.op), lambda value: not is_available_at(value, tile.op)
    )
    return {value: elements.at(copies.get(value, value)) for value in values}


class _Corner:
    """Writes, in front of an access, the window, the indices into it, and the test."""

    def __init__(
        self,
        tile: TileAccess,
        scalars: dict[AnyValue, AnyValue],
        anchor: AnyValue,
        version: TritonVersion,
    ) -> None:
        self._tile, self._scalars = tile, scalars
        self._do = do = Scalars(Builder.before(tile.op))
        self._tests: list[AnyValue] = []
        size, start = tile.element_bytes, tile.op.previous
        pitch = self._pitch()
        self.window = self._window(anchor, pitch // size, version)
        hoist_invariants(_ops_between(start, tile.op))

        spans = [self._live(axis) for axis in (0, 1)]
        self._require(tile.on_all, [do(length - 1) for length in tile.block.shape])
        self._require(tile.on_live, [(end - 1).at_least(0) for _, end in spans])
        row, column = (self._start(a, *spans[a]) for a in (1 - tile.column_axis, tile.column_axis))
        address, base = (
            do(do.builder.value(tt.PtrToInt, I64, source=pointer))
            for pointer in (scalars[tile.op.pointer], anchor)
        )
        if not tile.is_aligned:
            self._require_whole_units(address)
            self._require_whole_units(column * size)
        units = address - base - row * pitch - column * size >> _UNIT_BITS
        far, near = (place & (1 << _AXIS_BITS) - 1 for place in (units >> _AXIS_BITS, units))
        self.indices = [index.to(I32) for index in (far, near, row, column)]
        self.fits = reduce(do.both, self._tests)

    def _evaluate(self, form: Polynomial) -> Scalar:
        return self._do.evaluate(form, self._scalars)

    def _require_whole_units(self, bytes_: Scalar) -> None:
        self._tests.append(self._do.test(bytes_ & TMA_UNIT - 1, "eq", 0))

    def _pitch(self) -> Scalar:
        """The stride in bytes, or where TMA cannot take that, one that it can."""
        do, size = self._do, self._tile.element_bytes
        stride = self._evaluate(self._tile.stride)
        self._tests.append(do.test(stride - 1, "ult", _LONGEST_STRIDE // size - 1))
        self._require_whole_units(stride * size)
        self._tests = [reduce(do.both, self._tests)]
        return do.choose(self._tests[0], stride * size, TMA_UNIT).narrowed()

    def _window(self, anchor: AnyValue, stride: Scalar, version: TritonVersion) -> AnyValue:
        tile, do = self._tile, self._do
        type_ = DescriptorType((1, 1, *tile.shape), tile.block.element, wrapped=version < (3, 8))
        if tile.block.encoding is not None:
            encoding = NvmmaShared.widest_for(tile.shape, tile.block.element.bits)
            type_ = replace(type_, encoding=encoding.with_rank(len(type_.shape)))
        base = do.builder.value(tt.Bitcast, PointerType(tile.block.element), source=anchor)
        unit, length = TMA_UNIT // tile.element_bytes, 1 << _AXIS_BITS
        shape = [do(extent).to(I32) for extent in (length, length, *tile.shape)]
        strides = [do(each).to() for each in (unit * length, unit, stride, 1)]
        return do.builder.value(
            tt.MakeDescriptor, type_, base=base, shape=shape, strides=strides, name="window"
        )

    def _live(self, axis: int) -> _Span:
        """A condition on the whole tile leaves it no rows."""
        tile, do = self._tile, self._do
        length, holds_all = tile.block.shape[axis], axis != tile.column_axis
        first, end = do(0), do(length)
        conditions = []
        for slack in tile.mask:
            slope = slack.slope(lane(axis)).constant
            if slope or (holds_all and not slack.lanes):
                room = self._evaluate(slack.at_first_lane)
                if not slope:
                    conditions.append(do.test(room, "sge", 0))
                elif slope < 0:
                    end = end.at_most((room - slope) // -slope)
                else:
                    first = first.at_least((do(0) - room).over(slope))
        for condition in conditions:
            end = do.choose(condition, end, 0)
        return first.at_most(length).narrowed(), end.at_least(0).narrowed()

    def _start(self, axis: int, first: Scalar, end: Scalar) -> Scalar:
        do, length = self._do, self._tile.block.shape[axis]
        behind = do(length) - end
        if first.known == 0:
            return behind
        # One start cannot hide lanes at both ends, and a store's cannot be negative.
        is_load = isinstance(self._tile.op, tt.Load)
        self._tests.append(do.test(first.at_most(behind) if is_load else first, "eq", 0))
        return behind - first

    def _require(self, slacks: Slacks, last: list[Scalar]) -> None:
        """That they hold on the box of lanes up to `last`. A linear form is least in a corner."""
        for slack in dict.fromkeys(slacks):
            least = self._evaluate(slack.at_first_lane)
            for atom in slack.lanes:
                slope = self._evaluate(slack.slope(atom))
                least += slope.at_most(0) * last[atom.axes[0]]
            self._tests.append(self._do.test(least, "sge", 0))


def _ops_between(start: Op | None, end: Op) -> Iterable[Op]:
    ops, op = [], end.previous
    while op is not start and op is not None:
        ops.append(op)
        op = op.previous
    return reversed(ops)
