"""Finds passes through the entry-point group `layoutc.passes`, layoutc's own among them."""

from __future__ import annotations

import sys
import warnings
from functools import cache
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path

from layoutc.errors import UsageError
from layoutc.passmanager.base import DEFINED, Pass
from layoutc.passmanager.options import suggestion

_GROUP, _BUILTIN = "layoutc.passes", "layoutc_passes"


def _expose_checkout() -> None:
    """In a checkout that is not installed, nothing maps the built-in passes' name to its folder."""
    source = Path(__file__).parents[2] / "passes" / "__init__.py"
    if source.is_file() and find_spec(_BUILTIN) is None:
        spec = spec_from_file_location(_BUILTIN, source)
        assert spec is not None and spec.loader is not None
        sys.modules[_BUILTIN] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_BUILTIN])


@cache
def _load_plug_ins() -> None:
    from importlib.metadata import entry_points

    _expose_checkout()
    for entry in sorted(entry_points(group=_GROUP), key=lambda entry: entry.value != _BUILTIN):
        try:
            entry.load()
        except Exception as fault:  # One broken package must not take all the others with it.
            reason = f"{type(fault).__name__}: {fault}"
            warnings.warn(f"cannot load the passes in '{entry.value}': {reason}", stacklevel=1)


def registered_passes() -> dict[str, type[Pass]]:
    """Every known pass by name, without the aliases."""
    _load_plug_ins()
    return {name: kind for name, kind in sorted(DEFINED.items()) if name == kind.name}


def find_pass(name: str) -> type[Pass]:
    known = registered_passes()
    if name not in DEFINED:
        hint = suggestion(name, known) if known else "; none is installed: run `pip install .`"
        raise UsageError(f"unknown pass '{name}'{hint}")
    return DEFINED[name]
