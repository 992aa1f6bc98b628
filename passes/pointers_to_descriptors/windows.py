"""Makes windows, and finds each tile's corner in its own.

A window is one descriptor for all the tiles of R rows and C columns that have the same stride. Its
axes are (2**31 - 1, R, C), its strides (16 bytes, the row stride, 1), and its base lies a tile before
the array. So any aligned offset under 32 GiB is a place on the first axis. A tile of which only the
first h rows are live starts at row R - h, and its other rows fall outside the window: TMA neither
reads nor writes them. Live rows from l on start at row -l. Columns go the same way.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from functools import reduce
from typing import Any

from layoutc.analysis.affine.algebra import Polynomial, lane
from layoutc.analysis.affine.alignment import Alignment
from layoutc.analysis.affine.guarded_forms import Conjunction
from layoutc.analysis.affine.windows import TileAccess
from layoutc.analysis.control_flow import is_available_at
from layoutc.dialects import arith, tt
from layoutc.ir import AnyValue, Builder, DescriptorType, Op, PointerType
from layoutc.ir.types import I32, I64
from layoutc.layouts import NvmmaShared
from layoutc.rewrite.code_motion import hoist_invariants
from layoutc.rewrite.common_subexpressions import eliminate_common_subexpressions
from layoutc.rewrite.elements import Elements
from layoutc.rewrite.rematerialize import rematerialize
from layoutc.rewrite.scalars import Scalar, Scalars
from layoutc.rewrite.window_branches import branch_around
from layoutc.target import TMA_STRIDE_LIMIT, TMA_UNIT, TritonVersion

_STEPS = (1 << 31) - 1
_Span = tuple[Scalar, Scalar]
"""The first live lane, and the one behind the last."""


class Windows:
    def __init__(self, version: TritonVersion, alignment: Alignment) -> None:
        self._version, self._alignment = version, alignment
        self._elements = Elements(lambda value: Builder.after(value.op or value.block.terminator))

    def open(self, function: tt.Func, tiles: list[TileAccess]) -> None:
        """Tiles of one array, shape and stride come to share their window."""
        divisors = [self._alignment.run(tile.origin).divisor for tile in tiles]
        old = set(function.walk())
        corners = [
            _Corner(tile, self._first_elements(tile), divisor >= TMA_UNIT, self._version)
            for tile, divisor in zip(tiles, divisors, strict=True)
        ]
        for tile, corner in zip(tiles, corners, strict=True):
            branch_around(
                tile.op, corner.window, corner.indices, corner.fits, tile.column_axis, self._version
            )
        for block in function.regions[0].blocks:
            eliminate_common_subexpressions(block, lambda op: op not in old)

    def _first_elements(self, tile: TileAccess) -> dict[AnyValue, AnyValue]:
        """The scalar for each value that the tile's forms speak of."""
        parts = tile.mask, tile.on_all, tile.on_live
        forms = [tile.stride, *(slack for part in parts for slack in part.slacks)]
        values = [tile.op.pointer, *(flag for part in parts for flag in part.flags)]
        values += [atom.value for form in forms for atom in form.atoms if atom.value]
        # A store's bounds may be computed only after the load.
        copies = rematerialize(
            values, Builder.before(tile.op), lambda value: not is_available_at(value, tile.op)
        )
        return {value: self._elements.at(copies.get(value, value)) for value in values}


