"""Keeps a descriptor that a loop makes from being overwritten while a copy may still read it."""

from __future__ import annotations

from dataclasses import dataclass

from layoutc.analysis.descriptor_lifetimes import greatest_age, users_of
from layoutc.analysis.kernel import loops_around
from layoutc.dialects import arith, lc, scf, tt, ttg, ttng
from layoutc.dialects.interfaces import LoopOp
from layoutc.dialects.lc import channels_of
from layoutc.ir import Block, Builder, Op
from layoutc.rewrite.carried_values import State, thread
from layoutc.rewrite.tensormaps import allocate_tensormaps, write_tensormap
from layoutc.target import DESCRIPTOR_BYTES, TRITON_3_9

from ..kernel import Declined, Kernel
from ..step import Step
from ..step_order import Form

_Key = tuple[Op, str]


@dataclass(frozen=True)
class BufferDescriptors(Step[ttg.WarpSpecialize], name="buffer-descriptors"):
    """Gives each descriptor that a partition's loop makes a ring of slots in scratch memory.

    ```mlir
    %page = tt.make_tensor_descriptor %base, ...
    ```
    becomes, in a loop that now carries `%offset`,
    ```mlir
    %slot = tt.addptr %tensormaps, %offset
    ttng.tensormap_create %slot, %base, ...
    ttng.tensormap_fenceproxy_acquire %slot
    %page = ttng.reinterpret_tensor_descriptor %slot
    ```
    Once the loader has acquired as many slots as a channel has, the copies before them have landed.
    So if every trip fills a slot, one descriptor more than that is enough. Otherwise there are two,
    and an `lc.drain` awaits the old one's copies after the new one has been made.
    """

    takes = Form.SPLIT
    is_required = True

    def is_for(self, kernel: Kernel) -> bool:
        return bool(kernel.function.find(tt.MakeDescriptor))

    def rewrite(self, kernel: Kernel, scope: ttg.WarpSpecialize) -> None:
        for block in (region.blocks[0] for region in scope.regions):
            makes = [op for op in block.collect([]) if isinstance(op, tt.MakeDescriptor)]
            repeated = (make for make in makes if _is_repeated(make, scope))
            slots = {make: _protect(kernel, make, scope, block) for make in repeated}
            rings = {make: count for make, count in slots.items() if count > 1}
            for make, count in rings.items():
                kernel.remarks.applied(make, f"the descriptor is made in a ring of {count} slots")
            _make_in_rings(block, rings)


def _is_repeated(op: Op, scope: Op) -> bool:
    return any(isinstance(outer, LoopOp) and scope.contains(outer) for outer in op.ancestors())


def _protect(
    kernel: Kernel, make: tt.MakeDescriptor, scope: ttg.WarpSpecialize, partition: Block
) -> int:
    """Adds the waits that the op needs, and returns how many slots it needs beside them."""
    users = users_of(make)
    if any(isinstance(user, ttng.TmaWrite) for user in users):
        Builder.before(make).add(
            ttng.TmaStoreWait, pending=0, read_only=kernel.version >= TRITON_3_9
        )
    if any(isinstance(outer, scf.While) and scope.contains(outer) for outer in make.ancestors()):
        return 1  # Nothing runs ahead there, here or under Triton.
    age = greatest_age(make, partition)
    if age is None:
        raise Declined(make, "a descriptor is kept for any number of trips that each make another")
    copies = (user for user in users if isinstance(user, ttng.TmaLoad | ttng.TmaGather))
    landings = (copy.barrier.op for copy in copies)
    in_flight = 0
    for name in sorted({op.channel for op in landings if isinstance(op, lc.Landing)}):
        if _is_filled_each_time(name, make):
            in_flight = max(in_flight, channels_of(scope)[name].depth)
        else:
            Builder.after(make).add(lc.Drain, channel=name)
            in_flight = max(in_flight, 1)
    return 1 + age + in_flight


def _is_filled_each_time(channel: str, make: Op) -> bool:
    """Whether a slot of the channel is published between any two runs of the op."""
    loop = loops_around(make)[0]
    publishes = (op for op in loop.find(lc.Publish) if op.channel == channel and not op.predicate)
    return any(op.block and make.ancestor_in(op.block) for op in publishes)


def _make_in_rings(partition: Block, slots: dict[tt.MakeDescriptor, int]) -> None:
    start = Builder.at_start(partition)
    rings = {make: allocate_tensormaps(start, count) for make, count in slots.items()}

    def write(make: Op, offsets: State[_Key]) -> None:
        assert isinstance(make, tt.MakeDescriptor)
        builder, offset = Builder.before(make), offsets[make, "offset"]
        step, end = (arith.constant(builder, n * DESCRIPTOR_BYTES) for n in (1, slots[make]))
        following = builder.value(arith.AddI, lhs=offset, rhs=step)
        wraps = builder.value(arith.CmpI, predicate="eq", lhs=following, rhs=end)
        sides = {"if_true": arith.constant(builder, 0), "if_false": following}
        offsets[make, "offset"] = builder.value(arith.Select, name=None, condition=wraps, **sides)
        write_tensormap(make, builder.value(tt.AddPtr, pointer=rings[make], offset=offset))

    initial: State[_Key] = {(make, "offset"): arith.constant(start, 0) for make in slots}
    thread(partition, initial, {key[0]: [key] for key in initial}, write)
