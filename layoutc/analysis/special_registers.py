"""Finds foreign code that is declared pure, yet answers differently by where or when it runs."""

from __future__ import annotations

import re

from layoutc.dialects import tt
from layoutc.ir import Op

_REGISTER = r"(?:%|\.sreg\.)"
"""As PTX spells one, and as LLVM's intrinsics do."""
_OF_THE_GRID = re.compile(rf"{_REGISTER}(?:n?ctaid|n?cluster|gridid|envreg)")
_OF_THE_THREAD = re.compile(
    rf"{_REGISTER}(?:n?tid|lane(?:id|mask)|n?warpid|smid|clock|globaltimer|pm\d|\w+_smem_size)"
    r"|\b(?:shfl|vote|match|redux|elect|activemask)\."
)
_ONLY_GRID_CONTROL = re.compile(r"(\s*(griddepcontrol\.\w+;|//.*))+\s*")


def only_controls_the_grid(op: Op) -> bool:
    """Whether all that it does is wait for the kernel before, or let the next one start."""
    is_assembly = isinstance(op, tt.InlineAsm) and bool(_ONLY_GRID_CONTROL.fullmatch(op.text))
    return is_assembly or isinstance(op, tt.GridDependencyWait | tt.LaunchDependents)


def _code(op: Op) -> str:
    if isinstance(op, tt.ExternElementwise):
        return op.function
    return op.text if isinstance(op, tt.InlineAsm) else ""


def why_tied_to_thread(op: Op) -> str | None:
    """Why it may give something else in another thread, or at another time."""
    found = _OF_THE_THREAD.search(_code(op))
    return found and f"'{found[0].strip('.')}' depends on where and when it runs"


def why_tied_to_program(op: Op) -> str | None:
    if _OF_THE_GRID.search(_code(op)):
        return "inline assembly asks which program it is in"
    return why_tied_to_thread(op)
