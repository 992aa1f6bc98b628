"""Says how long a scheduled trip should take, and what keeps it from being shorter."""

from __future__ import annotations

from layoutc.analysis.pipelining.costs import Unit, Usage
from layoutc.analysis.pipelining.modulo import Node
from layoutc.dialects import lc
from layoutc.ir import Op

from .tasks import Task
from .timetable import Timetable

_MOST_NAMES = 8


def prediction(timetable: Timetable, usage: Usage) -> str:
    unit, busy = usage.most_common(1)[0]
    cycles, nodes = timetable.slowest_cycle(loaders=True)
    if cycles <= busy:
        return f"a trip should take {busy} cycles, bound by {unit.value}"
    names = list(dict.fromkeys(map(_name, nodes)))
    names[_MOST_NAMES:] = ["..."] * (len(names) > _MOST_NAMES)
    share = f"{100 * usage[Unit.TENSOR_CORE] // cycles}%"
    return (
        f"a trip should take {cycles} cycles, with the tensor core at work for {share} of them, "
        f"bound by the cycle {' -> '.join(names)}"
    )


def _name(node: Node) -> str:
    op = node.main if isinstance(node, Task) else node
    assert isinstance(op, Op)
    name = op.name.rpartition(".")[2]
    return f"{name} '{op.channel}'" if isinstance(op, lc.ChannelOp) else name
