"""Reads a load or a store through pointers as a strided tile, of which the mask leaves a rectangle.

`tiles.py` finds the whole matrix, for a descriptor that the host can make, and needs proof. This
finds only a stride, and leaves what it cannot prove to be tested when the kernel runs.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from math import prod

from layoutc.analysis.affine.algebra import Polynomial, lane
from layoutc.analysis.affine.alignment import Alignment
from layoutc.analysis.affine.guarded_forms import (
    NOT_BOUNDS,
    GuardedForms,
    NotLinear,
    Slacks,
    scalar_forms,
)
from layoutc.analysis.affine.polynomials import bits_of
from layoutc.analysis.affine.runs import Run
from layoutc.analysis.dataflow import shape_of
from layoutc.analysis.effects import origins_of
from layoutc.analysis.lane_spread import spread_of
from layoutc.analysis.slices import backward_slice
from layoutc.analysis.views import trace
from layoutc.dialects import arith, tt
from layoutc.dialects.tt.memory import loaded_from
from layoutc.ir import AnyValue, TensorType
from layoutc.target import TMA_UNIT

Access = tt.Load | tt.Store
_AXES = 0, 1


@dataclass(frozen=True)
class TileAccess:
    """A load or store that a window can move. In each form, a tensor stands for its first element."""

    op: Access
    block: TensorType
    column_axis: int
    """The one along which elements are adjacent in memory."""
    stride: Polynomial
    is_aligned: bool
    """Whether each row is known to start, and its mask to end, where TMA can."""
    is_doubtful: bool
    """Whether, with ordinary arguments, the tests may fail for tile after tile."""
    mask: Slacks
    """The bounds of the live rectangle. Each has at most one lane, with a constant factor."""
    on_all: Slacks
    """What must be true of the whole tile."""
    on_live: Slacks
    """What must be true of it up to the mask's last row and column."""

    @property
    def shape(self) -> tuple[int, int]:
        """Rows, then columns."""
        return self.block.shape[1 - self.column_axis], self.block.shape[self.column_axis]

    @property
    def element_bytes(self) -> int:
        return self.block.element.bits // 8


class TileReader:
    """Leaves the alignment of a loaded base or stride to a test, since that is likely to pass.

    If it `is_bold`, it does the same for a loaded offset, as in `a + tl.load(starts)`.
    `has_elements` tells whether the first elements of some tensors can be computed apart from them.
    """

    def __init__(self, is_bold: bool, has_elements: Callable[[list[AnyValue]], bool]) -> None:
        self._forms, self._alignment, self._is_bold = scalar_forms(), Alignment(), is_bold
        self._has_elements = has_elements

    def read(self, op: Access) -> TileAccess | str:
        """The tile, or why it is none."""
        block = loaded_from(op.pointer.type)
        if not isinstance(block, TensorType) or len(block.shape) != 2 or min(block.shape) == 1:
            return "it does not have two axes"
        if block.element.bits not in (8, 16, 32):
            return f"its elements are {block.element}"
        try:
            return self._read(op, block)
        except NotLinear as fault:
            return fault.reason

    def _read(self, op: Access, block: TensorType) -> TileAccess:
        address, unit = GuardedForms(self._forms, block.shape), 8 * TMA_UNIT // block.element.bits
        columns, stride = _orientation(address.lanes(op.pointer, _AXES))
        if block.shape[columns] < unit:
            raise NotLinear(f"its rows are shorter than {TMA_UNIT} bytes")
        is_aligned = self._alignment.vector_width(op, columns, unit) == unit
        is_doubtful = not _has_aligned_rows(op, columns, unit, self._alignment)
        if is_doubtful and not _has_aligned_rows(op, columns, unit, self._hopes(op, stride)):
            raise NotLinear(f"its rows are not known to start at multiples of {TMA_UNIT} bytes")

        mask, on_all = self._mask(op, stride)
        ends = ((slack + lane(columns) + 1).constant for slack in mask)
        if any(end and end < block.shape[columns] and end % unit for end in ends):
            raise NotLinear(f"its mask does not end its rows at a multiple of {TMA_UNIT} bytes")
        for axis in _AXES:
            if any(lane(axis) in slack.atoms for slack in address.expected):
                used = self._used_lanes(op, axis, stride)
                mask += used
                on_all += chain(*used.values())
                is_aligned &= not used or axis != columns
                is_doubtful |= not any(lane(axis) in slack.atoms for slack in mask)
        on_all += _within_bits(address, stride)
        return TileAccess(
            op, block, columns, stride, is_aligned, is_doubtful, mask, on_all, address.expected
        )

    def _hopes(self, op: Access, stride: Polynomial) -> Alignment:
        in_stride = backward_slice(atom.value for atom in stride.atoms if atom.value)
        sources = backward_slice([op.pointer]) if self._is_bold else in_stride
        loaded = (value for value in sources if isinstance(value.op, tt.Load))
        return _Hopeful({*loaded, *(v for v in origins_of(op.pointer) if v.op)}, set(in_stride))

    def _mask(self, op: Access, stride: Polynomial) -> tuple[Slacks, Slacks]:
        """The bounds that a window keeps, and what must be true of the whole tile."""
        forms = GuardedForms(self._forms, shape_of(op.pointer))
        try:
            slacks = forms.where(op.mask, _AXES) if op.mask else []
        except NotLinear:
            raise NotLinear(NOT_BOUNDS) from None
        if any(map(_is_diagonal, slacks)):
            raise NotLinear(NOT_BOUNDS)
        # TMA fills with zeros. A bound on the flat index cuts only the last tiles.
        has_zeros = isinstance(op, tt.Store) or not op.other or arith.is_zero(trace(op.other).tile)
        kept = list(filter(_bounds_one_axis, slacks)) if has_zeros else []
        tested = [slack for slack in slacks if slack not in kept]
        return kept, tested + forms.expected + _within_bits(forms, stride)

    def _used_lanes(self, op: Access, axis: int, stride: Polynomial) -> dict[Polynomial, Slacks]:
        """Zeros will do for wrapped or clamped rows, if every store that they reach masks them out.

        Gives those bounds, each with what must be true of the whole tile for it to be right.
        """
        spread = spread_of(op.result, axis) if isinstance(op, tt.Load) else None
        if spread is None or not spread.writes:
            return {}
        stores = [self._bounds(mask, along, axis, op, stride) for mask, along in spread.writes]
        used = {}
        for slack in (each for each in stores[0] if all(each in bounds for bounds in stores)):
            tests = list(dict.fromkeys(test for bounds in stores for test in bounds[slack]))
            values = [atom.value for each in (slack, *tests) for atom in each.atoms if atom.value]
            if self._has_elements(values) and spread.can_foresee(values):
                used[slack] = tests
        return used

    def _bounds(
        self, mask: AnyValue | None, along: int, axis: int, op: Access, stride: Polynomial
    ) -> dict[Polynomial, Slacks]:
        """The upper bounds that a mask sets along one of its axes, as bounds on an axis of the tile."""
        found: dict[Polynomial, Slacks] = {}
        for atom in self._forms[mask].atoms if mask else ():
            forms = GuardedForms(self._forms, shape_of(op.pointer))
            with suppress(NotLinear):
                if atom.value and atom.axes == (along,):
                    slacks = forms.where(atom.value, (axis,))
                    upper = (s for s in slacks if (s.slope(lane(axis)).constant or 0) < 0)
                    found |= dict.fromkeys(upper, forms.expected + _within_bits(forms, stride))
        return found


