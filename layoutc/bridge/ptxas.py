"""Rewrites LLVM IR so that the `ptxas` of CUDA 12.8, in Triton 3.6 and 3.7, cannot get it wrong.

A `wgmma` descriptor is a buffer's address plus a 64-bit constant. Where two dots add constants to
one address, that `ptxas` derives the second dot's descriptors from the first's, even if the first
does not always run: it may stand in a branch, or in a loop that makes no trip. The optimization
knows only 64-bit sums, and no carry ever leaves a descriptor's low word. So

    %descriptor = add i64 %address, 0x4000004000000002

becomes a 32-bit sum, packed with the constant high word. That takes one instruction more, so an
address that only one basic block knows is left as it is. Two buffers may come to lie at the same
address, which is why this is mended here, and not in the TTGIR.
"""

from __future__ import annotations

import re
from bisect import bisect
from collections import defaultdict
from functools import cache

from layoutc.bridge.llvm_text import FUNCTION, LABEL, NAME, PURE

_DOT = re.compile(r"wgmma\.mma_async.*")
_WIDENING = re.compile(rf"({NAME}) = zext (?:nneg )?i32 ({NAME}) to i64")
_SUM = re.compile(rf"({NAME}) = add (?:n[us]w )*i64 ({NAME}), (-?\d+)")
_FLAGS = re.compile(r"\b(?:nuw|nsw|nusw|nneg|exact|disjoint|inbounds|samesign) ")


def is_faulty(ptxas_version: str) -> bool:
    return tuple(map(int, ptxas_version.split("."))) < (12, 9)


def avoid_ptxas_fault(llir: str) -> str:
    return FUNCTION.sub(lambda function: _mended(function[0]), llir)


def _mended(function: str) -> str:
    labels = [match.start() for match in LABEL.finditer(function)]
    users: dict[str, set[int]] = defaultdict(set)
    for dot in _DOT.finditer(function):
        for descriptor in re.findall(rf"i64 ({NAME})", dot[0]):
            users[descriptor].add(bisect(labels, dot.start()))
    narrow, formulas = dict(_WIDENING.findall(function)), dict(PURE.findall(function))
    numbers: dict[str, str] = {}

    @cache
    def number(name: str) -> str:
        """The same for two values that are computed alike."""
        if name not in formulas:
            return name
        formula = re.sub(NAME, lambda operand: number(operand[0]), _FLAGS.sub("", formulas[name]))
        return numbers.setdefault(formula, name)

    sums = [match for match in _SUM.finditer(function) if match[1] in users and match[2] in narrow]
    blocks: dict[str, set[int]] = defaultdict(set)
    for match in sums:
        blocks[number(match[2])] |= users[match[1]] | {bisect(labels, match.start())}
    shared = {match[1] for match in sums if len(blocks[number(match[2])]) > 1}

    def in_two_words(match: re.Match[str]) -> str:
        descriptor, address, constant = match.groups()
        if descriptor not in shared:
            return match[0]
        high, low = divmod(int(constant) % (1 << 64), 1 << 32)
        code = f"{{ .reg .b32 low; add.u32 low, $1, {low}; mov.b64 $0, {{low, {high}}}; }}"
        return f'{descriptor} = call i64 asm "{code}", "=l,r"(i32 {narrow[address]})'

    return _SUM.sub(in_two_words, function)
