"""Attributes: the constant values that ops and types carry."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

from layoutc.interning import Interned
from layoutc.layouts.encoding import Encoding, Speller

_BARE_KEY = re.compile(r"[A-Za-z_][\w$.]*", re.ASCII)
_ESCAPE = re.compile(rb"\\([0-9A-Fa-f]{2}|.)", re.DOTALL)
_NAMED_ESCAPES = {b"n": b"\n", b"t": b"\t"}


@dataclass(frozen=True, eq=False)
class BuiltinAttribute(Interned):
    def spell(self, nested: Speller = str) -> str:
        """The attribute's text; `nested` spells the attributes and types inside it."""
        raise NotImplementedError

    def __str__(self) -> str:
        return self.spell()


Attribute: TypeAlias = BuiltinAttribute | Encoding


def quote(text: str) -> str:
    """A string literal that holds exactly `text`, whatever is in it."""
    spelled = (
        chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}"
        for byte in text.encode("utf-8", "surrogateescape")
    )
    return f'"{"".join(spelled)}"'


def unquote(literal: str) -> str:
    if "\\" not in literal:
        return literal[1:-1]

    def byte(match: re.Match[bytes]) -> bytes:
        code = match[1]
        return bytes([int(code, 16)]) if len(code) == 2 else _NAMED_ESCAPES.get(code, code)

    raw = literal[1:-1].encode("utf-8", "surrogateescape")
    return _ESCAPE.sub(byte, raw).decode("utf-8", "surrogateescape")


def spell_key(key: str) -> str:
    return key if _BARE_KEY.fullmatch(key) else quote(key)


def spell_entries(entries: Iterable[tuple[str, Attribute]], nested: Speller) -> str:
    pairs = (spell_key(k) if v is UNIT else f"{spell_key(k)} = {nested(v)}" for k, v in entries)
    return f"{{{', '.join(pairs)}}}"


@dataclass(frozen=True, eq=False)
class Unit(BuiltinAttribute):
    def spell(self, nested: Speller = str) -> str:
        return "unit"


UNIT = Unit()


@dataclass(frozen=True, eq=False)
class Bool(BuiltinAttribute):
    value: bool

    def spell(self, nested: Speller = str) -> str:
        return "true" if self.value else "false"


@dataclass(frozen=True, eq=False)
class Integer(BuiltinAttribute):
    value: int
    type: BuiltinAttribute | None = None

    def spell(self, nested: Speller = str) -> str:
        return f"{self.value} : {nested(self.type)}" if self.type else str(self.value)


@dataclass(frozen=True, eq=False)
class Float(BuiltinAttribute):
    """`literal` is kept as written: decimal, or the bits in hexadecimal."""

    literal: str
    type: BuiltinAttribute | None = None

    def spell(self, nested: Speller = str) -> str:
        return f"{self.literal} : {nested(self.type)}" if self.type else self.literal


@dataclass(frozen=True, eq=False)
class String(BuiltinAttribute):
    value: str

    def spell(self, nested: Speller = str) -> str:
        return quote(self.value)


@dataclass(frozen=True, eq=False)
class Symbol(BuiltinAttribute):
    name: str

    def spell(self, nested: Speller = str) -> str:
        return f"@{spell_key(self.name)}"


@dataclass(frozen=True, eq=False)
class Array(BuiltinAttribute):
    items: tuple[Attribute, ...]

    def spell(self, nested: Speller = str) -> str:
        return f"[{', '.join(map(nested, self.items))}]"


@dataclass(frozen=True, eq=False)
class Dictionary(BuiltinAttribute):
    entries: tuple[tuple[str, Attribute], ...]

    def spell(self, nested: Speller = str) -> str:
        return spell_entries(self.entries, nested)


@dataclass(frozen=True, eq=False)
class IntegerArray(BuiltinAttribute):
    values: tuple[int, ...]
    bits: int = 32

    def spell(self, nested: Speller = str) -> str:
        values = f": {', '.join(map(str, self.values))}" if self.values else ""
        return f"array<i{self.bits}{values}>"


@dataclass(frozen=True, eq=False)
class Dense(BuiltinAttribute):
    """A constant tensor. `literal` is one element for a splat, else nested lists or a hex string."""

    literal: str
    type: BuiltinAttribute

    @property
    def is_splat(self) -> bool:
        return not self.literal.startswith(("[", '"'))

    def spell(self, nested: Speller = str) -> str:
        return f"dense<{self.literal}> : {nested(self.type)}"


@dataclass(frozen=True, eq=False)
class Opaque(BuiltinAttribute):
    """An attribute that layoutc does not model: its text, around the aliases that it mentions."""

    parts: tuple[str | Attribute, ...]

    def spell(self, nested: Speller = str) -> str:
        return "".join(part if isinstance(part, str) else nested(part) for part in self.parts)


@dataclass(frozen=True, eq=False)
class Unreadable(Opaque):
    """An encoding of a known kind, kept as text because its parameters make no sense to layoutc."""

    complaint: str


def integer_value(attribute: Attribute | None) -> int | None:
    """The number in an integer or boolean attribute."""
    return int(attribute.value) if isinstance(attribute, Integer | Bool) else None
