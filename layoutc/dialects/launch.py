"""The launch plan: how a module's functions are run in place of the kernel that they came from.

It is the module's attribute `layoutc.launch`. Callers give the original arguments and grid.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import isfinite, prod
from numbers import Integral
from typing import Any, TypeVar

from layoutc.dialects import builtin, tt
from layoutc.errors import UsageError
from layoutc.ir import FloatType, IntegerType, Module, Op, PointerType, Type
from layoutc.ir.attributes import Array, Attribute, Bool, Dictionary, Float, Integer, String
from layoutc.ir.op import Invalid, require
from layoutc.ir.types import I32, I64

KEY = "layoutc.launch"
FORMAT_VERSION = 1
AXES = "x", "y", "z"

A = TypeVar("A")
T = TypeVar("T")


@dataclass(frozen=True)
class Binding:
    argument: int
    """Its position among the function's arguments."""
    value: int | float


@dataclass(frozen=True)
class Workspace:
    """Global memory that need not be cleared."""

    element: Type
    count: int
    per_program: bool = False
    """Whether `count` is for each program of the original grid."""

    def size(self, grid: Sequence[int]) -> int:
        return self.count * (prod(grid) if self.per_program else 1)


@dataclass(frozen=True)
class Launch:
    function: str
    grid: tuple[int | str, ...] = AXES
    """Three extents: each a number, or the axis of the original grid whose extent it is."""
    arguments: tuple[int | str, ...] = ()
    """What follows the original arguments: a workspace by its number, or an extent by its axis."""

    warps: int = 0
    """Those to compile it with, for speed alone; with 0, the original's."""

    def extents(self, grid: Sequence[int]) -> tuple[int, ...]:
        return tuple(grid[AXES.index(e)] if isinstance(e, str) else e for e in self.grid)

    def appended(self, grid: Sequence[int], workspaces: Sequence[T]) -> list[T | int]:
        return [
            grid[AXES.index(a)] if isinstance(a, str) else workspaces[a] for a in self.arguments
        ]


@dataclass(frozen=True)
class Plan:
    bindings: tuple[Binding, ...] = ()
    workspaces: tuple[Workspace, ...] = ()
    launches: tuple[Launch, ...] = ()
    """In order, on one stream. With none, the one public function runs on the original grid."""

    def check_bindings(self, names: Sequence[str], is_same: Callable[[Binding], bool]) -> None:
        for binding in self.bindings:
            if not is_same(binding):
                name = names[binding.argument]
                raise UsageError(f"the kernel was compiled for {name} = {binding.value} alone")

    def attach(self, holder: Op) -> None:
        def listed(items: Sequence[int | str]) -> Array:
            return Array(tuple(String(i) if isinstance(i, str) else Integer(i, I64) for i in items))

        def entry(**fields: Attribute) -> Dictionary:
            return Dictionary(tuple(sorted(fields.items())))

        bindings = (
            entry(argument=Integer(b.argument, I64), value=_number(b.value)) for b in self.bindings
        )
        workspaces = (
            entry(count=Integer(w.count, I64), element=w.element, per_program=Bool(w.per_program))
            for w in self.workspaces
        )
        launches = (
            entry(
                function=String(one.function),
                grid=listed(one.grid),
                arguments=listed(one.arguments),
                warps=Integer(one.warps, I64),
            )
            for one in self.launches
        )
        holder.attributes[KEY] = entry(
            version=Integer(FORMAT_VERSION, I64),
            bound=Array(tuple(bindings)),
            workspaces=Array(tuple(workspaces)),
            launches=Array(tuple(launches)),
        )


def three_axes(grid: Any) -> tuple[int, ...]:
    axes = tuple(grid) if isinstance(grid, Sequence) else (grid,)
    are_counts = all(isinstance(n, Integral) and 0 <= int(n) < 1 << 31 for n in axes)
    if not 1 <= len(axes) <= 3 or not are_counts:
        raise UsageError(f"a grid is one to three counts of programs, not {grid!r}")
    return (*map(int, axes), 1, 1)[:3]


def _number(value: float) -> Attribute:
    if isinstance(value, int):
        return Integer(value, I64)
    literal = f"{value:.17e}" if isfinite(value) else f"0x{struct.pack('>d', value).hex().upper()}"
    return Float(literal, FloatType("f64", 64))


def holder_of(module: Module) -> Op | None:
    """The `module` op that has the plan."""
    return next((op for op in module.find(builtin.ModuleOp) if KEY in op.attributes), None)


