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


def _load_uninstalled() -> None:
    """Where layoutc is not installed for this Python, no entry point leads to the built-in passes."""
    sources = (Path(__file__).parents[2] / name / "__init__.py" for name in (_BUILTIN, "passes"))
    source = next(filter(Path.is_file, sources), None)
    if source and find_spec(_BUILTIN) is None:
        spec = spec_from_file_location(_BUILTIN, source)
        assert spec is not None and spec.loader is not None
        sys.modules[_BUILTIN] = module_from_spec(spec)
        spec.loader.exec_module(sys.modules[_BUILTIN])


@cache
def _load_plug_ins() -> frozenset[type[Pass]]:
    """Returns the passes that belong to their packages."""
    from importlib.metadata import entry_points

    _load_uninstalled()
    entries = sorted(entry_points(group=_GROUP), key=lambda entry: entry.value != _BUILTIN)
    for entry in entries:
        try:
            entry.load()
        except Exception as fault:  # One broken package must not take all the others with it.
            reason = f"{type(fault).__name__}: {fault}"
            warnings.warn(f"cannot load the passes in '{entry.value}': {reason}", stacklevel=1)
    packages = {_BUILTIN, *(entry.module.partition(".")[0] for entry in entries)}
    return frozenset(k for k in DEFINED.values() if k.__module__.partition(".")[0] in packages)


def is_installed(kind: type[Pass]) -> bool:
    """Whether another process would find it by its name, as it would not one from a script."""
    return kind in _load_plug_ins()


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
