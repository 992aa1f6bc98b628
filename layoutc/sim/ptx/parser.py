"""Reads the text of inline assembly into statements, with registers and labels resolved."""

from __future__ import annotations

import ast
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from layoutc.sim.faults import Fault, unsupported
from layoutc.sim.ptx.kinds import KINDS


class Register(NamedTuple):
    name: str
    """`$0` for an operand, `_` for none, and `%tid.x` for a special one. A declared one starts
    with the number of its block."""
    is_negated: bool = False


class Immediate(NamedTuple):
    narrow: int
    wide: int
    """A float's bits depend on whether the instruction takes 64 of them."""


class Address(NamedTuple):
    base: Register
    offset: int


Scalar = Register | Immediate | Address
Operand = tuple[Scalar, ...]
"""One scalar, the elements of `{a, b}`, or the two predicates of `p|q`."""


class Statement(NamedTuple):
    spelling: str
    operands: list[Operand]
    guard: Register | None
    target: int | None = None
    """The number of the statement that a branch goes to."""


_NAME = r"[A-Za-z_$%][\w$]*"
_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_REFERENCE = re.compile(r"\$\{(\d*)(?::\w+)?\}")
_PIECE = re.compile(rf"\s*(?:([{{}}])|({_NAME})\s*:(?!:)|([^;]*);|(.+))", re.DOTALL)
_DECLARATION = re.compile(r"\.reg\s*\.(\w+)\s+([^.]*)")
_DECLARED = re.compile(rf"({_NAME})\s*(?:<\s*(\d{{1,9}})\s*>)?")
_STATEMENT = re.compile(rf"(?:@\s*(!?\s*{_NAME})\s+)?([\w.:]+)(.*)", re.DOTALL)
_OPERAND = re.compile(r"\s*(\{[^}]*\}|\[[^\]]*\]|[^,]+)\s*(?:,|$)")
_REGISTER = re.compile(rf"(!?)\s*({_NAME}(?:\.[xyz])?)")
_ADDRESS = re.compile(rf"\[\s*({_NAME})\s*([+-][^\]]*)?\]")
_FLOAT_BITS = re.compile(r"(-?)0(?:[fF]([0-9a-fA-F]{8})|[dD]([0-9a-fA-F]{16}))")
_DECIMAL = re.compile(r"[+-]?(?:(?:\d+\.\d*|\.\d+)(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+)")
_OPERATORS: dict[type[ast.AST], Callable[..., int]] = {
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.LShift: lambda a, b: a << min(b, 64),
    ast.RShift: operator.rshift,
}


def _unreadable(text: str) -> Fault:
    text = " ".join(text.split())
    return unsupported(f"the inline assembly {text[:60] + '...' * (len(text) > 60)!r}")


def _fold(node: ast.AST) -> int:
    if isinstance(node, ast.UnaryOp):
        return _OPERATORS[type(node.op)](_fold(node.operand))
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)](_fold(node.left), _fold(node.right))
    return operator.index(ast.literal_eval(node))


def _integer(text: str) -> int:
    """A constant expression. PTX spells one as C does, and that is nearly as Python does."""
    python = re.sub(r"\b0(?=\d)", "0o", re.sub(r"(?<=[0-9a-fA-F])U\b", "", text))
    try:
        return _fold(ast.parse(python.replace("WARP_SZ", "32").strip(), mode="eval").body)
    except (SyntaxError, ValueError, TypeError, KeyError, RecursionError, MemoryError):
        raise _unreadable(text) from None


def _immediate(text: str) -> Immediate:
    if match := _FLOAT_BITS.fullmatch(text):
        digits = match[2] or match[3]
        number = np.frombuffer(bytes.fromhex(digits), f">f{len(digits) // 2}")[0]
        number = -number if match[1] else number
    elif _DECIMAL.fullmatch(text):
        number = np.float64(text)
    else:
        return Immediate(*[_integer(text)] * 2)
    return Immediate(*(int(number.astype(f"f{size}").view(f"u{size}")) for size in (4, 8)))


@dataclass
class _Scope:
    number: int
    outer: _Scope | None = None
    registers: set[str] = field(default_factory=set)
    families: dict[str, int] = field(default_factory=dict)
    """How many registers `name<count>` declares."""
    labels: dict[str, int] = field(default_factory=dict)

    def declare(self, text: str) -> None:
        match = _DECLARATION.fullmatch(text)
        if not match or match[1] not in KINDS:
            raise _unreadable(text)
        for item in match[2].split(","):
            if not (declared := _DECLARED.fullmatch(item.strip())):
                raise _unreadable(text)
            if declared[2]:
                self.families[declared[1]] = int(declared[2])
            else:
                self.registers.add(declared[1])

    def register(self, name: str) -> str:
        numbered = re.fullmatch(r"(.*?)(\d{1,9})", name)
        in_family = numbered and int(numbered[2]) < self.families.get(numbered[1], 0)
        if in_family or name in self.registers:
            return f"{self.number} {name}"
        if self.outer:
            return self.outer.register(name)
        if name == "_" or re.fullmatch(r"\$\d+|%.*", name):
            return name
        raise unsupported(f"the name '{name}', which its inline assembly does not declare")

    def label(self, name: str) -> int:
        if name in self.labels:
            return self.labels[name]
        if self.outer:
            return self.outer.label(name)
        raise unsupported(f"a branch to {name!r}, outside its inline assembly")

    def scalar(self, text: str) -> Scalar:
        if match := _ADDRESS.fullmatch(text):
            return Address(Register(self.register(match[1])), _integer(match[2] or "0"))
        if text != "WARP_SZ" and (match := _REGISTER.fullmatch(text)):
            return Register(self.register(match[2]), bool(match[1]))
        return _immediate(text)

    def operand(self, text: str) -> Operand:
        is_pair = re.fullmatch(rf"{_NAME}\s*\|\s*{_NAME}", text)
        parts = re.split("[,|]", text.strip("{}")) if is_pair or text[0] == "{" else [text]
        return tuple(self.scalar(part.strip()) for part in parts)

    def statement(self, text: str, check: Callable[[str], object]) -> Statement:
        if not (match := _STATEMENT.fullmatch(text)):
            raise _unreadable(text)
        guard = self.scalar(match[1]) if match[1] else None
        if not isinstance(guard, Register | None):
            raise _unreadable(text)
        spelling, rest = match[2], match[3].strip()
        if spelling in ("bra", "bra.uni"):
            return Statement(spelling, [], guard, self.label(rest))
        check(spelling)
        operands = [self.operand(part.strip() or ",") for part in _OPERAND.findall(rest)]
        return Statement(spelling, operands, guard)


def parse(text: str, check: Callable[[str], object]) -> list[Statement]:
    """`check` sees each instruction before its operands are read, and may refuse it."""
    text = _REFERENCE.sub(lambda match: f"${match[1]}", _COMMENT.sub(" ", text)).strip()
    scope = _Scope(0)
    texts: list[tuple[_Scope, str]] = []
    for number, piece in enumerate(_PIECE.finditer(text), 1):
        brace, label, statement, unended = piece.groups()
        if brace == "{":
            scope = _Scope(number, scope)
        elif brace and scope.outer:
            scope = scope.outer
        elif brace or unended:
            raise _unreadable(unended or text)
        elif label:
            scope.labels[label] = len(texts)
        elif statement.startswith(".reg"):
            scope.declare(statement.strip())
        elif statement and not statement.startswith(".pragma"):
            texts.append((scope, statement))
    return [scope.statement(statement, check) for scope, statement in texts]
