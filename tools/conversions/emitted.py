"""Compiles one conversion with plain Triton, and reads off what it has become."""

from __future__ import annotations

import re
from collections import Counter

from triton.backends.compiler import GPUTarget

from layoutc.target import capability_of
from tools.conversions import compat
from tools.conversions.pairs import ELEMENTS, Pair

_KERNEL = """
module attributes {{"ttg.num-ctas" = {ctas} : i32, "ttg.num-warps" = {warps} : i32,
    "ttg.threads-per-warp" = {chip.warp_size} : i32, ttg.target = "{chip.backend}:{chip.arch}"}} {{
  tt.func public @convert(%seed: i32) {{
    %seeds = tt.splat %seed : i32 -> {seeds}
    %x = tt.elementwise_inline_asm "" {{constraints = "={element},{seed}",
        packed_element = 1 : i32, pure = false}} %seeds : {seeds} -> {source}
    %y = ttg.convert_layout %x : {source} -> {result}
    %z = tt.elementwise_inline_asm "" {{constraints = "={element},{element}",
        packed_element = 1 : i32, pure = false}} %y : {result} -> {result}
    tt.return
  }}
}}
"""
"""Assembly that is not pure makes and takes each register, so that LLVM can drop none."""
_PTX_REGISTERS = {1: "b", 8: "c", 16: "h", 32: "r", 64: "l"}
_SHUFFLE = re.compile(r"shfl\.sync|rocdl\.(?:ds_bpermute|ds_swizzle|update\.dpp)|permlane")
_ELEMENTS = r"(?:vector<(\d+)x)?[a-z]+(\d+)"
_LOWERED_STORE = re.compile(rf"llvm\.store .* : {_ELEMENTS}")
_LOWERED_LOAD = re.compile(rf"llvm\.load .* -> {_ELEMENTS}")


def compiled(pair: Pair, target: str) -> compat.Compiled:
    layout, capability = pair.source.layout(pair.shape), capability_of(target)
    chip = GPUTarget("cuda" if capability else "hip", capability or target, layout.size("lane"))
    warps, ctas = layout.size("warp"), layout.size("block")
    kernel = _KERNEL.format(
        chip=chip,
        warps=warps,
        ctas=ctas,
        seeds=pair.tensor("i32", pair.source),
        source=pair.tensor(pair.element, pair.source),
        result=pair.tensor(pair.element, pair.result),
        seed=_PTX_REGISTERS[32] if capability else "v",
        element=_PTX_REGISTERS[ELEMENTS[pair.element]] if capability else "v",
    )
    return compat.compiled(kernel, chip, warps, ctas)


def kind(code: compat.Compiled) -> str:
    """Triton does not tell `nothing` from `registers`."""
    if code.is_trivial:
        return "trivial"
    return "shared" if code.shared_bytes else "shuffles" if shuffles(code) else "selects"


def shuffles(code: compat.Compiled) -> int:
    return len(_SHUFFLE.findall(code.ptx or code.lowered))


def instructions(code: compat.Compiled, is_store: bool) -> Counter[tuple[str, int]]:
    """How many there are of each kind and width in bytes: in the PTX, if the chip has that."""
    prefix, ptx = "st" if is_store else "ld", code.ptx or ""
    if ptx:
        vectors = re.findall(rf"\b{prefix}\.shared\S*?(?:\.v(\d))?\.[bfsu](\d+)\s", ptx)
    else:
        vectors = (_LOWERED_STORE if is_store else _LOWERED_LOAD).findall(code.lowered)
    counts = Counter(("vector", int(count or 1) * int(bits) // 8) for count, bits in vectors)
    for count, transposed in re.findall(rf"\b{prefix}matrix\S*\.x(\d)(\.trans)?", ptx):
        counts["transposed matrix" if transposed else "matrix", 4 * int(count)] += 1
    return counts
