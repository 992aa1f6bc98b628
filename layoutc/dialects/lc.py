"""layoutc's own ops, which exist only between the steps of warp specialization.

A *channel* is a ring of slots with one writing partition and one or more reading ones. The writer
acquires the next slot, fills it and publishes it. Each reader waits for it, and later releases it.
Slots go round in order, so no op names one: `lc.release` frees the oldest that its partition holds.
"""

from __future__ import annotations

from layoutc.dialects import scf
from layoutc.dialects.scope_plan import PLAN, plan_of
from layoutc.dialects.ttng import BARRIER
from layoutc.ir import (
    Access,
    Block,
    BufferType,
    DescriptorType,
    Like,
    Op,
    PureOp,
    TensorType,
    boolean,
    flag,
    integer,
    keyword,
    operand,
    operand_list,
    optional_operand,
    require,
    result_list,
    single_result,
    symbol,
)
from layoutc.ir.attributes import Array, IntegerArray, String, integer_value
from layoutc.ir.op import ATTRIBUTE_CHECKS
from layoutc.ir.parser import Parser
from layoutc.ir.printer import Printer
from layoutc.ir.types import I1, I32
from layoutc.target import TritonVersion


class Yield(scf.Return, name="lc.yield"):
    pass


class Scope(scf.Structured, name="lc.scope"):
    """Code that is to become one `ttg.warp_specialize`. Until then it just runs in order.

    `roles` says what each partition is for; `ttg.partition` on an op indexes into it.
    """

    region_count = 1
    stages = integer("stages")
    """How far loads should run ahead."""
    disjoint = boolean("disjoint", True)
    """Whether different arguments of the kernel may be taken not to overlap."""

    @property
    def body(self) -> Block:
        return self.regions[0].blocks[0]

    @classmethod
    def parse(cls, parser: Parser) -> Op:
        types = parser.result_types() if parser.accept("->") else []
        return cls((), types, parser.keyword_attributes(), [parser.region()])

    def print(self, printer: Printer) -> None:
        printer.write(self.name + (f" -> ({printer.types(self.results)})" if self.results else ""))
        printer.write(printer.attributes(self, (), " attributes ") + " ")
        printer.region(self.regions[0])

    def verify(self, version: TritonVersion) -> None:
        scf.require_body(self.regions[0], Yield, scf.types_of(self.results))


def roles_of(scope: Op) -> list[str]:
    """A `ttg.warp_specialize` keeps its scope's roles until its channels are lowered."""
    listed = scope.attributes.get("roles")
    items = listed.items if isinstance(listed, Array) else ()
    return [item.value for item in items if isinstance(item, String)]


def set_roles(scope: Op, names: list[str]) -> None:
    scope.attributes["roles"] = Array(tuple(map(String, names)))


class Either(PureOp, name="lc.either"):
    """One value that two partitions each hold. A partition that has `copy` takes that."""

    syntax = "$original `,` $copy attr-dict `:` type($original)"
    original = operand()
    copy = operand(Like("original"))
    result = single_result(Like("original"))


class Window(PureOp, name="lc.window"):
    """Gives `pointer` as it is, for one load. Where `fits` is true, TMA can do that load instead.

    It then takes the descriptor's block at `corner`, transposed if `column_axis` is 0.
    """

    syntax = (
        "$pointer `,` $descriptor `[` $corner `]` `if` $fits attr-dict "
        "`:` type($pointer) `,` type($descriptor)"
    )
    pointer = operand(TensorType)
    descriptor = operand(DescriptorType)
    corner = operand_list(I32)
    fits = operand(I1)
    result = single_result(Like("pointer"))
    column_axis = integer("column_axis", 1)
    is_doubtful = flag("doubtful")
    """Whether `fits` may well be false time after time."""

    def verify(self, version: TritonVersion) -> None:
        block, shape = self.descriptor.type.shape, self.pointer.type.shape
        require(len(self.corner) == len(block), f"needs {len(block)} indices")
        require(self.column_axis in (0, 1), "its column axis must be 0 or 1")
        rows_first = shape if self.column_axis else shape[::-1]
        require(
            block == (1,) * (len(block) - 2) + rows_first,
            "the pointers do not match the descriptor's block",
        )


class ChannelOp(Op):
    channel = symbol("channel")


