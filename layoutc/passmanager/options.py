"""A pass's options: declared as dataclass fields, and read from `key=value` texts."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import MISSING, dataclass, field, fields
from difflib import get_close_matches
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from layoutc.errors import UsageError

T = TypeVar("T")

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def option(default: T, help: str, minimum: int | None = None, maximum: int | None = None) -> T:
    """A field with a description and, for a number, limits."""
    return field(default=default, metadata={"help": help, "limits": (minimum, maximum)})


def suggestion(word: str, known: Iterable[str]) -> str:
    close = get_close_matches(word, list(known), n=1)
    return f"; did you mean '{close[0]}'?" if close else ""


@dataclass(frozen=True)
class Option:
    field: str
    type: Any
    default: object
    help: str
    limits: tuple[int | None, int | None]

    @property
    def key(self) -> str:
        return self.field.replace("_", "-")

    @property
    def takes(self) -> str:
        """The values that it accepts, in words."""
        if get_origin(self.type) is Literal:
            return " or ".join(get_args(self.type))
        low, high = self.limits
        span = f" from {low}" * (low is not None) + f" to {high}" * (high is not None)
        words = {bool: "true or false", int: f"an integer{span}", float: f"a number{span}"}
        return words.get(self.type, "text")

    def read(self, text: str) -> object:
        """Raises `ValueError` or `KeyError` on a value that it does not take."""
        if get_origin(self.type) is Literal:
            return {choice: choice for choice in get_args(self.type)}[text]
        if self.type is bool:
            return _BOOLEANS[text.lower()]
        value = self.type(text)
        low, high = self.limits
        if (low is not None and value < low) or (high is not None and value > high):
            raise ValueError(text)
        return value


def options_of(kind: type) -> dict[str, Option]:
    hints = get_type_hints(kind)
    found = []
    for item in fields(kind):
        if get_origin(hints[item.name]) is tuple:
            continue  # The pass reads its own options into it.
        type_ = hints[item.name]
        if type(None) in get_args(type_):
            type_ = get_args(type_)[0]
        limits = item.metadata.get("limits", (None, None))
        found.append(Option(item.name, type_, item.default, item.metadata.get("help", ""), limits))
    return {option.key: option for option in found}


def read_options(kind: Any, written: Mapping[str, str]) -> dict[str, Any]:
    known = options_of(kind)
    values = {}
    for key, text in written.items():
        declared = known.get(key.replace("_", "-"))
        if declared is None:
            hint = suggestion(key, known) or f"; it takes {', '.join(known) or 'none'}"
            raise UsageError(f"pass '{kind.name}' has no option '{key}'{hint}")
        try:
            values[declared.field] = declared.read(text)
        except (KeyError, ValueError):
            raise UsageError(
                f"option '{key}' of pass '{kind.name}' takes {declared.takes}, not '{text}'"
            ) from None
    for declared in known.values():
        if declared.default is MISSING and declared.field not in values:
            raise UsageError(f"pass '{kind.name}' needs the option '{declared.key}'")
    return values