def _orientation(lanes: Polynomial) -> tuple[int, Polynomial]:
    """The axis along which elements are adjacent, and the stride along the other."""
    slopes = [lanes.slope(lane(axis)) for axis in _AXES]
    columns = next((axis for axis in (1, 0) if slopes[axis].constant == 1), None)
    if columns is None:
        raise NotLinear("neither its rows nor its columns are known to be adjacent in memory")
    stride = slopes[1 - columns]
    if stride.constant is not None and stride.constant <= 0:
        raise NotLinear(f"its stride is {stride}")
    return columns, stride


def _bounds_one_axis(slack: Polynomial) -> bool:
    return len(slack.lanes) < 2 and all(slack.slope(a).constant is not None for a in slack.lanes)


def _is_diagonal(slack: Polynomial) -> bool:
    """As a causal mask is, which cuts tile after tile."""
    return prod(slack.slope(lane(axis)).constant or 0 for axis in _AXES) < 0


def _within_bits(forms: GuardedForms, stride: Polynomial) -> Slacks:
    """A first element is within the bits of its type, so only the end to which it moves needs a test."""
    slacks = []
    for number, bits in forms.ranges.items():
        half = Polynomial.of(1 << bits - 1)
        starts = number.at_first_lane.atoms
        is_typed = starts and all(atom.value and bits_of(atom.value) <= bits for atom in starts)
        for slack in half - 1 - number, half + number:
            slopes = [slack.slope(atom) for atom in slack.lanes]
            grows = all(slope == stride or (slope.constant or -1) > 0 for slope in slopes)
            slacks += [] if is_typed and grows else [slack]
    return slacks


def _has_aligned_rows(op: Access, axis: int, unit: int, alignment: Alignment) -> bool:
    run = alignment.run(op.pointer, axis, unit)
    return run.stride == 1 and run.divisor >= TMA_UNIT


class _Hopeful(Alignment):
    """What is likely, and so worth a test. A base or a stride from memory is mostly aligned.

    Of an argument, Triton tells only whether 16 divides it. If that does, so mostly does 64.
    """

    def __init__(self, aligned: set[AnyValue], in_stride: set[AnyValue]) -> None:
        super().__init__()
        self._aligned, self._in_stride = aligned, in_stride

    def _with_hints(self, run: Run, value: AnyValue, axis: int | None, width: int) -> Run:
        run = super()._with_hints(run, value, axis, width)
        is_round = value.op is None and run.divisor == TMA_UNIT and value in self._in_stride
        divisor = 4 * TMA_UNIT if is_round else TMA_UNIT if value in self._aligned else 1
        return run._replace(divisor=max(run.divisor, divisor))
