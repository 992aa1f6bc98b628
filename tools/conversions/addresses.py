"""Counts bank conflicts from the addresses that Triton's code computes for the first warp."""

from __future__ import annotations

import operator
import re
from collections import Counter
from collections.abc import Callable
from functools import cache

from layoutc.layouts.banks import Access
from layoutc.layouts.linear import span_of
from layoutc.target import VECTOR_BYTES, Banks

_WORD_BYTES = 4
_DEFINITION = re.compile(r"^\s*(%\w+) = (?:llvm|nvvm|rocdl)\.([\w.]+)(.*) loc\(", re.MULTILINE)
_STORE = re.compile(r'(?:llvm\.store %\w+,|nvvm\.stmatrix|st\.shared.*") (%\w+)')
_LOAD = re.compile(r'(?:llvm\.load|nvvm\.ldmatrix|ld\.shared.*") (%\w+)')
_ARITHMETIC: dict[str, Callable[..., int]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "add": operator.add,
    "mul": operator.mul,
    "udiv": operator.floordiv,
    "urem": operator.mod,
    "shl": operator.lshift,
    "lshr": operator.rshift,
    "icmp": operator.eq,
    "select": lambda condition, chosen, other: chosen if condition else other,
}
_LANES_NUMBER = re.compile(r"tid\.x|workitem\.id\.x")
_ZERO = re.compile(r"addressof|readfirstlane|shfl|cluster")
"""The start of shared memory, and the numbers of the warp and of the CTA."""


def _address(lowered: dict[str, tuple[str, str]], pointer: str, lane: int) -> int:
    @cache
    def value(name: str) -> int:
        op, rest = lowered[name]
        if op == "mlir.constant":
            return int(rest[1:].split()[0])
        if _LANES_NUMBER.search(op):
            return lane
        if _ZERO.search(op):
            return 0
        operands = list(map(value, re.findall(r"%\w+", rest)))
        if op == "getelementptr":
            index = operands[1] if operands[1:] else int(re.findall(r"\[(\d+)\]", rest)[0])
            return operands[0] + index * int(re.findall(r"\d+$", rest)[0]) // 8
        return operands[0] if op == "mapa" else _ARITHMETIC[op](*operands)

    return value(pointer)


def counted_ways(lowered: str, access: Access, is_store: bool, banks: Banks) -> int:
    """The most words that one bank gives in one pass of the first store or load."""
    definitions = {name: (op, rest) for name, op, rest in _DEFINITION.findall(lowered)}
    pointer = (_STORE if is_store else _LOAD).findall(lowered)[0]
    starts = [_address(definitions, pointer, lane) for lane in range(banks.lanes)]
    size = access.vector_bytes if access.instruction == "vector" else VECTOR_BYTES
    is_plain_load = access.instruction == "vector" and not is_store
    is_merged = is_plain_load and banks.merges_pairs and starts[0] in starts[1:3]
    group = span_of(banks.served_together(size // 2 if is_merged else size, is_store))
    words = {(starts[lane] + byte) // _WORD_BYTES for lane in group for byte in range(size)}
    count = banks.store_count if is_store else banks.count
    return max(Counter(word % count for word in words).values())
