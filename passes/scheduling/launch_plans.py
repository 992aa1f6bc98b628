"""Turns one kernel into several, and writes the plan that launches them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from layoutc.analysis.kernel import kernels_of
from layoutc.dialects import builtin, tt
from layoutc.dialects.launch import Launch, Workspace, read_plan
from layoutc.ir import Block, Builder, Module, Op, Region

from .scheduling_pass import Obstacle


def module_op(function: tt.Func) -> Op:
    """The `module` around a function. It is written out if the text left it implicit."""
    if function.parent is not None:
        return function.parent
    assert function.block is not None
    ops, body = list(function.block), Block()
    holder = Builder.before(function).add(builtin.ModuleOp, regions=[Region(body)])
    for op in ops:
        body.insert(op)
    return holder


def require_one_launch(module: Module) -> None:
    if read_plan(module).launches:
        raise Obstacle("the module already has a plan of several launches")
    if len(kernels_of(module)) > 1:
        raise Obstacle("the module has several public functions")


def install(
    module: Module,
    original: tt.Func,
    workspaces: Sequence[Workspace],
    launches: Sequence[tuple[tt.Func, Launch]],
) -> None:
    """Puts the functions in the original's place. The first keeps its name."""
    plan, holder = read_plan(module), module_op(original)
    taken = {function.function_name for function in module.find(tt.Func)}
    for function, launch in launches:
        function.function_name = launch.function
        while function is not launches[0][0] and function.function_name in taken:
            function.function_name += "_"
        function.attributes["function_type"] = function.signature
        function.move_before(original)
    original.erase()
    named = tuple(replace(one, function=function.function_name) for function, one in launches)
    replace(plan, workspaces=tuple(workspaces), launches=named).attach(holder)
