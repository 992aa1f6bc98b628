"""Passes for Triton's IR that compare layouts by equivalence, never by name."""

from importlib import import_module
from typing import TYPE_CHECKING

from layoutc import notebook
from layoutc.errors import DeclinedWarning, Error, LayoutError, SimulationError, UsageError

if TYPE_CHECKING:
    from layoutc.api import (
        bank_conflicts,
        best_swizzle,
        can_share,
        check,
        compile,
        conversion_cost,
        equivalent,
        from_gluon,
        from_triton,
        jit_hook,
        layout,
        optimize,
        parse,
        parse_all,
        schedule,
        show,
        simplest_encoding,
        simulate,
        to_gluon,
        to_triton,
        tune,
        virtual_gpu,
    )
    from layoutc.layouts import LinearLayout

__version__ = "0.1.0"

__all__ = [
    "DeclinedWarning",
    "Error",
    "LayoutError",
    "SimulationError",
    "UsageError",
    "bank_conflicts",
    "best_swizzle",
    "can_share",
    "check",
    "compile",
    "conversion_cost",
    "equivalent",
    "from_gluon",
    "from_triton",
    "jit_hook",
    "layout",
    "optimize",
    "parse",
    "parse_all",
    "schedule",
    "show",
    "simplest_encoding",
    "simulate",
    "to_gluon",
    "to_triton",
    "tune",
    "virtual_gpu",
]


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module 'layoutc' has no attribute '{name}'")
    return globals().setdefault(name, getattr(import_module("layoutc.api"), name))


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def _draw_layout(layout: "LinearLayout") -> str:
    from layoutc.render.page import table

    return table(layout)


notebook.draw_layout = _draw_layout
