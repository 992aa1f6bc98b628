"""What it costs to move a tensor between the layouts of two pictures, as lines of text."""

from __future__ import annotations

from contextlib import suppress

from layoutc.errors import LayoutError
from layoutc.layouts import RegisterEncoding, SharedEncoding
from layoutc.layouts.banks import access
from layoutc.layouts.chips import UNKNOWN_BANKS, check_cluster, check_lanes, is_wmma
from layoutc.layouts.conversions import conversion
from layoutc.layouts.named_swizzle import named_swizzle
from layoutc.render.gluon_code import gluon_code
from layoutc.render.picture import Picture

_WIDTHS = 4, 8, 16, 32, 64


def conversion_lines(first: Picture, second: Picture) -> list[str]:
    """One for two register layouts, and none for any others."""
    if not all(isinstance(each.encoding, RegisterEncoding) for each in (first, second)):
        return []
    if refusal := _refusal(first, second):
        return refusal
    bits = _bits(first, second)
    try:
        cost = conversion(first.layout, second.layout, bits, first.version, banks=first.banks)
    except LayoutError as error:
        return [f"no conversion on {first.target}: {error.message}"]
    return [f"conversion of {_setting(first, bits)}: {cost}"]


def cost_lines(first: Picture, second: Picture) -> list[str]:
    """With the best buffer between two register layouts, or the copies to and from a given one."""
    for registers, shared in (first, second), (second, first):
        if isinstance(registers.encoding, RegisterEncoding) and isinstance(
            shared.encoding, SharedEncoding
        ):
            return _refusal(registers, shared) or _copy_lines(registers, shared)
    lines = conversion_lines(first, second)
    if lines and not _refusal(first, second):
        with suppress(LayoutError):  # The conversion's line has said what does not fit.
            lines += _buffer_lines(first, second)
    return lines


def _refusal(first: Picture, second: Picture) -> list[str]:
    if is_wmma(first.encoding) or is_wmma(second.encoding):
        return [f"no cost: {UNKNOWN_BANKS}"]
    if (bits := _bits(first, second)) not in _WIDTHS:
        return [f"no cost: layoutc has no model of elements of {bits} bits"]
    return []


def _bits(first: Picture, second: Picture) -> int:
    return first.known_bits or second.bits


def _setting(picture: Picture, bits: int) -> str:
    return f"{bits}-bit elements on {picture.target}"


def _copy_lines(registers: Picture, shared: Picture) -> list[str]:
    try:
        check_lanes(registers.layout, registers.banks)
        check_cluster(registers.layout, shared.layout)
    except LayoutError as error:
        return [f"no copy on {registers.target}: {error.message}"]
    bits = _bits(registers, shared)
    return [f"copy of {_setting(shared, bits)}:", *_accesses(registers, registers, shared, bits)]


def _buffer_lines(writer: Picture, reader: Picture) -> list[str]:
    bits, version = max(_bits(writer, reader), 8), writer.version
    encoding = named_swizzle([writer.layout], [reader.layout], bits, version, writer.banks)
    shared = Picture(encoding.layout(writer.layout.shape, version), encoding, target=writer.target)
    return [
        "best buffer, if the first writes and the second reads:",
        f"  {encoding}",
        f"  {gluon_code(shared.layout, version)}",
        *_accesses(writer, reader, shared, bits),
    ]


def _accesses(writer: Picture, reader: Picture, shared: Picture, bits: int) -> list[str]:
    lines, padding, banks = [], shared.padding, shared.banks
    for name, registers, is_store in ("store", writer.layout, True), ("load", reader.layout, False):
        copy = access(
            registers, shared.layout, bits, is_store=is_store, padding=padding, banks=banks
        )
        counts = f"instructions: {copy.instructions}, passes: {copy.passes}"
        lines.append(f"  {name}: {copy} (a warp's {counts})")
    return lines