class _Corner:
    """Writes, in front of an access, the window, the indices into it, and the test."""

    def __init__(
        self,
        tile: TileAccess,
        scalars: dict[AnyValue, AnyValue],
        has_aligned_origin: bool,
        version: TritonVersion,
    ) -> None:
        self._tile, self._scalars = tile, scalars
        self._do = do = Scalars(Builder.before(tile.op))
        self._tests: list[AnyValue] = []
        size, start = tile.element_bytes, tile.op.previous
        pitch = self._pitch()
        base = self._base(pitch, has_aligned_origin)
        self.window = self._window(base, pitch, version)
        base_address = do(do.builder.value(tt.PtrToInt, I64, source=base))
        hoist_invariants(_ops_between(start, tile.op))

        spans = [self._live(axis) for axis in (0, 1)]
        self._require(tile.on_all, [do(length - 1) for length in tile.block.shape])
        self._require(tile.on_live, [(end - 1).at_least(0) for _, end in spans])
        row, column = (self._start(a, *spans[a]) for a in (1 - tile.column_axis, tile.column_axis))
        address = do(do.builder.value(tt.PtrToInt, I64, source=scalars[tile.op.pointer]))
        distance = address - base_address - (row * pitch + column) * size
        self._tests.append(do.test(distance, "ult", _STEPS * TMA_UNIT))
        self._require_whole_units(column * size)
        self._require_whole_units(distance)
        step = do(do.builder.value(arith.ShRSI, lhs=distance.to(), rhs=do(4).to()))
        self.indices = [index.to(I32) for index in (step, row, column)]
        self.fits = reduce(do.both, self._tests)

    def _evaluate(self, form: Polynomial) -> Scalar:
        return self._do.evaluate(form, self._scalars)

    def _require_whole_units(self, bytes_: Scalar) -> None:
        self._tests.append(self._do.test(bytes_ & TMA_UNIT - 1, "eq", 0))

    def _pitch(self) -> Scalar:
        """The stride, or where TMA cannot take that, one that it can."""
        do, size = self._do, self._tile.element_bytes
        stride = self._evaluate(self._tile.stride)
        self._tests.append(do.test(stride - 1, "ult", TMA_STRIDE_LIMIT // size - 1))
        self._require_whole_units(stride * size)
        return do.choose(reduce(do.both, self._tests), stride, TMA_UNIT)

    def _base(self, pitch: Scalar, is_aligned: bool) -> AnyValue:
        tile, do = self._tile, self._do
        origin, (rows, columns) = tile.origin, tile.shape
        if origin.type is not (type_ := PointerType(tile.block.element)):
            origin = do.builder.value(tt.Bitcast, type_, source=origin)
        back = pitch * rows + columns
        if not is_aligned:
            address = do(do.builder.value(tt.PtrToInt, I64, source=origin))
            back += (address & TMA_UNIT - 1) // tile.element_bytes
        return do.builder.value(tt.AddPtr, pointer=origin, offset=(do(0) - back).to())

    def _window(self, base: AnyValue, pitch: Scalar, version: TritonVersion) -> AnyValue:
        tile, do = self._tile, self._do
        type_ = DescriptorType((1, *tile.shape), tile.block.element, wrapped=version < (3, 8))
        if tile.block.encoding is not None:
            encoding = NvmmaShared.widest_for(tile.shape, tile.block.element.bits)
            type_ = replace(type_, encoding=encoding.with_rank(3))
        strides = do(TMA_UNIT // tile.element_bytes), pitch, do(1)
        fields: dict[str, Any] = {
            "shape": [do(extent).to(I32) for extent in (_STEPS, *tile.shape)],
            "strides": [stride.to() for stride in strides],
        }
        name = tile.origin.name if (tile.origin.name or "0")[0].isalpha() else "window"
        return do.builder.value(tt.MakeDescriptor, type_, base=base, name=name, **fields)

    def _live(self, axis: int) -> _Span:
        """A condition on the whole tile leaves it no rows."""
        tile, do = self._tile, self._do
        length, holds_all = tile.block.shape[axis], axis != tile.column_axis
        first, end = do(0), do(length)
        conditions = [self._scalars[flag] for flag in tile.mask.flags] if holds_all else []
        for slack in tile.mask.slacks:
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
        return first.at_most(length), end.at_least(0)

    def _start(self, axis: int, first: Scalar, end: Scalar) -> Scalar:
        do, length = self._do, self._tile.block.shape[axis]
        behind = do(length) - end
        if first.known == 0:
            return behind
        # One start cannot hide lanes at both ends, and a store's cannot be negative.
        is_load = isinstance(self._tile.op, tt.Load)
        self._tests.append(do.test(first.at_most(behind) if is_load else first, "eq", 0))
        return behind - first

    def _require(self, conjunction: Conjunction, last: list[Scalar]) -> None:
        """That it is true on the box of lanes up to `last`. A linear form is least in a corner."""
        self._tests += [self._scalars[flag] for flag in dict.fromkeys(conjunction.flags)]
        for slack in dict.fromkeys(conjunction.slacks):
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
