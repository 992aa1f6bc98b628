"""Reads a load or a store through pointers as a tile of which a box is live, for a window to move.

`tiles.py` finds the whole matrix, for a descriptor that the host can make, and needs proof. This
finds only a stride, and leaves what it cannot prove to be tested when the kernel runs.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from layoutc.analysis.affine.algebra import Polynomial, lane
from layoutc.analysis.affine.alignment import Alignment
from layoutc.analysis.affine.guarded_forms import NOT_BOUNDS, Conjunction, GuardedForms, NotLinear
from layoutc.analysis.affine.polynomials import Polynomials, bits_of
from layoutc.analysis.affine.runs import Run
from layoutc.analysis.control_flow import is_available_at
from layoutc.analysis.dataflow import shape_of
from layoutc.analysis.effects import is_global, origins_of
from layoutc.analysis.lane_spread import spread_of
from layoutc.analysis.slices import backward_slice
from layoutc.analysis.views import trace
from layoutc.dialects import arith, tt
from layoutc.dialects.tt.memory import loaded_from
from layoutc.ir import AnyValue, TensorType
from layoutc.target import TMA_UNIT

_AXES = 0, 1


@dataclass(frozen=True)
class TileAccess:
    """In each form, a tensor stands for its first element."""

    op: tt.Load | tt.Store
    block: TensorType
    column_axis: int
    """The one along which elements are adjacent in memory."""
    stride: Polynomial
    origin: AnyValue
    """A pointer that the tile is expected to lie behind, and that changes as seldom as can be."""
    mask: Conjunction
    """Each slack has at most one lane, with a constant factor."""
    on_all: Conjunction
    """What must be true of the whole tile."""
    on_live: Conjunction
    """What must be true of it up to the mask's last row and column."""

    @property
    def shape(self) -> tuple[int, int]:
        """Rows, then columns."""
        return self.block.shape[1 - self.column_axis], self.block.shape[self.column_axis]

    @property
    def element_bytes(self) -> int:
        return self.block.element.bits // 8


def tile_access(
    op: tt.Load | tt.Store, forms: Polynomials, alignment: Alignment
) -> TileAccess | str:
    """The tile, or why it is none. `forms` comes from `scalar_forms`."""
    block = loaded_from(op.pointer.type)
    if not isinstance(block, TensorType) or len(block.shape) != 2 or min(block.shape) == 1:
        return "it does not have two axes"
    if block.element.bits not in (8, 16, 32):
        return f"its elements are {block.element}"
    try:
        return _read(op, block, forms, alignment)
    except NotLinear as fault:
        return fault.reason


def _read(
    op: tt.Load | tt.Store, block: TensorType, forms: Polynomials, alignment: Alignment
) -> TileAccess:
    address, masks = GuardedForms(forms, block.shape), GuardedForms(forms, block.shape)
    lanes, unit = address.lanes(op.pointer, _AXES), 8 * TMA_UNIT // block.element.bits
    slopes = [lanes.slope(lane(axis)) for axis in _AXES]
    columns = next((axis for axis in (1, 0) if slopes[axis].constant == 1), None)
    if columns is None:
        raise NotLinear("neither its rows nor its columns are known to be adjacent in memory")
    stride = slopes[1 - columns]
    if block.shape[columns] < unit:
        raise NotLinear(f"its rows are shorter than {TMA_UNIT} bytes")
    if stride.constant is not None and stride.constant <= 0:
        raise NotLinear(f"its stride is {stride}")
    is_aligned = _has_aligned_rows(op, columns, unit, alignment)
    if not is_aligned and not _has_aligned_rows(op, columns, unit, _Hopeful(op, stride)):
        raise NotLinear(f"its rows are not known to start at multiples of {TMA_UNIT} bytes")

    mask = masks.conjunction(op.mask, _AXES) if op.mask else Conjunction([], [])
    if not all(map(_bounds_one_axis, mask.slacks)):
        raise NotLinear(NOT_BOUNDS)
    ends = ((slack + lane(columns) + 1).constant for slack in mask.slacks)
    if any(end and end < block.shape[columns] and end % unit for end in ends):
        raise NotLinear(f"its mask does not end its rows at a multiple of {TMA_UNIT} bytes")
    if isinstance(op, tt.Load) and op.other and not _is_zero(op.other):
        masks.expected.join(mask)  # TMA fills with zeros.
        mask = Conjunction([], [])
    on_all = Conjunction([], [])
    for axis in _AXES if isinstance(op, tt.Load) else ():
        if any(lane(axis) in slack.atoms for slack in address.expected.slacks):
            _hide_unused(op, axis, forms, mask, on_all, stride)
    on_all.join(masks.expected)
    on_all.slacks.extend(_within_bits(masks, stride) + _within_bits(address, stride))
    origin = _origin(op, forms)
    return TileAccess(op, block, columns, stride, origin, mask, on_all, address.expected)