def read_plan(module: Module) -> Plan:
    """An empty plan if there is none, and a located error if it does not fit the module."""
    holder = holder_of(module)
    if holder is None:
        return Plan()
    try:
        plan = _decode(holder.attributes[KEY])
        _check(plan, [f for f in holder.find(tt.Func) if f.visibility == "public"])
    except Invalid as fault:
        raise module.error(holder, f"{KEY}: {fault}") from None
    return plan


def _field(entry: Attribute, key: str, kind: type[A]) -> A:
    value = dict(entry.entries).get(key) if isinstance(entry, Dictionary) else None
    if not isinstance(value, kind):
        raise Invalid(f"'{key}' is missing, or of the wrong kind")
    return value


def _decode(stored: Attribute) -> Plan:
    version = _field(stored, "version", Integer).value
    require(version == FORMAT_VERSION, f"this layoutc reads format {FORMAT_VERSION}, not {version}")

    def entries(key: str) -> tuple[Attribute, ...]:
        return _field(stored, key, Array).items

    return Plan(
        tuple(map(_binding, entries("bound"))),
        tuple(map(_workspace, entries("workspaces"))),
        tuple(map(_launch, entries("launches"))),
    )


def _binding(entry: Attribute) -> Binding:
    position, value = _field(entry, "argument", Integer).value, _field(entry, "value", object)
    if isinstance(value, Float):
        is_bits = "x" in value.literal  # MLIR writes the bits of an f64 that has no short decimal.
        bits = (int(value.literal, 16) % (1 << 64) if is_bits else 0).to_bytes(8, "big")
        return Binding(position, struct.unpack(">d", bits)[0] if is_bits else float(value.literal))
    return Binding(position, _field(entry, "value", Integer).value)


def _workspace(entry: Attribute) -> Workspace:
    element, count = _field(entry, "element", Type), _field(entry, "count", Integer).value
    is_number = isinstance(element, IntegerType | FloatType) and element.bits in (32, 64)
    require(is_number and 0 < count < 1 << 31, "a workspace holds some numbers of 32 or 64 bits")
    return Workspace(element, count, _field(entry, "per_program", Bool).value)


def _launch(entry: Attribute) -> Launch:
    def items(key: str) -> tuple[int | str, ...]:
        given = _field(entry, key, Array).items
        values = [item.value for item in given if isinstance(item, Integer | String)]
        valid = [v for v in values if (v in AXES if isinstance(v, str) else 0 <= v < 1 << 31)]
        require(len(valid) == len(given), f'\'{key}\' holds counts, and the axes "x", "y" and "z"')
        return tuple(valid)

    require(len(items("grid")) == len(AXES), "a grid has three extents")
    warps = _field(entry, "warps", Integer).value
    require(warps in (0, 1, 2, 4, 8, 16, 32), "'warps' is 0, or a power of two up to 32")
    return Launch(_field(entry, "function", String).value, items("grid"), items("arguments"), warps)


def _numbers_among(types: Sequence[Type]) -> tuple[Type | None, ...]:
    """Only these must agree: Triton gives a descriptor a layout in each function that uses it."""
    return tuple(t if isinstance(t, IntegerType | FloatType) else None for t in types)


def _check(plan: Plan, functions: list[tt.Func]) -> None:
    signatures = {f.function_name: f.signature.inputs for f in functions if f.regions[0].blocks}
    originals = set() if plan.launches else set(map(_numbers_among, signatures.values()))
    for launch in plan.launches:
        name = launch.function
        require(name in signatures, f"there is no public function '{name}'")
        numbers = [argument for argument in launch.arguments if isinstance(argument, int)]
        require(all(n < len(plan.workspaces) for n in numbers), f"'{name}' lacks a workspace")
        pointers = [PointerType(workspace.element) for workspace in plan.workspaces]
        wanted = tuple(I32 if isinstance(a, str) else pointers[a] for a in launch.arguments)
        count = len(signatures[name]) - len(wanted)
        require(signatures[name][count:] == wanted, f"'{name}' does not take what it is given")
        originals.add(_numbers_among(signatures[name][:count]))
    require(len(originals) == 1, "its functions must all take the original arguments")
    shared = originals.pop()
    for binding in plan.bindings:
        require(0 <= binding.argument < len(shared), "it binds no such argument")
        require(shared[binding.argument] is not None, "it binds an argument that is not a number")
