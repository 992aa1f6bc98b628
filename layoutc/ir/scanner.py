"""Reads words, numbers and punctuation, and raises errors that point into the text."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence, Sized
from functools import cache
from typing import TypeVar

from layoutc.errors import Error, Source
from layoutc.limits import MAX_LIST, MAX_NESTING

T = TypeVar("T")

# Every repeated group has a bound, because `re` keeps a record of each repetition. A comment must
# reach the end of its line, or a failing match would try each way to cut a row of slashes.
SPACE = rf"\s*(?://[^\n]*(?![^\n])\s*){{0,{MAX_LIST}}}"
STRING = rf'"[^"\\\n]*(?:\\.[^"\\\n]*){{0,{MAX_LIST}}}"'
NAME = r"[A-Za-z_][\w$.]*"
SUFFIX = r"[\w$.-]+"


def token(pattern: str) -> re.Pattern[str]:
    """A pattern that also takes the space and comments after it."""
    return re.compile(f"(?:{pattern}){SPACE}", re.ASCII)


def balanced(opener: str, closer: str, depth: int) -> str:
    """A pattern for brackets nested at most `depth` deep, with a few dozen pairs in each."""
    plain = f'[^{opener}{closer}"]*'
    inner = f"{STRING}|{balanced(opener, closer, depth - 1)}" if depth > 1 else STRING
    return f"{opener}{plain}(?:(?:{inner}){plain}){{0,32}}{closer}"


@cache
def _literal(text: str) -> re.Pattern[str]:
    return token(re.escape(text) + (r"(?![\w$.])" if text[-1].isalnum() else ""))


_SPACE = token("")
_INTEGER = token(r"(-?)(0x[0-9A-Fa-f]{1,64}|\d{1,64})(?![\w.])")
_WORD = token(f"({NAME})")
_NEXT = re.compile(r"[%#!@^]?[\w$.-]{1,40}|.", re.DOTALL)
_BRACKET = re.compile(rf'{STRING}|//[^\n]*|->|>=|[<>(){{}}\[\]"]')
_STRAYS = {
    "\0": "a NUL byte",
    "\x1b": "a terminal's colour code",
    "\xa0": "a no-break space",
    "\ufeff": "a byte-order mark",
}
_CLOSERS = {"<": ">", "(": ")", "{": "}", "[": "]"}


class Scanner:
    """`position` always rests on the first character of a token."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.text = source.text
        self.position = 0
        self._depth = 0
        self.deepest = 0
        """The greatest depth since this was last reset."""
        self.skip_to(self.text.startswith("\ufeff"))

    def skip_to(self, position: int) -> None:
        match = _SPACE.match(self.text, position)
        assert match is not None
        self.position = match.end()

    def error(self, message: str, position: int | None = None) -> Error:
        position = self.position if position is None else position
        return Error(message, self.source.locate(min(position, len(self.text.rstrip()))))

    def expected(self, what: str) -> Error:
        if self.at("//"):
            return self.error(f"more than the limit of {MAX_LIST:,} comments in a row")
        if self.at('"') and not re.compile(STRING).match(self.text, self.position):
            return self.error(f"this string is never closed, or has over {MAX_LIST:,} escapes")
        match = _NEXT.match(self.text, self.position)
        found = repr(match[0]) if match else "the end of the input"
        if match and match[0] in _STRAYS:
            found = _STRAYS[match[0]]
        elif match and not match[0].isascii():
            found += " (only strings and comments may hold text that is not ASCII)"
        return self.error(f"expected {what}, found {found}")

    @property
    def at_end(self) -> bool:
        return self.position >= len(self.text)

    def at(self, prefix: str) -> bool:
        return self.text.startswith(prefix, self.position)

    def match(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        match = pattern.match(self.text, self.position)
        if match:
            self.position = match.end()
        return match

    def require(self, pattern: re.Pattern[str], what: str) -> re.Match[str]:
        match = pattern.match(self.text, self.position)
        if match is None:
            raise self.expected(what)
        self.position = match.end()
        return match

    def accept(self, text: str) -> bool:
        if not self.text.startswith(text, self.position):
            return False
        match = _literal(text).match(self.text, self.position)
        if match is None:
            return False
        self.position = match.end()
        return True

    def expect(self, text: str) -> None:
        if not self.accept(text):
            raise self.expected(f"'{text}'")

    def integer(self) -> int:
        sign, digits = self.require(_INTEGER, "an integer").groups()
        return int(sign + digits, 16 if digits.startswith("0x") else 10)

    def word(self, what: str = "a keyword") -> str:
        return self.require(_WORD, what)[1]

    def choice(self, words: Sequence[str]) -> str:
        for word in words:
            if self.accept(word) or self.accept(f'"{word}"'):
                return word
        raise self.expected(f"one of {', '.join(words)}")

    def separated(self, item: Callable[[], T]) -> list[T]:
        """One or more items, with commas between them."""
        items = [item()]
        while self.accept(","):
            items.append(item())
            self.check_length(items)
        return items

    def check_length(self, items: Sized) -> None:
        if len(items) > MAX_LIST:
            raise self.error(f"this is longer than the limit of {MAX_LIST:,} items")

    def enclosed(self, opener: str, item: Callable[[], T]) -> list[T]:
        """A bracketed list, which may be empty."""
        self.expect(opener)
        if self.accept(_CLOSERS[opener]):
            return []
        items = self.separated(item)
        self.expect(_CLOSERS[opener])
        return items

    def bracketed(self) -> str:
        """The text from an opening bracket to its match, both included."""
        start, pending = self.position, []
        for match in _BRACKET.finditer(self.text, start):
            mark = match[0]
            if mark in _CLOSERS:
                pending.append(_CLOSERS[mark])
                self.check_length(pending)
            elif len(mark) == 1:
                if not pending or mark != pending.pop():
                    raise self.error(f"unbalanced {mark!r}", match.start())
                if not pending:
                    self.skip_to(match.end())
                    return self.text[start : match.end()]
        raise self.error(f"this {self.text[start]!r} is never closed", start)

    def descend(self) -> None:
        self._depth += 1
        if self._depth > self.deepest:
            self.reach(0)

    def reach(self, further: int) -> None:
        """Counts something that is nested so much deeper than this place."""
        self.deepest = max(self.deepest, self._depth + further)
        if self.deepest > MAX_NESTING:
            raise self.error(f"nested more than {MAX_NESTING} levels deep")

    def ascend(self) -> None:
        self._depth -= 1
