"""Inline assembly: deals the elements of tiles to threads and registers, and runs the PTX."""

from __future__ import annotations

from collections.abc import Callable, Generator, Sequence
from functools import lru_cache
from itertools import chain
from math import prod
from typing import Any

import numpy as np

from layoutc.dialects import tt, ttg
from layoutc.ir import AnyValue, BufferType, TensorType, Type
from layoutc.ir.types import element_of
from layoutc.sim.faults import Fault, UnwrittenUse, unsupported
from layoutc.sim.interpreter import handles
from layoutc.sim.machine import Partition, Steps
from layoutc.sim.numbers import Array, bits_of, dtype_of, shape_of, span
from layoutc.sim.ptx import Program, compile_program, reaches_machine
from layoutc.sim.ptx.kinds import Bits, from_register, join, split, to_register
from layoutc.sim.ptx.table import Reach
from layoutc.sim.special_registers import OF_THE_CLOCK, OF_THE_THREAD, special_registers
from layoutc.sim.turns import Spin
from layoutc.target import TRITON_3_9, TritonVersion

Assembly = tt.InlineAsm | ttg.InlineAsm
Places = Array
"""For each register (a row) of each thread, its element's row-major index. The number of elements
stands for a register that holds none."""

_THREAD = ("lane", "warp", "block")


def _knows_its_threads(program: Program) -> bool:
    return Reach.WARP in program.reaches or any(n.startswith(OF_THE_THREAD) for n in program.names)


def only_computes(op: tt.InlineAsm) -> bool:
    """Whether it does no harm to run it on elements whose results are dropped."""
    program = compile_program(op.text)
    return program.reaches <= {Reach.THREAD} and not program.loops


@lru_cache(maxsize=256)
def _held(
    type_: Type, version: TritonVersion, warps: int, distinct: tuple[str, ...] = ()
) -> Places:
    """Along the layout's `distinct` inputs, copies of an element are left out."""
    if not isinstance(type_, TensorType):
        return np.zeros((1, 32 * warps), np.intp)
    layout = type_.layout(version)
    registers, *threads = (
        [column for column in layout[name] if column or name not in distinct]
        for name in ("register", *_THREAD)
    )
    return span(registers)[:, None] ^ span(chain(*threads))


def _in_packs(held: Places, pack: int, size: int) -> Places:
    """A thread runs the assembly once for each `pack` of its registers. Each run is a column."""
    padded = np.pad(held, ((0, -len(held) % pack), (0, 0)), constant_values=size)
    return padded.reshape(-1, pack, held.shape[1]).swapaxes(0, 1).reshape(pack, -1)


def _places(partition: Partition, op: tt.InlineAsm, program: Program, size: int) -> Places:
    type_ = op.results[0].type
    every_thread = _knows_its_threads(program) or Reach.MACHINE in program.reaches
    if isinstance(type_, TensorType):
        is_laid_out = type_.encoding is not None
    else:
        is_laid_out = not any(isinstance(o, tt.Fold | tt.MapElementwise) for o in op.ancestors())
    if is_laid_out and (every_thread or (op.packed > 1 and size > 1)):
        version = partition.machine.module.version
        distinct = ("register",) * (version >= TRITON_3_9) + _THREAD * (not every_thread)
        return _in_packs(_held(type_, version, partition.warps, distinct), op.packed, size)
    if _knows_its_threads(program):
        raise unsupported("inline assembly that tells threads apart, on elements with no layout")
    if op.packed == 1:
        return np.arange(size)[None]
    # Neighbours in a tensor are packed together, but each element of a fold stands alone.
    held = np.arange(size)[:, None] if isinstance(type_, TensorType) else np.arange(size)[None]
    return _in_packs(held, op.packed, size)


def _dealt(value: Array, places: Places) -> Bits:
    return np.append(to_register(value), np.uint64(0))[places]


def _collected(result: AnyValue, bits: Bits, places: Places, shape: tuple[int, ...]) -> Array:
    values, size = from_register(bits, dtype_of(result.type)), prod(shape)
    tile = np.zeros(size + 1, values.dtype)
    tile[places] = values
    has_copies = result.uses and places.size > size
    if has_copies and np.any((bits_of(tile[places]) != bits_of(values)) & (places < size)):
        raise unsupported("inline assembly whose result differs between threads that share it")
    return tile[:size].reshape(shape)[()]


def _pacer(partition: Partition) -> Callable[[bool], object]:
    """What a loop yields on each trip: it spins if neither its registers nor memory have changed."""
    memory = partition.machine.memory
    seen = [memory.changes]

    def pace(is_idle: bool) -> object:
        turn, partition.turn = partition.turn, None
        before, seen[0] = seen[0], memory.changes
        return Spin(memory, before) if is_idle and before == memory.changes else turn

    return pace


