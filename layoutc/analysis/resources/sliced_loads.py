"""Conversions that go when Triton loads the halves of an accumulator one by one.

    %sum = ttng.tmem_load %accumulator                   %left = ttng.tmem_load %left_columns
    %pairs = tt.trans (tt.reshape %sum)           =>     %right = ttng.tmem_load %right_columns
    %left, %right = tt.split (ttg.convert_layout %pairs)

Each half then keeps the layout of its load, for as long as the ops that take it accept any.
"""

from __future__ import annotations

from layoutc.analysis.dataflow import unconverted
from layoutc.analysis.slices import backward_slice, reachable, users_through
from layoutc.dialects import arith, tt, ttg, ttng
from layoutc.ir import AnyValue, Op, TensorType
from layoutc.layouts import LinearLayout
from layoutc.layouts.conversions import conversion
from layoutc.layouts.linear import log2
from layoutc.target import WARP_GROUP, TritonVersion

_ROWS, _FEWEST_COLUMNS = 128, 8
_MOVES = ttg.ConvertLayout | tt.Reshape | tt.Trans
_KEEPS_LAYOUT = arith.Elementwise | _MOVES | tt.Split
_TAKES_ANY_LAYOUT = ttg.LocalAlloc | ttg.LocalStore | tt.DescriptorWrite | tt.DescriptorScatter


def bytes_after_slicing(convert: ttg.ConvertLayout, version: TritonVersion) -> int | None:
    """The scratch that the halves need in its place. None if the conversion stays."""
    users = users_through(convert.result, lambda op: isinstance(op, _MOVES))
    if not users or not all(isinstance(op, tt.Split) and _is_sliced(op) for op in users):
        return None
    halves = [half for split in users for half in split.results]
    derived = set(reachable(halves, _in_the_same_layout))
    needs = (_needs(op, value, version) for value in derived for op in value.uses)
    return max([*needs, *(load.bytes for load in _joined_with(derived))], default=0)


def _is_sliced(split: tt.Split) -> bool:
    """Whether it halves the columns of a load from tensor memory, or of such a half."""
    pairs = unconverted(split.source).op
    if not isinstance(pairs, tt.Trans) or pairs.order != (0, 2, 1):
        return False
    if not isinstance(halved := pairs.source.op, tt.Reshape):
        return False
    rows, _, columns = halved.result.type.shape
    if (
        rows != _ROWS
        or columns < _FEWEST_COLUMNS
        or halved.source.type.shape != (rows, 2 * columns)
    ):
        return False
    whole = unconverted(halved.source).op
    return isinstance(whole, ttng.TmemLoad) or (isinstance(whole, tt.Split) and _is_sliced(whole))


def _in_the_same_layout(value: AnyValue) -> list[AnyValue]:
    return [result for op in value.uses if isinstance(op, _KEEPS_LAYOUT) for result in op.results]


def _needs(user: Op, value: AnyValue, version: TritonVersion) -> int:
    """What it takes to hand a value, in the layout of a half, to one of its users."""
    tile = value.type
    assert isinstance(tile, TensorType)
    if isinstance(user, _KEEPS_LAYOUT | _TAKES_ANY_LAYOUT):
        return 0
    if isinstance(user, tt.Reduce):
        return tile.bytes // tile.shape[user.axis] * WARP_GROUP
    if isinstance(user, tt.Store) and len(tile.shape) == 2 and tile.shape[0] == _ROWS:
        stored = tile.layout(version)
        return conversion(_as_loaded(stored), stored, tile.element.bits, version).scratch_bytes
    return tile.bytes


def _as_loaded(stored: LinearLayout) -> LinearLayout:
    """Each thread has a row. Further groups of warps share the columns out."""
    columns, lanes, warps = stored.shape[1], len(stored["lane"]), len(stored["warp"])
    down = [columns << bit for bit in range(log2(_ROWS))]
    along = [1 << bit for bit in range(log2(columns))]
    own = max(len(along) - max(lanes + warps - len(down), 0), 0)
    threads = [*down, *along[own:], *[0] * warps]
    return stored.replacing(
        register=[*along[:own], *down[lanes + warps :]],
        lane=threads[:lanes],
        warp=threads[lanes : lanes + warps],
        block=[0] * len(stored["block"]),
    )


def _joined_with(derived: set[AnyValue]) -> list[TensorType]:
    """The sums and products of a half with a tile whose layout is fixed. One side is converted."""

    def is_free(value: AnyValue) -> bool:
        return value not in derived and isinstance(value.op, _KEEPS_LAYOUT)

    def is_fixed(value: AnyValue) -> bool:
        takes_any = _KEEPS_LAYOUT | arith.Constant | tt.Splat | tt.Broadcast | ttg.LocalLoad
        return isinstance(value.type, TensorType) and not isinstance(value.op, takes_any)

    joins = (v for v in derived if isinstance(v.op, arith.Elementwise))
    others = backward_slice((o for v in joins if v.op for o in v.op.operands), is_free)
    sizes = {v.type.size for v in others if isinstance(v.type, TensorType) and is_fixed(v)}
    return [v.type for v in derived if isinstance(v.type, TensorType) and v.type.size in sizes]
