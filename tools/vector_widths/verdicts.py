"""Says how a width of ours stands to Triton's, and to the actual values where those are known."""

from __future__ import annotations

import layoutc
from layoutc.bridge.compat import installed_version
from layoutc.dialects import arith, tt
from tools.vector_widths.emitted import Width, finished, widths
from tools.vector_widths.expressions import Probe, draw

EQUAL, WIDER, NARROWER = "equal", "wider", "narrower"
TRITON_WRONG, BOTH_WRONG, WRONG = "narrower where Triton is wrong", "as wrong as Triton", "wrong"
OVERRATED = "where Triton finds less than we predict"
CRASHED = "crashed"
FAULTS = (NARROWER, WRONG, OVERRATED, CRASHED)


def verdict_on(width: Width, probe: Probe | None = None) -> str:
    if width.predicted > width.tritons:
        return OVERRATED
    if probe and not probe.bears(width.ours):
        return WRONG if width.ours > width.tritons else BOTH_WRONG
    if width.ours < width.tritons:
        return TRITON_WRONG if probe and not probe.bears(width.tritons) else NARROWER
    return EQUAL if width.ours == width.tritons else WIDER


def drawn_verdicts(seed: int, negative_remainders: bool = False) -> dict[int, str]:
    """By the number of the store, which is what it writes."""
    drawn = draw(seed, negative_remainders=negative_remainders)
    module = layoutc.parse(drawn.text, version=str(installed_version()))
    found = {}
    for width in widths(*finished(module)):
        if isinstance(width.access, tt.Store):
            number = int(arith.known_float(width.access.value) or 0)
            found[number] = verdict_on(width, drawn.probes[number])
    return found
