"""Holds the prediction for one pair against what Triton emits."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from layoutc.bridge.compat import installed_version
from layoutc.bridge.isolation import isolated
from layoutc.layouts import DotOperand, RegisterEncoding, Slice
from layoutc.layouts.chips import known_banks
from layoutc.layouts.conversions import Conversion, conversion
from layoutc.target import TRITON_3_6, TRITON_3_8, Banks, amd_chip_of
from tools.conversions import emitted
from tools.conversions.addresses import counted_ways
from tools.conversions.compat import Compiled
from tools.conversions.pairs import ELEMENTS, Pair

_MASK = "where LLVM splits the load of a mask"
_SPLIT = "where Triton divides by CTAs that hold copies"
_IN_TWO_STEPS = "where Triton converts in two steps, to fit"


class Comparison(NamedTuple):
    quantity: str
    ours: object
    tritons: object
    excuse: str = ""
    """A known cause for which the two may differ. docs/conversions.md explains each."""

    @property
    def outcome(self) -> str:
        return "agree" if self.ours == self.tritons else self.excuse or "differ"

    @property
    def is_fault(self) -> bool:
        return self.outcome == "differ"


def judged(pair: Pair, target: str) -> tuple[str, list[Comparison]]:
    """The kind that is predicted, and each quantity beside Triton's."""
    version, banks = installed_version(), known_banks(target)
    source, result = (each.layout(pair.shape, version) for each in (pair.source, pair.result))
    ours = conversion(source, result, ELEMENTS[pair.element], version, banks=banks)
    if version < TRITON_3_8 and source["block"] != result["block"]:
        said = "refused" if "cannot compile" in ours.reason else ours.kind
        return said, [Comparison("kind", said, _refusal(pair, target))]
    code, chip = emitted.compiled(pair, target), amd_chip_of(target)
    comparisons = list(_comparisons(pair, ours, code, banks))
    if version == TRITON_3_6 and chip and ours.scratch_bytes > chip.shared_bytes:
        comparisons[1:] = [each._replace(excuse=_IN_TWO_STEPS) for each in comparisons[1:]]
    return ours.kind, comparisons


def _refusal(pair: Pair, target: str) -> str:
    """In a child process, as Triton prints pages when it fails."""
    try:
        return emitted.kind(isolated(lambda: emitted.compiled(pair, target)))
    except RuntimeError:
        return "refused"


def _comparisons(
    pair: Pair, ours: Conversion, code: Compiled, banks: Banks
) -> Iterator[Comparison]:
    kind = "trivial" if ours.kind in ("nothing", "registers") else ours.kind
    yield Comparison("kind", kind, emitted.kind(code))
    if ours.kind == "shuffles" and code.ptx:  # AMD's chips have several instructions for that.
        yield Comparison("shuffles", ours.shuffles, emitted.shuffles(code))
    if not (ours.store and ours.load and code.shared_bytes):
        return
    excuse = _SPLIT if _has_idle_split(pair) and code.shared_bytes < ours.scratch_bytes else ""
    yield Comparison("bytes of scratch", ours.scratch_bytes, code.shared_bytes, excuse)
    for name, access, is_store in ("store", ours.store, True), ("load", ours.load, False):
        expected = {(access.instruction, access.vector_bytes): access.instructions}
        found = dict(emitted.instructions(code, is_store))
        excuse = _MASK if code.ptx and pair.element == "i1" and not is_store else ""
        yield Comparison(f"{name}s", expected, found, excuse)
        if is_store or not ours.crosses_ctas:
            ways = counted_ways(code.lowered, access, is_store, banks)
            yield Comparison(f"conflicts of the {name}", access.ways, ways)


def _has_idle_split(pair: Pair) -> bool:
    """Whether the source's encoding splits among more CTAs than hold different elements."""
    root: RegisterEncoding = pair.source
    while isinstance(root, Slice | DotOperand):
        root = root.base
    splits = sum(map(any, getattr(root, "cluster", ())))
    return splits > sum(map(bool, pair.source.layout(pair.shape)["block"]))
