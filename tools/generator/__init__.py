"""Writes random Triton kernels, each with its arguments and the way to launch it."""

from __future__ import annotations

from dataclasses import dataclass
from random import Random
from typing import Generic, Literal, TypeVar

from tools.generator.attention import Attention
from tools.generator.nests import Nests
from tools.generator.pointers.kernels import PointerAttention, PointerProduct
from tools.generator.pointers.program import PointerProgram
from tools.generator.products import Products
from tools.generator.program import Program, Traits, Values

_VALUES: dict[bool, list[Values]] = {
    False: ["integers", "integers", "special"],
    True: ["normal", "normal", "huge", "special"],
}
"""For products, and for attention."""
Loops = Literal["marked", "auto", "forced"]
_LOOPS: list[Loops] = ["auto", "marked", "forced"]
P = TypeVar("P", bound=Program)


@dataclass(frozen=True)
class Draw(Generic[P]):
    """A kernel for Hopper, and what to give `layoutc.jit_hook` for it."""

    program: P
    loops: Loops
    pipeline: str


def draw(seed: int, assembly: bool = True) -> Draw[Program]:
    """Most have no mark. The rest are forced, so that no cost model shields a fault."""
    random = Random(f"draw {seed}")
    is_nested = seed % 7 == 6
    is_attention = random.random() < 0.6 and not is_nested
    loops = random.choices(_LOOPS, [7, 1, 2] if is_attention else [4, 1, 5])[0]
    values = random.choice(_VALUES[is_attention])
    traits = Traits(loops != "auto", values, random.random() < 0.6, assembly)
    program = Program(Random(seed), traits)
    if is_attention:
        Attention(program)
    elif is_nested:
        Nests(program)
    else:
        Products(program, 90, seed)
    options = ""
    if loops == "forced" or (not is_attention and random.random() < 0.5):
        # So few multiprocessors that each program has several tiles to do.
        options = f"multiprocessors={random.choice([0, 1, 2])}"
        options += _consumers(seed) * (random.random() < 0.4)
    return _hooked(program, loops, f"warp-specialize{{{options}}}", seed)


def draw_pointers(seed: int, has_block_pointers: bool) -> Draw[PointerProgram]:
    """Half are forced, since the cost model sees little gain in tiles that compile so quickly."""
    random = Random(f"pointers {seed}")
    is_attention = random.random() < 0.45
    loops = random.choices(_LOOPS, [4, 1, 5])[0]
    traits = Traits(loops != "auto", "normal" if is_attention else "integers")
    program = PointerProgram(Random(seed), traits, has_block_pointers)
    (PointerAttention if is_attention else PointerProduct)(program)
    options = f"multiprocessors={random.choice([1, 2])}" * (random.random() < 0.5)
    options += _consumers(seed) * (loops == "forced" and random.random() < 0.2)
    # Named by the user, the pass takes stores and loads outside loops too.
    windows = "pointers-to-descriptors," * (random.random() < 0.25)
    return _hooked(program, loops, f"{windows}warp-specialize{{{options}}}", seed)


def _consumers(seed: int) -> str:
    """Most divide a tile's rows, and the others take turns over tiles."""
    return {0: " consumers=2 split=tiles", 1: " consumers=3"}.get(seed % 5, " consumers=2")


def _hooked(program: P, loops: Loops, passes: str, seed: int) -> Draw[P]:
    """Few such small kernels beat Triton's, so three in four unmarked ones need not."""
    if loops == "auto" and seed % 4:
        loops, passes = "forced", f"choose-loops{{unmarked=true baseline=false}},{passes}"
    elif loops == "auto":
        passes = f"merge-programs{{small-grids=true}},{passes}"
    return Draw(program, loops, f"optimize-scales,{passes}")
