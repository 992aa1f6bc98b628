"""What surrounds an op: its function, its loops, and the chip that it is compiled for."""

from __future__ import annotations

from layoutc.dialects import scf, tt
from layoutc.errors import Error
from layoutc.ir import Module, Op
from layoutc.ir.attributes import Attribute, String
from layoutc.target import TARGETS, Target, capability_of


def inherited(op: Op, key: str) -> Attribute | None:
    """An attribute of the op, or of the nearest op around it that has one."""
    return next((o.attributes[key] for o in (op, *op.ancestors()) if key in o.attributes), None)


def target_name(op: Op) -> str | None:
    """`ttg.target`, such as `cuda:90`. TTIR has none."""
    name = inherited(op, "ttg.target")
    return name.value if isinstance(name, String) else None


def target_of(op: Op) -> Target | None:
    """The chip, if it is one that layoutc can specialize for."""
    return TARGETS.get(capability_of(target_name(op) or "") or 0)


def kernel_of(module: Module) -> tt.Func:
    """The one function that a launch would run."""
    kernels = [f for f in module.find(tt.Func) if f.visibility == "public" and f.regions[0].blocks]
    if len(kernels) != 1:
        raise Error(f"'{module.source.name}' must hold one public function, not {len(kernels)}")
    return kernels[0]


def function_of(op: Op) -> tt.Func | None:
    return next((outer for outer in op.ancestors() if isinstance(outer, tt.Func)), None)


def loops_around(op: Op, within: Op | None = None) -> list[scf.For]:
    """The loops that hold an op, innermost first, up to the op `within`."""
    loops = []
    for outer in op.ancestors():
        if outer is within:
            break
        if isinstance(outer, scf.For):
            loops.append(outer)
    return loops
