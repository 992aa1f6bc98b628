"""The public names of Python, a line each: `name(parameters) < bases: members`."""

from __future__ import annotations

import ast
import dis
import inspect
import pkgutil
import re
from collections.abc import Iterator
from enum import Enum
from importlib import import_module
from itertools import pairwise
from typing import Any

from layoutc.ir import Op

_PUBLIC = re.compile(r"[a-zA-Z]\w*|_repr_html_|__(bool|call|getitem|iter|len|mul|str)__")
_LINE = re.compile(r"([\w.]+)(?:\((.*)\))?(?: < ([\w. ]+))?(?:: (.*))?")
_Parameters = list[tuple[str, str | None]]
"""Each with its default's text."""


def _exports() -> Iterator[tuple[str, Any]]:
    """Every `__all__` of `layoutc`, that of the passes, and the ops of each dialect."""
    inner = pkgutil.walk_packages(import_module("layoutc").__path__, "layoutc.")
    for name in "layoutc", *(module.name for module in inner), "layoutc_passes":
        module = import_module(name)
        ops = [key for key, value in vars(module).items() if _is_op_of(name, value)]
        is_dialect = name.rpartition(".")[0] == "layoutc.dialects"
        for key in getattr(module, "__all__", ops if is_dialect else []):
            yield f"{name}.{key}", getattr(module, key)


def _is_op_of(module: str, value: object) -> bool:
    is_op = isinstance(value, type) and issubclass(value, Op)
    return (
        is_op and value.__module__ == module and not getattr(value, "__name__", "").startswith("_")
    )


class _Text(str):
    def __repr__(self) -> str:
        return str(self)


def _default(value: Any) -> object:
    if isinstance(value, Enum):
        return _Text(f"{type(value).__name__}.{value.name}")
    if isinstance(value, type):
        return value if value is inspect.Parameter.empty else _Text(value.__name__)
    return _Text("...") if repr(value).startswith("<") else value


def _parameters(value: object) -> str | None:
    """As a `def` would have them, less the annotations. None for what has no signature of ours."""
    if isinstance(value, type):
        makers = [vars(kind).get(key) for kind in _ours(value) for key in ("__init__", "__new__")]
        if not any(makers) or issubclass(value, Enum):
            return None
    elif not inspect.isroutine(value) or not inspect.isfunction(_function_of(value)):
        return None
    plain = [
        parameter.replace(annotation=parameter.empty, default=_default(parameter.default))
        for parameter in inspect.signature(_maker_of(value)).parameters.values()
    ]
    return str(inspect.Signature(plain[isinstance(value, type) :]))[1:-1]


def _function_of(routine: Any) -> Any:
    return inspect.unwrap(getattr(routine, "__func__", routine))


def _maker_of(value: Any) -> Any:
    """A metaclass that interns would hide a class's parameters."""
    if not isinstance(value, type):
        return value
    kind: Any = value
    return kind.__init__ if inspect.isfunction(kind.__init__) else kind.__new__


def _ours(kind: type) -> list[type]:
    return [base for base in kind.__mro__ if base.__module__.startswith("layoutc")]


def _assigned_in(method: object) -> Iterator[str]:
    """The `name` of each `self.name = ...`."""
    if inspect.isfunction(method):
        for load, store in pairwise(dis.get_instructions(method)):
            if store.opname == "STORE_ATTR" and load.argrepr.rpartition(" ")[2] == "self":
                yield store.argval


def _members(kind: type) -> set[str]:
    names: set[str] = set()
    for base in _ours(kind):
        names |= {*vars(base), *inspect.get_annotations(base)}
        for key in "__init__", "__post_init__":
            names.update(_assigned_in(vars(base).get(key)))
    return set(filter(_PUBLIC.fullmatch, names))


def _line(name: str, parameters: str | None) -> str:
    return name if parameters is None else f"{name}({parameters})"


def _class_lines(name: str, kind: type, public: dict[type, str]) -> Iterator[str]:
    """What a public base already says is left out."""
    known = [b for b in kind.__mro__[1:-1] if b in public or b.__module__ == "builtins"]
    bases = [b for b in known if not any(b in other.__mro__[1:] for other in known)]
    inherited = {(m, _parameters(getattr(b, m, None))) for b in bases for m in _members(b)}
    own = dict(
        sorted({(m, _parameters(getattr(kind, m, None))) for m in _members(kind)} - inherited)
    )
    parameters = _parameters(kind)
    line = _line(name, None if parameters in map(_parameters, bases) else parameters)
    if bases:
        line += " < " + " ".join(public.get(base, f"builtins.{base.__name__}") for base in bases)
    attributes = " ".join(member for member, signature in own.items() if signature is None)
    yield f"{line}: {attributes}" if attributes else line
    yield from (_line(f"{name}.{m}", s) for m, s in own.items() if s is not None)


def describe() -> Iterator[str]:
    exports = dict(_exports())
    public = {value: name for name, value in reversed(exports.items()) if isinstance(value, type)}
    for name, value in exports.items():
        if not isinstance(value, type):
            yield _line(name, _parameters(value))
        elif public[value] == name:
            yield from _class_lines(name, value, public)
        else:
            yield f"{name} < {public[value]}"


def _read(parameters: str) -> tuple[_Parameters, _Parameters, int, set[str]]:
    """The positional ones, the keyword-only ones, how many have no keyword, and the stars."""
    function = ast.parse(f"lambda {parameters}: 0", mode="eval").body
    assert isinstance(function, ast.Lambda)
    given = function.args

    def paired(names: list[ast.arg], defaults: list[Any]) -> _Parameters:
        texts = [None] * (len(names) - len(defaults)) + [d and ast.unparse(d) for d in defaults]
        return [(name.arg, text) for name, text in zip(names, texts, strict=True)]

    positional = paired(given.posonlyargs + given.args, given.defaults)
    stars = {star for star, name in (("*", given.vararg), ("**", given.kwarg)) if name}
    return positional, paired(given.kwonlyargs, given.kw_defaults), len(given.posonlyargs), stars


def takes_every_call(released: str, present: str) -> bool:
    """Whether each call that the first parameters took means the same to the second."""
    positional, keywords, unnamed, stars = _read(released)
    now_positional, now_keywords, now_unnamed, now_stars = _read(present)
    before, now = dict(positional + keywords), dict(now_positional + now_keywords)
    leading = now_positional if "*" in stars else now_positional[: len(positional)]
    return (
        [name for name, _ in positional] == [name for name, _ in leading]
        and now_unnamed <= unnamed
        and stars <= now_stars
        and all(name in now and default in (None, now[name]) for name, default in before.items())
        and all(default or name in before for name, default in now.items())
    )


def losses(line: str) -> Iterator[str]:
    match = _LINE.fullmatch(line)
    assert match, line
    name, parameters, bases, members = match.groups()
    try:
        value = pkgutil.resolve_name(name)
        strangers = [
            b for b in (bases or "").split() if not issubclass(value, pkgutil.resolve_name(b))
        ]
    except (AttributeError, ImportError) as error:
        yield f"{name}: {error}"
        return
    owner, _, key = name.rpartition(".")
    if key not in getattr(pkgutil.resolve_name(owner), "__all__", [key]):
        yield f"{name} has left __all__"
    if parameters is not None:
        present = _parameters(value)
        if present is None or not takes_every_call(parameters, present):
            yield f"{name}({parameters}) has become {_line(key, present)}"
    yield from (f"{name} is no longer a {base}" for base in strangers)
    if members:
        yield from (f"{name}.{m} is gone" for m in sorted({*members.split()} - _members(value)))