def _run(
    partition: Partition, op: Assembly, inputs: Sequence[Bits], outputs: int, count: int
) -> Generator[Any, None, Bits]:
    """Returns the output registers, a row each."""
    program = compile_program(op.text)
    constraints = [each.strip() for each in op.constraints.split(",")]
    constraints = [each for each in constraints if each and not each.startswith("~")]
    if [each[0] == "=" for each in constraints] != [True] * outputs + [False] * len(inputs):
        needed = f"{outputs} output(s) and then {len(inputs)} input(s)"
        raise Fault("invalid", f"the constraints {op.constraints!r} must name {needed}")
    names = [f"${number}" for number in range(len(constraints))]
    if beyond := sorted(name for name in program.names.difference(names) if name[0] == "$"):
        raise Fault("invalid", f"the inline assembly has no operand {beyond[0]}")
    given = dict(zip(names[outputs:], inputs, strict=True))
    for constraint, bits in zip(constraints[outputs:], inputs, strict=True):
        if constraint.isdigit():  # The output of that number starts with this input's value.
            given[f"${constraint}"] = bits
    if specials := sorted(name for name in program.names if name[0] == "%"):
        if program.loops and any(name.startswith(OF_THE_CLOCK) for name in specials):
            raise unsupported("a loop in inline assembly that reads the clock")
        given |= special_registers(partition, specials, count)
    registers = yield from program.run(given, count, partition, _pacer(partition))
    rows = np.empty((outputs, count), np.uint64)
    for row, name in zip(rows, names, strict=False):
        row[:] = registers[name]
    return rows


def _values(partition: Partition, op: Assembly) -> list[Array]:
    if any(isinstance(value.type, BufferType) for value in op.operands):
        raise unsupported("inline assembly that takes a buffer's address")
    try:
        return [partition[value] for value in op.operands]
    except UnwrittenUse as use:
        if reaches_machine(op.text):
            raise Fault(use.kind, use.message, *use.notes) from None
        raise


def _packing(type_: Type, pack: int) -> tuple[int, int]:
    """An element's width, and how many of them share a register of 32 bits."""
    width = element_of(type_).bits
    share = max(1, min(32 // width, pack))
    if pack % share:
        raise Fault("invalid", f"a pack of {pack} does not fill registers of {share} elements")
    return width, share


@handles(tt.InlineAsm, only_computes=True)
def _elementwise(partition: Partition, op: tt.InlineAsm) -> Steps:
    """In a fold's region, its scalars may be arrays."""
    if not op.results or op.packed < 1:
        raise Fault("invalid", "inline assembly needs a result, and a pack of at least 1")
    values = _values(partition, op)
    shape = np.broadcast_shapes(shape_of(op.results[0].type), *map(np.shape, values))
    places = _places(partition, op, compile_program(op.text), prod(shape))
    count, inputs = places.shape[1], []
    for source, value in zip(op.operands, values, strict=True):
        width, share = _packing(source.type, op.packed)
        elements = _dealt(np.broadcast_to(value, shape), places)
        inputs += [join(group, width) for group in elements.reshape(-1, share, count)]
    packings = [_packing(result.type, op.packed) for result in op.results]
    outputs = sum(op.packed // share for _, share in packings)
    registers, results = iter((yield from _run(partition, op, inputs, outputs, count))), []
    for result, (width, share) in zip(op.results, packings, strict=True):
        groups = [split(next(registers), width, share) for _ in range(op.packed // share)]
        results.append(_collected(result, np.concatenate(groups), places, shape))
    return results


@handles(ttg.InlineAsm, only_computes=True)
def _threadwise(partition: Partition, op: ttg.InlineAsm) -> Steps:
    values, version = _values(partition, op), partition.machine.module.version
    held = [_held(value.type, version, partition.warps) for value in (*op.results, *op.operands)]
    count = max((places.shape[1] for places in held), default=32 * partition.warps)
    held = [np.tile(places, count // places.shape[1]) for places in held]
    written, read = held[: len(op.results)], held[len(op.results) :]
    inputs = [row for pair in zip(values, read, strict=True) for row in _dealt(*pair)]
    registers = yield from _run(partition, op, inputs, sum(map(len, written)), count)
    parts = np.split(registers, np.cumsum([len(places) for places in written], dtype=int))
    return [
        _collected(result, bits, places, shape_of(result.type))
        for result, bits, places in zip(op.results, parts, written, strict=False)
    ]
