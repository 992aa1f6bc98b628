"""Small changes to IR text. Most keep it nearly right, so that they reach past the scanner."""

from __future__ import annotations

import re
from random import Random

_TOKEN = re.compile(r'"[^"\n]*"|[%#!@^]?[\w$.]+|\S')
_KINDS = [
    re.compile(pattern)
    for pattern in (
        r"%[\w$.#-]+",
        r"#[\w.]+",
        r"\^\w+",
        r"(?<![\w%])\d+|(?<=x)\d+",
        r"(?<![\w#!])[a-z_]+\.[\w.]+",
        r"(?<![a-wyz])(?:[if]|bf)\d+\w*",
        r"(?:tensor|![\w.]+)<[^<>\n]*(?:<[^<>\n]*>[^<>\n]*)*>|(?<= )[if]\d+",
        r"\[[^\[\]\n]*\]",
        r"\([^()\n]*\)",
        r"\{[^{}\n]*\}",
        r"\w+ = [^,{}\n]+",
    )
]
_ODDITIES = [
    *'<>(){}[]",:=%#!^@?*-+\\\0\t\r\n\ufeff\xa0é٣²\ud800',
    *"0 -1 3 48 4294967296 1e999 0x 0.5 i0 f0 i9999999 index none unit true [] {} () <> ->".split(),
    *"loc( loc(unknown) dense<> array<i32> {-# #-} // attributes tensor<f32> %0#7 %0:0".split(),
    *("9" * 70, "9" * 5000, "(" * 200, "[" * 200, "\n// -----\n", "\n^bb1:\n", "() -> ()"),
]


def _span(rng: Random, pattern: re.Pattern[str], text: str) -> tuple[int, int]:
    """A match at or after a random place."""
    match = pattern.search(text, rng.randrange(len(text) + 1)) or pattern.search(text)
    return match.span() if match else (0, 0)


def _like_for_like(rng: Random, text: str, other: str) -> str:
    pattern, donor = rng.choice(_KINDS), rng.choice([text, text, other])
    start, end = _span(rng, pattern, text)
    return text[:start] + donor[slice(*_span(rng, pattern, donor))] + text[end:]


def _odd_piece(rng: Random, text: str, other: str) -> str:
    start, end = _span(rng, rng.choice([_TOKEN, *_KINDS]), text)
    return text[:start] + rng.choice(_ODDITIES) + text[rng.choice([start, end]) :]


def _drop_or_repeat_piece(rng: Random, text: str, other: str) -> str:
    start, end = _span(rng, rng.choice([_TOKEN, *_KINDS]), text)
    copies = [text[start:end]] * rng.choice([0, 0, 0, 2, 2, 100])
    return text[:start] + rng.choice([", ", " ", ""]).join(copies) + text[end:]


def _move_lines(rng: Random, text: str, other: str) -> str:
    lines, donor = text.split("\n"), rng.choice([text, other]).split("\n")
    start, source = rng.randrange(len(lines)), rng.randrange(len(donor))
    lines[start : start + rng.choice([0, 1, 1, 4])] = donor[source : source + rng.choice([0, 1, 4])]
    return "\n".join(lines)


def _cut(rng: Random, text: str, other: str) -> str:
    start = rng.randrange(len(text) + 1)
    return text[:start] + text[start + rng.choice([1, 2, 10, 100, len(text)]) :]


_MUTATIONS = {_like_for_like: 6, _odd_piece: 3, _drop_or_repeat_piece: 3, _move_lines: 2, _cut: 1}


def mutate(rng: Random, text: str, other: str) -> str | bytes:
    """`text` after a few changes, as a string or as a file's bytes. `other` lends pieces."""
    count = rng.choice([1, 1, 1, 2, 4])
    for mutation in rng.choices(list(_MUTATIONS), list(_MUTATIONS.values()), k=count):
        text = mutation(rng, text, other)
    if rng.random() > 0.03:
        return text
    data = bytearray(text.encode(rng.choice(["utf-8", "utf-16", "utf-16-be"]), "replace") or b" ")
    data[rng.randrange(len(data))] = rng.randrange(256)
    return bytes(data)