def _is_zero(other: AnyValue) -> bool:
    return arith.is_zero(trace(other).tile)


def _bounds_one_axis(slack: Polynomial) -> bool:
    return len(slack.lanes) < 2 and all(slack.slope(a).constant is not None for a in slack.lanes)


def _within_bits(forms: GuardedForms, stride: Polynomial) -> list[Polynomial]:
    """A first element is within the bits of its type, so only the end to which it moves needs a test."""
    slacks = []
    for number, bits in forms.ranges.items():
        half = Polynomial.of(1 << bits - 1)
        is_typed = all(a.value and bits_of(a.value) <= bits for a in number.at_first_lane.atoms)
        for slack in half - 1 - number, half + number:
            slopes = [slack.slope(atom) for atom in slack.lanes]
            grows = all(slope == stride or (slope.constant or -1) > 0 for slope in slopes)
            slacks += [] if is_typed and grows else [slack]
    return slacks


def _has_aligned_rows(op: tt.Load | tt.Store, axis: int, unit: int, alignment: Alignment) -> bool:
    run = alignment.run(op.pointer, axis, unit)
    return run.stride == 1 and run.divisor >= TMA_UNIT


class _Hopeful(Alignment):
    """Triton tells which arguments are aligned. A base or a stride from memory mostly is."""

    def __init__(self, op: tt.Load | tt.Store, stride: Polynomial) -> None:
        super().__init__()
        behind = backward_slice(atom.value for atom in stride.atoms if atom.value)
        self._aligned = {value for value in behind if isinstance(value.op, tt.Load)}
        self._aligned.update(value for value in origins_of(op.pointer) if value.op)

    def _with_hints(self, run: Run, value: AnyValue, axis: int | None, width: int) -> Run:
        run = super()._with_hints(run, value, axis, width)
        return run._replace(divisor=max(run.divisor, TMA_UNIT)) if value in self._aligned else run


def _hide_unused(
    load: tt.Load | tt.Store,
    axis: int,
    forms: Polynomials,
    mask: Conjunction,
    on_all: Conjunction,
    stride: Polynomial,
) -> None:
    """Zeros will do for wrapped or clamped rows, if every store that they reach masks them out."""
    spread = spread_of(load.results[0], axis)
    if spread is None:
        return
    common: dict[Polynomial, GuardedForms] | None = None
    for store, along in spread.stores:
        bounds: dict[Polynomial, GuardedForms] = {}
        for atom in forms[store.mask].atoms if store.mask else ():
            own = GuardedForms(forms, shape_of(load.pointer))
            with suppress(NotLinear):
                if atom.value and atom.axes == (along,):
                    bounds |= dict.fromkeys(own.conjunction(atom.value, (axis,)).slacks, own)
        common = bounds if common is None else {s: o for s, o in bounds.items() if s in common}
    for slack, own in (common or {}).items():
        tests = [*own.expected.slacks, *_within_bits(own, stride)]
        values = [atom.value for each in (slack, *tests) for atom in each.atoms if atom.value]
        is_upper = (slack.slope(lane(axis)).constant or 0) < 0
        if is_upper and not own.expected.flags and spread.can_foresee(values):
            mask.slacks.append(slack)
            on_all.slacks.extend(tests)


def _origin(op: tt.Load | tt.Store, forms: Polynomials) -> AnyValue:
    origins = origins_of(op.pointer)
    if len(origins) == 1 and is_available_at(origins[0], op):
        return origins[0]
    values = (atom.value for atom in forms[op.pointer].atoms if atom.value)
    return next(filter(is_global, values))
