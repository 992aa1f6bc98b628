"""Conversions into and out of the layouts that the tensor core dictates."""

from __future__ import annotations

from layoutc.checks.finding import Cause
from layoutc.checks.moves import Move, encoding_of
from layoutc.dialects import tt, ttg, ttng
from layoutc.ir import AnyValue
from layoutc.layouts import DotOperand
from layoutc.target import FIRST_WITH_TMA, WARP_GROUP, WGMMA_ROWS

_HOPPER = 90


def _operand_index(value: AnyValue) -> int | None:
    encoding = encoding_of(value)
    return encoding.index if isinstance(encoding, DotOperand) else None


def gives_operand(move: Move) -> bool:
    return any(_operand_index(value) is not None for value in move.after)


def _splits_rows(move: Move) -> bool:
    """Whether a row of the source lies in several warps."""
    return any(basis[-1] for basis in move.layout(move.source).bases["warp"])


def stored_product(move: Move) -> Cause | None:
    """It has no cure if the product is combined with loaded tiles, or is used in other ways."""
    if not move.takers or not all(
        op.name.endswith(("tt.store", "buffer_store")) for op in move.takers
    ):
        return None
    if move.capability < FIRST_WITH_TMA:
        return Cause("coalescing", "this chip has no other way to store it in whole lines", True)
    if any(isinstance(op, tt.Load) for op in move.partners):
        return None
    store = move.takers[0]
    cure = (
        f"make the store{move.line_of(store)} through a tensor descriptor, which takes a dot's "
        "result as it lies (the tile's rows must be evenly spaced, at multiples of 16 bytes)"
    )
    return Cause("stored-product", cure, culprit=store)


def scan_of_product(move: Move) -> tt.Scan | None:
    """The conversion from a dot's result to a scan has the same cause as that of the scan's result."""
    for scan in (op for op in move.takers + move.makers if isinstance(op, tt.Scan)):
        inputs = Move(move.module, scan, scan.sources[0], scan.results[0]).makers
        conversions = (op for op in inputs if isinstance(op, ttg.ConvertLayout))
        if any(Move(move.module, op, op.source, op.result).dot_before for op in conversions):
            return scan
    return None


def scanned_product(move: Move) -> Cause | None:
    scan = scan_of_product(move)
    if scan is None:
        return None
    is_sum = [op.name for op in scan.body] == ["arith.addf", tt.ScanReturn.name]
    if not is_sum or scan.axis != 1 or len(move.tensor.shape) != 2:
        return None
    cure = (
        "a scan cannot take a dot's layout: if 16-bit terms are exact enough, replace the tl.cumsum"
        " by a tl.dot with a triangle of ones on its right"
    )
    return Cause("scanned-product", cure, culprit=scan)


def wide_operand(move: Move) -> Cause | None:
    """Only with 16 bits are a result's elements in the lanes where a left operand has them."""
    if _operand_index(move.result) != 0 or move.tensor.element.bits == 16 or _splits_rows(move):
        return None
    cure = "if 16 bits are exact enough, give the second dot tl.float16 or tl.bfloat16 operands"
    return Cause("operand-width", cure) if move.capability else None


def staged_product(move: Move) -> Cause | None:
    """A dot's result that goes through a buffer to be the next dot's operand."""
    if move.capability != _HOPPER or len(move.tensor.shape) != 2:
        return None
    (rows, columns), readers = move.tensor.shape, move.result.uses
    loaded = (op.result for op in readers if isinstance(op, ttg.LocalLoad))
    if 0 in map(_operand_index, loaded) and rows < WGMMA_ROWS and _splits_rows(move):
        cure = (
            f"with {rows} rows the warps divide the first dot's columns, and the second dot needs "
            f"whole rows: use {WGMMA_ROWS} rows and {WARP_GROUP} warps, or num_warps=1"
        )
        return Cause("few-rows", cure)
    dots = [op for op in readers if isinstance(op, ttng.WarpGroupDot) and op.b is move.result]
    if dots and columns >= WGMMA_ROWS:
        cure = (
            "only a left operand can stay in registers: compute the transposes of both products, "
            f"so that this is the left operand of the dot{move.line_of(dots[0])}"
        )
        return Cause("right-operand", cure)
    return None
