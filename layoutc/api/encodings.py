"""The functions of `import layoutc` that take encodings: their maps, costs, names and pictures."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, cast

from layoutc import layouts
from layoutc.dialects.reading import read_encoding
from layoutc.errors import LayoutError
from layoutc.layouts import Encoding, LinearLayout, Verdict, banks, chips
from layoutc.target import Banks, TritonVersion

if TYPE_CHECKING:
    from layoutc.layouts.conversions import Conversion
    from layoutc.render.page import Page


AnyEncoding = str | Encoding | Any
"""An encoding's text, an `Encoding`, a `LinearLayout` (ours or Triton's), or a Gluon layout."""


def _encoding(encoding: AnyEncoding) -> Encoding:
    if isinstance(encoding, str):
        return read_encoding(encoding)
    if isinstance(encoding, Encoding):
        return encoding
    if isinstance(encoding, LinearLayout) or hasattr(encoding, "out_dims"):
        from layoutc.layouts.naming import spelled_out

        return spelled_out(_linear(encoding))
    return from_gluon(encoding)


def _linear(layout: Any) -> LinearLayout:
    return layout if isinstance(layout, LinearLayout) else from_triton(layout)


def _width(element_bits: int) -> int:
    if element_bits not in (4, 8, 16, 32, 64):
        raise LayoutError(f"an element is 4, 8, 16, 32 or 64 bits wide, not {element_bits!r}")
    return int(element_bits)


def _stored_width(element_bits: int) -> int:
    """Triton gives an element of a mask a whole byte."""
    return 8 if element_bits == 1 else _width(element_bits)


def layout(encoding: AnyEncoding, shape: Sequence[int], *, version: str = "3.9") -> LinearLayout:
    """The linear map that an encoding names, for a tensor of this shape."""
    return _encoding(encoding).layout(shape, TritonVersion.parse(version))


def equivalent(
    a: AnyEncoding, b: AnyEncoding, shape: Sequence[int], *, version: str = "3.9"
) -> Verdict:
    """Whether two encodings keep every element in the same place; if not, a witness."""
    return layouts.equivalent(_encoding(a), _encoding(b), shape, TritonVersion.parse(version))


def can_share(
    a: AnyEncoding, b: AnyEncoding, shape: Sequence[int], *, version: str = "3.9"
) -> Verdict:
    """Whether one buffer can serve as both encodings, and the alignment that it then needs."""
    return layouts.can_share(_encoding(a), _encoding(b), shape, TritonVersion.parse(version))


def bank_conflicts(
    registers: AnyEncoding,
    shared: AnyEncoding,
    shape: Sequence[int],
    element_bits: int,
    *,
    version: str = "3.9",
    target: str | None = None,
) -> int:
    """How many extra passes a plain copy between the two takes, as Triton counts them."""
    first, second = _encoding(registers), _encoding(shared)
    if not isinstance(first, layouts.RegisterEncoding) or not isinstance(
        second, layouts.SharedEncoding
    ):
        raise LayoutError("bank conflicts are between a register encoding and a shared one")
    maps = [layout(encoding, shape, version=version) for encoding in (first, second)]
    chip = _banks(target, [first, second], maps)
    if target is not None:
        chips.check_lanes(maps[0], chip)
    return banks.bank_conflicts(maps[0], maps[1], _width(element_bits), second.padding, chip)


def _banks(target: str | None, encodings: list[Encoding], maps: list[LinearLayout]) -> Banks:
    return chips.known_banks(chips.implied_target(encodings, maps) if target is None else target)


def _in_registers(given: AnyEncoding | Sequence[AnyEncoding]) -> list[Encoding]:
    encodings = list(map(_encoding, given if isinstance(given, list | tuple) else [given]))
    for encoding in encodings:
        if not isinstance(encoding, layouts.RegisterEncoding):
            raise LayoutError(f"expected a register encoding, not one for {encoding.memory}")
        if chips.is_wmma(encoding):
            raise LayoutError(chips.UNKNOWN_BANKS)
    return encodings


def conversion_cost(
    a: AnyEncoding,
    b: AnyEncoding,
    shape: Sequence[int],
    element_bits: int,
    *,
    version: str = "3.9",
    target: str | None = None,
) -> Conversion:
    """What Triton's `convert_layout` from `a` to `b` costs. A mask has 1 bit, and a pointer 64.

    `target` is a chip such as `sm_100` or `gfx950`; by default, one that fits the encodings.
    """
    from layoutc.layouts.conversions import conversion

    encodings = _in_registers([a, b])
    maps = [layout(encoding, shape, version=version) for encoding in encodings]
    bits, chip = _stored_width(element_bits), _banks(target, encodings, maps)
    return conversion(maps[0], maps[1], bits, TritonVersion.parse(version), banks=chip)


def best_swizzle(
    writers: AnyEncoding | Sequence[AnyEncoding],
    readers: AnyEncoding | Sequence[AnyEncoding],
    shape: Sequence[int],
    element_bits: int,
    *,
    version: str = "3.9",
    target: str | None = None,
) -> Encoding:
    """The shared encoding that these register layouts store to and load from at the least cost."""
    from layoutc.layouts.named_swizzle import named_swizzle

    storing, loading = _in_registers(writers), _in_registers(readers)
    maps = [layout(encoding, shape, version=version) for encoding in storing + loading]
    bits, chip = _stored_width(element_bits), _banks(target, storing + loading, maps)
    stores, loads = maps[: len(storing)], maps[len(storing) :]
    return named_swizzle(stores, loads, bits, TritonVersion.parse(version), chip)


def simplest_encoding(
    layout: LinearLayout, element_bits: int | None = None, *, version: str = "3.9"
) -> Encoding:
    """A named encoding with this map if there is one, else its bases spelled out."""
    from layoutc.layouts.naming import names_of, spelled_out

    layout, bits = _linear(layout), element_bits and _width(element_bits)
    return (names_of(layout, bits, TritonVersion.parse(version)) or [spelled_out(layout)])[0]


def show(
    encoding: AnyEncoding,
    shape: Sequence[int],
    beside: AnyEncoding | None = None,
    *,
    element_bits: int | None = None,
    version: str = "3.9",
    target: str | None = None,
) -> Page:
    """A page with one layout, or two side by side. A notebook displays it; `.html` is its text."""
    from layoutc.render.page import Page
    from layoutc.render.picture import Picture

    known, bits = TritonVersion.parse(version), element_bits and _width(element_bits)
    encodings = [_encoding(encoding)] + ([] if beside is None else [_encoding(beside)])
    maps = [encoding.layout(shape, known) for encoding in encodings]
    chip = chips.implied_target(encodings, maps) if target is None else target
    chips.known_banks(chip)
    return Page([Picture(m, e, bits, known, chip) for m, e in zip(maps, encodings, strict=True)])


def to_triton(layout: LinearLayout) -> Any:
    """The same map as a `triton.tools.LinearLayout`."""
    return _gluon().to_triton(layout)


def from_triton(layout: Any) -> LinearLayout:
    """The map of a `triton.tools.LinearLayout`."""
    return cast("LinearLayout", _gluon().from_triton(layout))


def to_gluon(encoding: AnyEncoding, shape: Sequence[int] | None = None) -> Any:
    """Gluon's layout object for an encoding; for a map, the one that lists its bases."""
    return _gluon().to_gluon(_encoding(encoding), shape)


def from_gluon(layout: Any) -> Encoding:
    """The encoding that one of Gluon's layout objects stands for."""
    return cast("Encoding", _gluon().from_gluon(layout))


def _gluon() -> Any:
    return import_module("layoutc.bridge.gluon")
