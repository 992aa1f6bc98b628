"""Runs the statements of one piece of inline assembly."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from layoutc.sim.faults import Fault, unsupported
from layoutc.sim.ptx.kinds import Bits, word
from layoutc.sim.ptx.parser import Address, Immediate, Register, Scalar, Statement, parse
from layoutc.sim.ptx.table import Form, Reach, Variant, variant_for, variants_of
from layoutc.sim.rounding import Array

_IDLE = "nanosleep.", "griddepcontrol.", "prefetch", "applypriority.", "pmevent", "bar.warp.sync"
"""These change only when things happen. A simulated kernel has no neighbours in its stream."""
_MOST_TRIPS = 20_000
_ZERO = np.zeros(1, np.uint64)


class Threads(NamedTuple):
    live: Array
    """Whether each runs this instruction."""
    host: Any
    """What the caller of `Program.run` gave for instructions that reach the machine."""


class _Call(NamedTuple):
    form: Form
    variant: Variant
    results: list[str]
    sources: list[Register | Address | Bits]


class _Step(NamedTuple):
    guard: Register | None
    call: _Call | None
    target: int | None


class _Registers(defaultdict[str, Bits]):
    def read(self, source: Register | Address | Bits) -> Bits:
        if isinstance(source, Address):
            return self[source.base.name] + word(source.offset)
        if isinstance(source, Register):
            return self[source.name] ^ word(1) if source.is_negated else self[source.name]
        return source


@dataclass(frozen=True)
class Program:
    steps: Sequence[_Step]
    names: frozenset[str]
    """The operands and special registers that it mentions."""
    reaches: frozenset[Reach]

    @property
    def loops(self) -> bool:
        targets = enumerate(step.target for step in self.steps)
        return any(target is not None and target <= place for place, target in targets)

    def run(
        self, given: Mapping[str, Bits], count: int, host: Any, pace: Callable[[bool], object]
    ) -> Generator[object, None, Mapping[str, Bits]]:
        """Returns the registers of `count` threads. On each trip of a loop it yields `pace`'s
        answer to whether all is as it was on the last one.

        Threads that a branch has parted wait by statement, and the earliest go first.
        """
        registers = _Registers(lambda: _ZERO, given)
        waiting, trips, state = {0: np.ones(count, bool)}, 0, b""
        while waiting and (place := min(waiting)) < len(self.steps):
            step, here = self.steps[place], waiting.pop(place)
            live = here & (registers.read(step.guard) & word(1) != 0) if step.guard else here
            if step.call and live.any():
                _execute(step.call, registers, Threads(live, host))
            if step.target is not None and live.any():
                waiting[step.target] = waiting.get(step.target, False) | live
                here = here & ~live
                if step.target <= place:
                    arrays = np.array(place), live, *registers.values()
                    before, state = state, b"".join(array.tobytes() for array in arrays)
                    if (trips := trips + (state != before)) > _MOST_TRIPS:
                        raise unsupported(f"a loop of over {_MOST_TRIPS} trips in inline assembly")
                    yield pace(state == before)
            if here.any():
                waiting[place + 1] = waiting.get(place + 1, False) | here
        return registers


def _execute(call: _Call, registers: _Registers, threads: Threads) -> None:
    sources = [registers.read(source) for source in call.sources]
    if call.variant.reach != Reach.THREAD:
        sources = [threads, *(np.broadcast_to(bits, threads.live.shape) for bits in sources)]
    results = call.variant.function(call.form, *sources)
    everywhere = threads.live.all()
    for name, bits in zip(
        call.results, results if type(results) is tuple else [results], strict=False
    ):
        registers[name] = bits if everywhere else np.where(threads.live, bits, registers[name])


def _check(spelling: str) -> None:
    if not spelling.startswith(_IDLE):
        variants_of(Form.parse(spelling))


def _source(scalar: Scalar, is_wide: bool) -> Register | Address | Bits:
    if isinstance(scalar, Immediate):
        return np.array([word(scalar.wide if is_wide else scalar.narrow)])
    return scalar


def _call(statement: Statement) -> _Call | None:
    form, operands = Form.parse(statement.spelling), statement.operands
    if statement.target is not None or statement.spelling.startswith(_IDLE):
        return None
    written = operands[0] if operands and variants_of(form)[0].results != (0,) else ()
    results = [scalar.name for scalar in written if isinstance(scalar, Register)]
    if len(results) < len(written):
        raise unsupported(f"the PTX instruction '{form}' with a result that is no register")
    is_wide = any(kind.width == 64 for kind in form.kinds[-1:])
    sources = [
        _source(scalar, is_wide and len(operand) == 1)
        for operand in operands[bool(written) :]
        for scalar in operand
    ]
    form = Form.parse(statement.spelling, len(results))
    return _Call(form, variant_for(form, len(sources)), results, sources)


@lru_cache(maxsize=1024)
def compile_program(text: str) -> Program:
    statements = parse(text, _check)
    steps = [_Step(each.guard, _call(each), each.target) for each in statements]
    scalars = [scalar for each in statements for operand in each.operands for scalar in operand]
    scalars += [each.guard for each in statements if each.guard]
    registers = [scalar.base if isinstance(scalar, Address) else scalar for scalar in scalars]
    names = {each.name for each in registers if isinstance(each, Register) and each.name[0] in "$%"}
    reaches = {step.call.variant.reach for step in steps if step.call}
    return Program(steps, frozenset(names), frozenset(reaches))


def reaches_machine(text: str) -> bool:
    """Not if it cannot run at all."""
    try:
        return Reach.MACHINE in compile_program(text).reaches
    except Fault:
        return False