class Channel(ChannelOp, name="lc.channel"):
    """Declares a channel of the scope that follows. Each slot holds one buffer of each type."""

    syntax = "$channel `depth` $depth attr-dict"
    depth = integer("depth")

    @property
    def buffers(self) -> list[BufferType]:
        listed = self.attributes.get("buffers")
        items = listed.items if isinstance(listed, Array) else ()
        return [item for item in items if isinstance(item, BufferType)]

    @buffers.setter
    def buffers(self, types: list[BufferType]) -> None:
        self.attributes["buffers"] = Array(tuple(types))

    def verify(self, version: TritonVersion) -> None:
        require(self.depth > 0, "its depth must be at least 1")


class Entry(ChannelOp):
    """Blocks until a slot is this partition's, and gives that slot's buffers."""

    syntax = "$channel attr-dict (`:` type($buffers))?"
    buffers = result_list()


class Acquire(Entry, name="lc.acquire"):
    """Until the slot is published, acquiring again gives the same one."""


class Wait(Entry, name="lc.wait"):
    pass


class Pause(ChannelOp, name="lc.pause"):
    """Waits again for the slot last waited for, which must still be held.

    That never blocks. But it ends a basic block, so ptxas moves no later wait up past it.
    """

    syntax = "$channel attr-dict"


class Drain(ChannelOp, name="lc.drain"):
    """Blocks the writer until all that it has published has landed. It waits for no reader."""

    syntax = "$channel attr-dict"


class Landing(ChannelOp, name="lc.landing"):
    """The barrier on which copies into the acquired slot report that they have landed."""

    syntax = "$channel attr-dict"
    barrier = single_result(BARRIER)


class Exit(ChannelOp):
    """Gives up a slot: `now`, after the partition's `mmas` are done, or after its `copies`."""

    syntax = "$channel $when (`if` $predicate)? attr-dict"
    when = keyword("when", "now mmas copies")
    predicate = optional_operand(I1)


class Publish(Exit, name="lc.publish"):
    pass


class Release(Exit, name="lc.release"):
    pass


class Handing(ChannelOp):
    """Passes the turn among consumers that read the same rings, each slot by only one of them.

    The channel has one slot, with the readers' position in each of those rings. A consumer waits for
    no other channel but in its turn, and releases all that it holds before it takes the next.
    """

    syntax = "$channel attr-dict"


class TakeOver(Handing, name="lc.take_over"):
    """Blocks until the turn is this partition's, and goes on in each ring where the last one stopped."""


class HandOver(Handing, name="lc.hand_over"):
    """Never blocks: the turn has been round since the slot was last written."""


COMPUTE, MMA, LOAD = "compute", "mma", "load"
RESCALE, EPILOGUE = REGISTER_ROLES = "rescale", "epilogue"
"""Register work that leaves the compute partition. One worker takes both, as "rescale+epilogue"."""


DEFAULT = 0
"""The partition that runs on the kernel's own warps. Its role is always `compute`."""


def channels_of(scope: Op) -> dict[str, Channel]:
    """The channels of a scope, which are declared directly before it."""
    found = []
    op = scope.previous
    while isinstance(op, Channel):
        found.append(op)
        op = op.previous
    return {channel.channel: channel for channel in reversed(found)}


def is_disjoint(scope: Op) -> bool:
    return integer_value(scope.attributes.get("disjoint")) != 0


PIPELINED, PROGRAMS = "lc.pipelined", "lc.programs"
"""On a loop in a scope: Triton would have pipelined it; its trips are different programs."""


PARTITION = "ttg.partition"
"""On an op in a scope: the indices, among the scope's roles, of the partitions that run it."""


def _check_partitions(op: Op) -> None:
    scope = next((outer for outer in op.ancestors() if isinstance(outer, Scope)), None)
    if scope is None:
        return  # Triton's own specializer uses the attribute too.
    listed, count = op.attributes[PARTITION], len(roles_of(scope)) or 1
    indices = listed.values if isinstance(listed, IntegerArray) else ()
    require(indices, f"'{PARTITION}' must list a partition, as in array<i32: 0>")
    for index in indices:
        require(0 <= index < count, f"it is in partition {index}, and its scope has only {count}")
    writes = any(access & Access.WRITE for _, access in op.accesses())
    require(len(indices) == 1 or not writes, "it writes memory, so only one partition may run it")


ATTRIBUTE_CHECKS[PARTITION] = _check_partitions
ATTRIBUTE_CHECKS[PLAN] = plan_of
