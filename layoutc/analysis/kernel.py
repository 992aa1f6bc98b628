"""What surrounds an op: its function, its loops, and the chip that it is compiled for."""

from __future__ import annotations

from layoutc.dialects import builtin, scf, tt
from layoutc.dialects.launch import Launch, Plan, read_plan
from layoutc.errors import Error, LayoutError
from layoutc.ir import AnyValue, Module, Op
from layoutc.ir.attributes import Attribute, String
from layoutc.target import TARGETS, Banks, Target, banks_of, capability_of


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


def banks_at(op: Op) -> Banks:
    if banks := banks_of(target_name(op)):
        return banks
    raise LayoutError(f"layoutc does not know the banks of {target_name(op)}")


def amd_refusal(op: Op) -> str | None:
    """The reason to leave an op alone, if it is compiled for one of AMD's chips."""
    name = target_name(op) or ""
    reason = f"layoutc does not specialize for AMD: the target {name} is not Hopper or Blackwell"
    return reason if name.startswith("hip:") else None


def kernels_of(module: Module) -> list[tt.Func]:
    return [f for f in module.find(tt.Func) if f.visibility == "public" and f.regions[0].blocks]


def kernel_of(module: Module) -> tt.Func:
    """The one function that a launch would run."""
    kernels = kernels_of(module)
    if len(kernels) != 1:
        raise Error(f"'{module.source.name}' must hold one public function, not {len(kernels)}")
    return kernels[0]


def launches_of(module: Module, plan: Plan) -> list[tuple[tt.Func, Launch]]:
    if not plan.launches:
        kernel = kernel_of(module)
        return [(kernel, Launch(kernel.function_name))]
    functions = {function.function_name: function for function in module.find(tt.Func)}
    return [(functions[launch.function], launch) for launch in plan.launches]


def original_arguments(module: Module) -> list[AnyValue]:
    """Those that a caller gives, without what a launch plan adds."""
    function, launch = launches_of(module, read_plan(module))[0]
    return function.arguments[: len(function.arguments) - len(launch.arguments)]


def loops_around(op: Op, within: Op | None = None) -> list[scf.For]:
    """The loops that hold an op, innermost first, up to the op `within`."""
    loops = []
    for outer in op.ancestors():
        if outer is within:
            break
        if isinstance(outer, scf.For):
            loops.append(outer)
    return loops


def innermost_loops(root: Op) -> list[scf.For]:
    loops = root.find(scf.For)
    outer = {around for loop in loops for around in loops_around(loop, root.parent)}
    return [loop for loop in loops if loop not in outer]


def is_only_function(function: tt.Func) -> bool:
    """Whether it may change what its module sets for all functions, such as the number of warps."""
    beside = (op for holder in (function, *function.ancestors()) for op in holder.block or ())
    ops = (op for op in beside if isinstance(op, tt.Func | builtin.ModuleOp))
    return all(op is function or op.contains(function) for op in ops)
