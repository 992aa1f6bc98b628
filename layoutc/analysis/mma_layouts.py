"""Which shared-memory layouts the tensor core and `tcgen05.cp` can read."""

from __future__ import annotations

from itertools import pairwise

from layoutc.dialects import ttng
from layoutc.ir import IntegerType, Op
from layoutc.ir.types import ShapedType
from layoutc.layouts import LinearLayout, NvmmaShared, TensorMemoryScales, Verdict, compare
from layoutc.layouts.linear import is_power_of_two, log2, pack, spell_shape
from layoutc.layouts.recipe import Recipe

_READABLE = Verdict(True, "the hardware reads this layout in place")
_INSTRUCTION_ROWS = 256
_INSTRUCTION_DEPTH_BITS = 256


def readable_as(op: Op, operand: str, layout: LinearLayout) -> Verdict:
    """Whether an MMA can take one of its operands from a buffer with this layout."""
    if operand.endswith("scale"):
        return copyable_to_tensor_memory(layout)
    type_: ShapedType = getattr(op, operand).type
    bits = type_.element.bits
    depth = 1 if operand == "a" else 0
    if len(layout.shape) != 2:
        return Verdict(False, "the operand is not a matrix")
    if isinstance(op, ttng.ScaledMma):
        formats = {op.a_format, op.b_format}
        packed = getattr(op, f"{operand}_format") == "e2m1"
        if (packed and len(formats) > 1) != (0 in layout["offset"]):
            return Verdict(False, "4-bit operands are padded exactly when the other one is wider")
        if packed:
            # Which dimension holds the pairs is read off the layout, so it must not change.
            return _like_before(type_, layout, bits)
    transposable = bits == 16 or (
        bits == 8 and isinstance(op, ttng.QueuedMma) and not isinstance(type_.element, IntegerType)
    )
    return _readable_matrix(layout, bits, depth, (depth, 1 - depth) if transposable else (depth,))


def _like_before(type_: ShapedType, layout: LinearLayout, bits: int) -> Verdict:
    if not isinstance(type_.encoding, NvmmaShared):
        return Verdict(False, "the packing of the 4-bit operand is not known")
    contiguous = 0 if type_.encoding.transposed else 1
    return _readable_matrix(layout, bits, contiguous, (contiguous,))


def _readable_matrix(
    layout: LinearLayout, bits: int, depth: int, contiguous: tuple[int, ...]
) -> Verdict:
    """`depth` is the dimension that is summed over; `contiguous` those that may be innermost."""
    padded = 0 in layout["offset"]
    encodings = [
        encoding
        for dimension in contiguous
        for swizzle in (128, 64, 32)
        if (encoding := NvmmaShared(swizzle, dimension == 0, bits, padded)).row_elements
        <= layout.shape[dimension]
        and layout.shape[1 - dimension] >= 8
    ]
    if not encodings:
        return Verdict(False, f"{spell_shape(layout.shape)} is smaller than any swizzled tile")
    if any(_is_tiled_by(layout, encoding, depth) for encoding in encodings):
        return _READABLE
    return _first_misplaced(layout, [encoding.layout(layout.shape) for encoding in encodings])


def _is_tiled_by(layout: LinearLayout, encoding: NvmmaShared, depth: int) -> bool:
    """A matrix descriptor names one swizzled tile of 8 rows, and one stride for each dimension."""
    tile = (encoding.row_elements, 8)[:: 1 if encoding.transposed else -1]
    core = [pack(basis, layout.shape) for basis in encoding.layout(tile).bases["offset"]]
    offset = list(layout["offset"])
    rest = offset[len(core) :]
    if offset[: len(core)] != core or not all(map(is_power_of_two, rest)):
        return False
    for dimension, size in enumerate(layout.shape):
        reach = _INSTRUCTION_DEPTH_BITS // encoding.element_bits
        reach = min(size, reach if dimension == depth else _INSTRUCTION_ROWS)
        shift = log2(layout.shape[1]) if dimension == 0 else 0
        steps = [1 << bit + shift for bit in range(log2(tile[dimension]), log2(reach))]
        places = [rest.index(step) for step in steps if step in rest]  # Others tell CTAs apart.
        if any(second != first + 1 for first, second in pairwise(places)):
            return False
    return True


def copyable_to_tensor_memory(layout: LinearLayout) -> Verdict:
    """`tcgen05.cp` takes 32 rows of 16 bytes, in four groups of 8 rows at one stride."""
    rows, columns = layout.shape if len(layout.shape) == 2 else (0, 0)
    if rows < 128 or columns < 4:
        return Verdict(False, f"{spell_shape(layout.shape)} is smaller than a block of 128x4")
    if layout.is_injective() and all(map(is_power_of_two, layout["offset"])):
        route = TensorMemoryScales().layout(layout.shape).compose(layout.invert())
        in_order = route["col"][:4] + route["row"][:3] == (1, 2, 4, 8, 16, 32, 64)
        if in_order and route["row"][4] == 2 * route["row"][3]:
            return _READABLE
    usual = Recipe(["offset"], layout.shape, ())
    usual.take("offset", 1, 4)
    low_rows = usual.next_bits(0, 32)
    usual.take("offset", 0, 4)
    usual.columns["offset"] += low_rows
    usual.fill("offset", [1, 0])
    return _first_misplaced(layout, [usual.layout()])


def _first_misplaced(layout: LinearLayout, wanted: list[LinearLayout]) -> Verdict:
    """Explains a refusal against the readable layout that agrees longest with this one."""

    def agreement(other: LinearLayout) -> int:
        pairs = zip(layout["offset"], other["offset"], strict=False)
        return next((index for index, (a, b) in enumerate(pairs) if a != b), 0)

    witness = compare(layout, max(wanted, key=agreement)).witness
    if witness is None:
        return Verdict(False, "the buffer holds some elements twice")
    found, needed = witness.first["offset"], witness.second["offset"]
    return Verdict(False, f"element {witness.element} lies at offset {found}, not at {needed}")
