"""What the parts of the simulator raise. The machine adds the op that was running."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from layoutc.errors import SimulationError
from layoutc.ir import Module, Op


class Actor(NamedTuple):
    """An op, as one partition ran it."""

    partition: str
    op: Op
    program: tuple[int, ...] = ()
    warp: int | None = None


class Fault(Exception):
    def __init__(self, kind: str, message: str, *notes: tuple[Actor, str]) -> None:
        super().__init__(message)
        self.kind, self.message, self.notes = kind, message, notes


@dataclass(frozen=True)
class Unwritten:
    """Stands for a tile that was read from unwritten memory, or computed from such a one.

    Triton's pipeliner reads ahead of a loop that may have no trips, and then drops the result.
    So the fault is the use, not the read.
    """

    buffer: str
    reader: Actor


class UnwrittenUse(Fault):
    def __init__(self, value: Unwritten) -> None:
        message = f"data from {value.buffer} is used, but part of it was never written"
        super().__init__("uninitialized", message, (value.reader, "the read is"))
        self.value = value


def unsupported(what: str) -> Fault:
    return Fault("unsupported", f"cannot simulate {what}")


def _describe(module: Module, actor: Actor, program: tuple[int, ...]) -> str:
    location, origins = module.locate(actor.op), module.origins(actor.op)
    who = actor.partition + f" (warp {actor.warp})" * (actor.warp is not None)
    who += f" of program {actor.program}" * (actor.program not in ((), program))
    source = ", called from ".join(map(str, origins))
    places = [f" at {location}" * bool(location), f" (from {source})" * bool(source)]
    return f"'{actor.op.name}' in {who}{''.join(places)}"


def explain(module: Module, fault: Fault, actor: Actor | None) -> SimulationError:
    program = actor.program if actor else next((other.program for other, _ in fault.notes), ())
    lines = [f"{fault.message}, in program {program}" if program else fault.message]
    if actor is not None:
        lines.append(f"  found at {_describe(module, actor, program)}")
    lines += [f"  {text} {_describe(module, other, program)}" for other, text in fault.notes]
    ops = [each.op for each in (actor, *(other for other, _ in fault.notes)) if each]
    places = tuple(place for op in ops for place in module.origins(op)[:1])
    location = module.locate(ops[0]) if ops else None
    return SimulationError("\n".join(lines), location, fault.kind, places)
