"""What Triton's `convert_layout` costs, from the two maps alone."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache
from operator import xor
from typing import Literal

from layoutc.errors import LayoutError, counted
from layoutc.layouts.banks import BANK_BITS, Access, access
from layoutc.layouts.chips import check_lanes
from layoutc.layouts.linear import LinearLayout, Span, is_power_of_two, log2, spell_shape
from layoutc.layouts.registers import without_register_copies
from layoutc.layouts.shuffles import exchange
from layoutc.layouts.staging import Staging, staging
from layoutc.layouts.swizzling import synthesize
from layoutc.target import NVIDIA_BANKS, TRITON_3_8, TRITON_3_9, Banks, Target, TritonVersion

Kind = Literal["nothing", "registers", "shuffles", "shared"]

_THREADS = {"lane": "lane", "warp": "warp", "block": "CTA"}
_ABOVE_LANES = "warp", "block"
_MOST_TRADES = 1
"""With more, Triton takes shared memory to be faster than shuffles."""
_SHUFFLE_CYCLES = 4
"""A shuffle, and the three selects that choose what it sends and where the answer goes."""
_ROUND_CYCLES = 2 * (Target.synchronization_cycles + Target.shared_latency)
"""The load waits for the store, and the next store for the load."""


@dataclass(frozen=True)
class Conversion:
    kind: Kind
    shuffles: int = 0
    """Of one thread."""
    scratch_bytes: int = 0
    """Of one CTA."""
    rounds: int = 0
    """How often the scratch is filled and read."""
    store: Access | None = None
    load: Access | None = None
    """Like `store`, for all the rounds together."""
    cycles: int = 0
    """A rough estimate for one warp, to rank conversions by."""
    reason: str = ""
    """Why it goes through shared memory."""
    forgone_shuffles: int = 0
    """How many would do it, where Triton goes through shared memory all the same."""
    crosses_ctas: bool = False

    def __str__(self) -> str:
        if self.kind == "nothing":
            return "nothing: every element is already in its register"
        if self.kind == "registers":
            return "a move within each thread"
        if self.kind == "shuffles":
            return f"{counted(self.shuffles, 'shuffle')} a thread, within each warp"
        return (
            f"a trip through {self.scratch_bytes} bytes of shared memory "
            f"in {counted(self.rounds, 'round')}, as {self.reason}; "
            f"it stores {self.store}, and loads {self.load}"
        )


@lru_cache(maxsize=1024)
def conversion(
    source: LinearLayout,
    result: LinearLayout,
    bits: int,
    version: TritonVersion,
    *,
    banks: Banks = NVIDIA_BANKS,
) -> Conversion:
    """The cost for elements so many bits wide. A pointer has 64, and a narrow element takes a byte."""
    _check(source, result, banks)
    bits = max(bits, 8)
    if source.columns == result.columns:
        return Conversion("nothing")
    source, result = without_register_copies(source), without_register_copies(result)
    if all(source[name] == result[name] for name in _THREADS):
        return Conversion("registers", cycles=_repackings(source, result, bits))
    reason, shuffles = _obstacle(source, result, bits, version)
    if not reason:
        return Conversion("shuffles", shuffles, cycles=shuffles * _SHUFFLE_CYCLES)
    if shuffles:
        reason += f" ({counted(shuffles, 'shuffle')} a thread would do)"
    trip = _trip(source, result, bits, version, banks)
    return replace(trip, reason=reason, forgone_shuffles=shuffles)


def _obstacle(
    source: LinearLayout, result: LinearLayout, bits: int, version: TritonVersion
) -> tuple[str, int]:
    """Why Triton takes no shuffles, if it does not, and how many would do, if any would."""
    if version < TRITON_3_8 and source["block"] != result["block"]:
        return f"the CTAs get other elements, which Triton {version} cannot compile", 0
    for level in reversed(_ABOVE_LANES):
        if _leaves(source, result, level):
            return f"elements go to other {_THREADS[level]}s", 0
    if not _has_single_bits(source, result):
        return "a basis has several bits", 0
    # These bits tell apart warps that all had the same elements.
    divided = {basis for name in _ABOVE_LANES for basis in result[name]}
    divided &= {*source["register"], *source["lane"]} - {0}
    kept = [basis for basis in source["register"] if basis not in divided]
    within = exchange(source.replacing(register=kept), result)
    shuffles = within.shuffles(bits)
    if divided and (version < TRITON_3_9 or len(kept) < len(source["register"])):
        return "Triton does not use the copy that each warp has", shuffles
    if within.trades > _MOST_TRADES:
        trades = f"lanes and registers trade {within.trades} bits of the index"
        return f"{trades}, and Triton shuffles for only one", shuffles
    return "", shuffles


def _leaves(source: LinearLayout, result: LinearLayout, level: str) -> bool:
    """Whether some warp or CTA needs an element that it does not have."""
    below = source.inputs[: source.inputs.index(level)]
    held = Span(basis for name in below for basis in source[name])
    needed = [basis for name in below for basis in result[name]]
    for name in source.inputs[len(below) :]:
        needed += map(xor, source[name], result[name])
    return any(held.solve(basis) is None for basis in needed)


def has_same_threads(source: LinearLayout, result: LinearLayout) -> bool:
    return all(source.size(name) == result.size(name) for name in _THREADS)


def _check(source: LinearLayout, result: LinearLayout, banks: Banks) -> None:
    if source.shape != result.shape:
        shapes = " to ".join(spell_shape(layout.shape) for layout in (source, result))
        raise LayoutError(f"a conversion cannot change the shape from {shapes}")
    if not has_same_threads(source, result):
        first, second = (
            ", ".join(counted(layout.size(name), noun) for name, noun in _THREADS.items())
            for layout in (source, result)
        )
        raise LayoutError(
            f"a conversion keeps its threads, but one layout has {first} and the other {second}"
        )
    check_lanes(source, banks)


def _has_single_bits(*layouts: LinearLayout) -> bool:
    """Whether each basis is zero or one bit of the index, and none comes twice."""
    each = ([*filter(None, layout.all_columns)] for layout in layouts)
    return all(all(map(is_power_of_two, bases)) and len({*bases}) == len(bases) for bases in each)


def _repackings(source: LinearLayout, result: LinearLayout, bits: int) -> int:
    """Whole registers only get new names. Narrow elements with new neighbours must be packed anew."""
    in_word = log2(max(1, BANK_BITS // bits))
    if source["register"][:in_word] == result["register"][:in_word]:
        return 0
    return max(1, result.size("register") >> in_word)


def _trip(
    source: LinearLayout, result: LinearLayout, bits: int, version: TritonVersion, banks: Banks
) -> Conversion:
    # Where Triton has a choice of bits it takes the lowest, and those of dimension 0 are lowest.
    source, result = (each.transpose(range(len(each.shape))[::-1]) for each in (source, result))
    if _has_single_bits(source, result):
        buffer = staging(source, result, bits, version, banks)
    else:  # An estimate: Triton refuses such a `linear`, or may abort on it.
        buffer = Staging(synthesize([source], [result], bits, banks=banks)["offset"], rounds=())
    columns = (*buffer.offsets, *buffer.rounds), source["block"]
    shared = LinearLayout(("offset", "block"), columns, source.outputs, source.shape)

    def copy(layout: LinearLayout, is_store: bool, has_matrices: bool) -> Access:
        """It is repeated for each round, and for each CTA that a thread reads from."""
        at_once = [b for b in layout["register"] if b not in (*buffer.rounds, *source["block"])]
        repeats = layout.size("register") >> len(at_once)
        chip = replace(banks, has_matrix_copies=has_matrices, transposes_loads=False)
        part = layout.replacing(register=at_once)
        one = access(part, shared, bits, is_store=is_store, banks=chip)
        return replace(one, instructions=repeats * one.instructions, passes=repeats * one.passes)

    store = copy(source, True, buffer.stores_matrices)
    load = copy(result, False, buffer.loads_matrices)
    size, rounds = bits // 8 << len(buffer.offsets), 1 << len(buffer.rounds)
    cycles = store.passes + load.passes + rounds * _ROUND_CYCLES
    crosses_ctas = _leaves(source, result, "block")
    return Conversion("shared", 0, size, rounds, store, load, cycles, crosses_ctas=crosses_ctas)
