"""Where a store by TMA was measured to be slower, so that a launcher does not take it unasked."""

from __future__ import annotations

from layoutc.analysis.affine.polynomials import Polynomials
from layoutc.analysis.affine.tiles import Tile
from layoutc.analysis.dataflow import shape_of
from layoutc.analysis.kernel import loops_around
from layoutc.dialects import tt
from layoutc.dialects.launch import read_plan
from layoutc.errors import counted
from layoutc.heuristics import PROGRAMS_THAT_FILL_AN_SM, SHORT_LOOP_TRIPS
from layoutc.ir import Module, Op
from layoutc.ir.types import element_of

from ..scheduling.loop_splitting import static_extent
from ..scheduling.scheduling_pass import Obstacle, multiprocessors

_STORED_AS_MATRICES = 16
"""Numbers of these bits alone reach shared memory by `stmatrix`."""


def check_gain(
    module: Module, function: tt.Func, tile: Tile, store: tt.Store, dots: list[Op], neighbours: int
) -> None:
    if not {*tile.sources} <= {*function.arguments}:
        raise Obstacle("each program would make its own descriptor, which costs more than it saves")
    if _slows_the_loads(store, function):
        return
    is_streamed = bool(read_plan(module).launches)  # Its loop is long, though no longer static.
    bits = element_of(store.value.type).bits
    if bits != _STORED_AS_MATRICES and not (is_streamed or _are_long(dots)):
        raise Obstacle(
            f"a tile of {bits}-bit numbers leaves more slowly by TMA, and the loop is not known to make "
            f"over {SHORT_LOOP_TRIPS} trips (use bind-args, or force)"
        )
    if loops_around(store):  # The next tile hides the wait.
        return
    sms, unhidden = multiprocessors(module, None), "nothing hides the wait for the copy (use force)"
    if not neighbours:
        raise Obstacle(f"an SM holds one program, so {unhidden}")
    if module.programs is not None and module.programs < PROGRAMS_THAT_FILL_AN_SM * sms:
        raise Obstacle(f"with {counted(module.programs, 'program')} on {sms} SMs, {unhidden}")


def _slows_the_loads(store: tt.Store, function: tt.Func) -> bool:
    """Triton gives tiles of one shape the layout of the narrowest, which does not coalesce the rest."""
    bits = element_of(store.value.type).bits
    return any(
        shape_of(load.result) == shape_of(store.value) and element_of(load.result.type).bits > bits
        for load in function.find(tt.Load)
        if loops_around(load)
    )


def _are_long(dots: list[Op]) -> bool:
    polynomials = Polynomials()
    extents = [static_extent(loop, polynomials) for dot in dots for loop in loops_around(dot)[:1]]
    return bool(extents) and all(e and e[0] > SHORT_LOOP_TRIPS * e[1] for e in extents)
